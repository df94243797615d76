//! Everything that knows NATS: subjects, streams, consumers and publishing.

mod api;
mod consumer;
mod names;
mod polls;
mod publish;
mod stored;
mod streams;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::Context as _;
use async_nats::{Client, ConnectOptions, Event, ServerAddr, Subscriber, connection::State, jetstream};
use percent_encoding::percent_decode_str;
use tracing::{info, warn};

pub use consumer::{Consumer, Delivery};
pub use names::{Names, Stream};
pub use publish::{Outgoing, PublishError};
pub use streams::ACK_WAIT;

const META_HEADER: &str = "Draftgate-Meta";
/// On a replayed message, its first broker time in epoch nanoseconds.
const FIRST_RECEIVED_HEADER: &str = "Draftgate-First-Received";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Broker {
    client: Client,
    jetstream: jetstream::Context,
    pub names: Arc<Names>,
}

/// One or more comma-separated `nats://` or `tls://` URLs, which may carry credentials.
pub struct BrokerAddress(Vec<ServerAddr>);

impl BrokerAddress {
    pub fn parse(urls: &str) -> anyhow::Result<Self> {
        let servers: Result<_, _> = urls.split(',').map(|url| url.trim().parse()).collect();
        servers.map(Self).context("NATS_URL is not a URL such as nats://127.0.0.1:4222")
    }

    /// Without credentials, for messages.
    pub fn place(&self) -> String {
        let places: Vec<String> =
            self.0.iter().map(|server| format!("{}:{}", server.host(), server.port())).collect();
        places.join(", ")
    }

    fn credentials(&self) -> ConnectOptions {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        match self.0.first().map(|server| (server.username(), server.password())) {
            Some((Some(user), Some(password))) => {
                ConnectOptions::with_user_and_password(decode(user), decode(password))
            }
            Some((Some(token), None)) => ConnectOptions::with_token(decode(token)),
            _ => ConnectOptions::new(),
        }
    }
}

impl Broker {
    pub async fn connect(address: &BrokerAddress, prefix: &str) -> anyhow::Result<Self> {
        let client = address
            .credentials()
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
            .connect(address.0.clone())
            .await
            .map_err(|error| {
                anyhow::anyhow!("cannot reach NATS at {} (NATS_URL): {error}", address.place())
            })?;
        let jetstream = jetstream::ContextBuilder::new().timeout(REQUEST_TIMEOUT).build(client.clone());
        Ok(Self { client, jetstream, names: Arc::new(Names::new(prefix)) })
    }

    pub fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// Rises with every reconnect.
    pub fn connection_count(&self) -> u64 {
        self.client.statistics().connects.load(Ordering::Relaxed)
    }

    /// The server's limit on a message, headers included.
    pub fn max_message_bytes(&self) -> usize {
        self.client.max_payload()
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
