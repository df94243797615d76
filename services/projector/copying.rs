//! Makes the copies for a restore that their writers did not, and all of them for a stream that is new, as after
//! an upgrade or the loss of the broker.

use std::time::Duration;

use super::Projector;
use crate::{
    broker::IfMissing,
    contract::Stream,
    ledger::{self, pause_copy},
    store::{
        self,
        copies::{self, Original},
        recovery_notes::{self, Note},
    },
    support::backoff::Backoff,
};

const INTERVAL: Duration = Duration::from_secs(1);
const COPY_TIMEOUT: Duration = Duration::from_secs(60);
const BATCH_COPIES: usize = 50;

pub(super) async fn run(projector: Projector) {
    let Projector { store, broker, shutdown, .. } = &projector;
    let (mut pauses, mut others) = (Backoff::new("copy the pauses"), Backoff::new("copy files and cards"));
    let round = async {
        loop {
            pauses.note(store::in_time(pause_copy::publish(store, broker)).await);
            if others.note(projector.copy_batch().await) != Some(BATCH_COPIES) {
                tokio::time::sleep(INTERVAL).await;
            }
        }
    };
    shutdown.unless_begun::<()>(round).await;
}

impl Projector {
    /// Returns how many it took. One that fails does not hold up the rest, which may make room for it.
    async fn copy_batch(&self) -> anyhow::Result<usize> {
        let Self { store, broker, .. } = self;
        broker.ensure(&[Stream::Copies], IfMissing::Fail).await?;
        let created = broker.existing_stream(Stream::Copies).await?.created.to_string();
        store::in_time(self.queue_all_if_new(&created)).await?;
        let claim = async { copies::claim(&mut *store.db().await?, BATCH_COPIES as i64).await };
        let claimed = store::in_time(claim).await?;
        let mut result = Ok(claimed.len());
        for original in claimed {
            let made =
                tokio::time::timeout(COPY_TIMEOUT, ledger::copies::make(store, broker, original)).await?;
            result = made.and(result);
        }
        result
    }

    async fn queue_all_if_new(&self, created: &str) -> store::Result<()> {
        let mut db = self.store.db().await?;
        if recovery_notes::get(&mut db, Note::CopiesCreated).await?.as_deref() == Some(created) {
            return Ok(());
        }
        let mut kinds = copies::written_kinds(&mut db).await?;
        kinds.extend(self.config.listed_kinds().map(str::to_owned));
        let budgets = kinds.iter().filter_map(|kind| self.config.kind(kind).budgets.model_calls(kind));
        let budgets = Vec::from_iter(budgets.map(|budget| Original::Budget(budget.id)));
        copies::queue(&mut db, &budgets).await?;
        copies::queue_all(&mut db).await?;
        recovery_notes::set(&mut db, Note::CopiesCreated, created).await
    }
}
