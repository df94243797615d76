use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::Components;
use crate::{
    contract::{AdminMessage, CommandResult},
    domain::{CloudEvent, Draft, EventData, Verb},
};

struct Channel {
    name: String,
    address: String,
    /// As Draftgate sees it.
    action: &'static str,
    summary: &'static str,
    payload: Value,
}

fn channel(
    name: &str,
    address: &str,
    action: &'static str,
    summary: &'static str,
    payload: Value,
) -> Channel {
    Channel { name: name.into(), address: format!("{{prefix}}.{address}"), action, summary, payload }
}

pub(super) fn asyncapi() -> Value {
    let mut types = Components::new(SchemaSettings::draft07());
    let mut all = vec![
        channel(
            "admin",
            "admin.{verb}",
            "receive",
            "What only an admin may do",
            types.input::<AdminMessage>(),
        ),
        channel(
            "intake",
            "intake.{source}",
            "receive",
            "A source's payload, untouched; shown for a native source",
            types.proposals(),
        ),
        channel(
            "results",
            "results.{id}",
            "send",
            "A command's result; subscribe before publishing the command",
            types.output::<CommandResult>(),
        ),
        channel(
            "events",
            "events.{type}.{kind}.{key}",
            "send",
            "The log; may arrive twice or out of order",
            types.output::<CloudEvent<EventData>>(),
        ),
        channel(
            "sends",
            "sends.{kind}.{draft}",
            "send",
            "One for each approved draft",
            types.output::<CloudEvent<Draft>>(),
        ),
    ];
    all.extend(Verb::public().map(|verb| {
        channel(
            verb.as_str(),
            &format!("commands.{verb}.{{kind}}"),
            "receive",
            verb.spec().summary,
            types.command(verb, true),
        )
    }));

    let (mut channels, mut operations) = (Map::new(), Map::new());
    for Channel { name, address, action, summary, payload } in all {
        let variables = address.split('.').filter_map(|token| token.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Value = variables.map(|variable| (variable, json!({}))).collect();
        parameters["prefix"]["default"] = json!("draftgate");
        operations.insert(
            name.clone(),
            json!({"action": action, "summary": summary, "channel": {"$ref": format!("#/channels/{name}")}}),
        );
        channels.insert(
            name.clone(),
            json!({"address": address, "parameters": parameters, "messages": {name: {"payload": payload}}}),
        );
    }
    types.add_to(json!({
        "asyncapi": "3.0.0",
        "info": {"title": "Draftgate on NATS", "version": env!("CARGO_PKG_VERSION")},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
    }))
}
