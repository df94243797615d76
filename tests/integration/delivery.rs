use std::time::Duration;

use nix::sys::signal::SIGKILL;

use crate::support::*;

const SECRET: &str = "whsec_c2VjcmV0IGZvciB0ZXN0cyBvbmx5";

fn destination(kind: &str, url: &str, settings: &str) -> String {
    format!("[kinds.{kind}.destination]\nwebhook = '{url}'\nsecret = '{SECRET}'\n{settings}\n")
}

#[tokio::test]
async fn a_delivery_that_meets_503_a_timeout_and_a_killed_sender_arrives_under_one_id() {
    let receiver = StandIn::start(|_, earlier| match earlier {
        0 => Reply::status(503).with_header("retry-after", 2),
        1 | 2 => Reply::never(),
        _ => Reply::status(204),
    })
    .await;
    let mut system = System::prepare(&destination("reply", &receiver.url, "timeout = '3s'")).await;
    system.serve(&["intake", "projector", "approver", "review"]).await;
    system.serve(&["sender"]).await;
    let id = system.release(proposal("a", 1, "Grüße")).await;
    receiver.at_least(3).await;
    system.processes.pop().unwrap().stop(SIGKILL).await;
    system.serve(&["sender"]).await;
    system.draft_in_status(&id, "sent").await;

    let (calls, sends) = (receiver.calls(), system.sends().await);
    assert_eq!((calls.len(), sends.len()), (4, 1));
    assert!(calls[1].at - calls[0].at >= Duration::from_secs(2));
    for call in &calls {
        assert_eq!([call.header("webhook-id"), call.header("idempotency-key")], [&id, &id]);
        assert_eq!(call.json(), sends[0]);
        standardwebhooks::Webhook::new(SECRET).unwrap().verify(call.body.as_bytes(), &call.headers).unwrap();
    }
    assert!(
        standardwebhooks::Webhook::new("whsec_b3RoZXI=")
            .unwrap()
            .verify(calls[0].body.as_bytes(), &calls[0].headers)
            .is_err()
    );
    let story = system.run(REVIEWER, &["show", &id]).await.ok();
    for part in [
        "attempt 1: the destination answered 503",
        "attempt 2: no answer in time",
        "attempt 3: the sender stopped",
        "attempt 4: the destination answered 204",
    ] {
        assert_contains(&story, part);
    }
    assert_eq!(system.count("tasks").await, 0);
    system.run("", &["verify"]).await.ok();
}

#[tokio::test]
async fn a_dead_destination_delays_no_other() {
    let (dead, alive) =
        (StandIn::start(|_, _| Reply::never()).await, StandIn::start(|_, _| Reply::status(200)).await);
    let system = System::start(
        &(destination("dead", &dead.url, "timeout = '1h'\nconcurrency = 3")
            + &destination("alive", &alive.url, "")),
    )
    .await;
    for index in 0..10 {
        system.release(of_kind("dead", &index.to_string())).await;
    }
    dead.at_least(3).await;
    system.draft_in_status(&system.release(of_kind("alive", "a")).await, "sent").await;
    assert_eq!(dead.calls().len(), 3);
}

#[tokio::test]
async fn text_stays_text_in_the_path_the_headers_and_the_body() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let templates = "path = '/tickets/{{ entity }}/comments?via={{ context.channel }}'\nmethod = 'PUT'\nbearer = 'key'
        headers = { X-Subject = '{{ subject }}' }\nbody = { comment = { text = '{{ body }}', ticket = '{{ context.number }}', note = 'Re {{ subject }}' } }";
    let system = System::start(&destination("reply", &format!("{}/api", receiver.url), templates)).await;
    let awkward = |entity: &str, subject: &str| {
        let context = json!({"channel": "a&b=c#", "number": 7, "private": "x"});
        with(
            proposal(entity, 1, "\"}, \"admin\": true, {{ 7 * 7 }}\n"),
            json!({"subject": subject, "context": context}),
        )
    };
    for (payload, named) in [
        (awkward("..", "s"), "path"),
        (awkward("a", "s\r\nX-Admin: 1"), "header X-Subject"),
        (proposal("b", 1, "x"), "`context.channel` is missing"),
    ] {
        assert_contains(
            &system.approve(&system.create(payload).await, 1).await.problem(422, "invalid")["detail"],
            named,
        );
    }

    let id = system.create(awkward("//@evil.example/../x?y", "s")).await;
    assert_eq!(system.draft(&id).await["outgoing"], json!(["channel", "number"]));
    assert_contains(system.run(REVIEWER, &["show", &id]).await.ok(), "go out too: channel, number\n");
    system.approve(&id, 1).await.ok();
    let call = receiver.at_least(1).await.remove(0);
    assert_eq!(call.path, "/api/tickets/%2F%2F%40evil.example%2F..%2Fx%3Fy/comments?via=a%26b%3Dc%23");
    assert_eq!([call.header("x-subject"), call.header("authorization")], ["s", "Bearer key"]);
    assert_eq!(
        call.json(),
        json!({"comment": {"text": awkward("", "")["body"], "ticket": 7, "note": "Re s"}})
    );
}

#[tokio::test]
async fn a_refusal_fails_at_once_and_a_retry_repeats_the_request_fixed_at_approval() {
    let elsewhere = StandIn::start(|_, _| Reply::status(200)).await;
    let other = elsewhere.url.clone();
    let receiver = StandIn::start(move |_, earlier| {
        if earlier == 0 { Reply::status(307).with_header("location", &other) } else { Reply::status(200) }
    })
    .await;
    let mut system =
        System::start(&destination("reply", &receiver.url, "path = '/old'\nbody = { text = '{{ body }}' }"))
            .await;
    let id = system.release(proposal("a", 1, "x")).await;
    assert_contains(&system.draft_in_status(&id, "failed").await["reason"], "307");
    let before_any_destination = system.release(of_kind("other", "a")).await;

    system
        .restart(
            &(destination("reply", &elsewhere.url, "bearer = 'new'")
                + &destination("other", &elsewhere.url, "")),
        )
        .await;
    system.run(REVIEWER, &["retry", &id]).await.ok();
    system.draft_in_status(&id, "sent").await;
    system.decide("retry", &id, json!({})).await.problem(409, "not_failed");
    let retried = receiver.calls().remove(1);
    assert_eq!(
        [&retried.path, &retried.body, retried.header("authorization")],
        ["/old", r#"{"text":"x"}"#, ""]
    );
    assert_eq!(system.story(&id).await, ["created", "approved", "failed", "retried", "sent"]);
    assert_eq!((system.sends().await.len(), elsewhere.calls().len()), (2, 0));
    assert_eq!(system.draft(&before_any_destination).await["status"], "approved");
}

#[tokio::test]
async fn at_most_once_repeats_only_an_attempt_that_is_known_to_have_failed() {
    let receiver =
        StandIn::start(|_, earlier| if earlier == 0 { Reply::status(429) } else { Reply::never() }).await;
    let system =
        System::start(&destination("reply", &receiver.url, "at_most_once = true\ntimeout = '2s'")).await;
    let id = system.release(proposal("a", 1, "x")).await;
    let failed = system.draft_in_status(&id, "failed").await;
    assert_contains(&failed["reason"], "result unknown");
    assert_eq!(failed["may_have_arrived"], true);
    assert_eq!(receiver.calls().len(), 2);
    assert_eq!(system.decide("sent", &id, json!({})).await.ok()["status"], "sent");
}

#[tokio::test]
async fn a_send_fails_once_it_has_waited_or_been_tried_too_long() {
    let receiver = StandIn::start(|call, _| {
        Reply::status(503).with_header("retry-after", if call.path == "/late" { 3600 } else { 0 })
    })
    .await;
    let late = destination("late", &format!("{}/late", receiver.url), "send_within = '2s'");
    let system = System::start(&(late + &destination("tired", &receiver.url, "retry_for = '2s'"))).await;
    let ids = [system.release(of_kind("late", "a")).await, system.release(of_kind("tired", "a")).await];
    assert_contains(&system.draft_in_status(&ids[0], "failed").await["reason"], "not delivered within 2s");
    assert_contains(&system.draft_in_status(&ids[1], "failed").await["reason"], "gave up");
}

#[tokio::test]
async fn a_send_that_has_not_left_is_cancelled_by_a_reviewer_or_a_withdrawal() {
    let receiver = StandIn::start(|_, _| Reply::status(200).after(Duration::from_secs(4))).await;
    let mut system = System::prepare(&destination("reply", &receiver.url, "")).await;
    system.serve(&["intake", "projector", "approver", "review"]).await;
    let withdrawal =
        |entity: &str| json!({"entity": entity, "kind": "reply", "version": 9, "withdraw": true});
    let cancelled = system.release(proposal("a", 1, "x")).await;
    system.run(REVIEWER, &["cancel", &cancelled, "--reason", "wrong customer"]).await.ok();
    system.release(proposal("b", 1, "x")).await;
    system.release(proposal("b", 2, "y")).await;
    system.propose(withdrawal("b")).await;
    assert_eq!(each(&system.drafts("").await, "status"), ["cancelled"; 3]);

    let leaving = system.release(proposal("c", 1, "x")).await;
    system.serve(&["sender"]).await;
    receiver.at_least(1).await;
    system.propose(withdrawal("c")).await;
    assert_eq!(system.draft(&leaving).await["may_have_arrived"], true);
    assert_eq!(system.draft_in_status(&leaving, "sent").await["may_have_arrived"], json!(null));
    assert_eq!(receiver.calls().iter().map(|call| call.header("webhook-id")).collect::<Vec<_>>(), [&leaving]);
}

#[tokio::test]
async fn a_cancel_during_an_attempt_stops_the_later_ones_and_says_what_may_have_arrived() {
    let receiver = StandIn::start(|call, _| match call.path.as_str() {
        "/silent" => Reply::never(),
        _ => Reply::status(503).with_header("retry-after", 3600),
    })
    .await;
    let silent = destination("silent", &format!("{}/silent", receiver.url), "timeout = '3s'");
    let system = System::start(&(silent + &destination("busy", &receiver.url, ""))).await;
    let unknown = system.release(of_kind("silent", "a")).await;
    receiver.at_least(1).await;
    assert_contains(system.run(REVIEWER, &["cancel", &unknown]).await.ok(), "It may have arrived.");

    let refused = system.release(of_kind("busy", "a")).await;
    system.draft_once(&refused, "an attempt has failed", |draft| draft["reason"].is_string()).await;
    assert_eq!(system.decide("cancel", &refused, json!({})).await.ok()["may_have_arrived"], json!(null));

    until("no task is left", async || system.count("tasks").await == 0).await;
    system.settle().await;
    let draft = system.draft(&unknown).await;
    assert_eq!([&draft["status"], &draft["may_have_arrived"]], [&json!("cancelled"), &json!(true)]);
    assert_eq!(receiver.calls().len(), 2);
    system.run("", &["verify"]).await.ok();
}

#[tokio::test]
async fn a_send_cancelled_in_the_batch_that_approved_it_is_not_delivered() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let mut system = System::prepare(&destination("reply", &receiver.url, "")).await;
    system.serve(&["intake", "projector", "review", "sender"]).await;
    let cancelled = system.create(proposal("a", 1, "x")).await;
    let kept = system.create(proposal("b", 1, "x")).await;
    for (verb, id) in [("approve", &cancelled), ("cancel", &cancelled), ("approve", &kept)] {
        let command = json!({"id": format!("{verb}-{id}"), "draft": id, "revision": 1, "by": "support"});
        let subject = format!("draftgate.commands.{verb}.reply");
        system.jetstream().publish(subject, command.to_string().into()).await.unwrap().await.unwrap();
    }
    system.serve(&["approver"]).await;
    system.draft_in_status(&kept, "sent").await;
    assert_eq!(system.story(&cancelled).await, ["created", "approved", "cancelled"]);
    assert_eq!(system.count("tasks").await, 0);
    assert_eq!(receiver.calls().iter().map(|call| call.header("webhook-id")).collect::<Vec<_>>(), [&kept]);
}

#[tokio::test]
async fn a_delivery_waits_until_the_broker_holds_its_send() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let system = System::start(&destination("reply", &receiver.url, "")).await;
    system.draft_in_status(&system.release(proposal("a", 1, "x")).await, "sent").await;
    system.set_message_limit("SENDS", 1).await;
    let id = system.release(proposal("b", 1, "x")).await;
    until("the send has been refused twice", async || {
        system.count("message_outbox WHERE due_at > queued_at + interval '9 s'").await == 1
    })
    .await;
    assert_eq!(receiver.calls().len(), 1);
    system.set_message_limit("SENDS", -1).await;
    system.draft_in_status(&id, "sent").await;
}

#[tokio::test]
async fn a_destinations_own_content_type_replaces_ours() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let headers = "headers = { Content-Type = 'application/vnd.api+json' }";
    let system = System::start(&destination("reply", &receiver.url, headers)).await;
    system.release(proposal("a", 1, "x")).await;
    let call = receiver.at_least(1).await.remove(0);
    assert_eq!(Vec::from_iter(call.headers.get_all("content-type")), ["application/vnd.api+json"]);
}

#[tokio::test]
async fn a_missing_field_shows_on_the_pending_draft_and_one_that_approval_fills_does_not() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let body = "body = { text = '{{ body }}', by = '{{ decided_by }}', ticket = '{{ context.ticket }}' }";
    let config = destination("reply", &receiver.url, body) + "[kinds.reply]\nwriter = 'external'";
    let system = System::start(&config).await;
    let id = system.create(json!({"entity": "a", "kind": "reply", "version": 1, "subject": "s"})).await;
    assert_contains(&system.draft(&id).await["undeliverable"], "`context.ticket` is missing");
    system.decide("edit", &id, json!({"revision": 1, "context": {"ticket": 7}})).await.ok();
    assert_eq!(system.draft(&id).await["undeliverable"], json!(null));
}

#[tokio::test]
async fn the_command_line_reports_a_send_as_failed_or_sent() {
    let system = System::start("").await;
    let id = system.release(proposal("a", 1, "x")).await;
    let failed =
        system.run(REVIEWER, &["failed", &id, "--reason", "timeout", "--may-have-arrived"]).await.ok();
    assert_contains(failed, "is failed at revision 1. It may have arrived.");
    assert_contains(system.run(REVIEWER, &["sent", &id]).await.ok(), "is sent");
    assert_eq!(system.story(&id).await, ["created", "approved", "failed", "sent"]);
}
