//! Publishes whatever is waiting for a stream as one atomic batch, where that is quicker. Nothing waits for
//! company: a batch is what arrived while the stream was busy.
//!
//! A batch costs the server several syncs of its disk, so it pays only if the server would otherwise sync for each
//! message. A client cannot read that setting. But a sync takes time, so one quick burst of single messages
//! shows that there is none to save.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep, timeout},
};

use super::{
    Outgoing, PublishError, REQUEST_TIMEOUT, Stored,
    atomic::{AtomicBatch, BatchError},
    publish::{MOST_AT_ONCE, Publisher},
};
use crate::contract::{Names, Stream};

/// Fewer messages than this are stored sooner one by one.
const SMALLEST_BATCH: usize = 8;
/// A server that stores single messages at this pace gains nothing from batches.
const QUICK: Duration = Duration::from_micros(100);
/// A burst that is published singly to time the server has at most so many messages.
const PROBE_MESSAGES: usize = 64;
const REMEMBERED_IDS: usize = 1 << 15;
/// After refusals in a row, up to so many bursts go singly before the next batch is tried.
const LONGEST_REST: u32 = 255;
const CONNECTION_CHECK: Duration = Duration::from_millis(100);

type Results = Vec<Result<Stored, PublishError>>;

/// One caller's messages, which keep their order.
struct Submission {
    messages: Vec<Outgoing>,
    answer: oneshot::Sender<Results>,
}

pub(super) struct Batcher {
    pub publisher: Publisher,
    queues: Vec<(Stream, mpsc::UnboundedSender<Submission>)>,
    /// The number of the connection whose server is known to gain nothing from batches.
    unbatched_connection: Arc<AtomicU64>,
}

impl Batcher {
    pub const STREAMS: [Stream; 4] = [Stream::Intake, Stream::Commands, Stream::Events, Stream::Sends];

    pub fn start(publisher: Publisher) -> Self {
        let unbatched_connection = Arc::new(AtomicU64::new(u64::MAX));
        let start_queue = |stream| {
            let (sender, submissions) = mpsc::unbounded_channel();
            let queue = StreamQueue {
                publisher: publisher.clone(),
                submissions,
                held_over: None,
                unbatched_connection: unbatched_connection.clone(),
                examined_connection: None,
                recent_ids: RecentIds::default(),
                bursts: 0,
                rest: 0,
                next_rest: 0,
            };
            tokio::spawn(queue.run());
            (stream, sender)
        };
        Self { queues: Self::STREAMS.map(start_queue).into(), publisher, unbatched_connection }
    }

    /// Publishes at most [`MOST_AT_ONCE`] messages in order, and gives one result for each.
    pub async fn publish(&self, messages: &[&Outgoing]) -> Results {
        let Some(queue) = self.queue_for(messages) else {
            return self.publisher.publish_singly(messages).await;
        };
        let (answer, results) = oneshot::channel();
        _ = queue.send(Submission { messages: messages.iter().copied().cloned().collect(), answer });
        let results = timeout(REQUEST_TIMEOUT, results).await.ok().and_then(Result::ok);
        results.unwrap_or_else(|| vec![Err(PublishError::no_answer()); messages.len()])
    }

    fn queue_for(&self, messages: &[&Outgoing]) -> Option<&mpsc::UnboundedSender<Submission>> {
        let publisher = &self.publisher;
        if self.unbatched_connection.load(Ordering::Relaxed) == publisher.connection_count()
            || !publisher.is_connected()
        {
            return None;
        }
        let most_bytes = publisher.max_payload_bytes();
        let fits = |stream: Stream, message: &Outgoing| {
            Names::split(&message.subject).0 == stream.token() && message.payload.len() <= most_bytes
        };
        let mut queues = self.queues.iter();
        queues
            .find(|(stream, _)| messages.iter().all(|message| fits(*stream, message)))
            .map(|(_, queue)| queue)
    }
}

struct StreamQueue {
    publisher: Publisher,
    submissions: mpsc::UnboundedReceiver<Submission>,
    /// It did not fit into the last burst.
    held_over: Option<Submission>,
    unbatched_connection: Arc<AtomicU64>,
    examined_connection: Option<u64>,
    recent_ids: RecentIds,
    /// How many bursts on this connection were large enough for a batch.
    bursts: u64,
    /// How many more bursts go singly, since a batch was refused.
    rest: u32,
    next_rest: u32,
}

/// What is published in one go.
#[derive(Default)]
struct Burst {
    fresh: Vec<Submission>,
    /// These hold a message that the stream probably has, which would fail a whole batch.
    repeats: Vec<Submission>,
    count: usize,
}

impl StreamQueue {
    async fn run(mut self) {
        let publisher = self.publisher.clone();
        loop {
            if self.held_over.is_none() {
                let Some(first) = self.submissions.recv().await else { return };
                self.held_over = Some(first);
            }
            let connection = publisher.connection_count();
            if self.examined_connection.replace(connection) != Some(connection) {
                (self.bursts, self.rest, self.next_rest) = (0, 0, 0);
                if !publisher.shares_syncs() {
                    self.unbatched_connection.store(connection, Ordering::Relaxed);
                }
            }
            // An answer that was lost with its connection must not hold up the messages behind it.
            let reconnected = async {
                while publisher.connection_count() == connection {
                    sleep(CONNECTION_CHECK).await;
                }
            };
            tokio::select! {
                () = self.publish_burst(&publisher, connection) => {}
                () = reconnected => {}
            }
        }
    }

    async fn publish_burst(&mut self, publisher: &Publisher, connection: u64) {
        let mut burst = Burst::default();
        self.gather(&mut burst);
        let mut results = Results::new();
        if messages_of(&burst.fresh).len() >= SMALLEST_BATCH {
            self.bursts += 1;
            if self.bursts.is_power_of_two() {
                let mut probe = messages_of(&burst.fresh);
                probe.truncate(PROBE_MESSAGES);
                results = self.publish_timed(&probe, connection).await;
            }
            let is_worth_it = messages_of(&burst.fresh).len() >= results.len() + SMALLEST_BATCH
                && self.unbatched_connection.load(Ordering::Relaxed) != connection;
            if self.rest > 0 {
                self.rest -= 1;
            } else if is_worth_it {
                results.extend(self.publish_batch(publisher, &mut burst, results.len()).await);
            }
        }
        let mut submissions = burst.fresh;
        submissions.append(&mut burst.repeats);
        results.extend(self.publish_timed(&messages_of(&submissions)[results.len()..], connection).await);
        let mut results = results.into_iter();
        for Submission { messages, answer } in submissions {
            _ = answer.send(results.by_ref().take(messages.len()).collect());
        }
    }

    fn gather(&mut self, burst: &mut Burst) {
        while let Some(submission) = self.held_over.take().or_else(|| self.submissions.try_recv().ok()) {
            // Its caller has given up, and may have told a client so.
            if submission.answer.is_closed() {
                continue;
            }
            if burst.count + submission.messages.len() > MOST_AT_ONCE {
                self.held_over = Some(submission);
                return;
            }
            burst.count += submission.messages.len();
            let ids = submission.messages.iter().filter_map(|message| message.id.as_deref());
            match ids.filter(|id| !self.recent_ids.insert(id)).count() {
                0 => burst.fresh.push(submission),
                _ => burst.repeats.push(submission),
            }
        }
    }

    /// Publishes the burst's fresh messages from `first` on, of which there are at least two. Gives no results if
    /// the stream refuses them.
    async fn publish_batch(&mut self, publisher: &Publisher, burst: &mut Burst, first: usize) -> Results {
        let attempt = async {
            let batch = AtomicBatch::open(publisher, messages_of(&burst.fresh)[first]).await?;
            self.gather(burst);
            let messages = messages_of(&burst.fresh);
            batch.commit(&messages[first + 1..messages.len() - 1], messages[messages.len() - 1]).await
        };
        match timeout(REQUEST_TIMEOUT, attempt)
            .await
            .unwrap_or(Err(BatchError::Failed(PublishError::no_answer())))
        {
            Ok(stored) => {
                self.next_rest = 0;
                stored.map(Ok).collect()
            }
            Err(BatchError::Refused) => {
                (self.rest, self.next_rest) = (self.next_rest, LONGEST_REST.min(self.next_rest * 2 + 1));
                Results::new()
            }
            Err(BatchError::Failed(error)) => vec![Err(error); messages_of(&burst.fresh).len() - first],
        }
    }

    async fn publish_timed(&self, messages: &[&Outgoing], connection: u64) -> Results {
        let started = Instant::now();
        let results = self.publisher.publish_singly(messages).await;
        let stored = results.iter().flatten().filter(|stored| !stored.duplicate).count();
        if stored >= SMALLEST_BATCH / 2 && started.elapsed() < QUICK * stored as u32 {
            self.unbatched_connection.store(connection, Ordering::Relaxed);
        }
        results
    }
}

fn messages_of(submissions: &[Submission]) -> Vec<&Outgoing> {
    submissions.iter().flat_map(|submission| &submission.messages).collect()
}

/// A guess at the ids that this process has lately published. A wrong one costs only time.
#[derive(Default)]
struct RecentIds {
    hasher: RandomState,
    hashes: Vec<u64>,
}

impl RecentIds {
    /// Returns whether the id is new.
    fn insert(&mut self, id: &str) -> bool {
        self.hashes.resize(REMEMBERED_IDS, 0);
        let hash = self.hasher.hash_one(id);
        std::mem::replace(&mut self.hashes[hash as usize % REMEMBERED_IDS], hash) != hash
    }
}
