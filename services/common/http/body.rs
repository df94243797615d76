use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::Problem;
use crate::common::{
    domain::{json, limits},
    wire::{FieldError, read_object},
};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const DISCARD_TIMEOUT: Duration = Duration::from_millis(500);
/// Room for a whole draft, however its client escapes it.
const JSON_BODY_BYTES: usize = 4 * limits::DRAFT_BYTES;

pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Problem> {
    let is_declared_too_large = body.size_hint().lower() > limit as u64;
    let mut chunks = body.into_data_stream();
    let read = async {
        let mut bytes = Vec::new();
        while !is_declared_too_large && bytes.len() <= limit {
            match chunks.next().await {
                Some(Ok(chunk)) => bytes.extend_from_slice(&chunk),
                Some(Err(_)) => {
                    return Err(Problem::new(
                        StatusCode::BAD_REQUEST,
                        "bad_request",
                        "the body was cut short",
                    ));
                }
                None => return Ok(bytes.into()),
            }
        }
        // A client that is still sending would see a reset in place of our answer.
        _ = timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = chunks.next().await {} }).await;
        Err(Problem::too_large(limit))
    };
    timeout(BODY_TIMEOUT, read).await.unwrap_or_else(|_| {
        let detail = format!("the body did not arrive within {} seconds", BODY_TIMEOUT.as_secs());
        Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", detail))
    })
}

/// An empty body reads as an empty object.
pub async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    let bytes = read_body(body, JSON_BODY_BYTES).await?;
    let raw = json::parse(if bytes.is_empty() { b"{}" } else { &bytes }).map_err(FieldError::whole)?;
    Ok(read_object(raw)?)
}
