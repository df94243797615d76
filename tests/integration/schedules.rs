//! When a send leaves: `send_at`, `undo_for` and `send_window`, on the real clock.

use chrono::{DateTime, TimeDelta, Timelike, Utc};

use crate::support::*;

fn time(value: &Value) -> DateTime<Utc> {
    text(value).parse().unwrap()
}

/// A window of two hours that opens at the full hour, this many hours from the present one.
fn window(hours: i64) -> (String, DateTime<Utc>) {
    let opening = (Utc::now() + TimeDelta::hours(hours)).with_minute(0).unwrap();
    let opening = opening.with_second(0).unwrap().with_nanosecond(0).unwrap();
    // The sign of these zones is inverted, so this one is three hours ahead of UTC.
    let [from, to] = [3, 5].map(|hours| (opening + TimeDelta::hours(hours)).format("%H:%M"));
    (format!("send_window = {{ from = '{from}', to = '{to}', zone = 'Etc/GMT-3' }}"), opening)
}

async fn approve_for(system: &System, proposal: Value, send_at: DateTime<Utc>) -> Answer {
    let id = system.create(with(proposal, json!({"send_at": send_at}))).await;
    system.decide("approve", &id, json!({"revision": 1, "shown": ["body", "send_at"]})).await
}

#[tokio::test]
async fn a_send_waits_until_it_is_due_and_can_be_called_back_until_then() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let mail_server = SmtpServer::start("starttls").await;
    let system = System::start(&format!(
        "[kinds.undo]\nundo_for = '2s'\n{1}
         [kinds.reply]\ndestination.webhook = '{0}'\n[kinds.claimed]\ndestination.claimed_by = 'crm'",
        receiver.url,
        mail_server.destination("undo", "secret", true),
    ))
    .await;
    let next_week = (Utc::now() + TimeDelta::days(7)).with_nanosecond(0).unwrap();

    let mail = system.release(with(of_kind("undo", "a"), json!({"to": "a@example.org"}))).await;

    let first = approve_for(&system, proposal("a", 1, "first"), next_week).await.ok();
    let first_id = text(&first["id"]);
    assert_eq!(time(&first["due_at"]), next_week);
    let with_later_deadlines = format!("tasks WHERE draft = '{first_id}' AND queued_at = '{next_week}'");
    assert_eq!(system.count(&with_later_deadlines).await, 1);
    let second = system.release(proposal("a", 2, "second")).await;
    assert_eq!(system.draft(&second).await["earlier_sends"][0]["due_at"], first["due_at"]);
    let withdrawn = approve_for(&system, proposal("b", 1, "paid"), next_week).await.ok();
    system.propose(json!({"kind": "reply", "entity": "b", "version": 2, "withdraw": true})).await;
    system.draft_in_status(text(&withdrawn["id"]), "cancelled").await;

    let refusal = approve_for(&system, of_kind("unlisted", "a"), next_week).await.problem(422, "invalid");
    assert_contains(&refusal["detail"], "no `destination`");
    assert_eq!(system.draft(text(&refusal["draft"]["id"])).await["undeliverable"], refusal["detail"]);

    approve_for(&system, of_kind("claimed", "a"), next_week).await.ok();
    system.release(with(of_kind("claimed", "a"), json!({"version": 2, "body": "behind it"}))).await;
    let sent = system.draft_in_status(&mail, "sent").await;
    assert_eq!(time(&sent["due_at"]) - time(&sent["decided_at"]), TimeDelta::seconds(2));
    assert!(time(&sent["updated_at"]) >= time(&sent["due_at"]));
    let date = DateTime::parse_from_rfc2822(text(&mail_server.received()[0]["headers"]["date"])).unwrap();
    assert_eq!(date.timestamp(), time(&sent["due_at"]).timestamp());
    assert_eq!(system.post(CRM, "/v1/claims", &json!({"kind": "claimed"})).await.status, 204);
    let metrics = system.get("", "/metrics").await.text.replace("{}", "");
    assert_contains(&metrics, "draftgate_scheduled_sends 2");
    assert_contains(&metrics, "draftgate_oldest_unclaimed_send_age_seconds 0");
    assert_contains(system.run(ADMIN, &["status"]).await.ok(), "Scheduled 2 sends, the next due at");
    assert_contains(system.run(ADMIN, &["list"]).await.ok(), "due in 6d");
    assert_contains(
        system.run(ADMIN, &["show", first_id]).await.ok(),
        &format!("Due      {}", next_week.date_naive()),
    );

    assert_eq!(receiver.calls().len(), 0);
    assert_eq!(system.decide("cancel", first_id, json!({})).await.ok()["may_have_arrived"], Value::Null);
    system.draft_in_status(&second, "sent").await;
    let ids = Vec::from_iter(receiver.calls().iter().map(|call| call.header("webhook-id").to_owned()));
    assert_eq!(ids, [second]);
}

#[tokio::test]
async fn waiting_sends_outlast_a_restore_follow_a_new_window_and_are_never_tried_outside_it() {
    let receiver = StandIn::start(|call, _| match text(&call.json()["data"]["entity"]) {
        "refused" => Reply::status(400),
        "busy" => Reply::status(503).with_header("retry-after", 3600),
        _ => Reply::status(200),
    })
    .await;
    let config = |window: &str| {
        format!(
            "[defaults]\n{window}\ndestination.webhook = '{0}'
             [kinds.urgent]\ndestination = {{ webhook = '{0}', send_within = '90m' }}",
            receiver.url
        )
    };
    let ((closed, opening), (open, _)) = (window(6), window(0));
    let mut system = System::start(&config(&closed)).await;
    let id = system.create(of_kind("urgent", "night")).await;
    assert_eq!(time(&system.draft(&id).await["due_if_approved"]), opening);
    let said = system.run(REVIEWER, &["approve", &id, "--revision", "1"]).await.ok();
    assert_contains(said, &format!("It is due at {}", opening.format("%Y-%m-%d %H:%M")));

    system.settle().await;
    system.lose_database().await;
    system.restore().await.ok();
    system.serve(&[]).await;
    assert_eq!(system.held().await, [""; 0]);
    let tasks_at_opening = async || system.count(&format!("tasks WHERE due_at = '{opening}'")).await;
    until("its task waits for the window", async || tasks_at_opening().await == 1).await;
    assert_eq!(receiver.calls().len(), 0);

    system.reload(&config(&open)).await;
    system.draft_in_status(&id, "sent").await;
    assert_eq!(system.story(&id).await, ["created", "approved", "rescheduled", "sent"]);

    let refused = system.release(of_kind("reply", "refused")).await;
    let busy = system.release(of_kind("reply", "busy")).await;
    let urgent = system.release(of_kind("urgent", "busy")).await;
    for id in [&refused, &busy, &urgent] {
        system.draft_once(id, "an attempt has failed", |draft| draft["reason"].is_string()).await;
    }
    system.reload(&config(&closed)).await;
    // The hour that the receiver asked for is over.
    system.sql("UPDATE tasks SET due_at = now() WHERE due_at IS NOT NULL").await;
    let postponed = system.draft_once(&busy, "it is postponed", |draft| draft["due_at"].is_string()).await;
    assert_eq!(time(&postponed["due_at"]), opening);
    assert_contains(&system.draft_in_status(&urgent, "failed").await["reason"], "its window has closed");
    assert_eq!(time(&system.decide("retry", &refused, json!({})).await.ok()["due_at"]), opening);
    assert_eq!((tasks_at_opening().await, receiver.calls().len()), (2, 4));
    system.run("", &["verify"]).await.ok();
}
