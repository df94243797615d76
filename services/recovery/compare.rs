//! Holds the projection of a few keys against the fold of their events.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{
    domain::{Digest, Draft, KeyRecord, KeyState, json},
    ledger::attachments,
    store::{self, Db, drafts, events, files, keys},
};

#[derive(Default)]
pub(super) struct FoldedLog {
    pub records: BTreeMap<Digest, KeyRecord>,
    pub events: u64,
    /// The files of every revision, each with its draft.
    pub files: BTreeSet<(Uuid, Digest)>,
}

pub(super) async fn fold(db: &mut Db, chunk: &[Digest]) -> store::Result<FoldedLog> {
    let mut folded = FoldedLog::default();
    events::replay(db, chunk, |event| {
        let key = event.key.id;
        folded.files.extend(attachments::named_by(&event));
        folded.records.entry(key).or_insert_with(|| KeyRecord::new(KeyState::new(key))).fold(event);
        folded.events += 1;
    })
    .await?;
    Ok(folded)
}

/// Rewrites the rows that differ from the log. The caller must have locked the keys.
pub(super) async fn repair(
    db: &mut Db,
    found: &Differences,
    folded: &BTreeMap<Digest, KeyRecord>,
) -> store::Result<()> {
    if found.notes.is_empty() {
        return Ok(());
    }
    keys::forget_state(db, &found.keys).await?;
    let states: Vec<&KeyState> = found.keys.iter().filter_map(|key| Some(&folded.get(key)?.state)).collect();
    keys::save(db, &states).await?;
    drafts::delete(db, &Vec::from_iter(found.drafts.iter().copied())).await?;
    let drafts = folded.values().flat_map(|record| &record.drafts);
    let drafts = Vec::from_iter(drafts.filter(|draft| found.drafts.contains(&draft.id)));
    let mut held = Vec::new();
    for draft in &drafts {
        held.extend(draft.attachments.iter().map(|attachment| (draft.id, attachment.sha256)));
    }
    files::attach(db, &held).await?;
    drafts::save(db, drafts).await
}

/// The rows that are wrong, missing or not in the log.
#[derive(Default)]
pub(super) struct Differences {
    keys: Vec<Digest>,
    drafts: HashSet<Uuid>,
    pub notes: Vec<String>,
}

pub(super) async fn compare(
    db: &mut Db,
    chunk: &[Digest],
    folded: &BTreeMap<Digest, KeyRecord>,
) -> store::Result<Differences> {
    let mut found = Differences::default();
    let stored = keys::stored(db, chunk).await?.into_iter().map(|row| (row.key, row.sound_state())).collect();
    for (key, note) in differences(folded.iter().map(|(key, record)| (*key, &record.state)), stored) {
        found.notes.push(format!("key {key}: {note}"));
        found.keys.push(key);
    }
    let stored: BTreeMap<Uuid, Option<Draft>> = drafts::stored(db, chunk).await?.into_iter().collect();
    for (id, note) in
        differences(folded.values().flat_map(|record| &record.drafts).map(|draft| (draft.id, draft)), stored)
    {
        found.notes.push(format!("draft {id}: {note}"));
        found.drafts.insert(id);
    }
    Ok(found)
}

/// Compares stored rows with those of the log. A stored `None` stands for a row that cannot be read.
fn differences<'a, Id: Ord, Row: PartialEq + Serialize + 'a>(
    logged: impl Iterator<Item = (Id, &'a Row)>,
    mut stored: BTreeMap<Id, Option<Row>>,
) -> Vec<(Id, String)> {
    let mut notes = Vec::new();
    for (id, expected) in logged {
        match stored.remove(&id) {
            Some(Some(row)) if row == *expected => {}
            Some(Some(row)) => {
                notes.push((id, format!("differs from the log in {}", differing_fields(expected, &row))))
            }
            Some(None) => notes.push((id, "its row is damaged".to_owned())),
            None => notes.push((id, "is in the log, and not in the projection".to_owned())),
        }
    }
    notes.extend(stored.into_keys().map(|id| (id, "is in the projection, and not in the log".to_owned())));
    notes
}

fn differing_fields(expected: &impl Serialize, stored: &impl Serialize) -> String {
    // The fields are compared as text, since a JSON value would round their numbers.
    let [expected, stored] = [json::to_string(expected), json::to_string(stored)];
    let [expected, stored]: [BTreeMap<&str, &RawValue>; 2] =
        [&expected, &stored].map(|text| serde_json::from_str(text).unwrap_or_default());
    let names: BTreeSet<&str> = expected.keys().chain(stored.keys()).copied().collect();
    let differs =
        |name: &&str| expected.get(name).map(|raw| raw.get()) != stored.get(name).map(|raw| raw.get());
    names.into_iter().filter(differs).collect::<Vec<_>>().join(", ")
}
