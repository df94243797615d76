//! An asynchronous standby may lack the commit which says that an attempt has begun. That commit leaves no
//! trace in the broker, so after a promotion only a person can know whether a send that was due has left.

use std::{sync::Arc, time::Duration};

use tracing::warn;
use uuid::Uuid;

use crate::{
    config::Config,
    ledger::notices,
    store::{
        self, Store,
        failover::{self, Timeline},
        held_sends,
    },
    support::{backoff::Backoff, shutdown::Shutdown},
};

const CAUSE: &str = "the database failed over, and may have lost the record of its delivery";
const WATCH_INTERVAL: Duration = Duration::from_secs(3);

/// Writers wait for this after a promotion, so `store` must not be the writers'.
pub async fn watch(config: Arc<Config>, store: Store, shutdown: Shutdown) {
    let mut backoff = Backoff::new("look for a failover");
    while let Some(result) = shutdown.unless_begun(store::in_time(look(&config, &store))).await {
        backoff.note(result);
        shutdown.sleep(WATCH_INTERVAL).await;
    }
}

async fn look(config: &Config, store: &Store) -> store::Result<()> {
    let mut db = store.db().await?;
    let timeline = Timeline::read(&mut db).await?;
    if timeline.may_have_lost_commits() {
        // Any other send may be repeated under its id.
        let is_once = |kind: &str| config.kind(kind).destination.as_deref().is_some_and(|to| to.at_most_once);
        let due = failover::due_sends(&mut db).await?;
        let in_doubt: Vec<Uuid> = due.iter().filter(|send| is_once(&send.kind)).map(|send| send.id).collect();
        // The note comes last, so that a crash in between repeats all of this.
        notices::queue_for_held(&mut db, config, &in_doubt).await?;
        let held = held_sends::add(&mut db, &in_doubt, CAUSE).await?;
        warn!(held, "an asynchronous standby was promoted; see `draftgate held` for the sends in doubt");
    }
    timeline.note(&mut db).await
}
