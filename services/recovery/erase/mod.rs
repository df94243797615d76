//! Removes one entity's text from the database, and then from the streams. Its id and marks stay, so
//! it can be run again, and a late repeat brings nothing back.

mod streams;
mod subject;

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

pub use streams::Report;
use subject::Finding;
pub use subject::{Subject, unconditional};
use uuid::Uuid;

use crate::{
    broker::Broker,
    config::Config,
    domain::Digest,
    ledger::{Ledger, relay::Relay},
    store::{self, Db, Store, drafts, erasure, event_outbox, kept_messages},
};

/// Adds to `subject` all else that it finds to be the entity's.
pub async fn erase(
    subject: &mut Subject<'_>,
    store: &Store,
    broker: &Broker,
    config: &Config,
    by: &str,
) -> anyhow::Result<Report> {
    let known_keys = subject.keys.clone();
    erase_stored(subject, &known_keys, store, broker, config, by).await?;
    let is_published = wait_for_outbox(store).await?;
    let mut report = streams::erase(subject, broker).await?;
    // The stream may be the last to know whose a pruned key was.
    let further_keys = &subject.keys - &known_keys;
    if !further_keys.is_empty() {
        erase_stored(subject, &further_keys, store, broker, config, by).await?;
    }
    report.mentions.extend(erase_kept(subject, &mut *store.db().await?).await?);
    Ok(Report { is_published, ..report })
}

/// The other entities whose drafts go to this id, since an address is easily taken for one.
pub async fn entities_addressed(subject: &Subject<'_>, db: &mut Db) -> store::Result<BTreeSet<String>> {
    let address = subject.entity.to_lowercase();
    let goes_there = |to: &str| match address.contains('@') {
        true => subject::holds_word(&to.to_lowercase(), &address),
        false => to == subject.entity,
    };
    let drafts = erasure::addressed_to(db, subject.entity).await?;
    let entities: BTreeSet<String> = drafts
        .iter()
        .filter(|draft| draft.entity != subject.entity && goes_there(&draft.recipient))
        .map(|draft| format!("{:?} from {}", draft.entity, draft.source))
        .collect();
    Ok(entities)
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
