//! The inbox in a real browser.

mod admin;
mod timeline;

use crate::support::*;

#[tokio::test]
async fn a_reviewer_clears_the_queue_by_keyboard() {
    let model = StandIn::start(|_, _| {
        Reply::json(json!({"choices": [{"message": {"content": "kurz"}, "finish_reason": "stop"}]}))
    })
    .await;
    let receiver = StandIn::start(|_, earlier| Reply::status(if earlier == 0 { 400 } else { 200 })).await;
    let system = System::start(&format!(
        "[kinds.reply]\nwriter = {{ model = 'm', prompt = 'x' }}\n[models.m]\napi = 'openai'\nmodel = 'm'\nbase_url = '{}'
         [kinds.hook.destination]\nwebhook = '{}'\n[kinds.brief]\nexpires_after = '3s'",
        model.url, receiver.url
    ))
    .await;
    let (failed, expired) =
        (system.release(of_kind("hook", "a")).await, system.create(of_kind("brief", "a")).await);
    let mut ids = Vec::new();
    for body in ["fourth", "third", "second", "first"] {
        ids.insert(0, system.create(with(proposal(body, 1, body), json!({"subject": "two\nlines"}))).await);
    }
    let browser = Browser::signed_in(&system, REVIEWER, "/?kind=reply").await;
    for (keys, next) in [
        ("", "first"),
        ("j", "second"),
        ("k", "first"),
        ("a", "second"),
        (&format!("rtoo curt{ENTER}"), "third"),
    ] {
        browser.press(keys).await;
        browser.reads(next).await;
    }
    browser.press(&format!("eThe {CONTROL_ENTER}")).await;
    browser.reads("fourth").await;
    browser.press(&format!("dshorter{ENTER}")).await;
    browser.sees("#rows", "kurz").await;
    assert_contains(&model.calls()[0].body, "shorter");
    let drafts = [system.draft(&ids[0]).await, system.draft(&ids[1]).await, system.draft(&ids[2]).await];
    assert_eq!(
        [&drafts[0]["decided_by"], &drafts[1]["reason"], &drafts[2]["status"]],
        ["support", "too curt", "approved"]
    );
    assert_eq!([&drafts[2]["body"], &drafts[2]["subject"]], ["The third", "two\nlines"]);

    system.create(proposal("late", 1, "fifth")).await;
    browser.sees("#rows", "fifth").await;
    assert_eq!(browser.evaluate("document.querySelector('#filter-source').value").await, "");
    browser.press(&format!("/FIF{ENTER}")).await;
    browser.reads("fifth").await;
    assert!(!browser.sees("#rows", "fifth").await.contains("kurz"));
    for (id, status, key, event) in
        [(&failed, "failed", "t", "retried"), (&expired, "expired", "o", "reopened")]
    {
        system.draft_in_status(id, status).await;
        browser.visit(&format!("/?draft={id}")).await;
        browser.reads("text").await;
        browser.press(key).await;
        until(event, async || system.story(id).await.contains(&event.to_owned())).await;
    }
}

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
    browser.press(CONTROL_ENTER).await;
    assert!(system.sends().await.is_empty());

    browser.click("[data-action=load]").await;
    browser.reads("ships Monday").await;
    let timeline = browser.sees(".timeline", "dropped as stale").await;
    assert_contains(timeline, "at the same version");
    assert_eq!(browser.evaluate("document.activeElement.value").await, "It ships Friday");
    browser.press(CONTROL_ENTER).await;
    assert_eq!(system.draft_in_status(&id, "approved").await["body"], "It ships Friday");
}

#[tokio::test]
async fn of_two_racing_reviewers_one_wins_and_the_other_is_told() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "text")).await;
    let (one, other) =
        (Browser::signed_in(&system, REVIEWER, "/").await, Browser::signed_in(&system, ADMIN, "/").await);
    tokio::join!(one.reads("text"), other.reads("text"));
    other.press("r").await;
    tokio::join!(one.press("a"), other.press(ENTER));
    let decided = system.draft_once(&id, "it is decided", |draft| draft["decided_by"].is_string()).await;
    let (winner, loser, sends) =
        if decided["status"] == "approved" { (&one, &other, 1) } else { (&other, &one, 0) };
    assert_contains(
        loser.sees("#banner", &format!("now {}", text(&decided["status"]))).await,
        text(&decided["decided_by"]),
    );
    winner.sees("#rows", "Nothing waits for you").await;
    assert_eq!(system.sends().await.len(), sends);
}

#[tokio::test]
async fn a_bulk_decision_pins_each_revision_as_shown_and_reports_each() {
    let system = System::start("").await;
    system
        .propose(json!([proposal("unselected", 1, "x"), proposal("b", 1, "shown"), proposal("a", 1, "fine")]))
        .await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.reads("fine").await;
    browser.press("xj").await;
    browser.reads("shown").await;
    browser.press("xb").await;
    browser.sees("#bulk[open]", "shown").await;
    system.propose(proposal("b", 2, "unseen")).await;
    browser.press("A").await;
    assert_contains(
        browser.sees("#bulk", "1 of 2 approved").await,
        "Not approved. The draft is at revision 2, not 1.",
    );
    assert_eq!(each(&system.drafts("").await, "status"), ["approved", "pending", "pending"]);
}

#[tokio::test]
async fn markup_in_every_field_stays_text_and_an_admin_can_pause_and_replay() {
    const MARKUP: &str = "\"'></textarea></title><x-planted onclick=1>{{ 7 * 7 }}";
    let system = System::start("[sources.shop]\ntoken = 'shop'\nversions = 'text'").await;
    let marked = |version: &str, body: String| {
        json!({"entity": MARKUP, "scope": MARKUP, "kind": "reply", "version": format!("{version}{MARKUP}"), "to": MARKUP,
               "subject": MARKUP, "body": body, "context": {MARKUP: MARKUP, "nested": [MARKUP]}})
    };
    let messages = json!([
        marked("1", "x".into()),
        marked("2", format!("{MARKUP} pay \u{202e}001")),
        marked("2", format!("tie {MARKUP}")),
        marked("0", "x".into())
    ]);
    let id = text(&system.propose_as("shop", "shop", messages).await["draft"]).to_owned();
    system.outcomes(&system.publish("crm", json!({MARKUP: 1}).to_string()).await).await;

    let browser = Browser::signed_in(&system, ADMIN, "/").await;
    let assert_clean = async || {
        assert_eq!(browser.evaluate("document.querySelectorAll('x-planted, [onclick]').length").await, 0)
    };
    browser.reads(&format!("{MARKUP} pay U+202E001")).await;
    assert_eq!(browser.evaluate("document.querySelector('#editor [name=subject]').value").await, MARKUP);
    browser.press("xb").await;
    browser.sees("#bulk[open]", MARKUP).await;
    system
        .nats_command(
            "commands.reject.reply",
            json!({"id": "c", "draft": id, "revision": 2, "by": MARKUP, "reason": MARKUP}),
        )
        .await;
    browser.sees("#banner", MARKUP).await;
    assert_clean().await;
    let search: String = url::form_urlencoded::byte_serialize(MARKUP.as_bytes()).collect();
    browser.visit(&format!("/?status=rejected&search={search}")).await;
    browser.sees("#rows", MARKUP).await;
    assert_clean().await;

    browser.visit("/admin").await;
    browser.sees("main", MARKUP).await;
    assert_clean().await;
    browser.click("form[data-post] button").await;
    browser.sees("main", "paused by operator").await;
    browser.click("[data-kind]").await;
    browser.sees("main", "Nothing is paused").await;
    let stored = system.messages("INTAKE").await.len();
    browser.click("[data-receipt]").await;
    until("it is replayed", async || {
        system.stream("INTAKE").await.cached_info().state.messages as usize == stored + 1
    })
    .await;
}
