use std::{borrow::Borrow, sync::atomic::Ordering};

use async_nats::{
    Client, HeaderMap,
    connection::State,
    header::{NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, NATS_MESSAGE_ID},
    jetstream::{
        self,
        context::{PublishAckFuture, PublishErrorKind},
        message::PublishMessage,
    },
};
use bytes::Bytes;
use tokio::time::{Instant, timeout_at};

use super::{
    Broker, FIRST_RECEIVED_HEADER, LINE_HEADER, META_HEADER, REPLAY_HEADER, REQUEST_TIMEOUT, SNAPSHOT_HEADER,
};
use crate::{
    contract::Names,
    domain::{Message, SnapshotEnd, SnapshotPart, json},
    support::fail_point,
};

/// The server's default limit on a batch. It is also well below the client's limit on publishes in flight, whose
/// wait has no timeout.
pub(super) const MOST_AT_ONCE: usize = 1000;

/// A message for a stream.
#[derive(Debug, Clone, Default)]
pub struct Outgoing {
    pub subject: String,
    pub payload: Bytes,
    /// Lets the broker drop a repeat for a few minutes.
    pub id: Option<String>,
    /// The sequence of its subject's last message, or 0 for none. If that is not so, the broker
    /// refuses it, which counts as a duplicate.
    pub follows: Option<u64>,
    pub headers: Vec<(&'static str, String)>,
}

impl Outgoing {
    /// Makes a message for INTAKE without an id, so the broker stores it even if it has just seen the same
    /// bytes.
    pub fn intake(names: &Names, message: &Message) -> Self {
        let meta = message.meta.clone().map(|meta| (META_HEADER, meta));
        let snapshot = message.snapshot.map(|part| (SNAPSHOT_HEADER, json::to_string(&part)));
        let line = message.line.map(|line| (LINE_HEADER, line.to_string()));
        let replay = message.is_replay.then(|| (REPLAY_HEADER, "true".to_owned()));
        Self {
            subject: names.intake(&message.source),
            payload: message.payload.clone(),
            headers: [meta, snapshot, line, replay].into_iter().flatten().collect(),
            ..Self::default()
        }
    }

    /// Makes a message for COMMANDS. The approver finds the voucher as its delivery's `meta`.
    pub fn command(subject: String, payload: String, voucher: Option<String>) -> Self {
        let headers = Vec::from_iter(voucher.map(|voucher| (META_HEADER, voucher)));
        Self { subject, payload: payload.into(), headers, ..Self::default() }
    }

    pub fn intake_once(names: &Names, message: &Message) -> Self {
        Self { id: Some(message.receipt.to_string()), ..Self::intake(names, message) }
    }

    pub fn replay(names: &Names, message: &Message) -> Self {
        let mut replay = Self::intake(names, message);
        replay.headers.extend(
            message.received_at.timestamp_nanos_opt().map(|nanos| (FIRST_RECEIVED_HEADER, nanos.to_string())),
        );
        replay
    }

    pub(super) fn all_headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(id) = &self.id {
            headers.insert(NATS_MESSAGE_ID, id.as_str());
        }
        if let Some(sequence) = self.follows {
            headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, sequence.to_string());
        }
        for (name, value) in &self.headers {
            headers.insert(*name, value.as_str());
        }
        headers
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Stored {
    /// This is zero if the broker only said that the subject is taken.
    pub sequence: u64,
    pub duplicate: bool,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum PublishError {
    #[error("the message is larger than the broker's max_payload")]
    TooLarge,
    /// The message may or may not be stored.
    #[error("{0}")]
    Unavailable(String),
}

impl PublishError {
    pub(super) fn no_answer() -> Self {
        Self::Unavailable(
            "NATS did not acknowledge it in time; its log may say why, such as a full disk".into(),
        )
    }
}

impl Broker {
    pub async fn publish(&self, message: &Outgoing) -> Result<Stored, PublishError> {
        fail_point::pass("before-publish");
        let stored = self.batcher.publish(&[message]).await.remove(0);
        fail_point::pass("after-publish");
        stored
    }

    pub async fn end_snapshot(&self, source: &str, end: SnapshotEnd) -> Result<(), PublishError> {
        let message = Message::new(source.to_owned(), None, Bytes::new(), chrono::Utc::now());
        self.publish(&Outgoing::intake(&self.names, &message.in_snapshot(Some(SnapshotPart::End(end)))))
            .await
            .map(drop)
    }

    /// Publishes in order without waiting for each ack, and gives one result for each message.
    pub async fn publish_all(
        &self,
        messages: &[impl Borrow<Outgoing> + Sync],
    ) -> Vec<Result<Stored, PublishError>> {
        let mut results = Vec::with_capacity(messages.len());
        for chunk in messages.chunks(MOST_AT_ONCE) {
            let chunk: Vec<&Outgoing> = chunk.iter().map(Borrow::borrow).collect();
            results.extend(self.batcher.publish(&chunk).await);
        }
        results
    }
}

/// The connection, as far as publishing needs it.
#[derive(Clone)]
pub(super) struct Publisher {
    pub client: Client,
    pub jetstream: jetstream::Context,
}

impl Publisher {
    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    pub fn connection_count(&self) -> u64 {
        self.client.statistics().connects.load(Ordering::Relaxed)
    }

    pub fn max_payload_bytes(&self) -> usize {
        const HEADER_ROOM_BYTES: usize = 16 * 1024;
        self.client.max_payload().saturating_sub(HEADER_ROOM_BYTES)
    }

    /// Atomic batches exist from 2.12, but until 2.15 each of their messages has a sync of its own.
    pub fn shares_syncs(&self) -> bool {
        self.client.is_server_compatible(2, 15, 0)
    }

    pub async fn publish_singly(&self, messages: &[&Outgoing]) -> Vec<Result<Stored, PublishError>> {
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        let mut started = Vec::with_capacity(messages.len());
        for message in messages {
            started.push(self.start(message, deadline).await);
        }
        let mut results = Vec::with_capacity(messages.len());
        for ack in started {
            results.push(async { finish(ack?, deadline).await }.await);
        }
        results
    }

    async fn start(&self, message: &Outgoing, deadline: Instant) -> Result<PublishAckFuture, PublishError> {
        if !self.is_connected() {
            return Err(PublishError::Unavailable("NATS is not connected".into()));
        }
        let publish = PublishMessage::build().headers(message.all_headers()).payload(message.payload.clone());
        match timeout_at(deadline, self.jetstream.send_publish(message.subject.clone(), publish)).await {
            Ok(Ok(ack)) => Ok(ack),
            Ok(Err(error)) if error.kind() == PublishErrorKind::MaxPayloadExceeded => {
                Err(PublishError::TooLarge)
            }
            Ok(Err(error)) => Err(PublishError::Unavailable(error.to_string())),
            Err(_) => Err(PublishError::no_answer()),
        }
    }
}

async fn finish(ack: PublishAckFuture, deadline: Instant) -> Result<Stored, PublishError> {
    match timeout_at(deadline, ack.into_future()).await.map_err(|_| PublishError::no_answer())? {
        // A 2.10 cluster answers this to the retry of a refused publish, and stores nothing.
        Ok(ack) if ack.sequence == 0 => {
            Err(PublishError::Unavailable("NATS did not store the message".into()))
        }
        Ok(ack) => Ok(Stored { sequence: ack.sequence, duplicate: ack.duplicate }),
        Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => {
            Ok(Stored { sequence: 0, duplicate: true })
        }
        Err(error) if error.kind() == PublishErrorKind::TimedOut => Err(PublishError::no_answer()),
        Err(error) => Err(PublishError::Unavailable(error.to_string())),
    }
}
