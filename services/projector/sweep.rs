//! Records the expiry of drafts that nothing else has touched. No promise rests on its timing:
//! every proposal and command checks the expiry itself.

use std::time::Duration;

use super::Projector;
use crate::common::{
    backoff::Backoff,
    ledger::Ledger,
    store::{self, drafts},
};

const INTERVAL: Duration = Duration::from_secs(1);
const BATCH_KEYS: usize = 500;

pub(super) async fn run(projector: Projector) {
    let mut backoff = Backoff::new("sweep expired drafts");
    while projector.shutdown.sleep(INTERVAL).await {
        while backoff.note(store::in_time(sweep(&projector)).await) == Some(BATCH_KEYS)
            && !projector.shutdown.has_begun()
        {}
    }
}

/// Returns how many keys it looked at.
async fn sweep(projector: &Projector) -> store::Result<usize> {
    let keys = drafts::keys_to_sweep(&mut *projector.store.db().await?, BATCH_KEYS as i64).await?;
    if keys.is_empty() {
        return Ok(0);
    }
    let mut ledger = Ledger::open(projector.store.begin().await?, keys.clone()).await?;
    let now = ledger.now;
    for &key in &keys {
        ledger.record(key).expire_if_due(now);
    }
    drafts::postpone_sweep(ledger.db(), &keys).await?;
    projector.relay.hand_over(ledger.commit(&projector.config).await?).await;
    Ok(keys.len())
}
