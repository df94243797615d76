//! Producers that repeat themselves and run late. `crm` hands in every kind, one message at a time, over HTTP
//! and NATS. `shop` hands in the bulk, as rows.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use async_nats::jetstream::message::PublishMessage;
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tokio::{
    task::JoinSet,
    time::{MissedTickBehavior, interval},
};

use super::{
    config::DELAYED,
    workload::{Clients, PRIVATE, post},
};
use crate::support::*;

/// Its drafts need two people, whose votes race each other, their edits and the source's revisions.
pub const PAIRED: &str = "paired";
const PRODUCERS_OF_A_SOURCE: u32 = 12;
/// Some kinds of `crm` take seconds for each draft, so its rate does not grow with the run's.
const MOST_SINGLES_PER_SECOND: u32 = 48;
const REQUESTS_OF_ROWS_PER_SECOND: u32 = 12;

struct Feed {
    kinds: &'static [&'static str],
    messages_of_an_entity: u64,
    /// By how many messages a version can be out of order.
    disorder: u64,
}

const SINGLES: Feed = Feed {
    kinds: &["hook", "once", "own", "brief", "claimed", DELAYED, "hook", "written", "claimed_once", PAIRED],
    messages_of_an_entity: 4,
    disorder: 30,
};
const ROWS: Feed = Feed {
    kinds: &["own", "hook", "own", "own", "once", "own", "own", "hook", "own", DELAYED, "own", "own"],
    messages_of_an_entity: 5,
    disorder: 200,
};

pub struct Message {
    pub version: u64,
    pub json: String,
}

pub struct Acknowledged {
    pub receipt: String,
    pub message: Message,
}

pub fn start(clients: &Arc<Clients>, messages_per_second: u32, tasks: &mut JoinSet<()>) {
    let singles = MOST_SINGLES_PER_SECOND.min(messages_per_second * 3 / 4);
    let (next_single, next_row) = (Arc::<AtomicU64>::default(), Arc::<AtomicU64>::default());
    for _ in 0..PRODUCERS_OF_A_SOURCE {
        tasks.spawn(clients.clone().produce_singles(singles, next_single.clone()));
        tasks.spawn(clients.clone().produce_rows(messages_per_second - singles, next_row.clone()));
    }
}

impl Clients {
    /// The seed's message of this number. An entity's messages come close together, in any order, and
    /// now and then one comes much later.
    fn message(&self, feed: &Feed, number: u64) -> Message {
        let mut random = SmallRng::seed_from_u64(self.seed << 32 | number);
        if number > 0 && random.random_bool(0.15) {
            return self.message(feed, number - random.random_range(1..=number.min(2000)));
        }
        let mut entity = (number + random.random_range(0..60)) / feed.messages_of_an_entity;
        if random.random_bool(0.05) {
            entity -= random.random_range(0..=entity.min(300));
        }
        let version = number + random.random_range(0..feed.disorder);
        let kind = feed.kinds[entity as usize % feed.kinds.len()];
        let text = format!("{PRIVATE} for {entity} at {version}");
        let content = match kind {
            _ if random.random_bool(0.03) => r#""withdraw":true"#.to_owned(),
            "written" => format!(r#""subject":"{text}""#),
            _ if random.random_bool(0.2) && !self.serve_release => {
                format!(r#""subject":"{text}","body":"{text}","bcc":"archive@example.com""#)
            }
            _ => format!(r#""subject":"{text}","body":"{text}""#),
        };
        let json = format!(r#"{{"entity":"e{entity}","kind":"{kind}","version":{version},{content}}}"#);
        Message { version, json }
    }

    async fn produce_singles(self: Arc<Self>, per_second: u32, next: Arc<AtomicU64>) {
        let mut pace = interval(Duration::from_secs(PRODUCERS_OF_A_SOURCE.into()) / per_second);
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while self.goes_on() {
            pace.tick().await;
            let number = next.fetch_add(1, Ordering::Relaxed);
            let message = self.message(&SINGLES, number);
            let receipt = if number.is_multiple_of(4) {
                let receipt = receipt("crm", message.json.as_bytes());
                let outgoing =
                    PublishMessage::build().message_id(&receipt).payload(message.json.clone().into());
                self.publish("intake.crm", outgoing).await;
                receipt
            } else {
                text(&self.hand_in("/v1/intake/crm", CRM, &message.json).await["receipt"]).to_owned()
            };
            self.record.lock().unwrap().messages.push(Acknowledged { receipt, message });
        }
    }

    /// It makes up for the time that an outage has cost.
    async fn produce_rows(self: Arc<Self>, per_second: u32, next: Arc<AtomicU64>) {
        let count = per_second.div_ceil(REQUESTS_OF_ROWS_PER_SECOND);
        let period = Duration::from_secs((PRODUCERS_OF_A_SOURCE * count).into()) / per_second;
        tokio::time::sleep(period.mul_f64(rand::random())).await;
        let mut pace = interval(period);
        while self.goes_on() {
            pace.tick().await;
            let first = next.fetch_add(count.into(), Ordering::Relaxed);
            let rows = Vec::from_iter((first..first + u64::from(count)).map(|row| self.message(&ROWS, row)));
            let body = format!("[{}]", Vec::from_iter(rows.iter().map(|row| row.json.as_str())).join(","));
            let tickets = self.hand_in("/v1/intake/shop/rows", "shop-token", &body).await;
            let receipts = each(&tickets["items"], "receipt");
            assert_eq!(receipts.len(), rows.len());
            let acknowledged = rows.into_iter().zip(receipts);
            self.record.lock().unwrap().messages.extend(
                acknowledged
                    .map(|(message, receipt)| Acknowledged { receipt: text(receipt).into(), message }),
            );
        }
    }

    async fn hand_in(&self, path: &str, token: &str, body: &str) -> Value {
        let (status, answer) = post(&self.http, &self.intake, path, token, "", &body).await;
        assert_eq!(status, 200, "{answer}");
        answer
    }
}
