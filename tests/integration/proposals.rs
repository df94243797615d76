//! The outcome table end to end. Its rows are covered one by one in the domain's own tests.

use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn the_items_of_one_message_are_folded_in_order() {
    let system = System::start("").await;
    let withdrawal = json!({"entity": "a", "kind": "reply", "version": 3, "withdraw": true});
    let items = json!([
        proposal("a", 1, "x"),
        proposal("a", 2, "y"),
        proposal("a", 1, "z"),
        withdrawal,
        proposal("a", 4, "w")
    ]);
    let receipt = system.publish("crm", items.to_string()).await;
    assert_eq!(
        each(&system.outcomes(&receipt).await, "outcome"),
        ["created", "revised", "stale", "withdrawn", "created"]
    );
    assert_eq!(each(&system.drafts("").await, "status"), ["pending", "withdrawn"]);
    let empty = system.publish("crm", "[]").await;
    assert_eq!(each(&system.outcomes(&empty).await, "outcome"), ["ignored"]);
}

#[tokio::test]
async fn events_are_cloudevents_on_their_keys_subject() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "x")).await;
    let approved = system.approve(&id, 1).await.ok();
    let send = system.sends().await.remove(0);
    assert_eq!((&send["type"], &send["specversion"]), (&json!("draftgate.send"), &json!("1.0")));
    assert_eq!(system.messages("SENDS").await[0].subject.as_str(), format!("draftgate.sends.reply.{id}"));

    // Events may be published out of order.
    let subject = format!("draftgate.events.approved.reply.{}", text(&approved["key"]));
    let events = system.messages("EVENTS").await;
    let published = events.iter().find(|event| event.subject.as_str() == subject).expect(&subject);
    let event: Value = serde_json::from_slice(&published.payload).unwrap();
    assert_eq!(event, system.history(&id).await[1]);
    assert_eq!((&event["sequence"], &event["data"]["draft"]), (&json!(2), &approved));
    assert_eq!(event["data"]["key"]["mark"]["text"], "1");
}

#[tokio::test]
async fn numbers_keep_their_digits() {
    let system = System::start("").await;
    let payload = |version: &str| {
        format!(
            r#"{{"entity": 12345678901234567890123, "kind": "a", "version": {version}, "body": "{version}", "context": {{"total": 1.50}}}}"#
        )
    };
    system.publish("crm", payload("9007199254740992")).await;
    let receipt = system.publish("crm", payload("9007199254740993")).await;
    assert_eq!(system.outcomes(&receipt).await[0]["outcome"], "revised");
    let listed = system.get(REVIEWER, "/v1/drafts?entity=12345678901234567890123").await;
    assert_contains(&listed.text, r#""context":{"total":1.50}"#);
    assert_eq!(listed.ok()["items"][0]["version"], "9007199254740993");
}

#[tokio::test]
async fn by_arrival_a_change_back_is_news_and_an_event_id_is_a_duplicate() {
    let system = System::start("[sources.sheet]\ntoken = 'sheet'\nversions = 'arrival'").await;
    let row = |entity: &str, body: &str| json!({"entity": entity, "kind": "reply", "body": body});
    for body in ["A", "B", "A"] {
        system.propose_as("sheet", "sheet", row("http", body)).await;
        system.publish("sheet", row("nats", body).to_string()).await;
    }
    system
        .propose_as("sheet", "sheet", json!([row("array", "A"), row("array", "B"), row("array", "A")]))
        .await;
    for (event_id, body) in [(1, "B"), (2, "A"), (1, "B")] {
        system.propose_as("sheet", "sheet", with(row("ids", body), json!({"event_id": event_id}))).await;
    }
    assert_eq!(each(&system.drafts("").await, "body"), ["A"; 4]);
}

#[tokio::test]
async fn an_idempotency_key_is_the_event_id() {
    let system = System::start("").await;
    let mut outcomes = Vec::new();
    for body in ["first", "reworded on retry"] {
        let request = system
            .request(Method::POST, CRM, "/v1/intake/crm")
            .header("Idempotency-Key", "run-7 Nats-Msg-Id");
        let accepted = Answer::to(request.json(&proposal("a", 1, body))).await.ok();
        outcomes.push(system.outcomes(text(&accepted["receipt"])).await[0]["outcome"].take());
    }
    assert_eq!(outcomes, ["created", "duplicate"]);
}

#[tokio::test]
async fn a_kinds_policy_and_a_sources_versions_come_from_the_config() {
    let system = System::start(
        "[kinds.once]\non_match = 'skip'\n[kinds.ties]\non_tie = 'revise'\nupdate_fields = ['subject']\n[kinds.rare]\ncooldown = '1h'
         [sources.ids]\ntoken = 'ids'\nversions = 'text'\nnamespace = 'crm'",
    )
    .await;
    let of_kind = |kind: &str, version, body| {
        with(proposal("a", version, body), json!({"kind": kind, "subject": body}))
    };
    system.create(of_kind("once", 1, "x")).await;
    assert_eq!(system.propose(of_kind("once", 2, "y")).await["outcome"], "skipped");

    let id = system.create(of_kind("ties", 1, "x")).await;
    system.propose(of_kind("ties", 1, "y")).await;
    let draft = system.draft(&id).await;
    assert_eq!([&draft["subject"], &draft["body"]], ["y", "x"]);

    system.approve(&system.create(of_kind("rare", 1, "x")).await, 1).await.ok();
    assert_eq!(system.propose(of_kind("rare", 2, "y")).await["outcome"], "skipped");
    let incomparable = system.propose_as("ids", "ids", of_kind("rare", 3, "z")).await;
    assert_contains(&incomparable["reason"], "cannot be compared");
}

#[tokio::test]
async fn an_invalid_message_goes_in_once_its_config_is_fixed() {
    let mut system = System::start("").await;
    let payload = proposal("a", 1, "x").to_string();
    let receipt = system.publish("shop", payload.clone()).await;
    assert_eq!(system.outcomes(&receipt).await[0]["outcome"], "invalid");
    system.restart("[sources.shop]").await;
    system.publish("shop", payload).await;
    system.settle().await;
    assert_eq!(system.outcomes(&receipt).await[0]["outcome"], "created");
}

#[tokio::test]
async fn the_sweep_expires_a_draft_at_its_latest_time_and_it_can_be_reopened() {
    let mut system = System::start("[defaults]\nexpires_after = '2s'").await;
    let id = system.create(proposal("a", 1, "x")).await;
    system.draft_in_status(&id, "expired").await;
    system.restart("").await;
    assert_eq!(system.decide("reopen", &id, json!({"revision": 1})).await.ok()["status"], "pending");

    until("the sweep has looked again", async || {
        system.count("drafts WHERE sweep_at = expires_at").await == 1
    })
    .await;
    system.approve(&id, 1).await.ok();
    let types = ["draftgate.created", "draftgate.expired", "draftgate.reopened", "draftgate.approved"];
    assert_eq!(each(&system.history(&id).await, "type"), types);
}

#[tokio::test]
async fn old_messages_are_trimmed_only_behind_their_consumer() {
    let mut system = System::prepare("[retention]\nseen = '1s'\nmessages = '1ms'").await;
    system.serve(&["intake", "projector", "review"]).await;
    let id = system.create(proposal("a", 1, "x")).await;
    let command = json!({"id": "c1", "draft": id, "revision": 1, "by": "tool"}).to_string();
    system
        .jetstream()
        .publish("draftgate.commands.approve.reply", command.into())
        .await
        .unwrap()
        .await
        .unwrap();
    system.create(proposal("b", 1, "x")).await;
    let is_trimmed = async || {
        system.stream("INTAKE").await.cached_info().state.messages == 0
            && system.count("seen_events").await == 0
    };
    until("old data is pruned", is_trimmed).await;

    let repeat = system.publish("crm", format!("{} ", proposal("a", 1, "x"))).await;
    assert_eq!(system.outcomes(&repeat).await[0]["outcome"], "unchanged");
    system.serve(&["approver"]).await;
    system.draft_in_status(&id, "approved").await;
}
