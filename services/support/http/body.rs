use std::{
    io::{self, Read},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::{HeaderMap, StatusCode},
};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::{Problem, compression::Coding};
use crate::{
    contract::read_object,
    domain::{FieldError, json, limits},
};

/// This limit is shared by all requests of the process.
const BYTES_IN_FLIGHT: usize = 48 * 1024 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const DISCARD_TIMEOUT: Duration = Duration::from_millis(500);
/// Room for a whole draft, however its client escapes it.
const JSON_BODY_BYTES: usize = 4 * limits::DRAFT_BYTES;

/// A body counts against the process's memory limit until its last copy is dropped, which may be in the queue
/// of a stalled broker.
struct BufferedBody {
    bytes: Vec<u8>,
    share: Option<SemaphorePermit<'static>>,
}

impl AsRef<[u8]> for BufferedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl BufferedBody {
    /// Appends a chunk, or returns false if the memory for bodies is used up.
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

fn no_room() -> Problem {
    Problem::overloaded(BYTES_IN_FLIGHT, "bytes of bodies in flight")
}

/// The body as it was sent, which is what a signature covers.
pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Problem> {
    let (limit, declared) = (limit.min(BYTES_IN_FLIGHT), body.size_hint().lower());
    let mut chunks = body.into_data_stream();
    let read = async {
        let mut held =
            BufferedBody { bytes: Vec::with_capacity(declared.min(limit as u64) as usize), share: None };
        let problem = loop {
            if declared > limit as u64 || held.bytes.len() > limit {
                break Problem::too_large(limit);
            }
            match chunks.next().await {
                Some(Ok(chunk)) if held.push(&chunk) => {}
                Some(Ok(_)) => break no_room(),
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

/// An unpacked body, or the body as it came with the reason why it could not be unpacked.
pub struct Unpacked {
    pub bytes: Bytes,
    pub fault: Option<String>,
}

impl Unpacked {
    /// Turns a body that could not be unpacked into an error, for a sender that can fix its request.
    pub fn or_refuse(self) -> Result<Bytes, FieldError> {
        self.fault.map_or(Ok(self.bytes), |fault| Err(FieldError::whole(fault)))
    }
}

/// Unpacks a body. The result counts against the size and memory limits like a body that was sent unpacked.
pub async fn unpack(headers: &HeaderMap, packed: Bytes, limit: usize) -> Result<Unpacked, Problem> {
    let Some(coding) = Coding::of(headers) else { return Ok(Unpacked { bytes: packed, fault: None }) };
    let work = tokio::task::spawn_blocking(move || match hold_unpacked(&coding, &packed, limit) {
        Ok(held) => held.map(|held| Unpacked { bytes: Bytes::from_owner(held), fault: None }),
        Err(error) => {
            let fault = coding.fault(&packed, &error).map(|fault| format!("the body {fault}"));
            Ok(Unpacked { bytes: packed, fault })
        }
    });
    work.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

fn hold_unpacked(coding: &Coding, packed: &[u8], limit: usize) -> io::Result<Result<BufferedBody, Problem>> {
    let mut reader = coding.reader(packed, limit)?;
    let (mut held, mut chunk) = (BufferedBody { bytes: Vec::new(), share: None }, [0; 32 * 1024]);
    loop {
        match reader.read(&mut chunk)? {
            0 => return Ok(Ok(held)),
            count if held.bytes.len() + count > limit => return Ok(Err(Problem::too_large(limit))),
            count if !held.push(&chunk[..count]) => return Ok(Err(no_room())),
            _ => {}
        }
    }
}

/// A layer for routes that take small bodies, so that each of them can be sent compressed.
pub async fn unpack_request(request: Request) -> Result<Request, Problem> {
    if Coding::of(request.headers()).is_none() {
        return Ok(request);
    }
    let (request, body) = request.into_parts();
    let body = unpack(&request.headers, read_body(body, JSON_BODY_BYTES).await?, JSON_BODY_BYTES).await?;
    Ok(Request::from_parts(request, body.or_refuse()?.into()))
}

/// An empty body reads as an empty object.
pub async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    let bytes = read_body(body, JSON_BODY_BYTES).await?;
    let raw = json::parse(if bytes.is_empty() { b"{}" } else { &bytes }).map_err(FieldError::whole)?;
    Ok(read_object(raw)?)
}
