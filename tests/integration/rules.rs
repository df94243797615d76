//! Rules, and the answers to "why was there no draft?".

use crate::support::*;

const SHOP: &str = "[sources.shop]\ntoken = 'shop'\nheaders = ['X-Region']\n";

async fn hand_in(system: &System, payload: Value) -> Value {
    let headers = vec![("Authorization", "Bearer shop".into()), ("X-Region", "eu".into())];
    crate::providers::outcomes_of(
        system,
        crate::providers::post(system, "shop", headers, payload.to_string()).await,
    )
    .await
}

#[tokio::test]
async fn every_matching_rule_fires_and_each_fans_out() {
    let system = System::start(&format!(
        r#"{SHOP}
        [[sources.shop.rules]]
        when = "payload.type == 'order' and item.late"
        each = "payload.lines"
        kind = "delay"
        scope = "{{{{ headers['X-Region'] }}}}"
        entity = "{{{{ payload.id }}}}-{{{{ item.sku }}}}"
        version = "{{{{ payload.v }}}}"
        body = "{{{{ item.name }}}} is late.{{{{ item.note }}}}"
        context = {{ count = "{{{{ item.count }}}}" }}
        [[sources.shop.rules]]
        when = "payload.type == 'order'"
        kind = "thanks"
        entity = "{{{{ payload.id }}}}"
        version = 1
        body = "Thanks"
        "#
    ))
    .await;
    let line = |sku: Value| json!({"sku": sku, "late": true, "name": "Lamp", "note": null, "count": 2});
    let lines =
        json!([line(json!("A")), {"late": false}, line(Value::Null), {"sku": "C", "late": true, "count": 1}]);
    let outcomes = hand_in(&system, json!({"type": "order", "id": 9, "v": 1, "lines": lines})).await;
    assert_eq!(each(&outcomes, "outcome"), ["created", "invalid", "invalid", "created"]);
    assert_contains(&outcomes[1]["reason"], "rule 1, entity: `item.sku` is missing, null or empty");
    assert_contains(&outcomes[2]["reason"], "rule 1, body: `item.name` is missing");
    let draft = system.draft(text(&outcomes[0]["draft"])).await;
    assert_eq!([&draft["scope"], &draft["entity"], &draft["body"]], ["eu", "9-A", "Lamp is late."]);
    assert_eq!(draft["context"], json!({"count": 2}));

    let ignored = hand_in(&system, json!({"typ": "order"})).await;
    assert_eq!(each(&ignored, "outcome"), ["ignored"]);
    assert_contains(&ignored[0]["reason"], "`payload.type` is missing");
}

#[tokio::test]
async fn invalid_and_ignored_messages_are_replayed_with_their_first_time() {
    let config = |when: &str, field: &str| {
        format!(
            "{SHOP}versions = 'arrival'\n[[sources.shop.rules]]\nwhen = \"{when}\"\nkind = 'reply'
             scope = '{{{{ headers[\"x-region\"] }}}}'\nentity = '{{{{ payload.id }}}}'\nbody = '{{{{ payload.{field} }}}}'"
        )
    };
    let mut system = System::start(&config("payload.id != 2", "txt")).await;
    for id in 1..=3 {
        hand_in(&system, json!({"id": id, "text": "old"})).await;
    }
    let listed = system.run(ADMIN, &["outcomes", "--source", "shop", "--entity", "1"]).await.ok();
    assert_contains(listed, "rule 1, body: `payload.txt` is missing");
    let first_page = system.get("shop", "/v1/outcomes?outcome=invalid&limit=1").await.ok();
    let second_page = system
        .get("shop", &format!("/v1/outcomes?outcome=invalid&cursor={}", text(&first_page["next_cursor"])))
        .await
        .ok();
    assert_eq!([each(&first_page["items"], "entity"), each(&second_page["items"], "entity")], [["3"], ["1"]]);
    assert_eq!(system.get(CRM, "/v1/outcomes").await.ok()["items"], json!([]));
    system.post(REVIEWER, "/v1/replays", &json!({})).await.problem(403, "forbidden");
    assert_contains(system.run(ADMIN, &["replay"]).await.failed(), "3 messages: 1 ignored, 2 invalid");

    system.restart(&config("true", "text")).await;
    hand_in(&system, json!({"id": 3, "text": "new"})).await;
    assert_contains(
        system.run(ADMIN, &["replay", "--source", "shop"]).await.ok(),
        "3 messages: 2 created, 1 stale",
    );
    assert_eq!(each(&system.drafts("entity=3").await, "body"), ["new"]);
    assert_eq!(system.count("kept_messages").await, 0);
    assert_contains(system.run(ADMIN, &["replay"]).await.ok(), "0 messages");
}

#[tokio::test]
async fn an_admin_resets_a_mark_that_blocks_its_key() {
    let system = System::start("").await;
    system
        .propose(json!({"entity": "a", "kind": "reply", "version": 1772355600000u64, "withdraw": "final"}))
        .await;
    assert_eq!(system.propose(proposal("a", 1772355601, "x")).await["outcome"], "stale");
    let key = system.get(ADMIN, "/v1/outcomes").await.ok()["items"][0]["key"].take();
    system
        .post(REVIEWER, &format!("/v1/keys/{}/reset", text(&key)), &json!({}))
        .await
        .problem(403, "forbidden");
    assert_contains(system.run(ADMIN, &["reset", &"0".repeat(64)]).await.failed(), "not_found");

    assert_contains(system.run(ADMIN, &["reset", "--entity", "a"]).await.ok(), text(&key));
    assert_contains(system.run(ADMIN, &["replay", "--outcome", "stale"]).await.ok(), "1 created");
    let over_nats = system.nats_command("admin.reset", json!({"id": "r1", "by": "tool", "key": key})).await;
    assert_eq!(over_nats, json!({"id": "r1", "applied": true}));
    assert_eq!(system.propose(proposal("a", 1, "y")).await["outcome"], "revised");
    system.run("", &["verify"]).await.ok();
}
