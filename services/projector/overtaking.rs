//! Lets the messages of quiet sources pass the backlog of a busy one.
//!
//! They are read straight from the stream, each source's in order, and stay unacknowledged. When the consumer
//! reaches them, they count as a redelivery. So a crash or a second replica changes only how early they come.

use std::collections::VecDeque;

use crate::{
    broker::{Broker, Delivery},
    config::Config,
    contract::Stream,
    support::backoff::Backoff,
};

/// A look costs a request for each message and each source, so these keep it a small part of the work.
const PULLS_PER_LOOK: usize = 4;
const READS_PER_LOOK: usize = 200;
const READS_PER_SOURCE: usize = 50;
const BYTES_PER_LOOK: usize = 2 * 1024 * 1024;

pub(super) struct Overtaking {
    broker: Broker,
    /// Each source's subject with the sequence up to which it has been read. The next to be read is first.
    sources: VecDeque<(String, u64)>,
    /// The highest sequence that the consumer has given us in this backlog.
    pulled_up_to: u64,
    pulls_behind: usize,
    backoff: Backoff,
}

impl Overtaking {
    pub fn new(config: &Config, broker: Broker) -> Self {
        Self {
            sources: config.sources.keys().map(|name| (broker.names.intake(name), 0)).collect(),
            broker,
            pulled_up_to: 0,
            pulls_behind: 0,
            backoff: Backoff::new("read past the backlog"),
        }
    }

    /// Adds to a pull the messages that overtake the `backlog` behind it.
    pub async fn add_to(&mut self, pull: &mut Vec<Delivery>, backlog: u64) {
        if pull.is_empty() || backlog < pull.len() as u64 {
            if std::mem::take(&mut self.pulls_behind) > 0 {
                // The stream may be recreated before the next backlog, and count from its start again.
                self.pulled_up_to = 0;
                self.sources.iter_mut().for_each(|(_, read_up_to)| *read_up_to = 0);
            }
            return;
        }
        self.pulled_up_to = pull.iter().map(|delivery| delivery.sequence).fold(self.pulled_up_to, u64::max);
        if self.pulls_behind.is_multiple_of(PULLS_PER_LOOK) {
            let look = self.look(pull, self.pulled_up_to + backlog).await;
            self.backoff.note(look);
        }
        self.pulls_behind += 1;
    }

    /// The stream is known to reach at least to the sequence `end`.
    async fn look(&mut self, pull: &mut Vec<Delivery>, end: u64) -> anyhow::Result<()> {
        let (pulled, mut reads, mut bytes) = (pull.len(), 0, 0);
        for _ in 0..self.sources.len() {
            self.sources.rotate_left(1);
            let Some((subject, read_up_to)) = self.sources.back_mut() else { break };
            let share =
                pull[..pulled].iter().filter(|delivery| delivery.subject.as_str() == subject.as_str());
            // A source with a tenth of the pull is getting its turn.
            if share.count() * 10 >= pulled {
                continue;
            }
            for _ in 0..READS_PER_SOURCE {
                reads += 1;
                let from = self.pulled_up_to.max(*read_up_to) + 1;
                let Some(delivery) = self.broker.peek_next(Stream::Intake, subject, from).await? else {
                    *read_up_to = end.max(*read_up_to);
                    break;
                };
                *read_up_to = delivery.sequence;
                bytes += delivery.payload.len();
                pull.push(delivery);
                if bytes >= BYTES_PER_LOOK {
                    return Ok(());
                }
            }
            if reads >= READS_PER_LOOK {
                break;
            }
        }
        Ok(())
    }
}
