//! The list tells the truth at any size.

use super::{listed, written_by};
use crate::support::*;

/// Five drafts of a rare kind, under 1,150 newer ones whose bodies are `row 0` to `row 1149`.
async fn crowded() -> System {
    let system = System::start("").await;
    system.propose((0..5).map(|index| of_kind("rare", &format!("rare-{index}"))).collect()).await;
    let rows: Vec<Value> =
        (0..1150).rev().map(|index| proposal(&format!("e{index}"), 1, &format!("row {index}."))).collect();
    for rows in rows.chunks(250) {
        system.propose(json!(rows)).await;
    }
    system
}

#[tokio::test]
async fn search_and_the_menus_cover_more_than_a_thousand_drafts() {
    let system = crowded().await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    let menu = browser.evaluate("document.querySelector('#filter-kind').textContent").await;
    assert_contains(&menu, "rare (5)");
    assert_contains(&menu, "reply (1000+)");
    browser.press(&format!("/row 7.{ENTER}")).await;
    browser.reads("row 7.").await;

    browser.visit("/").await;
    browser.evaluate("(window.isSamePage = true, document.querySelector('#filter-kind').focus())").await;
    browser.press("\u{e015}").await;
    browser.sees("#rows", "rare-4").await;
    assert_eq!(browser.count("#rows li").await, 5);
    assert_eq!(browser.evaluate("window.isSamePage && document.activeElement.id").await, "filter-kind");
}

#[tokio::test]
async fn the_keys_cross_pages_and_a_tick_survives_being_pushed_off() {
    let system = crowded().await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.click("#rows li:last-child a").await;
    browser.reads("row 99.").await;
    browser.press("x").await;
    listed(&system, ["arrival"]).await;
    browser.sees("#elsewhere", "not on this page: 1").await;
    browser.press("j").await;
    browser.reads("row 100.").await;
    browser.press("kk").await;
    browser.reads("row 98.").await;
    browser.press("b").await;
    browser.sees("#bulk[open]", "row 99.").await;
}

#[tokio::test]
async fn deciding_the_last_page_turns_back_to_newer_drafts() {
    let system = crowded().await;
    let newest_rare = system.drafts("kind=rare").await[0]["id"].take();
    let browser = Browser::signed_in(&system, REVIEWER, &format!("/?draft={}", text(&newest_rare))).await;
    browser.sees("#rows", "Newer drafts").await;
    browser.click("#select-all").await;
    browser.click("#open-bulk").await;
    browser.confirm().await;
    browser.sees("#bulk", "5 of 5 rejected").await;
    assert!(!browser.sees("#rows", "row 1149.").await.contains("Nothing waits"));
    browser.press(ESCAPE).await;
    browser.click("#rows [rel=prev]").await;
    browser.sees("#rows", "row 950.").await;
}

#[tokio::test]
async fn search_ignores_case_and_order_reads_context_and_points_to_other_statuses() {
    let system = System::start("").await;
    let fields = json!({"to": "Élodie Müller <e@example.com>", "context": {"order": "Zürich-7"}});
    system.release(with(proposal("a", 1, "text"), fields)).await;
    listed(&system, ["other"]).await;
    for words in ["élodie", "MÜLLER", "Müller Élodie", "elodie", "zürich-7"] {
        assert_eq!(each(&system.drafts(&format!("search={words}")).await, "entity"), ["a"], "{words}");
    }
    let browser = Browser::signed_in(&system, REVIEWER, "/?search=MÜLLER").await;
    browser.sees("#rows", "1 approved matches").await;
    browser.click("#rows .empty a").await;
    browser.reads("Élodie Müller").await;
}

#[tokio::test]
async fn the_list_shows_a_models_final_failure_and_no_pause_of_an_unseen_kind() {
    let model = StandIn::start(|_, _| Reply::status(400)).await;
    let user = "[users.replies]\ntoken = 'replies-token'\nrole = 'reviewer'\nkinds = ['reply']";
    let system = System::start(&(written_by(&model) + user)).await;
    system.post(ADMIN, "/v1/pause", &json!({"kind": "refund"})).await.ok();
    system.create(json!({"entity": "a", "kind": "reply", "version": 1})).await;
    let browser = Browser::signed_in(&system, "replies-token", "/").await;
    assert!(!browser.sees("#rows", "Could not be written").await.contains("paused"));

    browser.visit("/?draft=abc").await;
    browser.sees(".card", "Back to the inbox").await;
    browser.visit("/admin").await;
    browser.sees(".card", "Sign in as someone else").await;
}
