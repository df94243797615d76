//! Forgets what is no longer needed: old seen items and spending, and messages that were worked long ago.

use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::Projector;
use crate::common::{
    backoff::Backoff,
    broker::Stream,
    store::{self, seen_events, spending},
};

const LONGEST_INTERVAL: Duration = Duration::from_secs(600);
const BATCH_ROWS: i64 = 1000;

pub(super) async fn run(projector: Projector) {
    let retention = &projector.config.retention;
    let interval = LONGEST_INTERVAL.min(retention.shortest()).max(Duration::from_secs(1));
    let mut backoff = Backoff::new("prune old data");
    while let Some(result) = projector.shutdown.unless_begun(prune(&projector)).await {
        backoff.note(result);
        projector.shutdown.sleep(interval).await;
    }
}

async fn prune(projector: &Projector) -> anyhow::Result<()> {
    let retention = &projector.config.retention;
    let ago = |age: TimeDelta| Utc::now() - age;
    let prune_seen = || async {
        seen_events::prune(&mut *projector.store.db().await?, ago(retention.seen.delta()), BATCH_ROWS).await
    };
    while store::in_time(prune_seen()).await? > 0 {}
    while store::in_time(async { spending::prune(&mut *projector.store.db().await?, BATCH_ROWS).await })
        .await?
        > 0
    {}
    for stream in [Stream::Intake, Stream::Commands] {
        projector.broker.trim_behind_consumer(stream, ago(retention.messages.delta())).await?;
    }
    Ok(())
}
