//! `POST /v1/intake/{source}/rows`: the rows of a file, each stored as a message of its own.
//!
//! No row is refused and none carries a broker id, so each gets an outcome for this handing-in,
//! even straight after a config was fixed.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
};

use super::{Intake, meta};
use crate::common::{
    broker::Outgoing,
    domain::json,
    http::{Problem, Segment, read_body},
    mapping::{self, Message},
    wire::{FieldError, Items, ROWS_PER_REQUEST, Ticket},
};

pub(super) async fn accept(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    request: Request,
) -> Result<Json<Items<Ticket>>, Problem> {
    let (request, body) = request.into_parts();
    let source = intake.source(&name)?;
    intake.require_token(&name, source, &request)?;
    let body = read_body(body, intake.body_limit()).await?;
    let rows = mapping::elements(json::parse(&body).map_err(FieldError::whole)?)?
        .filter(|rows| rows.len() <= ROWS_PER_REQUEST)
        .ok_or_else(|| FieldError::whole(format!("expected an array of at most {ROWS_PER_REQUEST} rows")))?;

    let meta = meta::of_rows(source, &request.headers)?;
    let messages: Vec<Message> = rows
        .iter()
        .map(|row| Message::handed_in(&name, source, meta.clone(), body.slice_ref(row.get().as_bytes())))
        .collect();
    let outgoing: Vec<Outgoing> =
        messages.iter().map(|message| Outgoing::intake(&intake.broker.names, message)).collect();
    let results = intake.broker.publish_all(&outgoing).await;
    let tickets = messages
        .iter()
        .zip(results)
        .map(|(message, stored)| Ok(Ticket { receipt: message.receipt, sequence: stored?.sequence as i64 }));
    Ok(Json(Items { items: tickets.collect::<Result<_, Problem>>()? }))
}
