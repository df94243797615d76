//! Pulls batches from a durable consumer. Nothing is fetched ahead of the caller, because a
//! message's `ack_wait` runs while it sits in a buffer.

use std::time::Duration;

use anyhow::{Context as _, bail};
use async_nats::{StatusCode, Subject, Subscriber, jetstream};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio::time::timeout;

use super::{Broker, FIRST_RECEIVED_HEADER, LINE_HEADER, META_HEADER, REPLAY_HEADER, SNAPSHOT_HEADER};
use crate::{
    contract::{Names, Stream},
    domain::{Message, SnapshotPart, Time, limits},
    support::{backoff::Backoff, shutdown::Shutdown, trace},
};

/// Each message's draft is held several times over while it is worked, and larger batches are no quicker.
const BATCH_MESSAGES: usize = 400;
const LONG_PULL: Duration = Duration::from_secs(2);
/// How much longer than it should a pull may stay silent.
const GRACE: Duration = Duration::from_secs(1);
const GIVE_BACK: &[u8] = b"-NAK";

#[derive(Debug, Clone)]
pub struct Delivery {
    pub subject: Subject,
    pub payload: Bytes,
    pub meta: Option<String>,
    pub snapshot: Option<SnapshotPart>,
    pub line: Option<u32>,
    pub is_replay: bool,
    pub traceparent: Option<String>,
    pub sequence: u64,
    /// When the broker first stored it.
    pub received_at: Time,
    /// Its subject or headers are malformed.
    pub is_garbled: bool,
    pub is_redelivery: bool,
    /// `None` if it was only peeked at, and the consumer delivers it another time.
    pub(super) ack_subject: Option<Subject>,
}

impl Delivery {
    pub const GARBLED: &str = "its NATS subject or headers are malformed or not UTF-8";

    /// Reads a delivery from INTAKE as the message that its source handed in.
    pub fn message(&self) -> Message {
        let source = limits::clip(Names::split(&self.subject).1, limits::ID_BYTES);
        let message = Message::new(source, self.meta.clone(), self.payload.clone(), self.received_at);
        Message { snapshot: self.snapshot, line: self.line, is_replay: self.is_replay, ..message }
    }
}

/// Returns when a replayed message was first stored. The header can only make it older, so no producer can
/// block a key with a time in the future.
pub(super) fn first_received(header: Option<&str>, stored_at: Time) -> Time {
    let claimed = header.and_then(|nanos| nanos.parse().ok()).map(Time::from_timestamp_nanos);
    claimed.map_or(stored_at, |claimed| claimed.min(stored_at))
}

impl Broker {
    pub async fn ack(&self, delivery: &Delivery) {
        self.answer(delivery, b"").await;
    }

    /// Hands a message back unworked, so that nobody waits for its `ack_wait`.
    pub async fn give_back(&self, delivery: &Delivery) {
        self.answer(delivery, GIVE_BACK).await;
    }

    async fn answer(&self, delivery: &Delivery, answer: &'static [u8]) {
        if let Some(subject) = &delivery.ack_subject {
            self.tell(subject.clone(), Bytes::from_static(answer)).await;
        }
    }
}

struct Pulled {
    delivery: Delivery,
    /// How many messages the stream has after this one.
    pending: u64,
}

pub struct Consumer {
    broker: Broker,
    stream: Stream,
    inbox: String,
    subscription: Option<Subscriber>,
    pulls: u64,
    /// How many messages the stream still had after the last one delivered.
    pending: u64,
    connection_count: u64,
    backoff: Backoff,
    shutdown: Shutdown,
}

impl Consumer {
    pub fn new(broker: Broker, stream: Stream, shutdown: Shutdown) -> Self {
        Self {
            inbox: broker.client.new_inbox(),
            connection_count: broker.connection_count(),
            broker,
            stream,
            subscription: None,
            shutdown,
            pulls: 0,
            pending: 0,
            backoff: Backoff::new("read from the broker"),
        }
    }

    /// Waits a little for a first message, then takes what else is waiting. Outages and a deleted
    /// consumer are dealt with here, and give an empty batch. At shutdown it gives back what it has, which
    /// may have been sent for the config that has replaced ours.
    pub async fn next_batch(&mut self) -> Vec<Delivery> {
        let mut batch = Vec::new();
        let shutdown = self.shutdown.clone();
        let work = async {
            match self.fill(&mut batch).await {
                Ok(()) => self.backoff.succeeded(),
                Err(error) => {
                    let error = self.broker.ensure_consumer(self.stream).await.err().unwrap_or(error);
                    tokio::time::sleep(self.backoff.failed(error)).await;
                }
            }
        };
        shutdown.unless_begun(work).await;
        if shutdown.has_begun() {
            for delivery in batch.drain(..) {
                self.broker.give_back(&delivery).await;
            }
            self.give_back_latecomers();
        }
        batch
    }

    /// A pull cannot be called off. A message on its way to a dropped subscription would wait out its ack time.
    fn give_back_latecomers(&mut self) {
        let Some(mut subscription) = self.subscription.take() else { return };
        let broker = self.broker.clone();
        tokio::spawn(timeout(LONG_PULL + GRACE, async move {
            while let Some(message) = subscription.next().await {
                if let Some(ack_subject) = message.reply {
                    broker.tell(ack_subject, Bytes::from_static(GIVE_BACK)).await;
                }
            }
        }));
    }

    pub fn backlog(&self) -> u64 {
        self.pending
    }

    pub fn has_caught_up(&self) -> bool {
        self.pending == 0
    }

    async fn fill(&mut self, batch: &mut Vec<Delivery>) -> anyhow::Result<()> {
        let connection_count = self.broker.connection_count();
        if connection_count != self.connection_count {
            batch.extend(self.broker.unreadable_deliveries(self.stream).await?);
            self.connection_count = connection_count;
        }
        // Messages can still arrive for an earlier pull that timed out.
        while let Some(Some(message)) = self.subscription().await?.next().now_or_never() {
            batch.extend(self.delivery(message).map(|pulled| pulled.delivery));
        }
        if batch.is_empty() {
            self.pull(batch, 1, Some(LONG_PULL)).await?;
            if !self.has_caught_up() {
                self.pull(batch, BATCH_MESSAGES - 1, None).await?;
            }
        }
        Ok(())
    }

    async fn pull(
        &mut self,
        batch: &mut Vec<Delivery>,
        count: usize,
        wait: Option<Duration>,
    ) -> anyhow::Result<()> {
        if !self.broker.is_connected() {
            bail!("NATS is not connected");
        }
        self.pulls += 1;
        let reply = format!("{}.{}", self.inbox, self.pulls);
        let request = match wait {
            Some(wait) => json!({"batch": count, "expires": wait.as_nanos() as u64}),
            None => json!({"batch": count, "no_wait": true, "max_bytes": self.broker.max_message_bytes()}),
        };
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{}", self.broker.consumer_path(self.stream));
        self.broker.client.publish_with_reply(subject, reply.clone(), request.to_string().into()).await?;

        let wanted = batch.len() + count;
        self.pending = 0;
        while batch.len() < wanted {
            let next = timeout(wait.unwrap_or_default() + GRACE, self.subscription().await?.next());
            let message = next.await.ok().flatten().context("the consumer does not answer")?;
            let (status, ends_this_pull) = (message.status, message.subject.as_str() == reply);
            let description = message.description.clone().unwrap_or_default();
            if let Some(Pulled { delivery, pending }) = self.delivery(message) {
                batch.push(delivery);
                self.pending = pending;
            } else if ends_this_pull {
                let is_ordinary = matches!(status, Some(StatusCode::NOT_FOUND | StatusCode::TIMEOUT))
                    || description.contains("MaxBytes")
                    || description.contains("Batch Completed");
                anyhow::ensure!(is_ordinary, "the consumer is unavailable ({status:?} {description})");
                break;
            }
        }
        Ok(())
    }

    async fn subscription(&mut self) -> anyhow::Result<&mut Subscriber> {
        let subscription = match self.subscription.take() {
            Some(subscription) => subscription,
            None => self.broker.subscribe(format!("{}.*", self.inbox)).await?,
        };
        Ok(self.subscription.insert(subscription))
    }

    /// A stored message is told from the server's status by its ack subject, since a producer can
    /// put a status line into its own headers.
    fn delivery(&self, message: async_nats::Message) -> Option<Pulled> {
        let message = jetstream::Message { message, context: self.broker.jetstream.clone() };
        let info = message.info().ok()?;
        let (sequence, pending, is_redelivery) = (info.stream_sequence, info.pending, info.delivered > 1);
        let stored_at = Time::from_timestamp_nanos(info.published.unix_timestamp_nanos() as i64);
        let message = message.message;
        let header = |name: &str| Some(message.headers.as_ref()?.get(name)?.as_str());
        let delivery = Delivery {
            meta: header(META_HEADER).map(str::to_owned),
            line: header(LINE_HEADER).and_then(|line| line.parse().ok()),
            is_replay: header(REPLAY_HEADER).is_some(),
            snapshot: header(SNAPSHOT_HEADER).and_then(|part| part.parse().ok()),
            traceparent: header(trace::HEADER).map(str::to_owned),
            received_at: first_received(header(FIRST_RECEIVED_HEADER), stored_at),
            subject: message.subject,
            payload: message.payload,
            ack_subject: Some(message.reply?),
            is_redelivery,
            is_garbled: false,
            sequence,
        };
        Some(Pulled { delivery, pending })
    }
}
