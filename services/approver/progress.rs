//! How far the approvers have worked through the commands, as they tell each other. The consumer's
//! ack floor is not enough: after a restart, NATS 2.9 can leave it stuck until nothing is pending,
//! which never happens while replicas wait for each other.

use std::time::{Duration, Instant};

use async_nats::Subscriber;
use futures_util::{FutureExt, StreamExt};

use crate::common::broker::Broker;

/// After this a lower sequence counts too, since a recreated stream starts again at 1.
const MEMORY: Duration = Duration::from_secs(30);

pub(super) struct Progress {
    broker: Broker,
    subject: String,
    news: Option<Subscriber>,
    last_worked: u64,
    since: Instant,
}

impl Progress {
    pub fn new(broker: Broker) -> Self {
        let subject = broker.names.wake("approve");
        Self { broker, subject, news: None, last_worked: 0, since: Instant::now() }
    }

    pub fn note(&mut self, worked: u64) {
        if worked > self.last_worked || self.since.elapsed() > MEMORY {
            (self.last_worked, self.since) = (worked, Instant::now());
        }
    }

    pub fn has_reached(&self, sequence: u64) -> bool {
        sequence <= self.last_worked.saturating_add(1)
    }

    /// Takes in what the other replicas have said, without waiting.
    pub async fn listen(&mut self) {
        if self.news.is_none() {
            self.news = self.broker.subscribe(self.subject.clone()).await.ok();
        }
        while let Some(message) = self.news.as_mut().and_then(|news| news.next().now_or_never().flatten()) {
            if let Ok(worked) = serde_json::from_slice(&message.payload) {
                self.note(worked);
            }
        }
    }

    pub async fn announce(&self) {
        self.broker.tell(self.subject.clone(), self.last_worked.to_string().into()).await;
    }
}
