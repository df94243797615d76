//! Gives the leading approver its commands in the stream's order. The consumer alone does not: what
//! it gave to an earlier leader, or to a connection that broke, comes again only after newer commands.
//! Such gaps are read straight from the stream, and their later redelivery counts as a repeat.

use std::collections::BTreeMap;

use crate::{
    broker::{Broker, Consumer, Delivery},
    contract::{AdminVerb, Stream},
    support::{backoff::Backoff, shutdown::Shutdown},
};

const GAP_COMMANDS_AT_A_TIME: u64 = 50;

pub(super) struct Queue {
    broker: Broker,
    consumer: Consumer,
    shutdown: Shutdown,
    backoff: Backoff,
    /// Delivered to us, and waiting for a gap before them.
    waiting: BTreeMap<u64, Delivery>,
    /// The stream sequence up to which every command has been given out.
    worked: u64,
    /// The highest sequence that the consumer has delivered to any approver.
    delivered: u64,
    /// The sequence of the last pause that was given out ahead of its turn.
    last_pause: u64,
}

impl Queue {
    /// Starts at the first command that no approver has acknowledged.
    pub async fn open(broker: Broker, shutdown: Shutdown) -> anyhow::Result<Self> {
        let (worked, delivered) = match broker.consumer_info(Stream::Commands).await? {
            Some(info) if info.num_ack_pending > 0 => (info.ack_floor.stream_seq, info.delivered.stream_seq),
            Some(info) => (info.delivered.stream_seq, info.delivered.stream_seq),
            None => (0, 0),
        };
        Ok(Self {
            consumer: Consumer::new(broker.clone(), Stream::Commands, shutdown.clone()),
            backoff: Backoff::new("read commands from their stream"),
            waiting: BTreeMap::new(),
            last_pause: 0,
            broker,
            shutdown,
            worked,
            delivered,
        })
    }

    /// The next commands, which may be none. Those that it gave before count as worked.
    pub async fn next(&mut self) -> Vec<Delivery> {
        if self.worked >= self.delivered {
            self.fetch().await;
        }
        let mut commands = self.take_those_in_turn();
        if commands.is_empty() && self.worked < self.delivered {
            match self.read_gap().await {
                Ok(gap) => commands = gap,
                Err(error) => _ = self.shutdown.sleep(self.backoff.failed(error)).await,
            }
        }
        let mut batch = Vec::new();
        if !self.consumer.has_caught_up() || self.worked < self.delivered {
            let search = self.find_pauses(&mut batch).await;
            self.backoff.note(search);
        }
        batch.append(&mut commands);
        batch
    }

    pub async fn give_back(self) {
        for delivery in self.waiting.values() {
            self.broker.give_back(delivery).await;
        }
    }

    async fn fetch(&mut self) {
        for delivery in self.consumer.next_batch().await {
            if delivery.sequence <= self.worked && !delivery.is_redelivery {
                // The stream or the consumer was recreated, and counts from its start again.
                (self.worked, self.delivered, self.last_pause) = (delivery.sequence - 1, 0, 0);
            }
            self.waiting.insert(delivery.sequence, delivery);
        }
        self.delivered = self.waiting.keys().copied().fold(self.delivered, u64::max);
    }

    fn take_those_in_turn(&mut self) -> Vec<Delivery> {
        let mut commands = Vec::new();
        while let Some(first) = self.waiting.first_entry().filter(|first| *first.key() <= self.worked + 1) {
            self.worked = self.worked.max(*first.key());
            commands.push(first.remove());
        }
        commands
    }

    async fn read_gap(&mut self) -> anyhow::Result<Vec<Delivery>> {
        let oldest_kept = self.broker.existing_stream(Stream::Commands).await?.state.first_seq;
        let first = oldest_kept.max(self.worked + 1);
        let end = self.waiting.keys().next().map_or(self.delivered, |next| next - 1);
        let last = end.min(first + GAP_COMMANDS_AT_A_TIME - 1);
        let commands = self.broker.peek(Stream::Commands, first..=last).await?;
        self.worked = last;
        Ok(commands)
    }

    /// A pause must not wait behind the approvals that it is meant to stop.
    async fn find_pauses(&mut self, pauses: &mut Vec<Delivery>) -> anyhow::Result<()> {
        let subject = self.broker.names.admin(AdminVerb::Pause);
        while let Some(pause) =
            self.broker.peek_next(Stream::Commands, &subject, self.last_pause.max(self.worked) + 1).await?
        {
            self.last_pause = pause.sequence;
            pauses.push(pause);
        }
        Ok(())
    }
}
