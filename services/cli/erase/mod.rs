//! `draftgate erase`: removes one entity's text from the database, and then from the streams. Its
//! id and marks stay, so it can be run again, and a late repeat brings nothing back.

mod streams;

use std::{collections::HashSet, time::Duration};

use anyhow::ensure;
use clap::Args;
use uuid::Uuid;

use super::{
    output::{count, print},
    settings::Deployment,
};
use crate::common::{
    broker::Broker,
    config::Config,
    domain::{Digest, limits},
    ledger::Ledger,
    relay::Relay,
    service::{Environment, Shutdown},
    store::{self, Store, drafts, erasure, event_outbox},
    visible::reveal_line,
};

#[derive(Args)]
pub struct Arguments {
    /// The entity's id, as its source gives it
    entity: String,
    /// Only this source's entity of that id [default: every source's]
    #[arg(long)]
    source: Option<String>,
    /// Who is recorded as having erased it
    #[arg(long, default_value = "operator")]
    by: String,
    /// Erase it, which cannot be undone; without this, only show what was found
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    deployment: Deployment,
}

/// All that is known to belong to the entity.
struct Subject<'a> {
    entity: &'a str,
    source: Option<&'a str>,
    keys: HashSet<Digest>,
    drafts: HashSet<Uuid>,
    receipts: HashSet<Digest>,
}

pub async fn run(Arguments { entity, source, by, yes, deployment }: Arguments) -> anyhow::Result<()> {
    ensure!(!entity.is_empty(), "the entity is empty");
    limits::check_text(&by, limits::ACTOR_BYTES).map_err(|message| anyhow::anyhow!("--by {message}"))?;
    let (config, store) = (deployment.config()?, deployment.migrated_store().await?);
    let broker = deployment.servers().broker(&config).await?;
    let environment = Environment::new(config, broker.clone(), Some(store), Shutdown::default());
    let (config, store) = (&environment.config, environment.store()?);
    let keys = erasure::keys_of(&mut *store.db().await?, &entity, source.as_deref()).await?;
    let mut subject = Subject {
        entity: &entity,
        source: source.as_deref(),
        keys: keys.into_iter().collect(),
        drafts: HashSet::new(),
        receipts: HashSet::new(),
    };
    if !yes {
        let keys = Vec::from_iter(subject.keys.iter().copied());
        let found = drafts::stored(&mut *store.db().await?, &keys).await?;
        for draft in found.iter().filter_map(|(_, draft)| draft.as_ref()) {
            print(reveal_line(&format!(
                "{}  {}  {} from {}",
                draft.id, draft.status, draft.kind, draft.source
            )));
        }
        anyhow::bail!(
            "found {}, and changed nothing; add --yes to erase them and the entity's messages",
            count(found.len() as u64, "draft")
        );
    }

    erase_stored(&mut subject, &store, &broker, config, &by).await?;
    let is_published = wait_for_outbox(&store).await?;
    let report = streams::erase(&mut subject, &broker, config).await?;
    let kept = erasure::kept_mentioning(&mut *store.db().await?, &entity).await?;
    print(format!(
        "Erased the text of {} and their history, and of {} in the streams.",
        count(subject.drafts.len() as u64, "draft"),
        count(report.erased, "message"),
    ));
    print("Not reached:");
    let unreached = [
        (
            report.unworked,
            "message",
            "of the entity that no service has worked yet; run this again afterwards",
        ),
        (
            report.mentions,
            "message",
            "in INTAKE that hold the id somewhere and map to other entities or none; they go with `retention.messages`",
        ),
        (
            kept.len() as u64,
            "invalid message",
            "kept in the database that hold the id somewhere; they go with `retention.outcomes`",
        ),
        (u64::from(!is_published), "batch", "of events or more that had yet to be published; run this again"),
    ];
    for (number, noun, what) in unreached.into_iter().filter(|(number, ..)| *number > 0) {
        print(format!("  - {} {what}", count(number, noun)));
    }
    print("  - the entity's id, scope, versions and content hashes, which keep repeats out");
    print("  - what has left: deliveries, model prompts, and copies that your consumers or chat tools hold");
    print("  - backups, and old row versions until Postgres vacuums them");
    Ok(())
}

async fn erase_stored(
    subject: &mut Subject<'_>,
    store: &Store,
    broker: &Broker,
    config: &Config,
    by: &str,
) -> store::Result<()> {
    let keys = Vec::from_iter(subject.keys.iter().copied());
    let mut ledger = Ledger::open(store.begin().await?, keys.clone()).await?;
    let stored = drafts::stored(ledger.db(), &keys).await?;
    let wanted: Vec<(Digest, Uuid)> =
        stored.into_iter().filter_map(|(id, draft)| Some((draft?.key, id))).collect();
    ledger.load_drafts(&wanted).await?;
    subject.drafts.extend(wanted.iter().map(|(_, id)| *id));
    let now = ledger.now;
    for &key in &keys {
        let last_sequence = ledger.record(key).state.sequence;
        if last_sequence > 0 {
            erasure::blank_history(ledger.db(), key, last_sequence).await?;
            ledger.record(key).erase(by, now);
        }
    }
    subject
        .receipts
        .extend(erasure::blank_outcomes(ledger.db(), subject.entity, subject.source, &keys).await?);
    let (relay, publishing) = Relay::new(store.clone(), broker.clone());
    relay.hand_over(ledger.commit(config).await?).await;
    drop(relay);
    publishing.await;
    Ok(())
}

/// A service may be about to publish events that it read before they were blanked.
async fn wait_for_outbox(store: &Store) -> store::Result<bool> {
    let mut db = store.db().await?;
    let started = store::now(&mut db).await?;
    for _ in 0..100 {
        if event_outbox::oldest(&mut db).await?.is_none_or(|queued| queued > started) {
            return Ok(true);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(false)
}
