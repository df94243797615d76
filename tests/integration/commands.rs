use nix::sys::signal::{SIGCONT, SIGSTOP};
use reqwest::Method;

use crate::support::*;

fn command(id: &str, draft: &str, revision: u32) -> Value {
    json!({"id": id, "draft": draft, "revision": revision, "by": "tool"})
}

#[tokio::test]
async fn three_services_are_a_whole_system_on_nats() {
    let mut system = System::prepare("[defaults]\nwriter = 'external'").await;
    system.serve(&["intake", "projector", "approver"]).await;
    system.publish("crm", json!({"entity": "a", "kind": "reply", "version": 1}).to_string()).await;
    system.settle().await;
    let created: Value = serde_json::from_slice(&system.messages("EVENTS").await[0].payload).unwrap();
    let id = text(&created["data"]["draft"]["id"]);

    assert_eq!(
        system.nats_command("commands.approve.reply", command("c1", id, 1)).await["code"],
        "not_written"
    );
    system.nats_command("commands.write.reply", with(command("c2", id, 1), json!({"body": "text"}))).await;
    system
        .nats_command("commands.edit.reply", with(command("c3", id, 2), json!({"to": "a@example.com"})))
        .await;
    assert_eq!(
        system.nats_command("commands.approve.invoice", command("c4", id, 3)).await["code"],
        "not_found"
    );
    let result = system.nats_command("commands.approve.reply", command("c5", id, 3)).await;
    assert_eq!((&result["applied"], &result["draft"]["decided_by"]), (&json!(true), &json!("tool")));
    assert_eq!(system.sends().await[0]["data"], result["draft"]);
}

#[tokio::test]
async fn a_repeated_command_repeats_its_result_and_a_reused_id_is_refused() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "x")).await;
    let early = system.nats_command("commands.approve.reply", command("early", &id, 2)).await;
    system.propose(proposal("a", 2, "y")).await;
    assert_eq!(system.nats_command("commands.approve.reply", command("early", &id, 2)).await, early);
    assert_eq!(early["code"], "stale_revision");
    assert_eq!(
        system.nats_command("commands.reject.reply", command("early", &id, 2)).await["code"],
        "command_id_reused"
    );

    let keyed = |token, verb: &str| {
        let request = system.request(Method::POST, token, &format!("/v1/drafts/{id}/{verb}"));
        Answer::to(request.header("Idempotency-Key", "k").json(&json!({"revision": 2})))
    };
    assert_eq!(keyed(REVIEWER, "approve").await.ok(), keyed(REVIEWER, "approve").await.ok());
    keyed(REVIEWER, "reject").await.problem(409, "command_id_reused");
    keyed(ADMIN, "approve").await.problem(409, "not_pending");
}

async fn edit_150_times_and_approve(system: &System, id: &str) {
    let jetstream = system.jetstream();
    for revision in 1..=150 {
        let edit =
            with(command(&format!("c{revision}"), id, revision), json!({"body": format!("edit {revision}")}));
        jetstream
            .publish("draftgate.commands.edit.reply", edit.to_string().into())
            .await
            .unwrap()
            .await
            .unwrap();
    }
    let result = system.nats_command("commands.approve.reply", command("last", id, 151)).await;
    assert_eq!((&result["applied"], &result["draft"]["body"]), (&json!(true), &json!("edit 150")));
}

#[tokio::test]
async fn one_drafts_commands_stay_in_order_across_approvers() {
    let mut system = System::start("").await;
    system.serve(&["approver"]).await;
    system.serve(&["approver"]).await;
    let id = system.create(proposal("a", 1, "x")).await;
    edit_150_times_and_approve(&system, &id).await;
    system.run("", &["verify"]).await.ok();
}

#[tokio::test]
async fn a_command_that_another_approver_took_is_worked_before_the_later_ones() {
    let mut system = System::prepare("").await;
    system.serve(&["intake", "projector", "review"]).await;
    let id = system.create(proposal("a", 1, "x")).await;
    let edit = with(command("edit", &id, 1), json!({"body": "edited"})).to_string();
    system.jetstream().publish("draftgate.commands.edit.reply", edit.into()).await.unwrap().await.unwrap();
    let pull = "$JS.API.CONSUMER.MSG.NEXT.DRAFTGATE_COMMANDS.approver";
    let request = async_nats::Request::new().inbox(system.nats.new_inbox()).payload("1".into());
    let taken = system.nats.send_request(pull, request).await.unwrap();
    // It does not come again for an hour, so only reading the stream can find it.
    system.nats.publish(taken.reply.unwrap(), r#"-NAK {"delay": 3600000000000}"#.into()).await.unwrap();
    system.serve(&["approver"]).await;
    assert_eq!(system.approve(&id, 2).await.ok()["body"], "edited");
}

#[tokio::test]
async fn a_standby_takes_over_from_a_frozen_leader_which_then_changes_nothing() {
    let mut system = System::prepare("").await;
    system.serve(&["intake", "projector", "review"]).await;
    system.serve(&["approver"]).await;
    system.release(proposal("a", 1, "x")).await;
    system.serve(&["approver"]).await;
    let id = system.create(proposal("b", 1, "x")).await;
    system.processes[1].signal(SIGSTOP);
    edit_150_times_and_approve(&system, &id).await;
    system.processes[1].signal(SIGCONT);
    assert_eq!(system.sends().await.len(), 2);
    assert_eq!(system.count("command_results WHERE is_refused").await, 0);
}

#[tokio::test]
async fn a_bad_command_is_answered_and_holds_up_no_other() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "x")).await;
    for payload in [&b"not json"[..], b"\xff", br#"{"id": "a.b"}"#] {
        system
            .jetstream()
            .publish("draftgate.commands.approve.reply", payload.into())
            .await
            .unwrap()
            .await
            .unwrap();
    }
    for (subject, changes, named) in [
        ("commands.approve.reply", json!({"revision": null}), "revision: is required"),
        ("commands.approve.reply", json!({"by": "a\0b"}), "by: holds a NUL"),
        ("commands.edit.reply", json!({"body": "x".repeat(262_000)}), "body: makes the draft"),
        ("commands.reject.reply", json!({"body": "x"}), "body: is not a field of reject"),
        ("commands.launch.reply", json!({}), "verb: \\\"launch\\\" is not one of"),
    ] {
        let result = system
            .nats_command(subject, with(command(&uuid::Uuid::new_v4().to_string(), &id, 1), changes))
            .await;
        assert_eq!(result["code"], "invalid");
        assert_contains(&result["detail"], named);
    }
    assert_eq!(
        system.decide("reject", &id, json!({"revision": 1, "reason": "tone"})).await.ok()["reason"],
        "tone"
    );
}

#[tokio::test]
async fn without_an_approver_a_decision_is_stored_and_decided_later() {
    let mut system = System::prepare("").await;
    system.serve(&["intake", "projector", "review"]).await;
    let answer = system.approve(&system.create(proposal("a", 1, "x")).await, 1).await;
    assert_eq!(answer.status, 202);
    let location = answer.headers["location"].to_str().unwrap();
    system.get(REVIEWER, location).await.problem(404, "not_found");
    system.serve(&["approver"]).await;
    assert_eq!(
        system.get(REVIEWER, &format!("{location}?wait=30s")).await.ok()["draft"]["status"],
        "approved"
    );
}

#[tokio::test]
async fn a_source_writes_its_own_draft_when_its_receipt_says_so() {
    let system = System::start("[kinds.reply]\nwriter = 'external'\n[sources.other]\ntoken = 'other'").await;
    let unwritten = |version: u32| json!({"entity": "a", "kind": "reply", "version": version});
    let first = system.propose(unwritten(1)).await;
    assert_eq!(first["needs_body"], true);
    let path = format!("/v1/drafts/{}/write", text(&first["draft"]));
    system.post("other", &path, &json!({"revision": 1, "body": "x"})).await.problem(404, "not_found");
    system.post(CRM, &path, &json!({"revision": 1, "body": "x", "to": "x"})).await.problem(422, "invalid");
    assert_eq!(system.post(CRM, &path, &json!({"revision": 1, "body": "x"})).await.ok()["revision"], 2);
    system.post(CRM, &path, &json!({"revision": 2, "body": "y"})).await.problem(409, "already_written");
    assert_eq!(system.propose(unwritten(1)).await["needs_body"], false);

    let second = system.propose(unwritten(2)).await;
    assert_eq!((&second["outcome"], &second["needs_body"]), (&json!("revised"), &json!(true)));
}

#[tokio::test]
async fn a_recipient_or_subject_of_only_spaces_is_cleared() {
    let system = System::start("").await;
    let id = system.create(with(proposal("a", 1, "x"), json!({"to": "a@example.com", "subject": "s"}))).await;
    let edited = system.decide("edit", &id, json!({"revision": 1, "to": "  ", "subject": "\t"})).await.ok();
    assert_eq!([&edited["to"], &edited["subject"]], [&json!(null); 2]);
}
