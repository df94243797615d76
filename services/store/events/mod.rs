//! The log. Some events are stored as patches, so a statement that may meet one reads `published(events)`.

mod append;
mod history;
mod patch;

pub use append::{append, make_whole};
use futures_util::TryStreamExt;
pub use history::{Happening, History, PageSize, history};
use serde_json::value::RawValue;
use sqlx::{FromRow, Row};
use uuid::Uuid;

use super::{
    Db, Result, column,
    types::{damaged, from_json},
};
use crate::domain::{CloudEvent, Digest, Draft, Event, EventData, EventType, Time};

#[derive(Clone, Copy, FromRow)]
pub struct EventId {
    pub key: Digest,
    pub sequence: i64,
}

#[derive(FromRow)]
pub struct SequenceSpan {
    first: i64,
    last: i64,
}

/// Cuts a draft's history into spans of about so many bytes.
pub async fn spans_of_draft(db: &mut Db, draft: &Draft, bytes: i64) -> Result<Vec<SequenceSpan>> {
    let spans = sqlx::query_as(
        "SELECT min(sequence) AS first, max(sequence) AS last FROM (
             SELECT sequence, sum(coalesce(patched_bytes, octet_length(payload))) OVER (ORDER BY sequence) / $3 AS span
             FROM events WHERE key = $1 AND draft = $2) sized
         GROUP BY span ORDER BY span",
    );
    Ok(spans.bind(draft.key).bind(draft.id).bind(bytes).fetch_all(db).await?)
}

/// Reads a draft's events within a span, oldest first, as they were published.
pub async fn in_span(db: &mut Db, key: Digest, draft: Uuid, span: SequenceSpan) -> Result<Vec<String>> {
    let payloads = sqlx::query_scalar(
        "SELECT published(events) FROM events WHERE key = $1 AND draft = $2 AND sequence BETWEEN $3 AND $4 ORDER BY sequence",
    );
    let payloads: Vec<String> =
        payloads.bind(key).bind(draft).bind(span.first).bind(span.last).fetch_all(db).await?;
    // They go into an answer as they are, where a damaged one would break the whole.
    let checked = |payload| Ok(Box::<str>::from(RawValue::from_string(payload).map_err(damaged)?).into());
    payloads.into_iter().map(checked).collect()
}

/// Reads a draft's last event, or its last one before a sequence.
pub async fn last_of_draft(
    db: &mut Db,
    draft: &Draft,
    before: Option<i64>,
) -> Result<Option<CloudEvent<EventData>>> {
    let payload = sqlx::query_scalar(
        "SELECT published(events) FROM events WHERE key = $1 AND draft = $2 AND ($3 IS NULL OR sequence < $3)
         ORDER BY sequence DESC LIMIT 1",
    );
    let payload: Option<String> =
        payload.bind(draft.key).bind(draft.id).bind(before).fetch_optional(db).await?;
    Ok(payload.as_deref().map(from_json).transpose()?)
}

/// Reads the draft as it was when this revision began, unless that event was lost.
pub async fn revision_of_draft(db: &mut Db, draft: &Draft, revision: i32) -> Result<Option<Draft>> {
    if revision < 1 {
        return Ok(None);
    }
    // Each event of these types begins a revision, so counting them finds it with no other payload read.
    let payload = sqlx::query_scalar(
        "SELECT payload FROM events WHERE key = $1 AND draft = $2
           AND type IN ('created', 'revised', 'written', 'edited', 'redrafted')
         ORDER BY sequence OFFSET $3 LIMIT 1",
    );
    let payload: Option<String> =
        payload.bind(draft.key).bind(draft.id).bind(i64::from(revision) - 1).fetch_optional(db).await?;
    let event: Option<CloudEvent<EventData>> = payload.as_deref().map(from_json).transpose()?;
    Ok(event.and_then(|event| event.data.draft).filter(|found| found.revision == revision))
}

/// Reads the last body that a redraft cleared, unless the source has revised the draft since.
pub async fn cleared_body(db: &mut Db, draft: &Draft) -> Result<Option<String>> {
    let body = sqlx::query_scalar(
        "SELECT payload::json #>> '{data,replaced}' FROM events
         WHERE key = $1 AND draft = $2 AND type = 'redrafted' AND payload::json #>> '{data,replaced}' IS NOT NULL
           AND sequence > (SELECT coalesce(max(sequence), 0) FROM events WHERE key = $1 AND draft = $2 AND type = 'revised')
         ORDER BY sequence DESC LIMIT 1",
    );
    Ok(body.bind(draft.key).bind(draft.id).fetch_optional(db).await?)
}

/// Streams the keys' events in order.
pub async fn replay(db: &mut Db, keys: &[Digest], mut apply: impl FnMut(EventData)) -> Result<()> {
    let mut rows = sqlx::query(
        "SELECT published(events) AS payload FROM events WHERE key = ANY($1) ORDER BY key, sequence",
    )
    .bind(keys)
    .fetch(db);
    while let Some(row) = rows.try_next().await? {
        apply(from_json::<CloudEvent<EventData>>(row.try_get("payload")?)?.data);
    }
    Ok(())
}

#[derive(FromRow)]
pub struct StoredEvent {
    #[sqlx(flatten)]
    pub id: EventId,
    #[sqlx(rename = "type")]
    pub event_type: String,
    pub kind: String,
    pub payload: String,
}

pub async fn by_id(db: &mut Db, ids: &[EventId]) -> Result<Vec<StoredEvent>> {
    let events = sqlx::query_as(
        "SELECT key, sequence, type, kind, published(events) AS payload
         FROM unnest($1, $2) AS wanted (key, sequence) JOIN events USING (key, sequence)
         ORDER BY key, sequence",
    );
    Ok(events.bind(column(ids, |id| id.key)).bind(column(ids, |id| id.sequence)).fetch_all(db).await?)
}

/// An event that a stream holds. Its time tells it from another that a restored database gave its sequence.
pub struct PublishedEvent {
    pub key: Digest,
    pub sequence: i64,
    pub time: Time,
}

/// Checks whether the log lacks any of the events. One that is missing from before its key's last event
/// was pruned, and does not count.
pub async fn lacks_any(db: &mut Db, events: &[PublishedEvent]) -> Result<bool> {
    let lacks = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM unnest($1, $2, $3) AS published (key, sequence, at) WHERE NOT coalesce((
             SELECT sequence > published.sequence OR at = published.at FROM events
             WHERE key = published.key AND sequence >= published.sequence ORDER BY sequence LIMIT 1), false))",
    );
    let lacks = lacks.bind(column(events, |event| event.key)).bind(column(events, |event| event.sequence));
    Ok(lacks.bind(column(events, |event| event.time)).fetch_one(db).await?)
}

/// Finds some event from before `time`.
pub async fn any_before(db: &mut Db, time: Time) -> Result<Option<StoredEvent>> {
    let sql =
        "SELECT key, sequence, type, kind, published(events) AS payload FROM events WHERE at < $1 LIMIT 1";
    Ok(sqlx::query_as(sql).bind(time).fetch_optional(db).await?)
}

/// Reads the event that the draft's send was made from.
pub async fn approval_of(db: &mut Db, draft: &Draft) -> Result<Option<Event>> {
    let sql = "SELECT published(events) FROM events WHERE key = $1 AND draft = $2 AND type IN ('approved', 'recovered')
               ORDER BY sequence DESC LIMIT 1";
    let payload: Option<String> =
        sqlx::query_scalar(sql).bind(draft.key).bind(draft.id).fetch_optional(db).await?;
    let logged = payload.map(|payload| from_json::<CloudEvent<EventData>>(&payload)).transpose()?;
    Ok(logged.map(|logged| Event { event_type: EventType::Approved, time: logged.time, data: logged.data }))
}
