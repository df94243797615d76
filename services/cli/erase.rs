//! `draftgate erase`: what it found, what it erased, and what it cannot reach.

use std::collections::{BTreeSet, HashSet};

use anyhow::ensure;
use clap::Args;

use super::{output::print, settings::Deployment};
use crate::{
    domain::{Recipient, limits},
    recovery::erase::{self, Entity, ErasureReport, ErasureTarget},
    server::Environment,
    store::{self, Db, blocks, drafts, erasure},
    support::{
        shutdown::Shutdown,
        visible::{count, reveal_line},
    },
};

/// How many entities or receipts a line of the report names.
const NAMED: usize = 10;

#[derive(Args)]
pub struct Arguments {
    /// The entity's id, as its source gives it
    #[arg(required_unless_present = "to")]
    entity: Option<String>,
    /// In place of one entity, all that have had this recipient in `to`, `cc` or `bcc`
    #[arg(long, value_name = "ADDRESS", conflicts_with = "entity")]
    to: Option<String>,
    /// Only this source's entities [default: every source's]
    #[arg(long)]
    source: Option<String>,
    /// Also delete the handed-in messages that only hold the id or the address somewhere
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
    Arguments { entity, to, source, mentions, by, yes, deployment }: Arguments,
) -> anyhow::Result<()> {
    let recipient = to.as_deref().map(Recipient::read).transpose();
    let recipient = recipient.map_err(|message| anyhow::anyhow!("--to {message}"))?;
    let name = recipient.as_ref().map(Recipient::as_str).or(entity.as_deref()).unwrap_or_default();
    ensure!(!name.is_empty(), "the entity is empty");
    limits::check_text(&by, limits::ACTOR_BYTES).map_err(|message| anyhow::anyhow!("--by {message}"))?;
    let (config, store) = (deployment.config()?, deployment.migrated_store().await?);
    let broker = deployment.servers().broker(&config).await?;
    let environment = Environment::new(config, broker.clone(), Some(store), Shutdown::default());
    let (config, store) = (&environment.config, environment.store()?);
    let mut entities = match &recipient {
        Some(recipient) => erase::entities_written_to(recipient, &store, &broker, config).await?,
        None => BTreeSet::from([Entity { id: name.to_owned(), source: source.clone() }]),
    };
    entities.retain(|entity| source.is_none() || entity.source == source);
    let (mut keys, mut drafts) = (HashSet::new(), HashSet::new());
    for Entity { id, source } in &entities {
        let stored = erasure::belongings(&mut *store.db().await?, id, source.as_deref()).await?;
        keys.extend(stored.keys);
        drafts.extend(stored.drafts);
    }
    let mut target = ErasureTarget {
        entities,
        name,
        is_address: recipient.is_some(),
        source: source.as_deref(),
        takes_mentions: mentions,
        config: erase::unconditional(deployment.config()?),
        keys,
        drafts,
        receipts: HashSet::new(),
    };
    if !yes {
        return preview(&target, &mut *store.db().await?).await;
    }

    let report = erase::erase(&mut target, &store, &broker, config, &by).await?;
    let addressed = addressed(&target, &mut *store.db().await?).await?;
    let is_found = !target.keys.is_empty() || !target.receipts.is_empty() || report.erased > 0;
    if is_found {
        print(format!(
            "Erased the text of {} and their history, and of {} in the streams.",
            count(target.drafts.len() as u64, "draft"),
            count(report.erased, "message"),
        ));
    }
    let mut unreached = Vec::from_iter(addressed.clone());
    unreached.extend(left_in_streams(&report));
    if is_found {
        unreached.extend(NEVER_REACHED.map(str::to_owned));
    }
    if !unreached.is_empty() {
        print("Not reached:");
        unreached.iter().for_each(|what| print(format!("  - {}", reveal_line(what))));
    }
    if let Some(recipient) = &recipient {
        ensure!(
            is_found,
            "no draft or proposal is addressed to {}, so nothing was erased",
            limits::quote(name)
        );
        if blocks::among(&mut *store.db().await?, &[recipient.key()]).await?.is_empty() {
            print(
                "They are not blocked, so a newer version can draft to them again. `draftgate block` stops that.",
            );
        }
        return Ok(());
    }
    let of_source = source.as_deref().map(|name| format!(" of the source {}", limits::quote(name)));
    let unknown = format!("no entity{} has the id {}", of_source.unwrap_or_default(), limits::quote(name));
    ensure!(is_found, "{unknown}, so nothing was erased");
    ensure!(addressed.is_none() || !target.keys.is_empty(), "{unknown}, so no draft was erased");
    Ok(())
}

const NEVER_REACHED: [&str; 3] = [
    "the entity's id, scope, versions and content hashes, which keep repeats out",
    "what has left: deliveries, model prompts, and copies that your consumers or chat tools hold",
    "backups, and old row versions until Postgres vacuums them",
];

async fn preview(target: &ErasureTarget<'_>, db: &mut Db) -> anyhow::Result<()> {
    let found = drafts::stored(db, &Vec::from_iter(target.keys.iter().copied())).await?;
    for draft in found.iter().filter_map(|(_, draft)| draft.as_ref()) {
        let line = format!("{}  {}  {} from {}", draft.id, draft.status, draft.kind, draft.source);
        print(reveal_line(&if target.is_address { format!("{line}, for {}", draft.entity) } else { line }));
    }
    addressed(target, db)
        .await?
        .iter()
        .for_each(|what| print(format!("Out of reach: {}", reveal_line(what))));
    anyhow::bail!(
        "found {}, and changed nothing; add --yes to erase them and the entity's messages",
        count(found.len() as u64, "draft")
    )
}

async fn addressed(target: &ErasureTarget<'_>, db: &mut Db) -> store::Result<Option<String>> {
    if target.is_address {
        return Ok(None);
    }
    let entities = erase::entities_addressed(target, db).await?;
    Ok((!entities.is_empty()).then(|| {
        format!(
            "drafts that are addressed to it; use --to, or erase each of their entities: {}",
            some_of(&entities)
        )
    }))
}

fn left_in_streams(report: &ErasureReport) -> Vec<String> {
    let mut left = Vec::new();
    if report.unworked > 0 {
        let messages = count(report.unworked, "message");
        left.push(format!(
            "{messages} of the entity that no service has worked yet; run this again afterwards"
        ));
    }
    if report.stuck > 0 {
        let messages = count(report.stuck, "stuck message");
        left.push(format!("{messages}, if of this entity; run `draftgate rebuild`, and then this again"));
    }
    if !report.mentions.is_empty() {
        left.push(format!(
            "{} with the id in the text, and another entity or none; add --mentions to delete these receipts too: {}",
            count(report.mentions.len() as u64, "message"),
            some_of(&report.mentions),
        ));
    }
    left.extend(
        (!report.is_published).then(|| "events that had yet to be published; run this again".to_owned()),
    );
    left
}

fn some_of(all: &BTreeSet<impl ToString>) -> String {
    let mut named: Vec<String> = all.iter().take(NAMED).map(ToString::to_string).collect();
    named.extend((all.len() > NAMED).then(|| format!("and {} more", all.len() - NAMED)));
    named.join(", ")
}
