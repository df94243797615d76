//! Streamable HTTP without sessions: each request is served by a handler of its own.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::Request,
    http::{StatusCode, request::Parts},
    response::Response,
};
use rmcp::{
    RoleServer, ServerHandler,
    service::RequestContext,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::never::NeverSessionManager,
    },
};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::agent::Agent;
use crate::{
    contract::schemas::Operation,
    domain::{json, limits},
    support::http::{Problem, read_body},
};

/// Room for a whole draft, however its client escapes it.
pub const MESSAGE_BYTES: usize = 4 * limits::DRAFT_BYTES;
/// A value of a few bytes can take a kilobyte once it is parsed.
const VALUES: usize = 10_000;
/// The SDK keeps these for as long as a call is held.
const VALUES_BESIDE_ARGUMENTS: usize = 500;
const UNCOUNTED_BYTES: usize = 16 * 1024;

pub(super) fn operation(path: &str, id: &'static str, summary: &'static str) -> Operation {
    Operation::post(path, id, summary)
        .body_as("application/json", json!({"type": "object", "required": ["jsonrpc", "method"]}))
        .rate_limited()
        .problems(&[403, 404, 408, 413])
        .answer_as("application/json", json!({"type": "object"}))
        .answer_as("text/event-stream", json!({"type": "string"}))
}

pub(super) async fn serve(
    agent: &Agent,
    handler: impl ServerHandler + Clone,
    request: Request,
) -> Result<Response, Problem> {
    let (mut parts, body) = request.into_parts();
    let message = read_body(body, MESSAGE_BYTES).await?;
    require_few_values(&message, VALUES, "the message")?;
    parts.extensions.insert(Size(message.len()));
    let written = serde_json::from_slice(&message).ok().map(|Call { params }| params);
    let rest = without_arguments(&message, written.as_ref().and_then(|written| written.arguments));
    require_few_values(&rest, VALUES_BESIDE_ARGUMENTS, "the message, apart from its arguments,")?;
    if let Some(Params { arguments }) = written {
        parts.extensions.insert(Written { arguments: arguments.map(RawValue::to_owned) });
    }
    // A large message goes on counting among the bodies in flight, in place of its arguments' copy.
    let _in_flight = Some(message).filter(|message| message.len() > UNCOUNTED_BYTES);
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        // `Agent` has checked the origin.
        .disable_allowed_hosts();
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    let response = service.handle(Request::from_parts(parts, Body::from(rest))).await;
    agent.rate_limited.get().map_or(Ok(response.map(Body::new)), |refusal| Err(refusal.clone().into()))
}

/// Puts an empty object in place of the arguments, which must be a slice of the message. The tools read them as
/// written, and the SDK's copy could take a hundred times their size.
fn without_arguments(message: &[u8], arguments: Option<&RawValue>) -> Vec<u8> {
    let Some(arguments) = arguments.map(RawValue::get).filter(|text| text.starts_with('{')) else {
        return message.to_vec();
    };
    let start = arguments.as_ptr().addr() - message.as_ptr().addr();
    [&message[..start], b"{}", &message[start + arguments.len()..]].concat()
}

fn require_few_values(text: &[u8], limit: usize, what: &str) -> Result<(), Problem> {
    if json::count_values(text) > limit {
        let detail = format!("{what} is over the limit of {limit} JSON values");
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail));
    }
    Ok(())
}

#[derive(Clone)]
struct Size(usize);

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Clone)]
struct Written {
    arguments: Option<Box<RawValue>>,
}

/// Returns a call's arguments as they were written. The SDK is not given them, and would round their numbers.
/// If a message repeats a key, so that its arguments are in doubt, they are `null`, which no tool takes.
pub(super) fn arguments(context: &RequestContext<RoleServer>) -> &RawValue {
    let written = noted::<Written>(context);
    let none = || serde_json::from_str("{}").expect("valid JSON");
    written.map_or(RawValue::NULL, |written| written.arguments.as_deref().unwrap_or_else(none))
}

pub(super) fn message_bytes(context: &RequestContext<RoleServer>) -> usize {
    noted::<Size>(context).map_or(0, |size| size.0)
}

fn noted<T: Send + Sync + 'static>(context: &RequestContext<RoleServer>) -> Option<&T> {
    context.extensions.get::<Parts>()?.extensions.get()
}
