use std::io::{BufRead, BufReader, Write};

use reqwest::Method;

use crate::support::*;

/// A payload, the field at fault, and part of the reason.
fn bad_payloads() -> Vec<(Vec<u8>, Value, &'static str)> {
    let changed = |fields: Value| with(proposal("a", 1, "x"), fields).to_string().into_bytes();
    let deep = format!(r#"{{"context": {{"a": {}{}}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    vec![
        (b"{\"entity\": ".to_vec(), Value::Null, "not valid JSON"),
        (Vec::new(), Value::Null, "not valid JSON"),
        (b"{\"body\": \"caf\xe9\"}".to_vec(), Value::Null, "not UTF-8 at byte 13"),
        (b"{\"body\": \"a\0\"}".to_vec(), Value::Null, "not valid JSON"),
        (deep.into_bytes(), json!("context"), "nested more than 64 levels"),
        (json!(vec![0; 10_001]).to_string().into_bytes(), Value::Null, "the limit is 10000"),
        (changed(json!({"body": "a\0b"})), json!("body"), "NUL"),
        (changed(json!({"entity": "a\0b"})), json!("entity"), "NUL"),
        (changed(json!({"a\0b": 1})), json!("a?b"), "unknown field"),
        (changed(json!({"entity": "e".repeat(3000)})), json!("entity"), "the limit is 512"),
        (changed(json!({"body": "b".repeat(300_000)})), json!("body"), "the limit is 262144"),
        (changed(json!({"kind": "*"})), json!("kind"), "letters, digits"),
        (changed(json!({"version": "2999-01-01T00:00:00Z"})), json!("version"), "in the future"),
    ]
}

#[tokio::test]
async fn over_http_a_bad_proposal_is_refused_with_its_field() {
    let system = System::start("").await;
    let post =
        |payload: Vec<u8>| Answer::to(system.request(Method::POST, CRM, "/v1/intake/crm").body(payload));
    for (payload, field, reason) in bad_payloads() {
        let problem = post(payload).await.problem(422, "invalid");
        assert_eq!(problem["field"], field);
        assert_contains(&problem["detail"], reason);
    }
    let mixed = json!([proposal("a", 1, "x"), {"entity": "b"}]).to_string();
    assert_eq!(post(mixed.into()).await.problem(422, "invalid")["field"], "[1].kind");
    post(vec![b' '; 9 << 20]).await.problem(413, "too_large");
    assert!(system.messages("INTAKE").await.is_empty());
}

#[tokio::test]
async fn over_nats_a_bad_message_is_kept_with_its_reason_and_the_next_goes_in() {
    let system = System::start("").await;
    for (index, (payload, _, reason)) in bad_payloads().into_iter().enumerate() {
        let bad = system.publish("crm", payload.clone()).await;
        let good = system.publish("crm", proposal(&index.to_string(), 1, "x").to_string()).await;
        let outcome = system.outcomes(&bad).await[0].take();
        assert_eq!(outcome["outcome"], "invalid");
        assert_contains(&outcome["reason"], reason);
        assert_eq!(system.outcomes(&good).await[0]["outcome"], "created");
        let kept = sqlx::query_scalar::<_, Vec<u8>>(
            "SELECT payload FROM kept_messages WHERE receipt = decode($1, 'hex')",
        );
        assert_eq!(kept.bind(&bad).fetch_one(&mut system.db().await).await.unwrap(), payload);
    }
    for source in ["unknown", "crm.extra"] {
        let receipt = system.publish(source, proposal("a", 1, "x").to_string()).await;
        assert_contains(&system.outcomes(&receipt).await[0]["reason"], "unknown source");
    }
    let mixed = system.publish("crm", json!([{"entity": "b"}, proposal("b", 1, "x")]).to_string()).await;
    assert_eq!(each(&system.outcomes(&mixed).await, "outcome"), ["invalid", "created"]);
}

#[tokio::test]
async fn a_message_of_the_brokers_full_size_is_worked() {
    let system = System::start("").await;
    let mut payload = proposal("a", 1, "x").to_string().into_bytes();
    payload.resize(8 << 20, b' ');
    let receipts = [system.publish("crm", "[]").await, system.publish("crm", payload).await];
    assert_eq!(system.outcomes(&receipts[1]).await[0]["outcome"], "created");
}

#[tokio::test]
async fn a_header_that_is_not_utf8_blocks_nothing() {
    let system = System::start("").await;
    // No client library will send this, so the test speaks the protocol itself.
    let mut socket = std::net::TcpStream::connect(system.nats_url.trim_start_matches("nats://")).unwrap();
    let headers = b"NATS/1.0\r\nNote: caf\xe9\r\n\r\n";
    let frame = format!(
        "CONNECT {{\"headers\":true,\"verbose\":false}}\r\nHPUB draftgate.intake.crm {} {}\r\n",
        headers.len(),
        headers.len() + 2
    );
    socket.write_all(&[frame.as_bytes(), headers, b"{}\r\nPING\r\n"].concat()).unwrap();
    assert!(BufReader::new(socket).lines().any(|line| line.unwrap() == "PONG"));

    let good = system.publish("crm", proposal("a", 1, "x").to_string()).await;
    system.settle().await;
    assert_eq!(system.outcomes(&good).await[0]["outcome"], "created");
    assert_eq!(
        system.count("outcomes WHERE outcome = 'invalid' AND reason LIKE '%headers are malformed%'").await,
        1
    );
}

#[tokio::test]
async fn an_item_that_the_database_refuses_does_not_fail_its_batch() {
    let mut system = System::prepare("").await;
    system.serve(&["review"]).await;
    system.sql("ALTER TABLE drafts ADD CONSTRAINT local_rule CHECK (entity <> 'bad')").await;
    let mut receipts = Vec::new();
    for entity in ["before", "bad", "after"] {
        receipts.push(system.publish("crm", proposal(entity, 1, "x").to_string()).await);
    }
    system.serve(&["projector"]).await;
    for (receipt, expected) in receipts.iter().zip(["created", "invalid", "created"]) {
        assert_eq!(system.outcomes(receipt).await[0]["outcome"], expected);
    }
}
