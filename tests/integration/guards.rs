use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn a_hundred_concurrent_approvals_against_a_budget_of_ten_let_ten_through() {
    let mut system = System::start("[kinds.reply.budget]\napprovals = { limit = 10, per = '1h' }").await;
    system.serve(&["approver"]).await;
    system.propose((0..100).map(|index| proposal(&index.to_string(), 1, "x")).collect()).await;
    let drafts = system.drafts("").await;
    let approve = |id: &Value| {
        let command = json!({"id": id, "draft": id, "revision": 1, "by": "tool"});
        system.nats_command("commands.approve.reply", command)
    };
    let results = join_all(each(&drafts, "id").into_iter().map(approve)).await;
    assert_eq!(results.iter().filter(|result| result["code"] == "over_budget").count(), 90);
    assert_eq!(system.sends().await.len(), 10);

    let pending = system.drafts("status=pending").await;
    assert_eq!(each(&pending, "id").len(), 90);
    let refusal = system
        .decide("approve", text(&pending[0]["id"]), json!({"revision": 1, "body": "y"}))
        .await
        .problem(409, "over_budget");
    let time = |value: &Value| text(value).parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    let first_approval =
        each(&system.drafts("status=approved").await, "decided_at").into_iter().map(time).min().unwrap();
    assert_eq!(time(&refusal["retry_at"]), first_approval + chrono::TimeDelta::hours(1));
    assert_eq!(refusal["draft"]["body"], "x");
}

#[tokio::test]
async fn a_recipients_budget_sees_through_spelling_and_has_room_again() {
    let system = System::start("[defaults.budget]\nper_recipient = { limit = 1, per = '5s' }").await;
    let to = |entity: &str, to: &str| with(proposal(entity, 1, "x"), json!({"to": to}));
    let again = system.create(to("b", "other@example.com, Office <A@Example.com>")).await;
    system.release(to("a", "a@example.com")).await;
    assert_contains(
        &system.approve(&again, 1).await.problem(409, "over_budget")["detail"],
        "to a@example.com",
    );
    system.release(to("c", "c@example.com")).await;
    until("there is room again", async || system.approve(&again, 1).await.status == 200).await;
}

#[tokio::test]
async fn one_batch_counts_earlier_spending_its_own_and_that_of_its_edits() {
    let mut system = System::start("[defaults.budget]\nper_recipient = { limit = 2, per = '1h' }").await;
    let to = |entity: usize, name: &str| {
        with(proposal(&entity.to_string(), 1, "x"), json!({"to": format!("{name}@example.com")}))
    };
    system.release(to(99, "ann")).await;
    system.settle().await;
    system.stop_all().await;
    system.serve(&["intake", "projector", "review"]).await;
    // Each is a draft's recipient, the one that its approval changes that to, and whether it passes.
    let approvals = [
        ("ann", None, true),
        ("ann", None, false),
        ("bob", Some("cy"), true),
        ("bob", None, true),
        ("dee", Some("cy"), true),
        ("dee", Some("cy"), false),
        ("dee", Some("ann"), false),
        ("bob", None, true),
        ("dee", Some("bob"), false),
        ("dee", None, true),
    ];
    for (index, (name, edited, _)) in approvals.into_iter().enumerate() {
        let draft = system.create(to(index, name)).await;
        let mut command = json!({"id": format!("c{index}"), "draft": draft, "revision": 1, "by": "tool"});
        if let Some(edited) = edited {
            command["to"] = json!(format!("{edited}@example.com"));
        }
        let subject = "draftgate.commands.approve.reply";
        system.jetstream().publish(subject, command.to_string().into()).await.unwrap().await.unwrap();
    }
    system.serve(&["approver"]).await;
    for (index, (_, _, passes)) in approvals.into_iter().enumerate() {
        let result = system.get(ADMIN, &format!("/v1/commands/c{index}?wait=30s")).await.ok();
        assert_eq!(result["code"], json!((!passes).then_some("over_budget")), "approval {index}");
    }
    assert_eq!(system.count("(SELECT DISTINCT spent_at FROM spending) batches").await, 2);
    assert_eq!(system.count("spending").await, 7);
}

#[tokio::test]
async fn every_budget_in_force_is_listed() {
    let system = System::start(
        "[defaults.budget]\napprovals = { limit = 3, per = '1h' }
         [kinds.reply.budget]\nper_recipient = { limit = 2, per = '1h' }",
    )
    .await;
    system.release(of_kind("invoice", "a")).await;
    system.create(proposal("b", 1, "x")).await;
    let guards = system.get(ADMIN, "/v1/guards").await.ok();
    assert_eq!(
        guards["budgets"],
        json!([{"name": "approvals of reply", "used": 0, "limit": 3, "per": "1h"}])
    );
    assert_eq!(
        guards["default_budgets"],
        json!([{"name": "approvals of invoice", "used": 1, "limit": 3, "per": "1h"}])
    );
    assert_eq!(
        guards["budget_limits"],
        json!([
            {"name": "approvals of reply to each recipient", "limit": 2, "per": "1h"},
            {"name": "approvals of each other kind", "limit": 3, "per": "1h"},
        ])
    );
    let printed = system.run(ADMIN, &["guards"]).await.ok().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_contains(&printed, "approvals of invoice 1 of 3 1h");
    assert_contains(&printed, "approvals of reply to each recipient at most 2 1h");
}

#[tokio::test]
async fn a_pause_stops_approvals_and_deliveries_and_loses_nothing() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let mut system = System::prepare(&format!("[defaults.destination]\nwebhook = '{}'", receiver.url)).await;
    system.serve(&["intake", "projector", "approver", "review"]).await;
    let held = system.release(proposal("a", 1, "x")).await;
    system.post(REVIEWER, "/v1/pause", &json!({})).await.problem(403, "forbidden");
    assert_contains(system.run(ADMIN, &["pause", "reply"]).await.ok(), "reply");
    system.serve(&["sender"]).await;

    let waiting = system.create(proposal("b", 1, "x")).await;
    system.approve(&waiting, 1).await.problem(409, "paused");
    system.draft_in_status(&system.release(of_kind("other", "a")).await, "sent").await;
    assert_eq!(receiver.calls().len(), 1);

    assert_eq!(system.nats_command("admin.pause", json!({"id": "p", "by": "tool"})).await["applied"], true);
    assert_contains(system.run(ADMIN, &["resume", "reply"]).await.ok(), "every kind");
    system.approve(&system.create(of_kind("other", "b")).await, 1).await.problem(409, "paused");
    assert_contains(system.run(ADMIN, &["resume"]).await.ok(), "Nothing is paused");
    system.draft_in_status(&held, "sent").await;
    system.approve(&waiting, 1).await.ok();
}

#[tokio::test]
async fn a_pause_overtakes_a_backlog_and_no_earlier_resume_lifts_it() {
    let mut system = System::prepare("").await;
    system.serve(&["intake", "projector", "review"]).await;
    let id = system.create(proposal("a", 1, "x")).await;
    let approval = |id: &str, draft: &str| json!({"id": id, "draft": draft, "revision": 1, "by": "tool"});
    let mut backlog = vec![("commands.approve.reply", approval("first", &id))];
    backlog.extend((0..1500).map(|index| ("commands.approve.reply", approval(&format!("c{index}"), &id))));
    backlog.push(("admin.resume", json!({"id": "resume", "by": "tool"})));
    backlog.push(("admin.pause", json!({"id": "pause", "by": "tool"})));
    for (subject, command) in backlog {
        let subject = format!("draftgate.{subject}");
        system.jetstream().publish(subject, command.to_string().into()).await.unwrap().await.unwrap();
    }
    system.serve(&["approver"]).await;
    assert!(system.sends().await.is_empty());
    assert_eq!(system.get(ADMIN, "/v1/commands/first").await.ok()["code"], "paused");
    system.approve(&id, 1).await.problem(409, "paused");
    system.post(ADMIN, "/v1/resume", &json!({})).await.ok();
    system.approve(&id, 1).await.ok();
}

#[tokio::test]
async fn an_admin_of_some_kinds_sees_and_steers_no_other() {
    const LIMITED: &str = "limited-token";
    let system = System::start(
        "[users.limited]\ntoken = 'limited-token'\nrole = 'admin'\nkinds = ['reply']
         [kinds.refund.budget]\napprovals = { limit = 1, per = '1h' }\nper_recipient = { limit = 1, per = '1h' }",
    )
    .await;
    let own = system.draft(&system.create(proposal("own", 1, "x")).await).await;
    let receipt = system.publish("crm", of_kind("refund", "hidden").to_string()).await;
    let other = system.draft(text(&system.outcomes(&receipt).await[0]["draft"])).await;
    system.outcomes(&system.publish("crm", "{hidden").await).await;
    system.post(ADMIN, "/v1/pause", &json!({"kind": "refund"})).await.ok();

    let reset = |draft: &Value| format!("/v1/keys/{}/reset", text(&draft["key"]));
    system.post(LIMITED, &reset(&other), &json!({})).await.problem(404, "not_found");
    system.post(LIMITED, &reset(&own), &json!({})).await.ok();
    for path in ["/v1/pause", "/v1/resume"] {
        system.post(LIMITED, path, &json!({})).await.problem(403, "forbidden");
        system.post(LIMITED, path, &json!({"kind": "refund"})).await.problem(403, "forbidden");
        system.post(LIMITED, path, &json!({"kind": "Reply"})).await.ok();
    }
    system.post(LIMITED, "/v1/replays", &json!({})).await.problem(403, "forbidden");
    for path in ["/v1/status", "/v1/polls"] {
        system.get(LIMITED, path).await.problem(403, "forbidden");
    }
    system.get(LIMITED, &format!("/v1/receipts/{receipt}")).await.problem(404, "not_found");
    assert_eq!(each(&system.get(LIMITED, "/v1/outcomes").await.ok()["items"], "entity"), ["own"]);
    assert!(!system.get(LIMITED, "/v1/guards").await.ok().to_string().contains("refund"));

    let browser = Browser::signed_in(&system, LIMITED, "/admin").await;
    let page = browser.sees("main", "Nothing is paused").await;
    assert!(!["refund", "Invalid messages", "Every kind"].iter().any(|part| page.contains(part)), "{page}");
    browser.click("form[data-post] button").await;
    browser.sees("#pauses", "reply is paused by limited").await;
}

const RULE: &str =
    "[[auto_approve]]\nname = 'sure'\nsource = 'crm'\nkind = 'reply'\nwhen = 'context.confidence >= 0.95'
    budget = { limit = 2, per = '1h' }\n[sources.other]\ntoken = 'other'\n[defaults]\nwriter = 'external'";

fn confident(entity: &str, confidence: Value) -> Value {
    with(proposal(entity, 1, "x"), json!({"context": {"confidence": confidence}}))
}

#[tokio::test]
async fn a_rule_approves_only_what_it_names_and_within_its_budget() {
    let system = System::start(RULE).await;
    system
        .propose(json!([
            confident("low", json!(0.94)),
            confident("text", json!("high")),
            confident("null", Value::Null),
            proposal("missing", 1, "x")
        ]))
        .await;
    system.propose(with(confident("kind", json!(1)), json!({"kind": "invoice"}))).await;
    system.propose_as("other", "other", confident("source", json!(1))).await;
    let by_hand = system.create(with(confident("by hand", json!(1)), json!({"body": null}))).await;
    system.decide("write", &by_hand, json!({"revision": 1, "body": "x"})).await.ok();
    let over_nats = system.create(with(confident("over NATS", json!(1)), json!({"body": null}))).await;
    let write = json!({"id": "w", "draft": over_nats, "revision": 1, "by": "not a listed user", "body": "x"});
    assert_eq!(system.nats_command("commands.write.reply", write).await["applied"], true);
    assert!(system.sends().await.is_empty());

    let by_workflow = system.create(with(confident("written", json!(1)), json!({"body": null}))).await;
    system
        .post(CRM, &format!("/v1/drafts/{by_workflow}/write"), &json!({"revision": 1, "body": "x"}))
        .await
        .ok();
    assert_eq!(system.draft_in_status(&by_workflow, "approved").await["decided_by"], "rule:sure");
    system.draft_in_status(&system.create(confident("second", json!(0.95))).await, "approved").await;
    let third = system.create(confident("third", json!(1))).await;
    until("the rule was refused", async || {
        system.count("command_results WHERE result LIKE '%over_budget%'").await == 1
    })
    .await;
    system.approve(&third, 1).await.ok();
}

#[tokio::test]
async fn a_rule_leaves_a_draft_that_was_tied_after_its_command_to_a_person() {
    let mut system = System::prepare(RULE).await;
    system.serve(&["intake", "projector", "review"]).await;
    let id = system.create(confident("a", json!(1))).await;
    assert_eq!(system.propose(confident("a", json!(0.99))).await["outcome"], "tied");
    system.serve(&["approver"]).await;
    until("the rule was refused", async || {
        system.count("command_results WHERE result LIKE '%needs_person%'").await == 1
    })
    .await;
    assert_eq!(system.draft(&id).await["status"], "pending");
}
