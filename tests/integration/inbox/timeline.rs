//! The timeline says who wrote what, and holds only what concerns its draft.

use crate::support::*;

async fn lines(browser: &Browser) -> Vec<String> {
    browser.sees(".timeline", "").await;
    let titles =
        "[...document.querySelectorAll('.timeline .line > :first-child')].map((one) => one.innerText)";
    serde_json::from_value(browser.evaluate(titles).await).unwrap()
}

#[tokio::test]
async fn each_entry_shows_its_change_and_a_refusal_names_person_and_command() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "Hi, we refund 30 EUR")).await;
    system.decide("edit", &id, json!({"revision": 1, "body": "Hi, we refund 300 EUR"})).await.ok();
    let greeting = json!({"revision": 2, "body": "Hello, we refund 300 EUR"});
    system.post(ADMIN, &format!("/v1/drafts/{id}/edit"), &greeting).await.ok();
    system.approve(&id, 1).await.problem(409, "stale_revision");

    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    assert_eq!(
        lines(&browser).await[1..],
        [
            "Edited by support, to revision 2",
            "Edited by operator, to revision 3",
            "The approve command from support was refused"
        ]
    );
    for (entry, removed, added) in [(2, "30", "300"), (3, "Hi,", "Hello,")] {
        assert_eq!(browser.sees(&format!(".timeline li:nth-child({entry}) del"), "").await, removed);
        assert_eq!(browser.sees(&format!(".timeline li:nth-child({entry}) ins"), "").await, added);
    }
}

#[tokio::test]
async fn a_drop_follows_its_cause_and_stays_with_its_own_draft() {
    let system = System::start("").await;
    let id = system.create(json!([proposal("a", 2, "two"), proposal("a", 1, "one")])).await;
    system.propose(json!([proposal("a", 4, "four"), proposal("a", 3, "three")])).await;
    let other_kind = json!({"entity": "a", "kind": "refund", "version": "secret-value", "body": "x"});
    system.outcomes(&system.publish("crm", other_kind.to_string()).await).await;
    system.decide("reject", &id, json!({"revision": 2})).await.ok();
    system.create(proposal("a", 6, "six")).await;
    system.propose(proposal("a", 5, "five")).await;

    let browser = Browser::signed_in(&system, REVIEWER, &format!("/?draft={id}")).await;
    let stale = "A message from crm was dropped as stale";
    assert_eq!(
        lines(&browser).await,
        [
            "Proposed by crm, at version 2",
            stale,
            "Revised by crm to revision 2, at version 4",
            stale,
            "Rejected by support"
        ]
    );
}

#[tokio::test]
async fn a_long_timeline_says_how_much_is_earlier_and_shows_it() {
    let system = System::start("").await;
    system
        .propose((1..=60).map(|version| proposal("a", version, &format!("text {version}"))).collect())
        .await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.sees(".timeline", "Show 10 earlier entries").await;
    browser.click("[data-earlier]").await;
    browser.sees(".timeline", "Proposed by").await;
    assert_eq!(lines(&browser).await.len(), 60);
}

#[tokio::test]
async fn a_tie_that_brings_no_body_strikes_none_out() {
    let system = System::start("[kinds.reply]\nwriter = 'external'").await;
    let asking = |subject: &str| json!({"entity": "a", "kind": "reply", "version": 1, "subject": subject});
    let id = system.create(asking("First")).await;
    system.decide("write", &id, json!({"revision": 1, "body": "written text"})).await.ok();
    assert_eq!(system.propose(asking("Second")).await["outcome"], "tied");
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    assert!(!browser.sees(".timeline li:last-child", "Second").await.contains("written text"));
}
