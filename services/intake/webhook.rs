//! `/v1/intake/{source}`: one message.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use chrono::Utc;

use super::{Intake, handshake, meta};
use crate::{
    broker::Outgoing,
    config::Provider,
    contract::Accepted,
    domain::{FieldError, Item, Message},
    server::rate_limit,
    sources::mapping,
    support::{
        http::{Problem, Segment, read_body, unpack},
        trace::{self, Span, SpanKind},
    },
};

pub(super) async fn accept(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    request: Request,
) -> Result<Response, Problem> {
    let (mut request, body) = request.into_parts();
    let source = intake.source(&name)?;
    if let Some(answer) = handshake::in_query(&intake, &name, source, &request)? {
        return Ok(answer);
    }
    let verifier = intake.verifiers.get(&name);
    if verifier.is_none() {
        intake.require_token(&name, source, &request)?;
    }
    let sent = read_body(body, intake.body_limit()).await?;
    let payload = unpack(&request.headers, sent.clone(), intake.body_limit()).await?;
    if source.provider == Some(Provider::StandardWebhooks) {
        meta::rename_svix_headers(&mut request.headers);
    }
    if let Some(verifier) = verifier {
        let verify = |body| verifier.verify(&request.headers, request.uri.query(), body, Utc::now());
        // Some senders sign before they compress, and some after.
        verify(&sent)
            .or_else(
                |reason| {
                    if payload.bytes == sent { Err(reason) } else { verify(&payload.bytes).or(Err(reason)) }
                },
            )
            .map_err(|reason| intake.refuse(&name, "signature", reason))?;
    }
    drop(sent);
    if let Some(answer) = handshake::in_body(source, &payload.bytes) {
        return Ok(answer);
    }
    let parent = request.headers.get(trace::HEADER).and_then(|value| value.to_str().ok());
    let span = Span::start("intake", SpanKind::Server, parent);
    let meta = meta::of_webhook(source, &request.headers, &payload)?;
    let message = mapping::handed_in(&name, source, meta, payload.bytes);
    let count = if source.is_native() { count_valid(&intake, &message)? } else { 1 };
    rate_limit::admit(&name, source, "webhook", count)?;
    span.note("draftgate.source", &name);
    span.note("draftgate.receipt", message.receipt);
    let mut outgoing = Outgoing::intake_once(&intake.broker.names, &message);
    outgoing.headers.extend(span.header());
    let stored = intake.broker.publish(&outgoing).await?;
    Ok(Json(Accepted { receipt: message.receipt, duplicate: stored.duplicate }).into_response())
}

/// A native producer can fix its request, so it is told at once and nothing is stored. A provider
/// cannot, so its message is stored and can be replayed once the rules are fixed.
fn count_valid(intake: &Intake, message: &Message) -> Result<usize, FieldError> {
    mapping::map(&intake.config, message).into_iter().try_fold(0, |count, item| {
        match item.unless_in_future(message.received_at) {
            Item::Invalid { error, .. } => Err(error),
            _ => Ok(count + 1),
        }
    })
}
