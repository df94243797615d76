//! The description of one HTTP route, which its service declares beside the handler.

use axum::http::{Method, StatusCode};
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::Components;
use crate::{
    contract::{CommandStored, ProblemDocument},
    domain::Verb,
};

const JSON: &str = "application/json";

/// Gives a schema, and adds the types that it names to the document.
type Describe = Box<dyn Fn(&mut Components) -> Value + Send>;

/// How a caller proves who it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Security {
    None,
    Token,
    SourceToken,
    /// The source's config decides whether its token is needed.
    OptionalSourceToken,
    SlackSignature,
}

pub struct Operation {
    pub method: Method,
    pub path: String,
    id: &'static str,
    summary: &'static str,
    security: Security,
    /// An object whose properties are the query parameters.
    query: Option<Describe>,
    /// The media type and the schema of the request's body.
    body: Option<(&'static str, Describe)>,
    /// The schema of the answer in each of its media types.
    answers: Vec<(&'static str, Describe)>,
    /// The statuses of its problems, besides those of a missing token and an outage.
    problems: &'static [u16],
    takes_idempotency_key: bool,
    is_command: bool,
    is_rate_limited: bool,
    /// What a 204 means, if it may answer with one.
    no_content: Option<&'static str>,
    is_readiness_check: bool,
}

impl Operation {
    pub fn new(method: Method, path: &str, id: &'static str, summary: &'static str) -> Self {
        Self {
            method,
            path: path.into(),
            id,
            summary,
            security: Security::Token,
            query: None,
            body: None,
            answers: Vec::new(),
            problems: &[403, 404, 422],
            takes_idempotency_key: false,
            is_command: false,
            is_rate_limited: false,
            no_content: None,
            is_readiness_check: false,
        }
    }

    pub fn get(path: &str, id: &'static str, summary: &'static str) -> Self {
        Self::new(Method::GET, path, id, summary)
    }

    pub fn post(path: &str, id: &'static str, summary: &'static str) -> Self {
        Self::new(Method::POST, path, id, summary)
    }

    pub fn query<T: JsonSchema + 'static>(self) -> Self {
        Self { query: Some(Box::new(Components::inline::<T>)), ..self }
    }

    pub fn body<T: JsonSchema + 'static>(self) -> Self {
        self.with_body(JSON, Box::new(Components::inline::<T>))
    }

    pub fn body_as(self, media_type: &'static str, schema: Value) -> Self {
        self.with_body(media_type, Box::new(move |_| schema.clone()))
    }

    pub fn body_of_proposals(self) -> Self {
        self.with_body(JSON, Box::new(Components::proposals))
    }

    pub fn body_of_verb(self, verb: Verb) -> Self {
        self.with_body(JSON, Box::new(move |types| types.command(verb, false)))
    }

    fn with_body(self, media_type: &'static str, schema: Describe) -> Self {
        Self { body: Some((media_type, schema)), problems: &[400, 403, 404, 408, 413, 422], ..self }
    }

    pub fn answer<T: JsonSchema + 'static>(mut self) -> Self {
        self.answers.push((JSON, Box::new(Components::output::<T>)));
        self
    }

    pub fn answer_as(mut self, media_type: &'static str, schema: Value) -> Self {
        self.answers.push((media_type, Box::new(move |_| schema.clone())));
        self
    }

    pub fn or_no_content(self, meaning: &'static str) -> Self {
        Self { no_content: Some(meaning), ..self }
    }

    pub fn problems(self, problems: &'static [u16]) -> Self {
        Self { problems, ..self }
    }

    pub fn security(self, security: Security) -> Self {
        Self { security, ..self }
    }

    /// Anyone may call it, and it refuses nothing.
    pub fn public(self) -> Self {
        self.security(Security::None).problems(&[])
    }

    pub fn idempotent(self) -> Self {
        Self { takes_idempotency_key: true, ..self }
    }

    /// It counts against the source's `rate_limit`.
    pub fn rate_limited(self) -> Self {
        Self { is_rate_limited: true, ..self }
    }

    /// The approver decides it, so it may be refused, or answered before it is decided.
    pub fn command(self) -> Self {
        Self { is_command: true, ..self.idempotent().problems(&[400, 403, 404, 408, 409, 413, 422]) }
    }

    /// Its 503 has the same body as its 200.
    pub fn readiness_check(self) -> Self {
        Self { is_readiness_check: true, ..self }
    }

    pub(super) fn describe(&self, types: &mut Components) -> Value {
        let mut operation = json!({
            "operationId": self.id,
            "summary": self.summary,
            "parameters": self.parameters(types),
            "responses": self.responses(types),
        });
        if let Some((media_type, schema)) = &self.body {
            let schema = schema(types);
            // An empty body reads as an empty object.
            let is_optional = schema["type"] == "object"
                && schema["required"].as_array().is_none_or(Vec::is_empty)
                && schema["minProperties"].is_null();
            operation["requestBody"] =
                json!({"required": !is_optional, "content": {*media_type: {"schema": schema}}});
        }
        operation["security"] = match self.security {
            // The document's default applies.
            Security::Token => return operation,
            Security::None => json!([]),
            Security::SourceToken => json!([{"token": []}, {"basic": []}, {"accessToken": []}]),
            Security::OptionalSourceToken => json!([{}, {"token": []}, {"basic": []}, {"accessToken": []}]),
            Security::SlackSignature => json!([{"slackSignature": []}]),
        };
        operation
    }

    fn responses(&self, types: &mut Components) -> Value {
        let mut responses = json!({"200": {"description": "OK"}});
        for (media_type, schema) in &self.answers {
            responses["200"]["content"][media_type] = json!({"schema": schema(types)});
        }
        let shared: &[u16] = if self.security == Security::None { &[] } else { &[401, 503] };
        for &status in self.problems.iter().chain(shared).chain(self.is_rate_limited.then_some(&429)) {
            let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
            responses[status.to_string()] = json!({"description": reason});
            if status == 429 {
                responses["429"]["headers"] = json!({"Retry-After": {"schema": {"type": "integer"}}});
            }
            if self.method != Method::HEAD {
                responses[status.to_string()]["content"] =
                    json!({"application/problem+json": {"schema": types.output::<ProblemDocument>()}});
            }
        }
        if let Some(meaning) = self.no_content {
            responses["204"] = json!({"description": meaning});
        }
        if self.is_command {
            responses["202"] = json!({
                "description": "Stored, and not yet decided",
                "content": {JSON: {"schema": types.output::<CommandStored>()}},
                "headers": {"Location": {"schema": {"type": "string"}}},
            });
        }
        if self.is_readiness_check {
            responses["503"] = json!({"description": "Not ready", "content": responses["200"]["content"]});
        }
        responses
    }

    fn parameters(&self, types: &mut Components) -> Vec<Value> {
        let in_path = self.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<Value> = in_path
            .map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
            .collect();
        let query = self.query.as_ref().map(|query| query(types)).unwrap_or_default();
        for (name, schema) in query["properties"].as_object().into_iter().flatten() {
            let mut parameter = json!({"name": name, "in": "query", "schema": without_null(schema.clone())});
            // An empty value counts as none.
            if query["required"].as_array().is_some_and(|required| required.contains(&json!(name))) {
                (parameter["required"], parameter["schema"]["minLength"]) = (json!(true), json!(1));
            } else {
                parameter["allowEmptyValue"] = json!(true);
            }
            parameters.push(parameter);
        }
        if self.takes_idempotency_key {
            let schema = json!({"type": "string", "maxLength": 512});
            parameters.push(json!({"name": "Idempotency-Key", "in": "header", "schema": schema}));
        }
        parameters
    }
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
