use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::Problem;
use crate::common::{
    domain::{json, limits},
    wire::{FieldError, read_object},
};

/// Over all requests of this process.
const BYTES_IN_FLIGHT: usize = 48 * 1024 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const DISCARD_TIMEOUT: Duration = Duration::from_millis(500);
/// Room for a whole draft, however its client escapes it.
const JSON_BODY_BYTES: usize = 4 * limits::DRAFT_BYTES;

/// A body keeps its share of the room until its last copy is dropped, which may be in the queue
/// of a stalled broker.
struct Held {
    bytes: Vec<u8>,
    share: Option<SemaphorePermit<'static>>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Held {
    /// False if there is no room.
    fn push(&mut self, chunk: &[u8]) -> bool {
        static ROOM: Semaphore = Semaphore::const_new(BYTES_IN_FLIGHT);
        let Ok(share) = ROOM.try_acquire_many(chunk.len() as u32) else { return false };
        match &mut self.share {
            Some(held) => held.merge(share),
            None => self.share = Some(share),
        }
        self.bytes.extend_from_slice(chunk);
        true
    }
}

pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Problem> {
    let (limit, declared) = (limit.min(BYTES_IN_FLIGHT), body.size_hint().lower());
    let mut chunks = body.into_data_stream();
    let read = async {
        let mut held = Held { bytes: Vec::with_capacity(declared.min(limit as u64) as usize), share: None };
        let problem = loop {
            if declared > limit as u64 || held.bytes.len() > limit {
                break Problem::too_large(limit);
            }
            match chunks.next().await {
                Some(Ok(chunk)) if held.push(&chunk) => {}
                Some(Ok(_)) => break Problem::overloaded(BYTES_IN_FLIGHT, "bytes of bodies in flight"),
                Some(Err(_)) => {
                    return Err(Problem::new(
                        StatusCode::BAD_REQUEST,
                        "bad_request",
                        "the body was cut short",
                    ));
                }
                None => return Ok(Bytes::from_owner(held)),
            }
        };
        drop(held);
        // A client that is still sending would see a reset in place of our answer.
        _ = timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = chunks.next().await {} }).await;
        Err(problem)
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
