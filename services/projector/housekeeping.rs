//! Forgets what has outlived its retention, in small batches. Marks are never forgotten.

use std::time::Duration;

use chrono::Utc;
use uuid::Uuid;

use super::Projector;
use crate::{
    contract::Stream,
    domain::{Digest, Interval, Time},
    ledger::Ledger,
    store::{
        self, claims, command_results, drafts, event_outbox, files, message_outbox, outcomes, seen_events,
        snapshots, spending, spent_sends, stuck_messages,
    },
    support::backoff::Backoff,
};

const LONGEST_INTERVAL: Duration = Duration::from_secs(600);
const BATCH_ROWS: i64 = 1000;
const BATCH_FILES: i64 = 20;
const BATCH_DRAFTS: i64 = 200;

pub(super) async fn run(projector: Projector) {
    let retention = &projector.config.retention;
    let interval = LONGEST_INTERVAL.min(retention.shortest()).max(Duration::from_secs(1));
    let mut backoff = Backoff::new("prune old data");
    while let Some(result) = projector.shutdown.unless_begun(projector.prune()).await {
        backoff.note(result);
        projector.shutdown.sleep(interval).await;
    }
}

/// Repeats a batch until it finds nothing.
async fn drain<F: Future<Output = store::Result<u64>>>(batch: impl Fn() -> F) -> store::Result<()> {
    while store::in_time(batch()).await? > 0 {}
    Ok(())
}

fn ago(age: Interval) -> Time {
    Utc::now() - age.delta()
}

impl Projector {
    async fn prune(&self) -> anyhow::Result<()> {
        let Self { config, store, broker, .. } = self;
        let retention = &config.retention;
        for stream in [Stream::Intake, Stream::Commands] {
            broker.trim(stream, ago(retention.messages)).await?;
        }
        drain(|| async {
            seen_events::prune(&mut *store.db().await?, ago(retention.seen), BATCH_ROWS).await
        })
        .await?;
        drain(|| async {
            outcomes::prune(&mut *store.db().await?, ago(retention.outcomes), BATCH_ROWS).await
        })
        .await?;
        drain(|| async {
            command_results::prune(&mut *store.db().await?, ago(retention.commands), BATCH_ROWS).await
        })
        .await?;
        drain(|| async { claims::prune(&mut *store.db().await?, ago(retention.commands), BATCH_ROWS).await })
            .await?;
        drain(|| async {
            snapshots::prune(&mut *store.db().await?, ago(retention.outcomes), BATCH_ROWS).await
        })
        .await?;
        drain(|| async { spending::prune(&mut *store.db().await?, BATCH_ROWS).await }).await?;
        drain(|| async { stuck_messages::prune(&mut *store.db().await?).await }).await?;
        while self.prune_sends(retention.sends).await? > 0 {}
        if let Some(age) = retention.drafts {
            drain(|| self.prune_drafts(age)).await?;
        }
        drain(|| async {
            let mut transaction = store.begin().await?;
            let count = files::prune(&mut transaction, ago(retention.files), BATCH_FILES).await?;
            transaction.commit().await?;
            Ok(count)
        })
        .await?;
        if let Some(age) = retention.events {
            broker.trim(Stream::Events, ago(age)).await?;
        }
        Ok(())
    }

    /// The age's cutoff, but well before whatever still waits in an outbox: its events must stay in
    /// the log, and its send in the stream, which is what refuses a second one.
    async fn published_cutoff(&self, age: Interval) -> store::Result<Time> {
        let mut db = self.store.db().await?;
        let waiting = [event_outbox::oldest(&mut db).await?, message_outbox::oldest(&mut db).await?];
        Ok(waiting
            .into_iter()
            .flatten()
            .map(|queued| queued - chrono::TimeDelta::minutes(1))
            .fold(ago(age), Time::min))
    }

    async fn prune_sends(&self, age: Interval) -> anyhow::Result<u64> {
        let spent = store::in_time(async {
            let cutoff = self.published_cutoff(age).await?;
            spent_sends::before(&mut *self.store.db().await?, cutoff, BATCH_DRAFTS).await
        })
        .await?;
        for send in &spent {
            self.broker.purge_subject(Stream::Sends, self.broker.names.send(&send.kind, send.draft)).await?;
        }
        let drafts: Vec<Uuid> = spent.iter().map(|send| send.draft).collect();
        Ok(store::in_time(async { spent_sends::remove(&mut *self.store.db().await?, &drafts).await }).await?)
    }

    async fn prune_drafts(&self, age: Interval) -> store::Result<u64> {
        let cutoff = self.published_cutoff(age).await?;
        let closed = drafts::closed_before(&mut *self.store.db().await?, cutoff, BATCH_DRAFTS).await?;
        let keys: Vec<Digest> = closed.iter().map(|(key, _)| *key).collect();
        let mut ledger = Ledger::open(self.store.begin().await?, keys.clone()).await?;
        ledger.load_drafts(&closed).await?;
        let now = ledger.now;
        let pruned: Vec<Uuid> = keys.iter().flat_map(|key| ledger.record(*key).prune(cutoff, now)).collect();
        drafts::forget(ledger.db(), &keys, &pruned).await?;
        self.relay.hand_over(ledger.commit(&self.config).await?).await;
        Ok(pruned.len() as u64)
    }
}
