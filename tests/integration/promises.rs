//! The promises, as `docs/guarantees.md` numbers them.

use futures_util::future::join_all;
use nix::sys::signal::SIGKILL;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::support::*;

#[tokio::test]
async fn p1_one_pending_draft_per_key_through_two_projectors() {
    let mut system = System::start("").await;
    system.serve(&["projector"]).await;
    let distinct = (0..100).flat_map(|key| {
        (1..=10).map(move |version| proposal(&format!("e{key}"), version, &format!("v{version}")))
    });
    let mut payloads: Vec<String> =
        distinct.flat_map(|payload| [payload.to_string(), payload.to_string()]).collect();
    payloads.shuffle(&mut StdRng::seed_from_u64(1));
    assert_eq!(payloads.len(), 2000);
    for chunk in payloads.chunks(50) {
        join_all(chunk.iter().map(|payload| system.publish("crm", payload.clone()))).await;
    }
    system.settle().await;

    let drafts = system.drafts("").await;
    assert_eq!(each(&drafts, "status"), ["pending"; 100]);
    assert_eq!(each(&drafts, "body"), ["v10"; 100]);
    assert_eq!(system.count("(SELECT DISTINCT entity FROM drafts) entities").await, 100);
    assert_eq!(system.count("outcomes").await, 1000);
    assert_eq!(system.messages("EVENTS").await.len() as i64, system.count("events").await);
    system.run("", &["verify"]).await.ok();

    let second_pending = sqlx::query("UPDATE drafts SET key = (SELECT key FROM drafts LIMIT 1)")
        .execute(&mut system.db().await)
        .await;
    assert_contains(second_pending.unwrap_err(), "one_pending_draft_per_key");
}

#[tokio::test]
async fn p2_a_repeat_changes_nothing() {
    let system = System::start("").await;
    let payload = with(proposal("a", 1, "first"), json!({"event_id": "evt_1"}));
    let id = system.create(payload.clone()).await;
    system.decide("edit", &id, json!({"revision": 1, "body": "edited"})).await.ok();
    let before = system.drafts("").await;

    assert_eq!(system.post(CRM, "/v1/intake/crm", &payload).await.ok()["duplicate"], true);
    let receipt = system.publish("crm", payload.to_string()).await;
    let other_bytes = system.propose(with(payload, json!({"context": {"attempt": 2}}))).await;
    assert_eq!(other_bytes["outcome"], "duplicate");
    assert_eq!(system.propose(proposal("a", 1, "first")).await["outcome"], "unchanged");
    system.settle().await;

    assert_eq!(system.outcomes(&receipt).await[0]["outcome"], "created");
    assert_eq!(system.drafts("").await, before);
    assert_eq!(system.messages("EVENTS").await.len(), 2);
}

#[tokio::test]
async fn p3_older_never_replaces_newer_even_after_approval() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 5, "new")).await;
    assert_eq!(system.propose(proposal("a", 4, "old")).await["outcome"], "stale");
    assert_eq!(system.approve(&id, 1).await.ok()["body"], "new");
    assert_eq!(system.propose(proposal("a", 3, "late")).await["outcome"], "stale");
    assert_eq!(system.propose(proposal("a", 5, "late twin")).await["outcome"], "tied");
    assert_eq!(each(&system.drafts("").await, "status"), ["approved"]);
}

#[tokio::test]
async fn p4_what_is_sent_is_what_the_approver_saw() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "seen")).await;
    system.propose(proposal("a", 2, "unseen")).await;
    let refusal = system.approve(&id, 1).await.problem(409, "stale_revision");
    assert_eq!((&refusal["draft"]["revision"], &refusal["draft"]["body"]), (&json!(2), &json!("unseen")));
    assert!(system.sends().await.is_empty());

    let approved = system.approve(&id, 2).await.ok();
    system.propose(proposal("a", 3, "later")).await;
    assert_eq!(each(&json!(system.sends().await), "data"), [&approved]);
}

#[tokio::test]
async fn p5_racing_approvals_give_one_send() {
    let mut system = System::start("").await;
    system.serve(&["approver"]).await;
    let id = system.create(proposal("a", 1, "text")).await;
    let rejected = system.create(proposal("b", 1, "text")).await;
    system.decide("reject", &rejected, json!({"revision": 1})).await.ok();
    system.approve(&rejected, 1).await.problem(409, "not_pending");

    let mut answers = join_all((0..32).map(|_| system.approve(&id, 1))).await;
    answers.sort_by_key(|answer| answer.status);
    answers.remove(0).ok();
    answers.into_iter().for_each(|answer| drop(answer.problem(409, "not_pending")));
    assert_eq!(each(&json!(system.sends().await), "id"), [&id]);
}

#[tokio::test]
async fn p5_a_send_left_in_the_outbox_is_not_stored_twice() {
    let system = System::start("").await;
    system
        .change_stream("SENDS", |config| config.duplicate_window = std::time::Duration::from_millis(100))
        .await;
    let id = system.create(proposal("a", 1, "text")).await;
    system.approve(&id, 1).await.ok();
    let first = system.sends().await;

    // As after a crash between publishing and removing the row, past the duplicate window.
    let payload = hex::encode(&system.messages("SENDS").await[0].payload);
    system
        .sql(&format!(
            "INSERT INTO message_outbox (id, due_at, is_send, subject, payload)
             VALUES ('{id}', now() + interval '1.5 s', true, 'draftgate.sends.reply.{id}', decode('{payload}', 'hex'))"
        ))
        .await;
    assert_eq!(system.sends().await, first);
}

#[tokio::test]
async fn p6_an_expired_draft_is_never_approved_even_unswept() {
    let mut system = System::prepare("[defaults]\nexpires_after = '1s'").await;
    system.serve(&["intake", "approver", "review"]).await;
    system.serve(&["projector"]).await;
    system.sql("CREATE FUNCTION unswept() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.sweep_at = ''infinity''; RETURN NEW; END';
                CREATE TRIGGER unswept BEFORE INSERT ON drafts FOR EACH ROW EXECUTE FUNCTION unswept()").await;
    let id = system.create(proposal("a", 1, "text")).await;
    until("the time is up", async || system.count("drafts WHERE expires_at < now()").await == 1).await;

    assert_eq!(system.draft(&id).await["status"], "pending");
    assert_eq!(system.approve(&id, 1).await.problem(409, "expired")["draft"]["status"], "expired");
    assert!(system.sends().await.is_empty());
}

#[tokio::test]
async fn p6_a_draft_that_expires_during_its_approval_is_not_approved() {
    let system = System::start("[defaults]\nexpires_after = '3s'").await;
    let id = system.create(proposal("a", 1, "text")).await;
    // Holds the approver between its decision and its guarded statement until the time is up.
    system.sql("CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep_until(max(expires_at)) FROM drafts; RETURN NULL; END';
                CREATE TRIGGER slow BEFORE INSERT ON command_results EXECUTE FUNCTION slow()").await;
    let command = json!({"id": "c1", "draft": id, "revision": 1, "by": "tool"});
    assert_eq!(system.nats_command("commands.approve.reply", command).await["code"], "expired");
    assert!(system.sends().await.is_empty());
}

#[tokio::test]
async fn p7_what_was_acknowledged_survives_killed_processes() {
    let mut system = System::prepare("").await;
    system.serve(&["intake", "review"]).await;
    let mut receipts = Vec::new();
    for round in 0..3 {
        system.serve(&["projector"]).await;
        let payloads: Vec<Value> =
            (0..100).map(|index| proposal(&format!("{round}-{index}"), 1, "text")).collect();
        let answers =
            join_all(payloads.iter().map(|payload| system.post(CRM, "/v1/intake/crm", payload))).await;
        receipts.extend(answers.into_iter().map(|answer| answer.ok()["receipt"].take()));
        system.processes.pop().unwrap().stop(SIGKILL).await;
    }
    system.processes.pop().unwrap().stop(SIGKILL).await;
    system.nats_server.start().unwrap();
    system.serve(&[]).await;

    for receipt in &receipts {
        assert_eq!(system.outcomes(text(receipt)).await[0]["outcome"], "created");
    }
    system.settle().await;
    assert_eq!(system.count("drafts").await, 300);
    let subjects: std::collections::HashSet<_> =
        system.messages("EVENTS").await.into_iter().map(|event| event.subject.to_string()).collect();
    assert_eq!(subjects.len(), 300);
}

#[tokio::test]
async fn p8_a_producer_cannot_approve() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "text")).await;
    for verb in ["approve", "reject", "edit", "reopen"] {
        system
            .post(CRM, &format!("/v1/drafts/{id}/{verb}"), &json!({"revision": 1}))
            .await
            .problem(403, "forbidden");
    }
    let forged = [
        with(proposal("b", 1, "text"), json!({"status": "approved"})),
        json!({"id": "c", "draft": id, "revision": 1, "by": "x"}),
    ];
    for payload in forged {
        let receipt = system.publish("crm", payload.to_string()).await;
        assert_eq!(system.outcomes(&receipt).await[0]["outcome"], "invalid");
    }
    assert_eq!(each(&system.drafts("").await, "status"), ["pending"]);
    assert!(system.sends().await.is_empty());
}

#[tokio::test]
async fn p9_the_projection_is_rebuilt_from_the_log_and_nothing_is_sent() {
    let system = System::start("").await;
    let approved = system.create(with(proposal("a", 1, "text"), json!({"context": {"total": 1.5}}))).await;
    system.decide("approve", &approved, json!({"revision": 1, "body": "edited"})).await.ok();
    let pending = system.create(proposal("a", 2, "next")).await;
    system.propose(proposal("a", 2, "tie")).await;
    system.propose(json!({"entity": "b", "kind": "reply", "version": 9, "withdraw": true})).await;
    let (drafts, sends) = (system.drafts("").await, system.sends().await);
    let events = system.messages("EVENTS").await.len();
    assert_contains(system.run("", &["verify"]).await.ok(), "2 keys, 6 events");

    for (damage, named) in [
        (
            "UPDATE drafts SET body = 'tampered' WHERE status = 'pending'",
            format!("draft {pending}: differs from the log in body"),
        ),
        (
            "UPDATE drafts SET id = gen_random_uuid() WHERE status = 'pending'",
            "is in the projection, and not in the log".into(),
        ),
        ("UPDATE keys SET state = 'junk'", "its row is damaged".into()),
        ("TRUNCATE drafts, keys", format!("draft {approved}: is in the log, and not in the projection")),
    ] {
        system.sql(damage).await;
        assert_contains(system.run("", &["verify"]).await.failed(), &named);
        system.run("", &["rebuild"]).await.ok();
        system.run("", &["verify"]).await.ok();
        assert_eq!(system.drafts("").await, drafts);
    }
    assert_eq!(system.propose(proposal("b", 8, "late")).await["outcome"], "stale");
    assert_eq!(system.sends().await, sends);
    assert_eq!(system.messages("EVENTS").await.len(), events);
}

#[tokio::test]
async fn p10_a_tool_cannot_approve_a_field_that_it_did_not_show() {
    let system = System::start("").await;
    let id = system.create(with(proposal("a", 1, "Thanks!"), json!({"arguments": {"refund": 900}}))).await;
    for (fields, unseen) in [
        (json!({}), "`arguments`"),
        (json!({"body": "edited", "arguments": {}}), "`arguments`"),
        (json!({"shown": ["arguments"]}), "`body`"),
    ] {
        let refusal = system.decide("approve", &id, with(json!({"revision": 1}), fields)).await;
        assert_contains(&refusal.problem(409, "not_shown")["detail"], unseen);
    }
    let command = json!({"id": "one", "draft": id, "revision": 1, "by": "tool"});
    assert_eq!(system.nats_command("commands.approve.reply", command).await["code"], "not_shown");
    assert!(system.sends().await.is_empty());

    let shown = ["body", "arguments", "field_of_a_later_release"];
    let approved = system.decide("approve", &id, json!({"revision": 1, "shown": shown})).await.ok();
    assert_eq!(each(&json!(system.sends().await), "data"), [&approved]);
}
