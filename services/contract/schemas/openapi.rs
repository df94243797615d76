use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{Components, Operation};

pub fn openapi(operations: impl IntoIterator<Item = Operation>) -> Value {
    let mut types = Components::new(SchemaSettings::draft2020_12());
    let mut paths = json!({});
    for operation in operations {
        paths[&operation.path][operation.method.as_str().to_lowercase()] = operation.describe(&mut types);
    }
    types.add_to(json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Draftgate",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Outcomes, statuses, refusal codes and event types are open sets: a later release may add values.",
            "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {"securitySchemes": {
            "token": {"type": "http", "scheme": "bearer"},
            "basic": {"type": "http", "scheme": "basic", "description": "A source's token as the password, with any user name"},
            "accessToken": {"type": "apiKey", "in": "query", "name": "access_token", "description": "A source's token"},
            "slackSignature": {
                "type": "apiKey",
                "in": "header",
                "name": "X-Slack-Signature",
                "description": "Slack's signature of the body and of X-Slack-Request-Timestamp",
            },
        }},
    }))
}
