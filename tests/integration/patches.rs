//! The log stores a revision's text once, and gives back every byte that was published.

use sqlx::Executor;

use crate::support::*;

async fn logged(system: &System) -> Vec<String> {
    let select = sqlx::query_scalar("SELECT published(events) FROM events ORDER BY sequence");
    select.fetch_all(&mut system.db().await).await.unwrap()
}

async fn streamed(system: &System) -> Vec<String> {
    system.settle().await;
    let messages = system.messages("EVENTS").await;
    messages.iter().map(|message| String::from_utf8(message.payload.to_vec()).unwrap()).collect()
}

#[tokio::test]
async fn patched_events_are_published_read_and_erased_like_whole_ones() {
    let mut system = System::start("").await;
    let body = "Grüße, \"Zoë\", \\u0000 😀, and then, and then, \n".repeat(60);
    let id = system.create(proposal("a", 1, &body)).await;
    // A patch must come from the log, and not from a projection that may be damaged.
    system.sql("UPDATE drafts SET subject = 'tampered é'").await;
    system.decide("take", &id, json!({})).await.ok();
    system.decide("edit", &id, json!({"revision": 1, "body": body.replace('ë', "é")})).await.ok();
    system.approve(&id, 2).await.ok();
    system.settle().await;
    // So the relay has to read this one back from the log.
    system.set_message_limit("EVENTS", 4).await;
    system.decide("sent", &id, json!({"result": {"note": "früh, 😁"}})).await.ok();
    system.stop_all().await;

    let mut released = system.db().await;
    let refusal = released.execute("SET draftgate.format = 1; UPDATE event_outbox SET due_at = now()").await;
    assert_contains(refusal.unwrap_err(), "has format 2");
    system.set_message_limit("EVENTS", -1).await;
    system.sql("UPDATE event_outbox SET due_at = now()").await;
    system.restart("").await;

    assert_eq!(system.story(&id).await, ["created", "taken", "edited", "approved", "sent"]);
    assert_eq!(system.count("events WHERE payload IS NOT NULL").await, 2);
    assert_eq!(system.count("events WHERE octet_length(patch) < 1000 AND patched_bytes > 4000").await, 3);
    assert_eq!(streamed(&system).await, logged(&system).await);
    let approval: Value = serde_json::from_str(&logged(&system).await[3]).unwrap();
    assert_eq!(approval["data"]["draft"], system.sends().await[0]["data"]);
    system.run("", &["verify"]).await.ok();

    system.run("", &["erase", "a", "--yes"]).await.ok();
    assert_eq!(system.count("events WHERE concat(payload, patch) ~ 'Grüße|früh|tampered'").await, 0);
    assert_eq!(system.story(&id).await.len(), 6);
    system.run("", &["verify"]).await.ok();
}
