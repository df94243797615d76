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

#[tokio::test]
async fn a_compact_time_is_read_and_a_mark_in_milliseconds_is_named() {
    let system = System::start("").await;
    let at = |entity: &str, version: Value| with(proposal(entity, 0, "x"), json!({"version": version}));
    system.create(at("a", json!("20260301T140000Z"))).await;
    let late = system.propose(at("a", json!("2026-03-01T13:59:59Z"))).await;
    assert_eq!(
        late["reason"],
        r#"version "2026-03-01T13:59:59Z" is below the key's mark "20260301T140000Z""#
    );

    system.create(at("b", json!(1772373700000u64))).await;
    for (version, has_hint) in
        [(json!("2026-03-02T00:00:00Z"), true), (json!(1772373701), true), (json!(1772373600000u64), false)]
    {
        let outcome = system.propose(at("b", version)).await;
        assert_eq!(outcome["outcome"], "stale");
        assert_eq!(text(&outcome["reason"]).contains("seems to count milliseconds"), has_hint, "{outcome}");
    }
}

#[tokio::test]
async fn a_cell_is_compared_as_the_number_that_it_spells_or_the_doubt_is_named() {
    let rule = |kind: &str, when: &str| {
        format!(
            "[[sources.shop.rules]]\nwhen = \"{when}\"\nkind = '{kind}'\nentity = '{{{{ payload.id }}}}'\nversion = 1\nbody = 'x'\n"
        )
    };
    let rules = [
        rule("equal", "payload.id == 1"),
        rule("listed", "payload.id in [1, 2]"),
        rule("german", "payload.total | number(',') > 100"),
        rule("unsaid", "payload.total | number > 100"),
    ];
    let system = System::start(&format!("{SHOP}{}", rules.concat())).await;
    system.write("export.csv", "ID;Total\n1;1.234\n3;99\n");
    let output = system.run("shop", &["submit", "--source", "shop", "export.csv"]).await.failed();
    assert_contains(output, r#""1.234" is ambiguous: it could be 1.234 or 1234"#);
    let drafts = system.drafts("").await;
    let mut kinds: Vec<&str> = each(&drafts, "kind").into_iter().map(text).collect();
    kinds.sort();
    assert_eq!(kinds, ["equal", "german", "listed"]);
}

#[tokio::test]
async fn the_work_of_a_whole_message_is_bounded_and_its_refusal_is_logged() {
    let rule = |name: &str, when: &str, body: &str| {
        format!(
            "[[sources.shop.rules]]\neach = 'payload.{name} | default([])'\nwhen = '{when}'\nkind = 'reply'
             entity = '{{{{ item }}}}'\nversion = 1\nbody = '{body}'\n"
        )
    };
    let rules = [
        rule(
            "looped",
            "true",
            "{% for other in payload.looped %}{% if other == item %}x{% endif %}{% endfor %}",
        ),
        rule("endless", "true", "{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}"),
        rule("failing", "true", "{% for a in range(9999) %}{{ a }}{% endfor %}{{ payload.nope }}"),
        rule("reading", "payload.text is number", "x"),
        rule("plain", "true", "Item {{ item }}"),
    ];
    let system = System::start(&format!("{SHOP}{}", rules.concat())).await;
    for (number, name) in (1..).zip(["looped", "endless", "failing", "reading"]) {
        let payload = json!({name: Vec::from_iter(0..1000), "text": "x".repeat(500_000)});
        let outcomes = hand_in(&system, payload).await;
        assert_eq!(each(&outcomes, "outcome"), ["invalid"], "{name}");
        assert_contains(&outcomes[0]["reason"], "more than 5000000 steps");
        assert_contains(system.processes[0].log(), &format!("rule {number} of shop gave up"));
    }
    hand_in(&system, json!({"plain": Vec::from_iter(0..10_000)})).await;
    assert_eq!((system.count("drafts").await, system.count("kept_messages").await), (10_000, 4));
}
