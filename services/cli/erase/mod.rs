//! `draftgate erase`: removes one entity's text from the database, and then from the streams. Its
//! id and marks stay, so it can be run again, and a late repeat brings nothing back.

mod streams;
mod subject;

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use anyhow::ensure;
use clap::Args;
use subject::{Finding, Subject};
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
    store::{self, Db, Store, drafts, erasure, event_outbox, kept_messages},
    visible::reveal_line,
};

/// How many entities or receipts a line of the report names.
const NAMED: usize = 10;

#[derive(Args)]
pub struct Arguments {
    /// The entity's id, as its source gives it
    entity: String,
    /// Only this source's entity of that id [default: every source's]
    #[arg(long)]
    source: Option<String>,
    /// Also delete the handed-in messages that only hold the id somewhere
    #[arg(long)]
    mentions: bool,
    /// Who is recorded as having erased it
    #[arg(long, default_value = "operator")]
    by: String,
    /// Erase it, which cannot be undone; without this, only show what was found
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    deployment: Deployment,
}

pub async fn run(
    Arguments { entity, source, mentions, by, yes, deployment }: Arguments,
) -> anyhow::Result<()> {
    ensure!(!entity.is_empty(), "the entity is empty");
    limits::check_text(&by, limits::ACTOR_BYTES).map_err(|message| anyhow::anyhow!("--by {message}"))?;
    let (config, store) = (deployment.config()?, deployment.migrated_store().await?);
    let broker = deployment.servers().broker(&config).await?;
    let environment = Environment::new(config, broker.clone(), Some(store), Shutdown::default());
    let (config, store) = (&environment.config, environment.store()?);
    let stored = erasure::belongings(&mut *store.db().await?, &entity, source.as_deref()).await?;
    let mut subject = Subject {
        entity: &entity,
        source: source.as_deref(),
        takes_mentions: mentions,
        config: subject::unconditional(deployment.config()?),
        keys: stored.keys.clone(),
        drafts: stored.drafts,
        receipts: HashSet::new(),
    };
    if !yes {
        return preview(&subject, &mut *store.db().await?).await;
    }

    erase_stored(&mut subject, &stored.keys, &store, &broker, config, &by).await?;
    let is_published = wait_for_outbox(&store).await?;
    let mut report = streams::erase(&mut subject, &broker).await?;
    // The stream may be the last to know whose a pruned key was.
    let further_keys = &subject.keys - &stored.keys;
    if !further_keys.is_empty() {
        erase_stored(&mut subject, &further_keys, &store, &broker, config, &by).await?;
    }
    let mut db = store.db().await?;
    report.mentions.extend(erase_kept(&mut subject, &mut db).await?);
    let addressed = addressed(&subject, &mut db).await?;
    let is_found = !subject.keys.is_empty() || !subject.receipts.is_empty() || report.erased > 0;
    if is_found {
        print(format!(
            "Erased the text of {} and their history, and of {} in the streams.",
            count(subject.drafts.len() as u64, "draft"),
            count(report.erased, "message"),
        ));
    }
    let mut unreached = Vec::from_iter(addressed.clone());
    unreached.extend(left_in_streams(&report, is_published));
    if is_found {
        unreached.extend(NEVER_REACHED.map(str::to_owned));
    }
    if !unreached.is_empty() {
        print("Not reached:");
        unreached.iter().for_each(|what| print(format!("  - {}", reveal_line(what))));
    }
    let of_source = source.as_deref().map(|name| format!(" of the source {}", limits::quote(name)));
    let unknown = format!("no entity{} has the id {}", of_source.unwrap_or_default(), limits::quote(&entity));
    ensure!(is_found, "{unknown}, so nothing was erased");
    ensure!(addressed.is_none() || !subject.keys.is_empty(), "{unknown}, so no draft was erased");
    Ok(())
}

const NEVER_REACHED: [&str; 3] = [
    "the entity's id, scope, versions and content hashes, which keep repeats out",
    "what has left: deliveries, model prompts, and copies that your consumers or chat tools hold",
    "backups, and old row versions until Postgres vacuums them",
];

async fn preview(subject: &Subject<'_>, db: &mut Db) -> anyhow::Result<()> {
    let found = drafts::stored(db, &Vec::from_iter(subject.keys.iter().copied())).await?;
    for draft in found.iter().filter_map(|(_, draft)| draft.as_ref()) {
        print(reveal_line(&format!("{}  {}  {} from {}", draft.id, draft.status, draft.kind, draft.source)));
    }
    addressed(subject, db)
        .await?
        .iter()
        .for_each(|what| print(format!("Out of reach: {}", reveal_line(what))));
    anyhow::bail!(
        "found {}, and changed nothing; add --yes to erase them and the entity's messages",
        count(found.len() as u64, "draft")
    )
}

/// Names the other entities whose drafts go to this id, since an address is easily taken for one.
async fn addressed(subject: &Subject<'_>, db: &mut Db) -> store::Result<Option<String>> {
    let address = subject.entity.to_lowercase();
    let goes_there = |to: &str| match address.contains('@') {
        true => subject::holds_word(&to.to_lowercase(), &address),
        false => to == subject.entity,
    };
    let drafts = erasure::addressed_to(db, subject.entity).await?;
    let entities: BTreeSet<String> = drafts
        .iter()
        .filter(|(_, entity, to)| entity != subject.entity && goes_there(to))
        .map(|(source, entity, _)| format!("{entity:?} from {source}"))
        .collect();
    Ok((!entities.is_empty()).then(|| {
        format!("drafts that are addressed to it; erase each of their entities: {}", some_of(&entities))
    }))
}

fn left_in_streams(report: &streams::Report, is_published: bool) -> Vec<String> {
    let mut left = Vec::new();
    if report.unworked > 0 {
        let messages = count(report.unworked, "message");
        left.push(format!(
            "{messages} of the entity that no service has worked yet; run this again afterwards"
        ));
    }
    if !report.mentions.is_empty() {
        left.push(format!(
            "{} with the id in the text, and another entity or none; add --mentions to delete these receipts too: {}",
            count(report.mentions.len() as u64, "message"),
            some_of(&report.mentions),
        ));
    }
    left.extend((!is_published).then(|| "events that had yet to be published; run this again".to_owned()));
    left
}

fn some_of(all: &BTreeSet<impl ToString>) -> String {
    let mut named: Vec<String> = all.iter().take(NAMED).map(ToString::to_string).collect();
    named.extend((all.len() > NAMED).then(|| format!("and {} more", all.len() - NAMED)));
    named.join(", ")
}

async fn erase_stored(
    subject: &mut Subject<'_>,
    keys: &HashSet<Digest>,
    store: &Store,
    broker: &Broker,
    config: &Config,
    by: &str,
) -> store::Result<()> {
    let keys = Vec::from_iter(keys.iter().copied());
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
            subject.drafts.extend(erasure::blank_history(ledger.db(), key, last_sequence).await?);
            ledger.record(key).erase(by, now);
        }
    }
    erasure::blank_quotations(ledger.db(), &Vec::from_iter(subject.drafts.iter().copied())).await?;
    subject
        .receipts
        .extend(erasure::blank_outcomes(ledger.db(), subject.entity, subject.source, &keys).await?);
    let (relay, publishing) = Relay::new(store.clone(), broker.clone());
    relay.hand_over(ledger.commit(config).await?).await;
    drop(relay);
    publishing.await;
    Ok(())
}

/// A kept message may have outlived its copy in the stream. Gives those that only mention the entity.
async fn erase_kept(subject: &mut Subject<'_>, db: &mut Db) -> store::Result<Vec<Digest>> {
    let mut mentions = Vec::new();
    for receipt in erasure::kept_mentioning(db, subject.entity).await? {
        let Some(message) = kept_messages::get(db, receipt).await? else { continue };
        if let Finding::Mention(receipt) = subject.in_intake(&message) {
            mentions.push(receipt);
        }
    }
    erasure::forget_messages(db, &Vec::from_iter(subject.receipts.iter().copied())).await?;
    Ok(mentions)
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
