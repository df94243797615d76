//! Running text, second clicks and late page swaps decide nothing.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tokio::time::sleep;

use super::{listed, statuses};
use crate::support::*;

#[tokio::test]
async fn a_reason_typed_while_the_next_draft_loads_approves_nothing() {
    let system = System::start("").await;
    listed(&system, ["first", "second", "third", "fourth"]).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    for (key, round_trip_ms) in [(CONTROL_ENTER, 80), ("j", 400)] {
        browser.rests().await;
        browser.line.set_delay(Duration::from_millis(round_trip_ms));
        browser.press_every(Duration::from_millis(150), key).await;
        browser.press(&format!("rspam{ENTER}{ESCAPE}")).await;
        assert_eq!(statuses(&system, &browser).await, ["approved", "pending", "pending", "pending"]);
    }
}

#[tokio::test]
async fn typing_over_a_revision_leaves_it_unsent_and_keeps_the_words() {
    let system = System::start("").await;
    listed(&system, ["ships Friday"]).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.reads("ships Friday").await;
    system.propose(proposal("ships Friday", 2, "ships Monday")).await;
    browser.sees("#banner", "revised while you had it open").await;
    browser.press(&format!("rduplicate{ALT_ENTER}")).await;
    browser.sees("#toast", "the draft has changed").await;
    browser.click("[data-action=load]").await;
    browser.reads("ships Monday").await;
    assert_eq!(browser.value_of("[name=reason]").await, "duplicate");
    assert_eq!(statuses(&system, &browser).await, ["pending"]);
}

#[tokio::test]
async fn an_approval_that_comes_too_soon_or_by_a_letter_is_refused_aloud() {
    let system = System::start("").await;
    listed(&system, ["first", "second"]).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.reads("first").await;
    browser.line.set_delay(Duration::from_millis(500));
    browser.press(&format!("j{CONTROL_ENTER}")).await;
    browser.sees("#toast", "Not approved: the page was still changing").await;
    browser.reads("second").await;
    browser.press("a").await;
    browser.sees("#toast", "To approve, press Ctrl+Enter").await;
    browser.press(&format!("nd thanks{CONTROL_ENTER}")).await;
    browser.sees("#toast", "Not approved: what you typed went into no field").await;
    assert_eq!(statuses(&system, &browser).await, ["pending", "pending"]);
}

#[tokio::test]
async fn a_double_click_on_edit_opens_the_editor() {
    let system = System::start("").await;
    listed(&system, ["text"]).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    for gap_ms in [120, 500] {
        browser.double_click("[data-action=edit]", gap_ms).await;
        assert_eq!(browser.evaluate("document.activeElement.name").await, "body");
        assert_eq!(statuses(&system, &browser).await, ["pending"]);
        browser.press(ESCAPE).await;
    }
}

#[tokio::test]
async fn two_taps_on_approve_send_one_draft_and_name_it() {
    let system = System::start("").await;
    let [_, linked, _] = listed(&system, ["before", "linked", "after"]).await;
    let browser = Browser::on_phone(&system, REVIEWER, &format!("/?draft={linked}")).await;
    browser.double_click("[data-action=approve]", 550).await;
    browser.sees("#toast", "Approved the reply for linked").await;
    assert_eq!(statuses(&system, &browser).await, ["pending", "approved", "pending"]);
}

const SENTENCES: &[&str] = &[
    "Hello Maria, thanks a lot",
    "spam",
    "duplicate of an earlier call",
    "Take a look at all that",
    "jk, a real reply is ready",
    "xb A small batch also",
    "let me load it again",
    "react to a sad case? ok",
];

/// Nothing here is meant to decide, though a decision may appear where it was.
const HARMLESS: &[&str] = &[
    "[data-action=edit]",
    "[data-action=reject]",
    "[data-action=leave]",
    "[data-action=load]",
    "[data-action=discard]",
    "#editor-actions button",
    "#rows li:nth-child(2) a",
    "#rows li input",
    "#open-bulk",
    "dialog[open] form button",
];

/// `DRAFTGATE_SEED` repeats a run, and `DRAFTGATE_STRAY_STEPS` lengthens it.
#[tokio::test]
async fn sentences_and_double_clicks_at_random_moments_decide_nothing() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let seed: u64 = setting("DRAFTGATE_SEED", 11);
    let (mut random, mut source_random) = (StdRng::seed_from_u64(seed), StdRng::seed_from_u64(!seed));
    let system = System::start("").await;
    let entities = ["one", "two", "three"];
    listed(&system, entities).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;

    let revise = async {
        for version in 2.. {
            sleep(Duration::from_millis(source_random.random_range(200..3000))).await;
            let entity = entities.choose(&mut source_random).unwrap();
            system.propose(proposal(entity, version, &format!("version {version}"))).await;
        }
    };
    let fumble = async {
        for _ in 0..setting("DRAFTGATE_STRAY_STEPS", 24) {
            browser.line.set_delay(Duration::from_millis(random.random_range(20..300)));
            sleep(Duration::from_millis(*[0, 50, 150, 400, 1300].choose(&mut random).unwrap())).await;
            let (target, gap_ms) = (HARMLESS.choose(&mut random).unwrap(), random.random_range(40..700));
            let keys = [
                *["", "", "j", "k", "r", "e", "xb", TAB, ESCAPE].choose(&mut random).unwrap(),
                SENTENCES.choose(&mut random).unwrap(),
                ["", ENTER, ESCAPE].choose(&mut random).unwrap(),
            ];
            match browser.spot_of(target).await.filter(|_| gap_ms % 4 > 0) {
                Some(spot) => browser.click_at(spot, Some(Duration::from_millis(gap_ms))).await,
                None => browser.press_every(Duration::from_millis(30 + gap_ms / 10), &keys.concat()).await,
            }
        }
    };
    tokio::select! { () = revise => unreachable!(), () = fumble => {} }

    let statuses = statuses(&system, &browser).await;
    assert!(!statuses.contains(&"approved".to_owned()), "with the seed {seed}");
    assert!(system.sends().await.is_empty(), "with the seed {seed}");

    // The same page can still approve, so it was not merely broken.
    let fresh = system.create(proposal("fresh", 1, "meant")).await;
    browser.press(&format!("{ESCAPE}{ESCAPE}")).await;
    browser.click(&format!("#rows [data-id='{fresh}'] a")).await;
    browser.reads("meant").await;
    browser.approve().await;
    system.draft_in_status(&fresh, "approved").await;
}
