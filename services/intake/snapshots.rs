//! The beginning and the end of a snapshot. Its rows come between them, through [`super::rows`].

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
};
use chrono::Utc;
use serde::de::DeserializeOwned;

use super::Intake;
use crate::{
    contract::{BeginRequest, BegunRun},
    domain::{FieldError, Run, SnapshotEnd},
    server::rate_limit,
    support::http::{Problem, Segment, read_json, unpack_request},
};

/// It stores nothing, and only spares the caller from ordering runs by a clock of its own.
pub(super) async fn begin(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    request: Request,
) -> Result<Json<BegunRun>, Problem> {
    let BeginRequest { as_of } = read(&intake, &name, request).await?;
    let now = Utc::now();
    let locale = intake.source(&name)?.locale();
    let as_of = as_of
        .map_or(Ok(now), |text| locale.read_time(&text))
        .map_err(|cause| FieldError::new("as_of", cause))?;
    Ok(Json(BegunRun { run: Run::begin_as_of(as_of, now) }))
}

pub(super) async fn end(
    State(intake): State<Arc<Intake>>,
    Segment(name): Segment<String>,
    request: Request,
) -> Result<Json<BegunRun>, Problem> {
    let end: SnapshotEnd = read(&intake, &name, request).await?;
    rate_limit::admit(&name, intake.source(&name)?, "rows", 1)?;
    intake.broker.end_snapshot(&name, end).await?;
    Ok(Json(BegunRun { run: end.run }))
}

async fn read<T: DeserializeOwned>(intake: &Intake, name: &str, request: Request) -> Result<T, Problem> {
    let (request, body) = request.into_parts();
    intake.require_token(name, intake.source(name)?, &request)?;
    read_json(unpack_request(Request::from_parts(request, body)).await?.into_body()).await
}
