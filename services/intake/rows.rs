//! `POST /v1/intake/{source}/rows`: the rows of a file, each stored as a message of its own.
//!
//! No row is refused and none carries a broker id, so each gets an outcome for this handing-in,
//! even straight after a config was fixed.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, header},
};

use super::{Intake, meta};
use crate::{
    broker::Outgoing,
    contract::{Items, LINES_HEADER, ROWS_PER_REQUEST, RowsQuery, Ticket},
    domain::{FieldError, Message, RunRow, SnapshotPart, json},
    server::rate_limit,
    sources::mapping,
    support::http::{Params, Problem, Segment, read_body, unpack},
};

pub(super) async fn accept(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    query: Result<Params<RowsQuery>, Problem>,
    request: Request,
) -> Result<Json<Items<Ticket>>, Problem> {
    let (request, body) = request.into_parts();
    let source = intake.source(&name)?;
    intake.require_token(&name, source, &request)?;
    let RowsQuery { snapshot, first } = query?.0;
    let limit = intake.body_limit();
    let body = unpack(&request.headers, read_body(body, limit).await?, limit).await?.or_refuse()?;
    let rows =
        split(&request.headers, &body)?.filter(|rows| rows.len() <= ROWS_PER_REQUEST).ok_or_else(|| {
            FieldError::whole(format!(
                "expected an array of at most {ROWS_PER_REQUEST} rows, or as many JSON Lines"
            ))
        })?;

    let meta = meta::of_rows(source, &request.headers)?;
    let lines = read_lines(&request.headers, rows.len())?;
    rate_limit::admit(&name, source, "rows", rows.len())?;
    let messages: Vec<Message> = rows
        .iter()
        .zip(0..)
        .map(|(row, index)| {
            let number = first.unwrap_or(0).saturating_add(index);
            let message = mapping::handed_in(&name, source, meta.clone(), body.slice_ref(row))
                .in_snapshot(snapshot.map(|run| SnapshotPart::Row(RunRow { run, number })));
            Message { line: lines.get(index as usize).copied(), ..message }
        })
        .collect();
    let outgoing: Vec<Outgoing> =
        messages.iter().map(|message| Outgoing::intake(&intake.broker.names, message)).collect();
    let results = intake.broker.publish_all(&outgoing).await;
    let tickets =
        messages.iter().zip(results).map(|(message, stored)| Ok(Ticket::of(message, stored?.sequence)));
    Ok(Json(Items { items: tickets.collect::<Result<_, Problem>>()? }))
}

fn read_lines(headers: &HeaderMap, rows: usize) -> Result<Vec<u32>, FieldError> {
    let Some(list) = headers.get(LINES_HEADER).filter(|list| !list.is_empty()) else { return Ok(Vec::new()) };
    let lines: Option<Vec<u32>> =
        list.to_str().unwrap_or_default().split(',').map(|line| line.trim().parse().ok()).collect();
    lines
        .filter(|lines| lines.len() == rows)
        .ok_or_else(|| FieldError::new(LINES_HEADER, "must list one number for each row"))
}

/// Splits the body into rows. A JSON array is read as an array whatever its `Content-Type` says.
fn split<'a>(headers: &HeaderMap, body: &'a [u8]) -> Result<Option<Vec<&'a [u8]>>, FieldError> {
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    match json::parse(body).map_err(FieldError::whole).and_then(mapping::elements) {
        Ok(Some(rows)) => Ok(Some(rows.into_iter().map(|row| row.get().as_bytes()).collect())),
        _ if content_type.is_some_and(mapping::is_json_lines) => {
            Ok(Some(mapping::lines(body).map(|(_, line)| line).take(ROWS_PER_REQUEST + 1).collect()))
        }
        other => other.map(|_| None),
    }
}
