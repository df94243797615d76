//! A later release may answer with fields and values that this one does not know.

use serde_json::Value;

use crate::support::*;

const ID: &str = "0190a000-0000-7000-8000-000000000001";
const TIME: &str = "2030-01-01T00:00:00Z";

/// Answers as `docs/contract.md` says, with one more field in each object and a new value in each set.
fn answer(call: &Call, _: usize) -> Reply {
    let hash = "a".repeat(64);
    let draft = json!({
        "id": ID, "key": hash, "source": "crm", "scope": "", "entity": "ticket-1", "kind": "reply", "version": "1",
        "revision": 1, "status": "snoozed", "to": null, "subject": null, "body": "Hello", "context": {}, "ties": 0,
        "created_at": TIME, "updated_at": TIME, "expires_at": TIME, "decided_by": null, "decided_at": null,
        "reason": null, "edited": false, "written": false, "proposed": {"all": hash, "words": hash, "novel": 1},
        "destination": "pigeon", "novel": 1,
        "earlier_sends": [{"id": ID, "revision": 1, "status": "snoozed", "decided_at": TIME, "excerpt": "", "novel": 1}],
    });
    let event = json!({
        "specversion": "1.0", "id": "1", "source": "/draftgate", "type": "draftgate.snoozed", "subject": ID,
        "time": TIME, "datacontenttype": "application/json", "sequence": 1, "novel": 1,
        "data": {
            "key": {"id": hash, "mark": {"text": "1", "scale": "lunar", "value": "1", "rank": 0}},
            "draft": draft, "usage": {"input_tokens": 1, "output_tokens": 2, "novel": 1},
        },
    });
    let outcome = json!({
        "receipt": hash, "place": 0, "source": "crm", "received_at": TIME, "outcome": "snoozed", "needs_body": false,
        "novel": 1,
    });
    let page = |item: Value| Reply::json(json!({"items": [item], "next_cursor": null, "novel": 1}));
    let ticket = json!({"receipt": hash, "sequence": 1, "novel": 1});
    let path = call.path.split('?').next().unwrap().replace(ID, "ID");
    match path.trim_start_matches("/v1/") {
        "drafts" => page(draft),
        "drafts/ID" | "drafts/ID/approve" | "drafts/ID/release" => Reply::json(draft),
        "drafts/ID/events" => page(event),
        "drafts/ID/reject" => Reply::status(409).with_body(json!({
            "type": "about:blank", "title": "Conflict", "status": 409, "code": "snoozed", "detail": "not yet",
            "draft": draft,
        })),
        "drafts/ID/cancel" => Reply::status(202).with_body(json!({"id": "stored", "novel": 1})),
        "commands/stored" => Reply::json(
            json!({"id": "stored", "applied": false, "code": "snoozed", "detail": "not yet", "draft": draft}),
        ),
        "held" => page(json!({"draft": draft, "cause": "snoozed", "since": TIME, "novel": 1})),
        "outcomes" => page(outcome),
        "replays" => Reply::json(json!({"tickets": [ticket], "gone": [], "next_cursor": null})),
        "tickets" => page(json!({"received_at": TIME, "items": [outcome], "novel": 1})),
        _ => Reply::status(404),
    }
}

#[tokio::test]
async fn the_command_line_shows_what_a_later_server_answers() {
    let (server, home) = (StandIn::start(answer).await, tempfile::tempdir().unwrap());
    let run = async |line: &str| {
        let mut command = draftgate(home.path());
        command.args(line.replace("ID", ID).split(' '));
        command.env("DRAFTGATE_URL", &server.url).env("DRAFTGATE_TOKEN", "token");
        Output::of(command, "").await
    };
    for line in ["list", "show ID", "approve ID --revision 1", "release ID", "held", "outcomes", "replay"] {
        let text = run(line).await.ok();
        assert!(text.contains("snoozed"), "{line}: {text}");
        let json = run(&format!("{line} --json")).await.ok();
        assert!(
            json.contains("\"snoozed\"") && (line == "replay" || json.contains("novel")),
            "{line}: {json}"
        );
    }
    for line in ["reject ID --revision 1 --json", "cancel ID --json"] {
        let output = run(line).await;
        let problem: Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!((&problem["status"], &problem["draft"]["status"]), (&json!(409), &json!("snoozed")));
        assert!(output.failed().contains("not yet (snoozed)"), "{line}");
    }
}

/// Whether the schema, or one that it holds or refers to, refuses an unknown field or value.
fn is_closed(schema: &Value, document: &Value) -> bool {
    // A `Fact` is any JSON, so it refers to itself.
    if let Some(reference) = schema["$ref"].as_str().filter(|reference| !reference.ends_with("/Fact"))
        && is_closed(document.pointer(&reference[1..]).expect(reference), document)
    {
        return true;
    }
    match schema {
        _ if schema["anyOf"].as_array().is_some_and(|any| any.contains(&json!({"type": "string"}))) => false,
        _ if schema["additionalProperties"] == false => true,
        _ if ["enum", "oneOf", "const"].iter().any(|keyword| schema.get(keyword).is_some()) => true,
        Value::Object(fields) => fields.values().any(|field| is_closed(field, document)),
        Value::Array(items) => items.iter().any(|item| is_closed(item, document)),
        _ => false,
    }
}

#[tokio::test]
async fn the_schemas_of_answers_are_open_and_those_of_inputs_are_strict() {
    let home = tempfile::tempdir().unwrap();
    let mut command = draftgate(home.path());
    command.args(["schemas", "."]);
    Output::of(command, "").await.ok();
    let read = |name: &str| -> Value {
        serde_json::from_slice(&std::fs::read(home.path().join(format!("{name}.json"))).unwrap()).unwrap()
    };
    for name in
        ["draft", "receipt", "event", "send", "command-result", "problem", "proposal", "command-write"]
    {
        let schema = read(&format!("json-schema/{name}"));
        assert_eq!(is_closed(&schema, &schema), ["proposal", "command-write"].contains(&name), "{name}");
    }
    assert!(read("json-schema/event").to_string().contains("\"draftgate.approved\""));
    let (openapi, asyncapi) = (read("openapi"), read("asyncapi"));
    for (name, channel) in asyncapi["channels"].as_object().unwrap() {
        let is_input = asyncapi["operations"][name]["action"] == "receive";
        assert_eq!(is_closed(channel, &asyncapi), is_input, "{name}");
    }
    for (path, methods) in openapi["paths"].as_object().unwrap() {
        for operation in methods.as_object().unwrap().values() {
            assert!(!is_closed(&operation["responses"], &openapi), "{path}");
        }
    }
    assert!(is_closed(&openapi["paths"]["/v1/drafts"]["get"]["parameters"], &openapi));
    assert!(is_closed(&openapi["components"]["schemas"]["TicketInput"], &openapi));
    assert_eq!(openapi["components"]["schemas"]["Status"]["anyOf"][0]["enum"][0], "pending");
}
