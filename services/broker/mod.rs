//! Everything that knows NATS: streams, consumers and publishing.

mod access;
mod api;
mod atomic;
mod batcher;
mod consumer;
mod deleting;
mod publish;
mod requeue;
mod state;
mod stored;
mod streams;

use std::{sync::Arc, time::Duration};

pub use access::BrokerAccess;
pub use api::{StoredMessage, StreamInfo};
use async_nats::{Client, Event, Subscriber, jetstream};
use batcher::Batcher;
pub use consumer::{Consumer, Delivery};
use publish::Publisher;
pub use publish::{Outgoing, PublishError, Stored};
pub use state::StoredPollState;
pub use streams::IfMissing;
use tracing::{info, warn};

use crate::contract::Names;

const META_HEADER: &str = "Draftgate-Meta";
/// On a replayed message, its first broker time in epoch nanoseconds.
const FIRST_RECEIVED_HEADER: &str = "Draftgate-First-Received";
/// On a row or the end of a snapshot, a `SnapshotPart` as JSON.
const SNAPSHOT_HEADER: &str = "Draftgate-Snapshot";
/// On a file's row, its line.
const LINE_HEADER: &str = "Draftgate-Line";
/// On a message that an admin has replayed.
const REPLAY_HEADER: &str = "Draftgate-Replay";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Broker {
    client: Client,
    jetstream: jetstream::Context,
    batcher: Arc<Batcher>,
    pub names: Arc<Names>,
    stream_replicas: u8,
}

impl Broker {
    pub async fn connect(access: &BrokerAccess, prefix: &str) -> anyhow::Result<Self> {
        let servers = access.servers()?;
        let places: Vec<String> =
            servers.iter().map(|server| format!("{}:{}", server.host(), server.port())).collect();
        let client = access
            .options(&servers[0])?
            .name("draftgate")
            // With the default, a silent peer takes about three minutes to notice.
            .ping_interval(Duration::from_secs(3))
            .reconnect_delay_callback(|attempts| {
                Duration::from_millis(100 * attempts.saturating_sub(1).min(10) as u64)
            })
            .event_callback(|event| async move {
                match event {
                    Event::Connected => info!("connected to NATS"),
                    Event::Disconnected => warn!("lost the connection to NATS, and will keep trying"),
                    Event::ServerError(error) => warn!("NATS reports: {error}"),
                    _ => {}
                }
            })
            .connect(servers)
            .await
            .map_err(|error| {
                anyhow::anyhow!("cannot reach NATS at {} (NATS_URL): {error}", places.join(", "))
            })?;
        let jetstream = jetstream::ContextBuilder::new().timeout(REQUEST_TIMEOUT).build(client.clone());
        let publisher = Publisher { client: client.clone(), jetstream: jetstream.clone() };
        Ok(Self {
            batcher: Arc::new(Batcher::start(publisher)),
            client,
            jetstream,
            names: Arc::new(Names::new(prefix)),
            stream_replicas: access.stream_replicas.unwrap_or(1),
        })
    }

    pub fn is_connected(&self) -> bool {
        self.batcher.publisher.is_connected()
    }

    pub fn server(&self) -> async_nats::ServerInfo {
        self.client.server_info()
    }

    /// Counts the connections made so far, so a change shows that there was a reconnect.
    pub fn connection_count(&self) -> u64 {
        self.batcher.publisher.connection_count()
    }

    /// The server's limit on a message, headers included.
    pub fn max_message_bytes(&self) -> usize {
        self.client.max_payload()
    }

    /// What that limit leaves for a payload, beside our headers.
    pub fn max_payload_bytes(&self) -> usize {
        self.batcher.publisher.max_payload_bytes()
    }

    pub async fn subscribe(&self, subject: String) -> anyhow::Result<Subscriber> {
        Ok(tokio::time::timeout(REQUEST_TIMEOUT, self.client.subscribe(subject)).await??)
    }

    /// Publishes with no promise of arrival: for acks and results, whose loss a retry makes good.
    pub async fn tell(&self, subject: impl Into<async_nats::Subject>, payload: bytes::Bytes) {
        if self.is_connected() {
            _ = self.client.publish(subject.into(), payload).await;
        }
    }

    pub async fn wake(&self, job: impl std::fmt::Display) {
        self.tell(self.names.wake(job), bytes::Bytes::new()).await;
    }

    /// Sends what is still buffered, before the process ends.
    pub async fn flush(&self) {
        if self.is_connected() {
            _ = tokio::time::timeout(REQUEST_TIMEOUT, self.client.flush()).await;
        }
    }
}
