//! Records the expiry of drafts that nothing else has touched. No promise rests on its timing:
//! every proposal and command checks the expiry itself.

use std::time::Duration;

use tracing::error;

use super::Projector;
use crate::{
    domain::Digest,
    ledger::Ledger,
    store::{self, drafts},
    support::backoff::Backoff,
};

const INTERVAL: Duration = Duration::from_secs(1);
const DAMAGED_KEY_DELAY: Duration = Duration::from_secs(60);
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
    match expire(projector, &keys).await {
        Err(error) if error.blames_data() => expire_one_by_one(projector, &keys).await?,
        result => result?,
    }
    Ok(keys.len())
}

/// So that a damaged key keeps no other from expiring.
async fn expire_one_by_one(projector: &Projector, keys: &[Digest]) -> store::Result<()> {
    for &key in keys {
        match expire(projector, &[key]).await {
            Err(error) if error.blames_data() => {
                error!(%key, "cannot expire the draft of one key: {error}");
                drafts::sweep_again_in(&mut *projector.store.db().await?, key, DAMAGED_KEY_DELAY).await?;
            }
            result => result?,
        }
    }
    Ok(())
}

async fn expire(projector: &Projector, keys: &[Digest]) -> store::Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    let mut ledger = Ledger::open(projector.store.begin().await?, keys.to_vec()).await?;
    let now = ledger.now;
    for &key in keys {
        ledger.record(key).expire_if_due(now);
    }
    drafts::postpone_sweep(ledger.db(), keys).await?;
    projector.relay.hand_over(ledger.commit(&projector.config).await?).await;
    Ok(())
}
