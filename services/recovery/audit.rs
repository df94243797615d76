//! Folds the log, a few keys at a time, and holds the projection against it. It sends nothing, and is
//! safe on a live system.

use super::{
    KEYS_AT_A_TIME,
    compare::{compare, fold, repair},
};
use crate::{
    store::{Store, keys, stuck_messages},
    support::terminal::progress,
};

#[derive(Default)]
pub struct AuditCounts {
    pub keys: u64,
    pub events: u64,
    pub differences: u64,
}

/// Compares the projection with the log and changes nothing. It calls `tell` for each difference.
pub async fn verify(store: &Store, tell: impl Fn(&str)) -> anyhow::Result<AuditCounts> {
    audit(store, false, tell).await
}

pub async fn rebuild(store: &Store) -> anyhow::Result<AuditCounts> {
    let counts = audit(store, true, |_| {}).await?;
    stuck_messages::clear(&mut *store.db().await?).await?;
    Ok(counts)
}

async fn audit(store: &Store, is_repair: bool, tell: impl Fn(&str)) -> anyhow::Result<AuditCounts> {
    let (mut tally, mut after, progress) = (AuditCounts::default(), None, progress("keys"));
    loop {
        let chunk = keys::known_after(&mut *store.db().await?, after, KEYS_AT_A_TIME).await?;
        let Some(&last) = chunk.last() else { break };
        let mut transaction = if is_repair { store.begin().await? } else { store.begin_snapshot().await? };
        if is_repair {
            keys::lock(&mut transaction, &chunk).await?;
        }
        let folded = fold(&mut transaction, &chunk).await?;
        let found = compare(&mut transaction, &chunk, &folded.records).await?;
        if is_repair {
            repair(&mut transaction, &found, &folded.records).await?;
        }
        transaction.commit().await?;
        progress.suspend(|| found.notes.iter().for_each(|note| tell(note)));
        tally.keys += folded.records.len() as u64;
        tally.events += folded.events;
        tally.differences += found.notes.len() as u64;
        progress.inc(chunk.len() as u64);
        after = Some(last);
    }
    progress.finish_and_clear();
    Ok(tally)
}
