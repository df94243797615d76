use super::*;
use crate::domain::Proposal;

const CONFIG: &str =
    "[sources.crm]\n[sources.sheet]\nversions = 'arrival'\nnamespace = 'crm'\nkinds = ['reply']";

fn message(source: &str, meta: Option<String>, payload: &str) -> Message {
    Message::new(source.into(), meta, payload.to_owned().into(), "2026-03-01T12:00:00Z".parse().unwrap())
}

fn items(source: &str, payload: &str) -> Vec<Item> {
    map(&Config::parse(CONFIG).unwrap(), &message(source, None, payload))
}

fn proposal(source: &str, payload: &str) -> Proposal {
    match items(source, payload).remove(0) {
        Item::Proposal(proposal) => *proposal,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_number_and_its_string_are_one_entity_in_a_shared_namespace() {
    let number =
        proposal("crm", r#"{"entity": 9007199254740993, "kind": "Reply", "version": 1, "body": "a"}"#);
    let text =
        proposal("sheet", r#"{"entity": "9007199254740993", "kind": "reply", "scope": "", "body": "a"}"#);
    assert_eq!(number.key, text.key);
}

#[test]
fn by_arrival_only_an_event_id_gives_an_identity() {
    assert!(proposal("sheet", r#"{"entity": 1, "kind": "reply", "body": "a"}"#).identity.is_none());
    assert!(
        proposal("sheet", r#"{"entity": 1, "kind": "reply", "body": "a", "event_id": 5}"#).identity.is_some()
    );
}

#[test]
fn a_bad_item_names_its_field() {
    for (source, payload, expected) in [
        ("crm", r#"{"kind": "a", "version": 1, "body": "a"}"#, "entity: is required"),
        ("crm", r#"{"entity": true}"#, "entity: must be a string or a number"),
        ("crm", r#"{"entity": 1, "kind": "a.b"}"#, "kind: \"a.b\" must be"),
        ("crm", r#"{"entity": 1, "kind": "a", "body": "a"}"#, "\"arrival\""),
        ("crm", r#"{"entity": 1, "kind": "a", "version": 1, "body": " "}"#, "body: is required"),
        ("crm", r#"{"entity": 1, "kind": "a", "version": 1, "rank": 1.5}"#, "rank: must be an integer"),
        ("crm", r#"{"entity": 1, "bdy": "a"}"#, "bdy: unknown field"),
        ("crm", r#"{"context": {"a": "\ud800"}}"#, "context: holds a \\u escape"),
        ("crm", r#"{"context": {"a\u0000": 1}}"#, "context: holds a NUL"),
        ("crm", r#"[{"withdraw": "yes"}]"#, "[0].withdraw: must be true, false"),
        ("crm", r#"[["a", "b"]]"#, "[0]: expected a JSON object"),
        (
            "sheet",
            r#"{"entity": 1, "kind": "invoice", "body": "a"}"#,
            "kind: the source sheet may not propose invoice",
        ),
    ] {
        let Item::Invalid { error, .. } = items(source, payload).remove(0) else {
            panic!("{payload} was accepted")
        };
        assert!(error.to_string().contains(expected), "{payload}: {error}");
    }
}

#[test]
fn receipts_match_the_documented_vectors() {
    let documented = include_str!("../../../docs/contract.md");
    let meta = Meta([(Meta::IDEMPOTENCY_KEY.to_owned(), "run-7".to_owned())].into()).encode();
    assert_eq!(meta.as_deref(), Some("eyJpZGVtcG90ZW5jeS1rZXkiOiJydW4tNyJ9"));
    for (meta, receipt) in [
        (None, "a5ac5af11f22f8bef6552ba9a3e1fa074502b52b789aafe79ccc068c1927cc6b"),
        (meta, "d37c01926974dbc5e620fab4d806ac93d6c6bc956fc1046bf979afd926dfe63d"),
    ] {
        assert_eq!(message("crm", meta, "{}").receipt.to_string(), receipt);
        assert!(documented.contains(receipt));
    }
}
