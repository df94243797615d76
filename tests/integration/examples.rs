//! The configs in `examples/`, as they are but for their secrets and addresses.

use crate::{
    providers::{outcomes_of, post, signed},
    support::*,
};

#[expect(dead_code, reason = "its main function")]
#[path = "../../examples/consumer.rs"]
mod consumer;

pub fn path(name: &str) -> String {
    format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Each secret is then the name of its variable.
pub fn config(example: &str) -> String {
    std::fs::read_to_string(path(&format!("{example}/draftgate.toml"))).unwrap().replace("env:", "")
}

fn payload(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path(name)).unwrap()).unwrap()
}

#[tokio::test]
async fn the_quickstart_shows_a_retry_and_a_late_event() {
    let system = System::start("").await;
    let output =
        system.run(CRM, &["submit", "--source", "crm", &path("quickstart/proposals.jsonl")]).await.ok();
    assert_contains(output, "2 created, 1 revised, 1 stale, 1 duplicate");
}

#[tokio::test]
async fn github_replies_ignore_our_own_reply_and_all_that_nothing_would_withdraw() {
    let system = System::start(&config("github-replies")).await;
    let deliver = async |event: &str, payload: Value| {
        let mut headers = signed(
            "github",
            "GITHUB_WEBHOOK_SECRET",
            &payload.to_string(),
            0,
            &uuid::Uuid::new_v4().to_string(),
        );
        headers[2].1 = event.into();
        outcomes_of(&system, post(&system, "github", headers, payload.to_string()).await).await[0].take()
    };
    let mut issue = payload("github-replies/issue-opened.json");
    let draft = system.approve(text(&deliver("issues", issue.clone()).await["draft"]), 1).await.ok();
    assert_eq!((&draft["to"], &draft["context"]["text"]), (&json!("example/app#12"), &Value::Null));

    let comment = |login: &str| {
        let comment = json!({"body": draft["body"], "updated_at": "2026-03-01T10:00:00Z"});
        with(
            issue.clone(),
            json!({"action": "created", "comment": comment, "sender": {"login": login, "type": "User"}}),
        )
    };
    assert_eq!(deliver("issue_comment", comment("support-account")).await["outcome"], "ignored");
    for fields in [json!({"number": 13, "pull_request": {"merged_at": null}}), json!({"state": "closed"})] {
        let elsewhere = with(comment("reporter"), json!({"issue": with(issue["issue"].clone(), fields)}));
        assert_eq!(deliver("issue_comment", elsewhere).await["outcome"], "ignored");
    }
    assert_eq!(system.drafts("status=pending").await, json!([]));
    assert_eq!(deliver("issue_comment", comment("reporter")).await["outcome"], "created");
    (issue["action"], issue["issue"]["updated_at"]) = (json!("closed"), json!("2026-03-01T11:00:00Z"));
    deliver("issues", issue).await;
    assert_eq!(each(&system.drafts("").await, "status"), ["withdrawn", "approved"]);
}

#[tokio::test]
async fn a_stripe_reminder_is_withdrawn_on_payment() {
    let system = System::start(&config("stripe-reminders")).await;
    let mut outcomes = Vec::new();
    for changes in [
        json!({}),
        json!({"id": "evt_2", "type": "invoice.paid"}),
        json!({"id": "evt_3", "created": 1772355601}),
    ] {
        let body = with(payload("stripe-reminders/payment-failed.json"), changes).to_string();
        let answer =
            post(&system, "stripe", signed("stripe", "STRIPE_WEBHOOK_SECRET", &body, 0, ""), body).await;
        outcomes.push(outcomes_of(&system, answer).await[0]["outcome"].take());
    }
    assert_eq!(outcomes, ["created", "withdrawn", "skipped"]);
    assert_eq!(each(&system.drafts("status=withdrawn").await, "subject"), ["Invoice A-0007 is unpaid"]);
}

#[tokio::test]
async fn the_csv_export_passes_check_and_goes_in_once() {
    let system = System::start(&config("csv-export")).await;
    let file = path("csv-export/invoices.csv");
    system.run("", &["check", "--source", "invoices", &file]).await.ok();
    for expected in ["2 created, 1 withdrawn", "3 duplicate"] {
        assert_contains(
            system.run("INVOICES_TOKEN", &["submit", "--source", "invoices", &file]).await.ok(),
            expected,
        );
    }
    assert_eq!(system.drafts("entity=007").await[1]["body"], "Dear Example, Ltd, 120.50 EUR are still open.");
}

#[tokio::test]
async fn the_polled_api_is_paged_by_cursor() {
    let ticket = |id: u32, status: &str| json!({"id": id, "status": status, "updated_at": "2026-03-01T09:00:00Z", "requester": "a@example.com", "subject": "Hi"});
    let api = StandIn::start(move |call, _| match call.path.as_str() {
        "/api/tickets?per_page=100" => {
            Reply::json(json!({"tickets": [ticket(1, "solved"), ticket(2, "open")], "next_cursor": "a&b"}))
        }
        "/api/tickets?per_page=100&cursor=a%26b" => {
            Reply::json(json!({"tickets": [ticket(3, "open")], "next_cursor": null}))
        }
        _ => Reply::status(404),
    })
    .await;
    let system = System::start(&config("polled-api").replace("https://helpdesk.example.com", &api.url)).await;
    until("both pages are in", async || system.count("outcomes").await == 3).await;
    assert_eq!(each(&system.drafts("").await, "entity"), ["3", "2"]);
    assert_eq!(api.calls()[1].header("authorization"), "Bearer HELPDESK_TOKEN");
}

#[tokio::test]
async fn the_consumer_reports_back_and_its_sends_cannot_be_called_back() {
    let system = System::start("").await;
    let delivered = system.release(with(proposal("a", 1, "x"), json!({"to": "a@example.com"}))).await;
    let undeliverable = system.release(proposal("b", 1, "x")).await;
    system.decide("cancel", &delivered, json!({})).await.problem(409, "no_destination");
    let url = system.nats_url.clone();
    tokio::spawn(async move { consumer::consume(&url, "reply", None).await.unwrap() });
    system.draft_in_status(&delivered, "sent").await;
    assert_eq!(
        system.draft_in_status(&undeliverable, "failed").await["reason"],
        "the draft has no recipient"
    );
    system.decide("retry", &undeliverable, json!({})).await.problem(409, "no_destination");
    let pending = system.create(proposal("c", 1, "x")).await;
    system.decide("sent", &pending, json!({})).await.problem(409, "not_approved");
}

#[tokio::test]
async fn the_consumer_needs_no_more_rights_than_its_shipped_user_has() {
    let shipped = include_str!("../../deploy/nats.conf");
    // Each password is then the name of its variable.
    let accounts = shipped[shipped.find("\naccounts {").unwrap()..].replace("$NATS_", "");
    let (mut system, directory, port) =
        (System::prepare("").await, tempfile::tempdir().unwrap(), free_port());
    let url_of = |user: &str| format!("nats://{user}:{}_PASSWORD@127.0.0.1:{port}", user.to_uppercase());
    system.nats_server = servers::Server::nats(directory.path(), port, &accounts).unwrap();
    system.nats_url = url_of("services");
    let services =
        async_nats::ConnectOptions::with_user_and_password("services".into(), "SERVICES_PASSWORD".into());
    system.nats = services.connect(&system.nats_url).await.unwrap();
    system.serve(&[]).await;
    let delivered = system.release(with(proposal("a", 1, "x"), json!({"to": "a@example.com"}))).await;
    let undeliverable = system.release(proposal("b", 1, "x")).await;

    let manual = include_str!("../../docs/delivery.md");
    let request = Vec::from_iter(manual.split_once("\nnats request").unwrap().1.split('\'').take(4));
    system.nats.request(request[1], request[3].into()).await.unwrap();
    let url = url_of("consumer");
    tokio::spawn(async move { consumer::consume(&url, "reply", Some("DRAFTGATE.API")).await.unwrap() });
    system.draft_in_status(&delivered, "sent").await;
    system.draft_in_status(&undeliverable, "failed").await;
    let jetstream = async_nats::jetstream::new(system.nats.clone());
    let sends = jetstream.get_stream("DRAFTGATE_SENDS").await.unwrap();
    until("both sends are acked", async || {
        sends.consumer_info("example-reply").await.unwrap().ack_floor.stream_sequence == 2
    })
    .await;
}

#[tokio::test]
async fn a_small_refund_approves_itself_and_a_large_one_waits_for_a_person() {
    let shop = StandIn::start(|_, _| Reply::status(200)).await;
    let mut system = System::prepare(&config("refunds").replace("https://shop.example.com", &shop.url)).await;
    system.write("refund.json", std::fs::read(path("refunds/refund.json")).unwrap());
    system.serve(&[]).await;
    let file = path("refunds/proposals.jsonl");
    system.run("", &["check", "--source", "agent", &file]).await.ok();
    system.run("AGENT_TOKEN", &["submit", "--source", "agent", &file]).await.ok();
    let small = shop.at_least(1).await.remove(0);
    assert_eq!(small.path, "/orders/A-1001/refunds");
    assert_contains(small.body, r#""amount":4.90"#);

    let large = system.drafts("status=pending").await;
    system.run(REVIEWER, &["approve", text(&large[0]["id"]), "--revision", "1"]).await.ok();
    assert_contains(&shop.at_least(2).await[1].body, r#""amount":249.00"#);
}
