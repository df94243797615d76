//! Removes entities' text from the database, and then from the streams. Their ids and marks stay, so
//! it can be run again, and a late repeat brings nothing back.

mod addressed;
mod streams;
mod target;

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

pub use addressed::entities_written_to;
pub use streams::ErasureReport;
use target::ErasureStep;
pub use target::{Entity, ErasureTarget, unconditional};
use uuid::Uuid;

use crate::{
    broker::Broker,
    config::Config,
    contract::Stream,
    domain::Digest,
    ledger::{self, Ledger, relay::Relay},
    store::{self, Db, Store, copies, drafts, erasure, event_outbox, kept_messages, stuck_messages},
};

/// Adds to `target` all else that it finds to be the entity's.
pub async fn erase(
    target: &mut ErasureTarget<'_>,
    store: &Store,
    broker: &Broker,
    config: &Config,
    by: &str,
) -> anyhow::Result<ErasureReport> {
    let known_keys = target.keys.clone();
    erase_stored(target, &known_keys, store, broker, config, by).await?;
    let is_published = wait_for_outbox(store).await?;
    let stuck = stuck_messages::current(&mut *store.db().await?).await?.total as u64;
    if stuck > 0 {
        wait_for_stuck_to_move(broker).await?;
    }
    let mut report = streams::erase(target, broker).await?;
    // For a pruned key, only the stream may still show which entity it belonged to.
    let further_keys = &target.keys - &known_keys;
    if !further_keys.is_empty() {
        erase_stored(target, &further_keys, store, broker, config, by).await?;
    }
    report.mentions.extend(erase_kept(target, &mut *store.db().await?).await?);
    let removed_files = copies::removed_files(&mut *store.db().await?).await?;
    for file in removed_files {
        ledger::copies::make(store, broker, file).await?;
    }
    Ok(ErasureReport { is_published, stuck, ..report })
}

/// Lists the other entities whose drafts are addressed to this id, since an address is easily mistaken for an
/// entity's id.
pub async fn entities_addressed(target: &ErasureTarget<'_>, db: &mut Db) -> store::Result<BTreeSet<String>> {
    let address = target.name.to_lowercase();
    let goes_there = |to: &str| match address.contains('@') {
        true => target::holds_word(&to.to_lowercase(), &address),
        false => to == target.name,
    };
    let drafts = erasure::addressed_to(db, target.name).await?;
    let entities: BTreeSet<String> = drafts
        .iter()
        .filter(|draft| draft.entity != target.name && goes_there(&draft.recipient))
        .map(|draft| format!("{:?} from {}", draft.entity, draft.source))
        .collect();
    Ok(entities)
}

async fn erase_stored(
    target: &mut ErasureTarget<'_>,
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
    target.drafts.extend(wanted.iter().map(|(_, id)| *id));
    let now = ledger.now;
    for &key in &keys {
        let last_sequence = ledger.record(key).state.sequence;
        if last_sequence > 0 {
            target.drafts.extend(erasure::blank_history(ledger.db(), key, last_sequence).await?);
            ledger.record(key).erase(by, now);
        }
    }
    erasure::blank_quotations(ledger.db(), &Vec::from_iter(target.drafts.iter().copied())).await?;
    for Entity { id, source } in &target.entities {
        target.receipts.extend(erasure::blank_outcomes(ledger.db(), id, source.as_deref(), &keys).await?);
    }
    Relay::publish_once(store, broker, ledger.commit(config).await?).await;
    Ok(())
}

/// Erases the kept messages, which may outlive their copies in the stream. Returns those that only mention
/// the entity.
async fn erase_kept(target: &mut ErasureTarget<'_>, db: &mut Db) -> store::Result<Vec<Digest>> {
    let mut mentions = Vec::new();
    for receipt in erasure::kept_mentioning(db, target.name).await? {
        let Some(message) = kept_messages::get(db, receipt).await? else { continue };
        if let ErasureStep::Mention(receipt) = target.in_intake(&message) {
            mentions.push(receipt);
        }
    }
    erasure::forget_messages(db, &Vec::from_iter(target.receipts.iter().copied())).await?;
    Ok(mentions)
}

/// A stuck message moves to its stream's end at its next delivery. Until then, those behind it look unworked.
async fn wait_for_stuck_to_move(broker: &Broker) -> anyhow::Result<()> {
    let deadline = tokio::time::Instant::now() + Duration::from_secs(30);
    let mut ends = Vec::new();
    for stream in [Stream::Intake, Stream::Commands] {
        ends.push((stream, broker.existing_stream(stream).await?.state.last_seq));
    }
    for (stream, end) in ends {
        while broker.acknowledged_up_to(stream).await? < end && tokio::time::Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
    Ok(())
}

/// Waits for the outbox to drain, since a service may be about to publish events that it read before they
/// were blanked.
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
