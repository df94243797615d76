//! The one way to change keys and drafts: lock the keys, let the domain record events, then write
//! the log, its fold and their effects in one transaction. The relay then publishes what was committed,
//! and workers do the outside work that it asked for.

pub mod attachments;
pub mod attempt;
pub mod batch;
pub mod blocks;
pub mod copies;
pub mod delivery_warnings;
pub mod effects;
pub mod fixed_request;
mod later_news;
pub mod notices;
pub mod pause_copy;
pub mod preview;
pub mod projection;
pub mod relay;
pub mod remap;
pub mod route;
pub mod schemas;
pub mod smtp;
mod start;
pub mod stuck;
pub mod worker;

use std::collections::{BTreeMap, HashMap};

use relay::{EventBatch, QueuedEvent, Unpublished};
use uuid::Uuid;

use crate::{
    config::Config,
    contract::Names,
    domain::{Digest, Draft, Event, EventType, KeyRecord, KeyState, Time, json},
    store::{
        Db, Result, Transaction, drafts, event_outbox, events, keys,
        message_outbox::{self, QueuedMessage},
        tasks,
    },
    support::fail_point,
};

pub struct Ledger {
    transaction: Transaction,
    records: BTreeMap<Digest, KeyRecord>,
    /// The database's time once the locks were held.
    pub now: Time,
    /// For the outbox, besides those that the events cause.
    pub messages: Vec<QueuedMessage>,
}

impl Ledger {
    /// Locks the keys, and loads each with its latest draft.
    pub async fn open(mut transaction: Transaction, mut wanted: Vec<Digest>) -> Result<Self> {
        wanted.sort_unstable();
        wanted.dedup();
        let now = keys::lock(&mut transaction, &wanted).await?;
        let loaded = keys::load(&mut transaction, &wanted).await?;
        let records = loaded.into_iter().map(|record| (record.state.id, record)).collect();

        Ok(Self { transaction, records, now, messages: Vec::new() })
    }

    pub fn db(&mut self) -> &mut Db {
        &mut self.transaction
    }

    /// The key must be one that the ledger was opened with.
    pub fn record(&mut self, key: Digest) -> &mut KeyRecord {
        self.records.entry(key).or_insert_with(|| KeyRecord::new(KeyState::new(key)))
    }

    pub fn records(&self) -> impl Iterator<Item = &KeyRecord> {
        self.records.values()
    }

    /// Loads those of the locked keys' drafts that are not their latest.
    pub async fn load_drafts(&mut self, wanted: &[(Digest, Uuid)]) -> Result<()> {
        let missing: Vec<Uuid> = wanted
            .iter()
            .filter(|(key, id)| self.record(*key).draft(*id).is_none())
            .map(|(_, id)| *id)
            .collect();
        for draft in drafts::get_all(&mut self.transaction, &missing).await? {
            self.record(draft.key).drafts.push(draft);
        }
        Ok(())
    }

    /// Loads the sends that a withdrawal of these locked keys would cancel, and notes which are under way.
    pub async fn load_undelivered(&mut self, keys: &[Digest]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let undelivered = drafts::undelivered(self.db(), keys).await?;
        self.load_drafts(&undelivered).await?;
        let ids: Vec<Uuid> = undelivered.iter().map(|(_, id)| *id).collect();
        let in_flight = tasks::in_flight(self.db(), &ids).await?;
        for (key, id) in undelivered.into_iter().filter(|(_, id)| in_flight.contains(id)) {
            self.record(key).under_way.push(id);
        }
        Ok(())
    }

    fn take_events(&mut self) -> Vec<Event> {
        self.records.values_mut().flat_map(KeyRecord::take_events).collect()
    }

    /// Returns what the caller must hand to its relay.
    pub async fn commit(mut self, config: &Config) -> Result<Unpublished> {
        let events = self.take_events();
        let mut unpublished = write(&mut self.transaction, &events, config).await?;
        message_outbox::add(&mut self.transaction, &self.messages).await?;
        unpublished.messages.append(&mut self.messages);
        fail_point::pass("before-commit");
        self.transaction.commit().await?;
        fail_point::pass("after-commit");
        Ok(unpublished)
    }
}

/// For a transaction that holds the locks of the events' keys.
pub async fn write(db: &mut Db, events: &[Event], config: &Config) -> Result<Unpublished> {
    if events.is_empty() {
        return Ok(Unpublished::default());
    }
    let names = &Names::new(&config.prefix);
    save_fold(db, events).await?;
    attachments::keep(db, events).await?;
    let batch = log(db, events, names).await?;
    Ok(Unpublished { events: Some(batch), ..effects::write(db, events, config, names).await? })
}

/// Writes the last state of each key and draft. An approval is written by its own guarded
/// statement, between the changes before it and those after it.
async fn save_fold(db: &mut Db, events: &[Event]) -> Result<()> {
    let mut states: BTreeMap<Digest, &KeyState> = BTreeMap::new();
    let mut latest: HashMap<Uuid, &Draft> = HashMap::new();
    let (mut before_approval, mut approved) = (Vec::new(), Vec::new());
    for event in events {
        states.insert(event.data.key.id, &event.data.key);
        match &event.data.draft {
            Some(draft) if event.event_type == EventType::Approved => {
                before_approval.extend(latest.remove(&draft.id));
                approved.push(draft);
            }
            Some(draft) => _ = latest.insert(draft.id, draft),
            None => {}
        }
    }
    keys::save(db, &states.into_values().collect::<Vec<_>>()).await?;
    drafts::save(db, before_approval).await?;
    drafts::approve(db, &approved).await?;
    drafts::save(db, latest.into_values().collect()).await
}

async fn log(db: &mut Db, events: &[Event], names: &Names) -> Result<EventBatch> {
    let payloads: Vec<String> =
        events.iter().map(|event| json::to_string(&event.envelope(&names.prefix))).collect();
    events::append(db, events, &payloads).await?;
    let queued: Vec<QueuedEvent> = std::iter::zip(events, payloads)
        .map(|(event, payload)| {
            let key = &event.data.key;
            let id = events::EventId { key: key.id, sequence: key.sequence };
            QueuedEvent::new(names, id, event.event_type.as_str(), &key.kind, payload)
        })
        .collect();
    let positions: Vec<events::EventId> = queued.iter().map(|event| event.position).collect();
    Ok(EventBatch { id: event_outbox::add(db, &positions).await?, events: queued })
}
