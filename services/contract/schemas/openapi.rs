use axum::http::StatusCode;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{
    Components,
    routes::{Route, routes},
};
use crate::contract::{CommandStored, ProblemDocument};

pub fn openapi() -> Value {
    let mut types = Components::new(SchemaSettings::draft2020_12());
    let mut paths = json!({});
    for route in routes(&mut types) {
        paths[&route.path][route.method] = operation(&route, &mut types);
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Draftgate",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Outcomes, statuses, refusal codes and event types are open sets: a later release may add values.",
            "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": types.finish(), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}

fn operation(route: &Route, types: &mut Components) -> Value {
    let mut responses = json!({"200": response("OK", "application/json", &route.answer)});
    let shared: &[u16] = if route.is_open { &[] } else { &[401, 503] };
    for &status in route.problems.iter().chain(shared) {
        let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        responses[status.to_string()] = response(
            reason.unwrap_or_default(),
            "application/problem+json",
            &types.output::<ProblemDocument>(),
        );
    }
    if route.is_command {
        responses["202"] =
            response("Stored, and not yet decided", "application/json", &types.output::<CommandStored>());
        responses["202"]["headers"] = json!({"Location": {"schema": {"type": "string"}}});
    }
    if route.path == "/readyz" {
        responses["503"] = response("Not ready", "application/json", &route.answer);
    }
    let mut operation = json!({
        "operationId": route.id,
        "summary": route.summary,
        "parameters": parameters(route),
        "responses": responses,
    });
    if !route.body.is_null() {
        // An empty body reads as an empty object.
        let is_optional =
            route.body["type"] == "object" && route.body["required"].as_array().is_none_or(Vec::is_empty);
        operation["requestBody"] =
            json!({"required": !is_optional, "content": {"application/json": {"schema": route.body}}});
    }
    if route.is_open {
        operation["security"] = json!([]);
    }
    operation
}

fn response(description: &str, media_type: &str, schema: &Value) -> Value {
    json!({"description": description, "content": {media_type: {"schema": schema}}})
}

fn parameters(route: &Route) -> Vec<Value> {
    let in_path = route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<Value> = in_path
        .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
        .collect();
    for (name, schema) in route.query["properties"].as_object().into_iter().flatten() {
        parameters.push(json!({"name": name, "in": "query", "allowEmptyValue": true, "schema": without_null(schema.clone())}));
    }
    if route.takes_idempotency_key {
        parameters.push(json!({"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "maxLength": 512}}));
    }
    parameters
}

/// A query parameter is left out, never null.
fn without_null(mut schema: Value) -> Value {
    if let Some(first) = schema.pointer("/anyOf/0") {
        return first.clone();
    }
    if let Some(first) = schema.pointer("/type/0").cloned() {
        schema["type"] = first;
    }
    schema
}
