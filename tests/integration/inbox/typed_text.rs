//! What a person typed is never lost, or put somewhere else.

use std::time::Duration;

use super::{listed, statuses};
use crate::support::*;

const BODY: &str = "#editor [name=body]";

#[tokio::test]
async fn a_revision_that_arrives_mid_edit_shows_a_banner_and_keeps_the_edit() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "ships Friday")).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.reads("ships Friday").await;
    browser.press("eIt ").await;
    system.propose(proposal("a", 3, "ships Monday")).await;
    system.propose(json!([proposal("a", 2, "late"), proposal("a", 3, "ships never")])).await;
    browser.sees("#banner", "revised while you had it open").await;
    assert_eq!(
        [browser.sees("#banner del", "").await, browser.sees("#banner ins", "").await],
        ["Friday", "Monday"]
    );
    browser.reads("ships Friday").await;
    browser.approve().await;
    browser.sees("#toast", "the draft has changed").await;

    browser.click("[data-action=load]").await;
    browser.reads("ships Monday").await;
    assert_contains(browser.sees(".timeline", "dropped as stale").await, "at the same version");
    assert_eq!(browser.value_of(BODY).await, "It ships Friday");
    browser.approve().await;
    assert_eq!(system.draft_in_status(&id, "approved").await["body"], "It ships Friday");
}

#[tokio::test]
async fn words_typed_during_a_slow_save_stay_as_an_unsaved_edit() {
    let system = System::start("").await;
    let [id] = listed(&system, ["text"]).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.reads("text").await;
    browser.press("eSaved ").await;
    browser.line.set_delay(Duration::from_millis(600));
    browser.click("#editor-actions button").await;
    browser.press("and later ").await;
    browser.reads("Saved text").await;
    assert_eq!(browser.value_of(BODY).await, "Saved and later text");
    assert_eq!(system.draft(&id).await["body"], "Saved text");
}

#[tokio::test]
async fn an_edit_outlives_its_drafts_expiry_and_reopening() {
    let system = System::start("").await;
    let [id] = listed(&system, ["text"]).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.reads("text").await;
    browser.press("eKept ").await;
    system.sql("UPDATE drafts SET expires_at = now(), sweep_at = now()").await;
    browser.sees("#banner", "now expired").await;
    browser.click("[data-action=load]").await;
    browser.click("[data-action=reopen]").await;
    browser.confirm().await;
    browser.sees("article .pill", "pending").await;
    browser.approve().await;
    assert_eq!(system.draft_in_status(&id, "approved").await["body"], "Kept text");
}

#[tokio::test]
async fn an_edit_that_lost_to_another_approval_says_who_won_and_can_be_discarded() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let system = System::start(&format!("[kinds.reply.destination]\nwebhook = '{}'", receiver.url)).await;
    let [id] = listed(&system, ["text"]).await;
    let browser = Browser::signed_in(&system, ADMIN, "/").await;
    browser.reads("text").await;
    browser.press("eMine ").await;
    system.approve(&id, 1).await.ok();
    assert_contains(browser.sees("#banner", "now sent").await, "approved by support");
    browser.click("[data-action=load]").await;
    browser.sees("#editor", "not saved").await;
    assert_eq!(browser.value_of(BODY).await, "Mine text");
    browser.click("[data-action=discard]").await;
    browser.holds("document.querySelector('#editor').hidden").await;
}

#[tokio::test]
async fn moving_past_a_kept_edit_types_nothing_into_it() {
    let system = System::start("").await;
    listed(&system, ["first", "שלום!", "third"]).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.reads("first").await;
    browser.press("j").await;
    browser.reads("שלום!").await;
    browser.press(&format!("e1 {ESCAPE}k")).await;
    browser.reads("first").await;
    browser.press_every(Duration::from_millis(400), "jj").await;
    browser.reads("third").await;
    browser.press("k").await;
    browser.reads("שלום!").await;
    assert_eq!(browser.value_of(BODY).await, "1 שלום!");
    assert_eq!(browser.count("#editor [name=body]:dir(rtl)").await, 1);
}

#[tokio::test]
async fn a_batchs_reason_stays_with_that_batch() {
    let system = System::start("").await;
    let [first, second] = listed(&system, ["first", "second"]).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.reads("first").await;
    browser.press("xb").await;
    browser.click("#bulk-reason").await;
    browser.press("rude").await;
    browser.confirm().await;
    browser.sees("#bulk", "1 of 1 rejected").await;
    browser.press(&format!("{ESCAPE}jxb")).await;
    browser.sees("#bulk[open]", "second").await;
    browser.confirm().await;
    system.draft_in_status(&second, "rejected").await;
    assert_eq!(statuses(&system, &browser).await, ["rejected", "rejected"]);
    let reasons = [system.draft(&first).await["reason"].take(), system.draft(&second).await["reason"].take()];
    assert_eq!(reasons, [json!("rude"), json!(null)]);
}
