//! The one mechanism for slow outside work: claim a task under a lease, work it with no transaction
//! open, then store what comes next together with any command that reports on it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, Stream, StreamExt, future::BoxFuture};
use tokio::{sync::Mutex, task::JoinSet};
use tracing::warn;
use uuid::Uuid;

use super::relay::{Relay, Unpublished};
use crate::{
    broker::Broker,
    store::{
        self, Db, Store, Transaction,
        message_outbox::{self, QueuedMessage},
        tasks::{self, ClaimState, Due, JobName, Task},
    },
    support::{
        backoff::Backoff,
        combiner::Combiner,
        fail_point,
        kept::Kept,
        shutdown::Shutdown,
        trace::{Span, SpanKind},
    },
};

/// How long a dead worker's task waits. A living one renews it.
pub const LEASE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(3);
/// The safety net for a lost wake-up.
pub const POLL_INTERVAL: Duration = Duration::from_secs(1);

const WILL_COME_AGAIN: &str = "cannot work a task, which will come again";

/// A task that is being worked holds a clone of its lane's value.
type Lanes = HashMap<String, Arc<()>>;

/// Tasks that began before a reload count against the capacity after it.
static BUSY: Kept<&str, Mutex<Lanes>> = Kept::new();

pub trait Job: Send + Sync + 'static {
    const NAME: JobName;

    /// How many tasks of a lane this process may work at once.
    fn capacity(&self, lane: &str) -> usize;

    /// After an error the lease runs out, and the task comes again. The lease is kept for as long as
    /// this runs, so each use of the database needs `in_time`.
    fn work(&self, task: &Task) -> impl Future<Output = store::Result<TaskResult>> + Send;
}

pub enum Next {
    Done,
    After(Duration),
    /// Until an event restarts or removes it.
    Parked,
    /// Parked, with a report that holds even if the claim was lost meanwhile.
    Delivered,
}

pub struct TaskResult {
    next: Next,
    report: Option<QueuedMessage>,
}

impl Next {
    pub fn reporting(self, report: QueuedMessage) -> TaskResult {
        TaskResult { next: self, report: Some(report) }
    }

    pub fn quietly(self) -> TaskResult {
        TaskResult { next: self, report: None }
    }
}

impl TaskResult {
    /// Writes what comes next, and puts the report in the outbox. Returns the report, unless there is none
    /// or the claim was lost.
    pub async fn store(&self, db: &mut Db, task: &Task) -> store::Result<Option<QueuedMessage>> {
        let claim = &task.claim;
        let state = match self.next {
            Next::Done => tasks::complete(db, task).await?,
            Next::After(delay) => tasks::give_back(db, claim, Due::After(delay)).await?,
            Next::Parked => tasks::give_back(db, claim, Due::Never).await?,
            Next::Delivered => tasks::mark_delivered(db, &[claim.draft]).await.map(|()| ClaimState::Held)?,
        };
        let report = self.report.clone().filter(|_| state == ClaimState::Held);
        message_outbox::add(db, report.as_slice()).await?;
        Ok(report)
    }
}

/// Yields whenever the job has new tasks. Without the broker it never yields, and the poll takes over.
pub async fn wakes(broker: &Broker, job: JobName) -> impl Stream + Unpin + use<> {
    let wakes = futures_util::stream::iter(broker.subscribe(broker.names.wake(job)).await.ok()).flatten();
    wakes.map(drop).chain(futures_util::stream::pending())
}

/// Doubles from a second up to an hour, with jitter, and is never shorter than the other side asked.
pub fn retry_delay(earlier_attempts: i32, retry_after: Option<Duration>) -> Duration {
    let plain = 2f64.powi(earlier_attempts.min(20)).min(3600.0);
    Duration::from_secs_f64(plain * rand::random_range(0.75..1.25)).max(retry_after.unwrap_or_default())
}

/// For the result of outside work, which is worth waiting out an outage for.
pub async fn until_stored<F: Future<Output = store::Result<()>>>(write: impl Fn() -> F) {
    let mut backoff = Backoff::new("store a task's result");
    while let Err(error) = store::in_time(write()).await {
        tokio::time::sleep(backoff.failed(error)).await;
    }
}

struct Worker<J> {
    job: J,
    broker: Broker,
    shutdown: Shutdown,
    store: Store,
    relay: Relay,
    busy: Arc<Mutex<Lanes>>,
    /// Takes each delivered draft with its report.
    successes: Combiner<(Uuid, QueuedMessage), ()>,
}

/// The worker's loop, and that of its relay.
pub fn loops<J: Job>(
    job: J,
    store: Store,
    broker: Broker,
    shutdown: Shutdown,
) -> Vec<BoxFuture<'static, ()>> {
    let (relay, publishing) = Relay::new(store.clone(), broker.clone());
    let (shared_store, shared_relay) = (store.clone(), relay.clone());
    let successes = Combiner::start("store deliveries", move |successes| {
        store::in_time(store_successes(shared_store.clone(), shared_relay.clone(), successes))
    });
    let worker = Worker { job, broker, shutdown, store, relay, successes, busy: BUSY.get(J::NAME.as_str()) };
    vec![Box::pin(publishing), Box::pin(Arc::new(worker).run())]
}

async fn store_successes(
    store: Store,
    relay: Relay,
    successes: Vec<(Uuid, QueuedMessage)>,
) -> store::Result<Vec<()>> {
    let (drafts, messages): (Vec<Uuid>, Vec<QueuedMessage>) = successes.into_iter().unzip();
    let mut transaction = store.begin_batch(drafts.len()).await?;
    tasks::mark_delivered(&mut transaction, &drafts).await?;
    message_outbox::add(&mut transaction, &messages).await?;
    commit_results(transaction, &relay, messages).await?;
    Ok(vec![(); drafts.len()])
}

async fn commit_results(
    transaction: Transaction,
    relay: &Relay,
    messages: Vec<QueuedMessage>,
) -> store::Result<()> {
    fail_point::pass("before-storing-result");
    transaction.commit().await?;
    fail_point::pass("after-storing-result");
    relay.hand_over(Unpublished { messages, ..Unpublished::default() }).await;
    Ok(())
}

impl<J: Job> Worker<J> {
    async fn run(self: Arc<Self>) {
        let Self { broker, shutdown, .. } = &*self;
        let mut wakes = wakes(broker, J::NAME).await;
        let mut running = JoinSet::new();
        let mut backoff = Backoff::new("claim tasks");
        while !shutdown.has_begun() {
            let pause = backoff.note(store::in_time(self.start_due(&mut running)).await);
            let mut finished = tokio::select! {
                () = shutdown.sleep(pause.unwrap_or(POLL_INTERVAL)).map(drop) => None,
                _ = wakes.next() => None,
                Some(finished) = running.join_next() => Some(finished),
            };
            while wakes.next().now_or_never().is_some() {}
            while let Some(result) = finished.take().or_else(|| running.try_join_next()) {
                result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            }
        }
        running.join_all().await;
    }

    /// Returns how long nothing more is due.
    async fn start_due(self: &Arc<Self>, running: &mut JoinSet<()>) -> store::Result<Duration> {
        let mut busy = self.busy.lock().await;
        let mut db = self.store.db().await?;
        let mut pause = POLL_INTERVAL;
        for tasks::WaitingLane { lane, seconds_until_due } in tasks::lanes(&mut db, J::NAME).await? {
            let place = busy.entry(lane.clone()).or_default();
            let room = self.job.capacity(&lane).saturating_sub(Arc::strong_count(place) - 1);
            if room == 0 {
                continue;
            }
            // After a claim, look again soon: the lane's next task may be due within the poll interval.
            pause = pause.min(Duration::from_secs_f64(seconds_until_due.clamp(0.02, 60.0)));
            if seconds_until_due <= 0.0 {
                let claims = tasks::claim(&mut db, J::NAME, &lane, room, LEASE).await?;
                for task in tasks::load_all(&mut db, &claims).await? {
                    match task {
                        Ok(task) => _ = running.spawn(self.clone().hold(task, place.clone())),
                        Err(error) => warn!("{WILL_COME_AGAIN}: {error}"),
                    }
                }
            }
        }
        Ok(pause)
    }

    async fn hold(self: Arc<Self>, task: Task, _place: Arc<()>) {
        let claim = task.claim.clone();
        let keep_lease = async {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                _ = store::in_time(async { tasks::renew(&mut *self.store.db().await?, &claim, LEASE).await })
                    .await;
            }
        };
        tokio::select! {
            () = keep_lease => {}
            result = self.work(task) => result.unwrap_or_else(|error| warn!("{WILL_COME_AGAIN}: {error}")),
        }
    }

    async fn work(&self, mut task: Task) -> store::Result<()> {
        let span = Span::start(J::NAME.as_str(), SpanKind::Client, task.traceparent.as_deref());
        span.note("draftgate.draft", task.draft.id);
        task.traceparent = span.traceparent();
        let verdict = self.job.work(&task).await?;
        // Deliveries that succeed together share a transaction. If that fails, each is stored alone.
        if let TaskResult { next: Next::Delivered, report: Some(report) } = &verdict
            && self.successes.ask((task.draft.id, report.clone())).await.is_some()
        {
            return Ok(());
        }
        until_stored(|| self.finish(&task, &verdict)).await;
        Ok(())
    }

    async fn finish(&self, task: &Task, verdict: &TaskResult) -> store::Result<()> {
        let mut transaction = self.store.begin().await?;
        let messages = Vec::from_iter(verdict.store(&mut transaction, task).await?);
        commit_results(transaction, &self.relay, messages).await
    }
}
