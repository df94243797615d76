mod history;

use futures_util::TryStreamExt;
pub use history::{Happening, History, PageSize, history};
use serde_json::value::RawValue;
use sqlx::Row;
use uuid::Uuid;

use super::{
    Db, Result, column,
    types::{damaged, from_json},
};
use crate::domain::{CloudEvent, Digest, Draft, Event, EventData, EventType, Time};

/// `payloads` are the events' envelopes, in the same order.
pub async fn append(db: &mut Db, events: &[Event], payloads: &[String]) -> Result<()> {
    sqlx::query(
        "INSERT INTO events (key, sequence, draft, kind, type, at, payload)
         SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7)",
    )
    .bind(column(events, |event| event.data.key.id))
    .bind(column(events, |event| event.data.key.sequence))
    .bind(column(events, |event| event.data.draft.as_ref().map(|draft| draft.id)))
    .bind(column(events, |event| event.data.key.kind.as_str()))
    .bind(column(events, |event| event.event_type.as_str()))
    .bind(column(events, |event| event.time))
    .bind(payloads)
    .execute(db)
    .await?;
    Ok(())
}

/// Cuts a draft's history into spans of about so many bytes, each as its first and last sequence.
pub async fn spans_of_draft(db: &mut Db, draft: &Draft, bytes: i64) -> Result<Vec<(i64, i64)>> {
    let spans = sqlx::query_as(
        "SELECT min(sequence), max(sequence) FROM (
             SELECT sequence, sum(octet_length(payload)) OVER (ORDER BY sequence) / $3 AS span
             FROM events WHERE key = $1 AND draft = $2) sized
         GROUP BY span ORDER BY span",
    );
    Ok(spans.bind(draft.key).bind(draft.id).bind(bytes).fetch_all(db).await?)
}

/// A draft's events within a span, oldest first, as they were published.
pub async fn in_span(db: &mut Db, key: Digest, draft: Uuid, span: (i64, i64)) -> Result<Vec<String>> {
    let payloads = sqlx::query_scalar(
        "SELECT payload FROM events WHERE key = $1 AND draft = $2 AND sequence BETWEEN $3 AND $4 ORDER BY sequence",
    );
    let payloads: Vec<String> =
        payloads.bind(key).bind(draft).bind(span.0).bind(span.1).fetch_all(db).await?;
    // They go into an answer as they are, where a damaged one would break the whole.
    let checked = |payload| Ok(Box::<str>::from(RawValue::from_string(payload).map_err(damaged)?).into());
    payloads.into_iter().map(checked).collect()
}

/// A draft's last event, or its last before a sequence.
pub async fn last_of_draft(
    db: &mut Db,
    draft: &Draft,
    before: Option<i64>,
) -> Result<Option<CloudEvent<EventData>>> {
    let payload = sqlx::query_scalar(
        "SELECT payload FROM events WHERE key = $1 AND draft = $2 AND ($3 IS NULL OR sequence < $3)
         ORDER BY sequence DESC LIMIT 1",
    );
    let payload: Option<String> =
        payload.bind(draft.key).bind(draft.id).bind(before).fetch_optional(db).await?;
    Ok(payload.as_deref().map(from_json).transpose()?)
}

/// The draft as one revision began, unless that event was lost.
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

/// The last body that a redraft cleared, unless the source has revised the draft since.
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
    let mut rows = sqlx::query("SELECT payload FROM events WHERE key = ANY($1) ORDER BY key, sequence")
        .bind(keys)
        .fetch(db);
    while let Some(row) = rows.try_next().await? {
        apply(from_json::<CloudEvent<EventData>>(row.try_get("payload")?)?.data);
    }
    Ok(())
}

/// Key, sequence, type, kind and payload.
pub type Logged = (Digest, i64, String, String, String);

pub async fn at_positions(db: &mut Db, positions: &[(Digest, i64)]) -> Result<Vec<Logged>> {
    let events = sqlx::query_as(
        "SELECT key, sequence, type, kind, payload
         FROM unnest($1, $2) AS wanted (key, sequence) JOIN events USING (key, sequence)
         ORDER BY key, sequence",
    );
    Ok(events.bind(column(positions, |at| at.0)).bind(column(positions, |at| at.1)).fetch_all(db).await?)
}

/// Whether the log lacks any of the events, each given by key, sequence and time. One that is gone
/// from before its key's last event was pruned.
pub async fn lacks_any(db: &mut Db, events: &[(Digest, i64, Time)]) -> Result<bool> {
    let lacks = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM unnest($1, $2, $3) AS published (key, sequence, at) WHERE NOT coalesce((
             SELECT sequence > published.sequence OR at = published.at FROM events
             WHERE key = published.key AND sequence >= published.sequence ORDER BY sequence LIMIT 1), false))",
    );
    let lacks = lacks.bind(column(events, |event| event.0)).bind(column(events, |event| event.1));
    Ok(lacks.bind(column(events, |event| event.2)).fetch_one(db).await?)
}

/// The key, type and kind of some event from before `time`.
pub async fn any_before(db: &mut Db, time: Time) -> Result<Option<(Digest, String, String)>> {
    let sql = "SELECT key, type, kind FROM events WHERE at < $1 LIMIT 1";
    Ok(sqlx::query_as(sql).bind(time).fetch_optional(db).await?)
}

/// The event that the draft's send was made from.
pub async fn approval_of(db: &mut Db, draft: &Draft) -> Result<Option<Event>> {
    let sql = "SELECT payload FROM events WHERE key = $1 AND draft = $2 AND type IN ('approved', 'recovered')
               ORDER BY sequence DESC LIMIT 1";
    let payload: Option<String> =
        sqlx::query_scalar(sql).bind(draft.key).bind(draft.id).fetch_optional(db).await?;
    let logged = payload.map(|payload| from_json::<CloudEvent<EventData>>(&payload)).transpose()?;
    Ok(logged.map(|logged| Event { event_type: EventType::Approved, time: logged.time, data: logged.data }))
}
