//! `/v1/intake/{source}`: one message, and the probes that providers send first.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header},
};
use chrono::Utc;

use super::{Intake, meta};
use crate::common::{
    broker::Outgoing,
    config::Provider,
    http::{Problem, Segment, read_body},
    mapping::{self, Item, Message},
    trace::{self, Span, SpanKind},
    wire::{Accepted, FieldError},
};

pub(super) async fn accept(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    request: Request,
) -> Result<Json<Accepted>, Problem> {
    let (mut request, body) = request.into_parts();
    let source = intake.source(&name)?;
    let verifier = intake.verifiers.get(&name);
    if verifier.is_none() {
        intake.require_token(&name, source, &request)?;
    }
    let payload = read_body(body, intake.body_limit()).await?;
    if source.provider == Some(Provider::StandardWebhooks) {
        meta::rename_svix_headers(&mut request.headers);
    }
    if let Some(verifier) = verifier {
        verifier
            .verify(&request.headers, request.uri.query(), &payload, Utc::now())
            .map_err(|reason| intake.refuse(&name, "signature", reason))?;
    }
    let parent = request.headers.get(trace::HEADER).and_then(|value| value.to_str().ok());
    let span = Span::start("intake", SpanKind::Server, parent);
    let message = Message::handed_in(&name, source, meta::of_webhook(source, &request.headers)?, payload);
    if source.is_native() {
        refuse_invalid(&intake, &message)?;
    }
    span.note("draftgate.source", &name);
    span.note("draftgate.receipt", message.receipt);
    let mut outgoing = Outgoing::intake_once(&intake.broker.names, &message);
    outgoing.headers.extend(span.header());
    let stored = intake.broker.publish(&outgoing).await?;
    Ok(Json(Accepted { receipt: message.receipt, duplicate: stored.duplicate }))
}

/// A native producer can fix its request, so it is told at once and nothing is stored. A provider
/// cannot, so its message is stored and can be replayed once the rules are fixed.
fn refuse_invalid(intake: &Intake, message: &Message) -> Result<(), FieldError> {
    mapping::map(&intake.config, message).into_iter().try_for_each(|item| {
        match item.unless_in_future(message.received_at) {
            Item::Invalid { error, .. } => Err(error),
            _ => Ok(()),
        }
    })
}

/// Answers Intercom's HEAD, and the OPTIONS with which a CloudEvents sender asks for leave to post.
pub(super) async fn handshake(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    headers: HeaderMap,
) -> Result<HeaderMap, Problem> {
    let mut answer = HeaderMap::from_iter([(header::ALLOW, HeaderValue::from_static("POST"))]);
    if intake.source(&name)?.provider == Some(Provider::Cloudevents)
        && let Some(origin) = headers.get("webhook-request-origin")
    {
        answer.insert("webhook-allowed-origin", origin.clone());
        answer.insert("webhook-allowed-rate", HeaderValue::from_static("*"));
    }
    Ok(answer)
}
