//! One source that hands in far more than the others.

use futures_util::future::join_all;

use crate::support::*;

fn limited(limit: u32, per: &str) -> String {
    format!("[sources.busy]\ntoken = 'busy'\nrate_limit = {{ limit = {limit}, per = '{per}' }}")
}

fn proposals(entities: std::ops::Range<u32>) -> Vec<Value> {
    entities.map(|entity| proposal(&entity.to_string(), 1, "text")).collect()
}

#[tokio::test]
async fn a_rate_limit_holds_on_every_way_in_and_our_clients_wait_it_out() {
    let system = System::start(&limited(5, "5h")).await;
    let call = |entity: &str| {
        let arguments = with(proposal(entity, 1, "text"), json!({"wait": "0"}));
        mcp_request("tools/call", json!({"name": "propose", "arguments": arguments}))
    };
    let post =
        async |path: &str, body: Value| system.post("busy", &format!("/v1/intake/{path}"), &body).await;
    // Neither a stranger nor a refused message uses any of it.
    system.post("other", "/v1/intake/busy", &json!(proposals(0..9))).await.problem(401, "unauthorized");
    post("busy", json!({})).await.problem(422, "invalid");
    post("busy", json!(proposals(0..2))).await.ok();
    post("busy/rows", json!(proposals(2..4))).await.ok();
    let proposed = McpAnswer::to(system.mcp_post("busy", "/mcp", &call("4"))).await.result;

    system.reload(&limited(5, "5h")).await;
    for answer in [
        post("busy", proposal("5", 1, "text")).await,
        post("busy/rows", json!(proposals(5..6))).await,
        Answer::to(system.mcp_post("busy", "/mcp", &call("5"))).await,
    ] {
        let wait: u32 = answer.headers["retry-after"].to_str().unwrap().parse().unwrap();
        assert!((3000..=3600).contains(&wait), "{wait}");
        assert_contains(answer.problem(429, "rate_limited"), "`rate_limit` of 5 in 5h");
    }
    assert_eq!(system.messages("INTAKE").await.len(), 4);
    system.create(proposal("unlimited", 1, "text")).await;
    let draft = json!({"draft": proposed["structuredContent"]["id"]});
    let withdrawn = system.call_tool("busy", "/mcp", "withdraw", draft).await;
    assert_eq!(withdrawn["structuredContent"]["status"], "withdrawn");

    system.reload(&limited(1, "500ms")).await;
    let (row, message) = (proposal("row", 1, "text").to_string(), call("call").to_string());
    // On a slow machine, what is owed may be paid off before a client has started.
    until("both clients have had to wait", async || {
        post("busy/rows", json!(proposals(0..4))).await;
        let (submitted, relayed) = tokio::join!(
            system.run_with_input("busy", &["submit", "--source", "busy"], &row),
            system.run_with_input("busy", &["mcp"], &message)
        );
        assert!(submitted.succeeded && relayed.stdout.contains("pending"), "{submitted:?} {relayed:?}");
        [submitted, relayed].iter().all(|output| output.stderr.contains("rate limit is reached"))
    })
    .await;
    assert_eq!(system.count("drafts WHERE entity IN ('row', 'call')").await, 2);
    assert_contains(system.get("", "/metrics").await.text, r#"rate_limited_total{source="busy",via="mcp"}"#);
}

#[tokio::test]
async fn a_quiet_source_overtakes_the_backlog_of_one_that_publishes_straight_to_nats() {
    let mut system = System::prepare("[sources.busy]\n[sources.quiet]\nversions = 'arrival'").await;
    system.run("", &["migrate"]).await.ok();
    for part in proposals(0..3000).chunks(500) {
        join_all(part.iter().map(|proposal| system.publish("busy", proposal.to_string()))).await;
    }
    let mut receipts = Vec::new();
    for body in ["first", "second", "third"] {
        receipts.push(system.publish("quiet", proposal("ticket", 1, body).to_string()).await);
    }
    system.serve(&[]).await;
    system.settle().await;

    // A draft's id tells when it was made.
    let earlier = system.count("drafts WHERE id < (SELECT id FROM drafts WHERE source = 'quiet')").await;
    assert!(earlier <= 1000, "{earlier} of the flood's drafts came first");
    assert_eq!(system.count("drafts").await, 3001);
    // By now the consumer has delivered the three again, which has changed nothing.
    let draft = &system.drafts("source=quiet").await[0];
    assert_eq!(json!([draft["body"], draft["revision"], draft["ties"]]), json!(["third", 3, 0]));
    for (receipt, outcome) in receipts.iter().zip(["created", "revised", "revised"]) {
        assert_eq!(system.outcomes(receipt).await[0]["outcome"], outcome);
    }
}
