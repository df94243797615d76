//! Keeps commands in the stream's order across replicas and redeliveries: a run of commands is
//! worked only once everything before it has been.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::progress::Progress;
use crate::common::{
    broker::{ACK_WAIT, Broker, Consumer, Delivery, Stream},
    service::Shutdown,
};

/// Long enough for a dead replica's commands to come back. Going ahead after it is still safe,
/// since each command names the revision that it was meant for.
const LONGEST_WAIT: Duration = ACK_WAIT.saturating_add(Duration::from_secs(3));
const MOST_HELD: usize = 2000;

pub(super) struct Turns {
    broker: Broker,
    consumer: Consumer,
    shutdown: Shutdown,
    held: BTreeMap<u64, Delivery>,
    progress: Progress,
    /// The last sequence of the run that is being worked.
    in_hand: Option<u64>,
}

impl Turns {
    pub fn new(broker: Broker, shutdown: Shutdown) -> Self {
        let consumer = Consumer::new(broker.clone(), Stream::Commands, shutdown.clone());
        let progress = Progress::new(broker.clone());
        Self { broker, consumer, shutdown, held: BTreeMap::new(), progress, in_hand: None }
    }

    /// The next commands whose turn has come, which may be none. Those that it gave before count as worked.
    pub async fn next(&mut self) -> Vec<Delivery> {
        if let Some(worked) = self.in_hand.take() {
            self.progress.note(worked);
            self.progress.announce().await;
        }
        self.progress.listen().await;
        if self.held.is_empty() {
            let batch = self.consumer.next_batch().await;
            self.hold(batch);
        }
        let since = Instant::now();
        while let Some(&first) = self.held.keys().next() {
            self.progress.listen().await;
            if self.progress.has_reached(first)
                || since.elapsed() > LONGEST_WAIT
                || self.is_turn_of(first).await
            {
                return self.take_run(first);
            }
            if self.shutdown.has_begun() {
                break;
            }
            // Again, for a replica that has just started or reconnected.
            self.progress.announce().await;
            let pause = (since.elapsed() / 2).clamp(Duration::from_millis(2), Duration::from_millis(250));
            if self.held.len() < MOST_HELD {
                // The commands that we wait for may be redelivered to us.
                let batch = self.consumer.next_batch_within(pause).await;
                self.hold(batch);
            } else {
                self.shutdown.sleep(pause).await;
            }
        }
        Vec::new()
    }

    pub async fn give_back(self) {
        for delivery in self.held.values() {
            self.broker.give_back(delivery).await;
        }
    }

    fn hold(&mut self, batch: Vec<Delivery>) {
        self.held.extend(batch.into_iter().map(|delivery| (delivery.sequence, delivery)));
    }

    async fn is_turn_of(&self, sequence: u64) -> bool {
        let Ok(Some(info)) = self.broker.consumer_info(Stream::Commands).await else { return false };
        info.ack_floor.stream_seq + 1 >= sequence || info.num_ack_pending <= self.held.len() as u64
    }

    fn take_run(&mut self, first: u64) -> Vec<Delivery> {
        let run: Vec<Delivery> = (first..).map_while(|sequence| self.held.remove(&sequence)).collect();
        self.in_hand = run.last().map(|delivery| delivery.sequence);
        run
    }
}
