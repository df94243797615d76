//! `draftgate verify` and `draftgate rebuild`.

use anyhow::ensure;
use clap::Args;

use super::{output::print, settings::Deployment};
use crate::{
    recovery::{
        audit::{self, AuditCounts},
        restore::{self, Restored},
    },
    support::visible::{count, reveal_line},
};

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
    let tally = audit::verify(&deployment.migrated_store().await?, |difference| print(difference)).await?;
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
    let store = deployment.migrated_store().await?;
    if from_stream {
        let config = deployment.config()?;
        let broker = deployment.servers().broker(&config).await?;
        print_restored(restore::run(&config, &store, &broker, allow_gaps, print).await?);
    }
    let AuditCounts { keys, events, differences } = audit::rebuild(&store).await?;
    print(format!(
        "Folded {} of {}, and repaired {}.",
        count(events, "event"),
        count(keys, "key"),
        count(differences, "difference")
    ));
    Ok(())
}

fn print_restored(Restored { events: restored, adopted, handed_in, held, files, pauses }: Restored) {
    print(format!("Restored {} from the stream.", count(restored, "event")));
    for (number, noun, what) in [
        (files, "file", "restored"),
        (adopted, "approval", "recovered from a send alone"),
        (handed_in, "recent message", "handed in again, in case an event of it was lost"),
        (held, "send", "held for an admin: see `draftgate held`"),
    ] {
        if number > 0 {
            print(format!("{} {what}.", count(number, noun)));
        }
    }
    for pause in pauses {
        let kind = pause.kind.as_deref().unwrap_or("every kind");
        print(reveal_line(&format!("Paused: {kind}, by {}. `draftgate resume` lifts it.", pause.by)));
    }
}
