//! Posts one request, and writes out the notices and the answer that come back.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::{Method, Response, header};
use rmcp::model::ErrorCode;
use tokio::time::timeout;

use super::message::{self, Envelope};
use crate::{
    cli::{
        answers::ProblemSummary,
        client::{Client, wait_if_rate_limited},
    },
    domain::limits,
    support::http::{cause_of, read_answer},
};

/// The server begins an answer within 65 seconds, and then sends something every 15.
const SILENCE: Duration = Duration::from_secs(75);
const ANSWER_BYTES: usize = 32 * 1024 * 1024;
const CUT_OFF: &str = "the connection to Draftgate ended before its answer; make the same call again";

pub(super) struct Relay {
    client: Client,
    path: String,
    /// What `initialize` agreed on. From 2026-07-28 there is no handshake, and each request names its own.
    agreed_version: OnceLock<String>,
}

impl Relay {
    pub fn new(client: Client, path: String) -> Self {
        Self { client, path, agreed_version: OnceLock::new() }
    }

    /// Every request gets an answer: the server's, or an error that says why there is none.
    pub async fn pass_on(self: Arc<Self>, request: Envelope, body: Vec<u8>) {
        if let Err(reason) = self.exchange(&request, body).await {
            message::report(&request.id, ErrorCode::INTERNAL_ERROR, &reason);
        }
    }

    async fn exchange(&self, request: &Envelope, body: Vec<u8>) -> Result<(), String> {
        let mut response = self.post(request, body.clone()).await?;
        while wait_if_rate_limited(&response).await {
            response = self.post(request, body.clone()).await?;
        }
        let status = response.status();
        if response.headers().get(header::CONTENT_TYPE).is_some_and(|name| name == "text/event-stream") {
            return write_events(request, response).await;
        }
        let answer = timeout(SILENCE, read_answer(response, ANSWER_BYTES)).await.map_err(|_| CUT_OFF)??;
        match Envelope::read(&answer) {
            Ok(envelope) if envelope.id == request.id => {
                if let Some(version) = envelope.version().filter(|_| request.is_handshake()) {
                    _ = self.agreed_version.set(version.to_owned());
                }
                message::write(&answer);
            }
            // The server could not read the request as far as its id.
            Ok(Envelope { error: Some(error), .. }) => {
                message::report(&request.id, error.code, &error.message)
            }
            _ => {
                let cause = serde_json::from_slice::<ProblemSummary>(&answer).map_or_else(
                    |_| limits::quote(&String::from_utf8_lossy(&answer)),
                    |problem| problem.detail,
                );
                return Err(format!("the server answered {status} at {}: {cause}", self.path));
            }
        }
        Ok(())
    }

    async fn post(&self, request: &Envelope, body: Vec<u8>) -> Result<Response, String> {
        let agreed = self.agreed_version.get().map(String::as_str).filter(|_| !request.is_handshake());
        let version =
            request.version().or(agreed).map(|version| ("MCP-Protocol-Version", version.to_owned()));
        let post = self
            .client
            .request(Method::POST, &self.path)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::ACCEPT, "application/json, text/event-stream")
            // A held call may last long, so it is silence that is limited.
            .timeout(Duration::MAX)
            .body(body);
        let headers = request.routing_headers().chain(version);
        let sent = headers.fold(post, |post, (name, value)| post.header(name, value)).send();
        timeout(SILENCE, sent).await.map_err(|_| "Draftgate did not answer in time")?.map_err(|error| {
            let Some(url) = error.url().filter(|_| error.is_connect()) else {
                return format!("{CUT_OFF} ({})", cause_of(error));
            };
            let origin = url.origin().ascii_serialization();
            format!("cannot reach Draftgate at {origin}: {}; is it running?", cause_of(error))
        })
    }
}

/// The server writes each message as one `data` line.
async fn write_events(request: &Envelope, mut response: Response) -> Result<(), String> {
    let mut line = Vec::new();
    while let Ok(Ok(Some(chunk))) = timeout(SILENCE, response.chunk()).await {
        for part in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(part);
            if line.len() > ANSWER_BYTES {
                return Err(format!("the answer is over the limit of {ANSWER_BYTES} bytes"));
            }
            if !line.ends_with(b"\n") {
                continue;
            }
            if let Some(data) = line.strip_prefix(b"data:")
                && let Ok(envelope) = Envelope::read(data)
            {
                message::write(data);
                if envelope.method.is_none() && envelope.id == request.id {
                    return Ok(());
                }
            }
            line.clear();
        }
    }
    Err(CUT_OFF.into())
}
