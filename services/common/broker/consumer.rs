//! Pulls batches from a durable consumer. Nothing is fetched ahead of the caller, because a
//! message's `ack_wait` runs while it sits in a buffer.

use std::time::Duration;

use anyhow::{Context as _, bail};
use async_nats::{StatusCode, Subject, Subscriber, jetstream};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio::time::timeout;

use super::{Broker, META_HEADER, Stream};
use crate::common::{backoff::Backoff, domain::Time, service::Shutdown};

const BATCH_MESSAGES: usize = 500;
const LONG_PULL: Duration = Duration::from_secs(2);
/// How much longer than it should a pull may stay silent.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Delivery {
    pub subject: Subject,
    pub payload: Bytes,
    pub meta: Option<String>,
    pub sequence: u64,
    pub stored_at: Time,
    /// Its subject or headers are malformed.
    pub is_garbled: bool,
    pub(super) ack_subject: Subject,
}

impl Delivery {
    pub const GARBLED: &str = "its NATS subject or headers are malformed or not UTF-8";
}

impl Broker {
    pub async fn ack(&self, delivery: &Delivery) {
        self.tell(delivery.ack_subject.clone(), Bytes::new()).await;
    }

    /// Hands a message back unworked, so that nobody waits for its `ack_wait`.
    pub async fn give_back(&self, delivery: &Delivery) {
        self.tell(delivery.ack_subject.clone(), Bytes::from_static(b"-NAK")).await;
    }
}

pub struct Consumer {
    broker: Broker,
    stream: Stream,
    inbox: String,
    subscription: Option<Subscriber>,
    pulls: u64,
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
            backoff: Backoff::new("read from the broker"),
        }
    }

    /// Waits a little for a first message, then takes what else is waiting. Outages and a deleted
    /// consumer are dealt with here, and give an empty batch. At shutdown it returns what it has.
    pub async fn next_batch(&mut self) -> Vec<Delivery> {
        self.next_batch_within(LONG_PULL).await
    }

    pub async fn next_batch_within(&mut self, wait: Duration) -> Vec<Delivery> {
        let mut batch = Vec::new();
        let shutdown = self.shutdown.clone();
        let work = async {
            match self.fill(&mut batch, wait).await {
                Ok(()) => self.backoff.succeeded(),
                Err(error) => {
                    let error = self.broker.ensure_consumer(self.stream).await.err().unwrap_or(error);
                    tokio::time::sleep(self.backoff.failed(error)).await;
                }
            }
        };
        if shutdown.unless_begun(work).await.is_none() {
            // Without a subscriber, the server gives our open pull's messages to another replica.
            self.subscription = None;
        }
        batch
    }

    async fn fill(&mut self, batch: &mut Vec<Delivery>, wait: Duration) -> anyhow::Result<()> {
        let connection_count = self.broker.connection_count();
        if connection_count != self.connection_count {
            batch.extend(self.broker.unreadable_deliveries(self.stream).await?);
            self.connection_count = connection_count;
        }
        // Stragglers of a pull that timed out.
        while let Some(Some(message)) = self.subscription().await?.next().now_or_never() {
            batch.extend(self.delivery(message).map(|(delivery, _)| delivery));
        }
        if batch.is_empty() && self.pull(batch, 1, Some(wait)).await? > 0 {
            self.pull(batch, BATCH_MESSAGES - 1, None).await?;
        }
        Ok(())
    }

    /// Returns how many more messages were waiting.
    async fn pull(
        &mut self,
        batch: &mut Vec<Delivery>,
        count: usize,
        wait: Option<Duration>,
    ) -> anyhow::Result<u64> {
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

        let (wanted, mut waiting) = (batch.len() + count, 0);
        while batch.len() < wanted {
            let next = timeout(wait.unwrap_or_default() + GRACE, self.subscription().await?.next());
            let message = next.await.ok().flatten().context("the consumer does not answer")?;
            let (status, ends_this_pull) = (message.status, message.subject.as_str() == reply);
            let description = message.description.clone().unwrap_or_default();
            if let Some((delivery, pending)) = self.delivery(message) {
                batch.push(delivery);
                waiting = pending;
            } else if ends_this_pull {
                let is_ordinary = matches!(status, Some(StatusCode::NOT_FOUND | StatusCode::TIMEOUT))
                    || description.contains("MaxBytes")
                    || description.contains("Batch Completed");
                anyhow::ensure!(is_ordinary, "the consumer is unavailable ({status:?} {description})");
                break;
            }
        }
        Ok(waiting)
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
    fn delivery(&self, message: async_nats::Message) -> Option<(Delivery, u64)> {
        let message = jetstream::Message { message, context: self.broker.jetstream.clone() };
        let info = message.info().ok()?;
        let (sequence, pending) = (info.stream_sequence, info.pending);
        let stored_at = Time::from_timestamp_nanos(info.published.unix_timestamp_nanos() as i64);
        let message = message.message;
        let meta = message.headers.as_ref().and_then(|headers| headers.get(META_HEADER));
        let delivery = Delivery {
            meta: meta.map(|value| value.as_str().to_owned()),
            subject: message.subject,
            payload: message.payload,
            ack_subject: message.reply?,
            is_garbled: false,
            sequence,
            stored_at,
        };
        Some((delivery, pending))
    }
}
