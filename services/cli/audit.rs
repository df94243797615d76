//! `verify` and `rebuild`: fold the log, a few keys at a time, and hold the projection against it.
//! Neither touches the outbox or the broker, and both are safe on a live system.

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::Value;
use uuid::Uuid;

use super::{
    dev::Profile,
    output::{count, print, progress},
};
use crate::common::{
    domain::{Digest, Draft, KeyRecord, KeyState},
    store::{Db, Store, drafts, events, keys},
};

const KEYS_AT_A_TIME: i64 = 500;

#[derive(Args)]
pub struct Arguments {
    /// [default: that of `draftgate dev`]
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

pub async fn verify(arguments: Arguments) -> anyhow::Result<()> {
    let tally = audit(arguments, false).await?;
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

pub async fn rebuild(arguments: Arguments) -> anyhow::Result<()> {
    let Tally { keys, events, differences } = audit(arguments, true).await?;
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

async fn audit(arguments: Arguments, repair: bool) -> anyhow::Result<Tally> {
    let url = arguments.database_url.or_else(|| Some(Profile::find()?.database_url));
    let store = Store::new(&url.context("set DATABASE_URL or --database-url")?)?;
    store.require_migrated().await?;
    let (mut tally, mut after, progress) = (Tally::default(), None, progress("keys"));
    loop {
        let chunk = keys::known_after(&mut *store.db().await?, after, KEYS_AT_A_TIME).await?;
        let Some(&last) = chunk.last() else { break };
        let mut transaction = if repair { store.begin().await? } else { store.begin_snapshot().await? };
        if repair {
            keys::lock(&mut transaction, &chunk).await?;
        }
        let folded = fold(&mut transaction, &chunk, &mut tally).await?;
        let found = compare(&mut transaction, &chunk, &folded).await?;
        if repair && !found.notes.is_empty() {
            keys::forget_state(&mut transaction, &found.keys).await?;
            let states: Vec<&KeyState> =
                found.keys.iter().filter_map(|key| Some(&folded.get(key)?.state)).collect();
            keys::save(&mut transaction, &states).await?;
            drafts::delete(&mut transaction, &found.drafts).await?;
            let wrong = folded
                .values()
                .flat_map(|record| &record.drafts)
                .filter(|draft| found.drafts.contains(&draft.id));
            drafts::save(&mut transaction, wrong.collect()).await?;
        }
        transaction.commit().await?;
        progress.suspend(|| found.notes.iter().filter(|_| !repair).for_each(print));
        tally.differences += found.notes.len() as u64;
        progress.inc(chunk.len() as u64);
        after = Some(last);
    }
    progress.finish_and_clear();
    Ok(tally)
}

async fn fold(
    db: &mut Db,
    chunk: &[Digest],
    tally: &mut Tally,
) -> anyhow::Result<BTreeMap<Digest, KeyRecord>> {
    let mut folded = BTreeMap::new();
    events::replay(db, chunk, |event| {
        let key = event.key.id;
        folded.entry(key).or_insert_with(|| KeyRecord::new(KeyState::new(key))).fold(event);
        tally.events += 1;
    })
    .await?;
    tally.keys += folded.len() as u64;
    Ok(folded)
}

/// The rows that are wrong, missing or not in the log.
#[derive(Default)]
struct Differences {
    keys: Vec<Digest>,
    drafts: Vec<Uuid>,
    notes: Vec<String>,
}

async fn compare(
    db: &mut Db,
    chunk: &[Digest],
    folded: &BTreeMap<Digest, KeyRecord>,
) -> anyhow::Result<Differences> {
    let mut found = Differences::default();
    let read_state = |(key, latest_draft, json): keys::StoredKey| {
        (key, serde_json::from_str::<KeyState>(&json).ok().filter(|state| state.latest_draft == latest_draft))
    };
    let stored = keys::stored(db, chunk).await?.into_iter().map(read_state).collect();
    for (key, note) in differences(folded.iter().map(|(key, record)| (*key, &record.state)), stored) {
        found.notes.push(format!("key {key}: {note}"));
        found.keys.push(key);
    }
    let stored: BTreeMap<Uuid, Option<Draft>> = drafts::stored(db, chunk).await?.into_iter().collect();
    for (id, note) in
        differences(folded.values().flat_map(|record| &record.drafts).map(|draft| (draft.id, draft)), stored)
    {
        found.notes.push(format!("draft {id}: {note}"));
        found.drafts.push(id);
    }
    Ok(found)
}

/// A stored `None` is a row that cannot be read.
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
    let [expected, stored] = [serde_json::to_value(expected), serde_json::to_value(stored)]
        .map(Result::<Value, _>::unwrap_or_default);
    let fields =
        expected.as_object().into_iter().flatten().filter(|(name, value)| stored[name.as_str()] != **value);
    fields.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
}
