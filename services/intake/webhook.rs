//! `POST /v1/intake/{source}`: one message.

use std::sync::Arc;

use axum::{Json, body::Body, extract::State, http::HeaderMap};

use super::{Intake, message};
use crate::common::{
    broker::Outgoing,
    http::{Problem, Segment, idempotency_key, read_body},
    mapping::{self, Item, Message, Meta},
    wire::{Accepted, FieldError},
};

pub(super) async fn accept(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Accepted>, Problem> {
    let source = intake.source(&name)?;
    intake.require_token(&name, &headers)?;
    let payload = read_body(body, intake.body_limit()).await?;
    let mut meta = Meta::default();
    meta.0.extend(idempotency_key(&headers)?.map(|key| (Meta::IDEMPOTENCY_KEY.to_owned(), key.to_owned())));
    let message = message(&name, source, meta, payload);
    refuse_invalid(&intake, &message)?;

    let outgoing = Outgoing {
        id: Some(message.receipt.to_string()),
        ..Outgoing::intake(&intake.broker.names, &message)
    };
    let stored = intake.broker.publish(&outgoing).await?;
    Ok(Json(Accepted { receipt: message.receipt, duplicate: stored.duplicate }))
}

/// A native producer can fix its request, so it is told at once and nothing is stored.
fn refuse_invalid(intake: &Intake, message: &Message) -> Result<(), FieldError> {
    mapping::map(&intake.config, message).into_iter().try_for_each(|item| match item {
        Item::Proposal(proposal) => {
            let usable = proposal.version.against(None, message.received_at);
            usable.map(drop).map_err(|reason| FieldError::new("version", reason))
        }
        Item::Invalid { error, .. } => Err(error),
        Item::Ignored(_) => Ok(()),
    })
}
