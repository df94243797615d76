//! `verify` and `rebuild`: fold the log, a few keys at a time, and hold the projection against it.
//! Neither sends anything, and both are safe on a live system.

mod compare;
mod restore;
mod tail;

use anyhow::ensure;
use clap::Args;
use compare::{compare, fold, repair};

use super::{
    output::{count, print, progress},
    settings::Deployment,
};
use crate::common::store::keys;

const KEYS_AT_A_TIME: i64 = 500;

#[derive(Args)]
pub struct Rebuild {
    /// First take the events that the log lacks from the broker, as after losing or restoring the database
    #[arg(long)]
    from_stream: bool,
    /// Restore what the stream has, even though some history is gone for good
    #[arg(long, requires = "from_stream")]
    allow_gaps: bool,
    #[command(flatten)]
    deployment: Deployment,
}

pub async fn verify(deployment: Deployment) -> anyhow::Result<()> {
    let tally = audit(deployment, false).await?;
    ensure!(
        tally.differences == 0,
        "{} between the log and the projection; `draftgate rebuild` repairs them",
        count(tally.differences, "difference")
    );
    print(format!(
        "The projection agrees with the log: {}, {}.",
        count(tally.keys, "key"),
        count(tally.events, "event")
    ));
    Ok(())
}

pub async fn rebuild(Rebuild { from_stream, allow_gaps, deployment }: Rebuild) -> anyhow::Result<()> {
    if from_stream {
        restore::run(&deployment, allow_gaps).await?;
    }
    let Tally { keys, events, differences } = audit(deployment, true).await?;
    print(format!(
        "Folded {} of {}, and repaired {}.",
        count(events, "event"),
        count(keys, "key"),
        count(differences, "difference")
    ));
    Ok(())
}

#[derive(Default)]
struct Tally {
    keys: u64,
    events: u64,
    differences: u64,
}

async fn audit(deployment: Deployment, is_repair: bool) -> anyhow::Result<Tally> {
    let store = deployment.migrated_store().await?;
    let (mut tally, mut after, progress) = (Tally::default(), None, progress("keys"));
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
        progress.suspend(|| found.notes.iter().filter(|_| !is_repair).for_each(print));
        tally.keys += folded.records.len() as u64;
        tally.events += folded.events;
        tally.differences += found.notes.len() as u64;
        progress.inc(chunk.len() as u64);
        after = Some(last);
    }
    progress.finish_and_clear();
    Ok(tally)
}
