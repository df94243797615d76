//! The sends of one key leave in the order of their approval.

use crate::support::*;

/// A destination that answers the body "old" as `to_old` says, given the number of earlier calls.
async fn start(to_old: fn(usize) -> Reply) -> (System, StandIn) {
    let receiver = StandIn::start(move |call, earlier| match text(&call.json()["data"]["body"]) {
        "old" => to_old(earlier),
        _ => Reply::status(200),
    })
    .await;
    (System::start(&format!("[kinds.reply.destination]\nwebhook = '{}'", receiver.url)).await, receiver)
}

fn bodies(receiver: &StandIn) -> Vec<String> {
    receiver.calls().iter().map(|call| text(&call.json()["data"]["body"]).to_owned()).collect()
}

fn unavailable(seconds: u32) -> Reply {
    Reply::status(503).with_header("retry-after", seconds)
}

async fn release_old(system: &System) -> String {
    let id = system.release(proposal("a", 1, "old")).await;
    system.draft_once(&id, "it was tried", |draft| draft["reason"].is_string()).await;
    id
}

#[tokio::test]
async fn a_later_send_waits_for_the_retries_of_an_earlier_one() {
    let (system, receiver) =
        start(|earlier| if earlier == 0 { unavailable(4) } else { Reply::status(200) }).await;
    let old = release_old(&system).await;
    let new = system.release(proposal("a", 2, "new")).await;
    for id in [old, new] {
        system.draft_in_status(&id, "sent").await;
    }
    assert_eq!(bodies(&receiver), ["old", "old", "new"]);
}

#[tokio::test]
async fn a_reviewer_is_shown_the_earlier_send_and_cancelling_it_lets_the_later_one_go() {
    let (system, receiver) = start(|_| unavailable(3600)).await;
    let old = release_old(&system).await;
    let new = system.create(proposal("a", 2, "new")).await;
    assert_eq!(system.draft(&new).await["earlier_sends"][0]["id"], old);
    assert_contains(system.run(REVIEWER, &["show", &new]).await.ok(), &format!("draftgate cancel {old}"));
    system.approve(&new, 1).await.ok();
    system.draft_in_status(&system.release(proposal("b", 1, "other key")).await, "sent").await;
    let waiting = format!("tasks WHERE draft = '{new}' AND claim IS NULL AND due_at > now()");
    until("the later send waits", async || system.count(&waiting).await == 1).await;

    // So that only the cancellation can make it due.
    system.sql("UPDATE tasks SET due_at = now() + interval '1 hour'").await;
    system.run(REVIEWER, &["cancel", &old]).await.ok();
    assert_eq!(system.draft_in_status(&new, "sent").await["earlier_sends"], json!(null));
    assert_eq!(bodies(&receiver), ["old", "other key", "new"]);
}

#[tokio::test]
async fn a_failed_send_holds_up_nothing_and_cannot_be_retried_after_a_later_one() {
    let (system, receiver) = start(|_| Reply::status(400)).await;
    let old = release_old(&system).await;
    let new = system.create(proposal("a", 2, "new")).await;
    assert_eq!(system.draft(&new).await["earlier_sends"][0]["status"], "failed");
    system.approve(&new, 1).await.ok();
    system.draft_in_status(&new, "sent").await;
    assert_eq!(system.draft(&old).await["overtaken_by"], new);
    assert_contains(
        &system.decide("retry", &old, json!({})).await.problem(409, "superseded")["detail"],
        &new,
    );
    assert_eq!(bodies(&receiver), ["old", "new"]);
}

#[tokio::test]
async fn a_waiting_send_fails_once_a_later_one_is_known_to_have_left() {
    let (system, receiver) = start(|_| unavailable(3600)).await;
    let old = release_old(&system).await;
    let new = system.release(proposal("a", 2, "new")).await;
    system.decide("sent", &new, json!({})).await.ok();
    system.sql("UPDATE tasks SET due_at = now()").await;
    assert_contains(&system.draft_in_status(&old, "failed").await["reason"], &new);
    assert_eq!(bodies(&receiver), ["old"]);
}
