//! Command results and queued sends that name the log in place of a copy of their text.

use sqlx::Executor;

use crate::support::*;

#[tokio::test]
async fn a_result_is_repeated_as_it_was_after_later_events_and_after_its_draft_is_pruned() {
    let mut system = System::start("").await;
    let id = system.create(proposal("a", 1, "first words")).await;
    let command =
        |name: &str, revision: u32| json!({"id": name, "draft": id, "revision": revision, "by": "tool"});
    let commands = [
        ("commands.edit.reply", with(command("edit", 1), json!({"body": "second words"}))),
        ("commands.approve.reply", with(command("approve", 2), json!({"body": "third words"}))),
        ("commands.sent.reply", command("sent", 3)),
    ];
    let give_all = async |system: &System| {
        let mut results = Vec::new();
        for (subject, command) in &commands {
            results.push(system.nats_command(subject, command.clone()).await);
        }
        json!(results)
    };
    let first = give_all(&system).await;
    assert_eq!(each(&json!(each(&first, "draft")), "status"), ["pending", "approved", "sent"]);
    assert_eq!(system.count("command_results WHERE result LIKE '%words%'").await, 0);
    assert_eq!(give_all(&system).await, first);
    assert_eq!(system.get(REVIEWER, "/v1/commands/edit").await.ok(), first[0]);

    system.settle().await;
    system.restart("[retention]\ndrafts = '1s'").await;
    until("the draft is pruned", async || system.count("drafts").await == 0).await;
    assert_eq!(give_all(&system).await, first);
}

#[tokio::test]
async fn a_queued_send_is_made_from_its_approval_unless_that_is_erased() {
    let system = System::start("").await;
    system.release(proposal("first", 1, "x")).await;
    system.settle().await;
    system.set_message_limit("SENDS", 1).await;
    let kept = system.create(proposal("kept", 1, "x")).await;
    let approved = system.decide("approve", &kept, json!({"revision": 1, "body": "edited"})).await.ok();
    system.decide("sent", &kept, json!({})).await.ok();
    system.release(proposal("erased", 1, "personal")).await;
    assert_eq!(system.count("message_outbox WHERE payload IS NULL").await, 2);

    let claim_of_the_first_release = "RESET draftgate.format; UPDATE message_outbox SET due_at = now()";
    assert_contains(system.db().await.execute(claim_of_the_first_release).await.unwrap_err(), "format 2");

    system.run("", &["erase", "erased", "--yes", "--by", "privacy"]).await.ok();
    assert_eq!(system.count("message_outbox").await, 1);
    system.set_message_limit("SENDS", -1).await;
    system.sql("UPDATE message_outbox SET due_at = now()").await;
    let sends = system.sends().await;
    assert_eq!((sends.len(), &sends[1]["data"]), (2, &approved));
}
