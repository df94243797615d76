//! Adds events to the log, so that the text of a revision is stored once.

use std::collections::HashMap;

use sqlx::FromRow;
use uuid::Uuid;

use super::patch;
use crate::{
    domain::{Digest, Event, EventType},
    store::{Db, Result, column, insert::Insert},
};

/// These change a draft's state and not its text. Statements that look into `payload` rely on all others being
/// whole, and a batch that only creates and revises drafts has no base to read.
fn may_be_patched(event: &Event) -> bool {
    use EventType::*;
    let decisions = [Taken, GivenBack, Voted, Approved, Rejected, Expired, Reopened, Withdrawn];
    let deliveries = [Rescheduled, Released, Attempted, Sent, Failed, Retried, Cancelled];
    decisions.contains(&event.event_type) || deliveries.contains(&event.event_type)
}

fn draft_of(event: &Event) -> Option<Uuid> {
    event.data.draft.as_ref().map(|draft| draft.id)
}

/// A draft's last whole event.
#[derive(FromRow)]
struct Base {
    draft: Uuid,
    sequence: i64,
    payload: String,
}

struct Patch {
    base: i64,
    parts: String,
}

struct Row<'a> {
    event: &'a Event,
    payload: &'a str,
    patch: Option<Patch>,
}

/// Adds the events to the log. `payloads` are their envelopes, in the same order. The keys must be locked.
pub async fn append(db: &mut Db, events: &[Event], payloads: &[String]) -> Result<()> {
    let stored = bases(db, events).await?;
    let mut bases: HashMap<Uuid, (i64, &str)> =
        stored.iter().map(|base| (base.draft, (base.sequence, base.payload.as_str()))).collect();
    let mut rows = Vec::with_capacity(events.len());
    for (event, payload) in std::iter::zip(events, payloads) {
        let base = draft_of(event).filter(|_| may_be_patched(event)).and_then(|draft| bases.get(&draft));
        let patch =
            base.and_then(|&(base, whole)| Some(Patch { base, parts: patch::between(whole, payload)? }));
        if let (None, Some(draft)) = (&patch, draft_of(event)) {
            bases.insert(draft, (event.data.key.sequence, payload));
        }
        rows.push(Row { event, payload, patch });
    }
    Insert::new("events", &rows)
        .column("key", |row| row.event.data.key.id)
        .column("sequence", |row| row.event.data.key.sequence)
        .column("draft", |row| draft_of(row.event))
        .column("kind", |row| row.event.data.key.kind.as_str())
        .column("type", |row| row.event.event_type.as_str())
        .column("at", |row| row.event.time)
        .column("payload", |row| row.patch.is_none().then_some(row.payload))
        .column("base", |row| row.patch.as_ref().map(|patch| patch.base))
        .column("patch", |row| row.patch.as_ref().map(|patch| patch.parts.as_str()))
        .column("patched_bytes", |row| row.patch.as_ref().map(|_| row.payload.len() as i32))
        .query(|insert| insert)?
        .execute(db)
        .await?;
    Ok(())
}

/// A patch is made from the bytes that the log holds, so it is right even if the projection is damaged.
async fn bases(db: &mut Db, events: &[Event]) -> Result<Vec<Base>> {
    let patched = events.iter().filter(|event| may_be_patched(event));
    let mut wanted = Vec::from_iter(patched.filter_map(|event| Some((event.data.key.id, draft_of(event)?))));
    wanted.dedup();
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let select = sqlx::query_as(
        "SELECT whole.* FROM unnest($1, $2) AS wanted (key, draft), LATERAL (
             SELECT draft, sequence, payload FROM events WHERE key = wanted.key AND draft = wanted.draft AND payload IS NOT NULL
             ORDER BY sequence DESC LIMIT 1) whole",
    );
    let select = select.bind(column(&wanted, |(key, _)| *key)).bind(column(&wanted, |(_, draft)| *draft));
    Ok(select.fetch_all(db).await?)
}

/// Stores all of the keys' events whole. It must come before any change to a payload, which may be a base.
pub async fn make_whole(db: &mut Db, keys: &[Digest]) -> Result<()> {
    let update = sqlx::query(
        "UPDATE events SET payload = published(events), base = NULL, patch = NULL, patched_bytes = NULL
         WHERE key = ANY($1) AND payload IS NULL",
    );
    update.bind(keys).execute(db).await?;
    Ok(())
}
