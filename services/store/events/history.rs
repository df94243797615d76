//! A draft's events, merged with the messages and commands that changed nothing, a page at a time.

use sqlx::{Row, postgres::PgRow};

use super::last_of_draft;
use crate::{
    domain::{CloudEvent, Content, Draft, EventData, Outcome, Time},
    store::{Db, Result, types::from_json},
};

pub struct PageSize {
    pub entries: i64,
    /// This counts the bytes of stored events and results. The entry that passes it is the page's oldest.
    pub bytes: i64,
}

pub enum Happening {
    Event(Box<CloudEvent<EventData>>),
    Dropped {
        at: Time,
        source: String,
        outcome: Outcome,
        reason: Option<String>,
    },
    /// A refusal that an older release stored has no `verb` or `by`.
    Refused {
        at: Time,
        verb: Option<String>,
        by: Option<String>,
        detail: Option<String>,
    },
}

pub struct History {
    /// How many entries come before the page.
    pub earlier: i64,
    /// The draft's content before the page's first event, which that event's changes are shown against.
    pub content_before: Option<Content>,
    /// The entries of the page, oldest first.
    pub happenings: Vec<Happening>,
}

/// A message that names no draft belongs to the one that was its key's latest. What shares its time
/// with an event was weighed in the same transaction, and follows it. `octet_length` reads no
/// payload, so only those on the page are fetched.
const PAGE: &str = "
    WITH entries AS (
        -- The running maximum keeps events in their order if the clock was set back.
        SELECT max(at) OVER (ORDER BY sequence) AS at, 'event' AS sort, sequence, 0 AS place, NULL AS id,
            coalesce(patched_bytes, octet_length(payload)) AS bytes, NULL AS who, NULL AS what, NULL AS reason
        FROM events WHERE key = $1 AND draft = $2
        UNION ALL
        SELECT coalesce(weighed_at, received_at), 'dropped', stream_sequence, place, encode(receipt, 'hex'),
            0, source, outcome, reason
        FROM outcomes WHERE entity = $3 AND key = $1
          AND outcome IN ('invalid', 'duplicate', 'stale', 'skipped', 'unchanged')
          AND coalesce(draft = $2, coalesce(weighed_at, received_at) >= $4 AND coalesce(weighed_at, received_at) < (
              SELECT coalesce(min(created_at), 'infinity') FROM drafts WHERE key = $1 AND (created_at, id) > ($4, $2)))
        UNION ALL
        SELECT decided_at, 'refused', 0, 0, id, octet_length(result), given_by, verb, NULL
        FROM command_results WHERE draft = $2 AND is_refused),
    numbered AS (
        SELECT *, row_number() OVER (ORDER BY at, sort <> 'event', sequence, place, id) - 1 AS earlier FROM entries),
    page AS (
        SELECT *, sum(bytes) OVER (ORDER BY earlier DESC) - bytes AS later_bytes FROM numbered
        WHERE $5 IS NULL OR earlier < $5 ORDER BY earlier DESC LIMIT $6)
    SELECT earlier, at, sort, who, what, CASE sort
        WHEN 'event' THEN (SELECT published(events) FROM events WHERE key = $1 AND sequence = page.sequence)
        WHEN 'refused' THEN (SELECT result::json ->> 'detail' FROM command_results WHERE id = page.id)
        ELSE reason END AS text
    FROM page WHERE later_bytes < $7 ORDER BY earlier";

/// Reads the newest page of the history. With `before`, only so many of the oldest entries are considered.
pub async fn history(db: &mut Db, draft: &Draft, before: Option<i64>, size: PageSize) -> Result<History> {
    let rows = sqlx::query(PAGE)
        .bind(draft.key)
        .bind(draft.id)
        .bind(&draft.entity)
        .bind(draft.created_at)
        .bind(before)
        .bind(size.entries)
        .bind(size.bytes)
        .fetch_all(&mut *db)
        .await?;
    let earlier = rows.first().map_or(Ok(0), |row| row.try_get("earlier"))?;
    let happenings: Vec<Happening> = rows.iter().map(from_row).collect::<sqlx::Result<_>>()?;
    let first_event = happenings.iter().find_map(|happening| match happening {
        Happening::Event(event) => Some(event.sequence),
        _ => None,
    });
    let event_before = match first_event {
        Some(sequence) if earlier > 0 => last_of_draft(db, draft, Some(sequence)).await?,
        _ => None,
    };
    let content_before = event_before.and_then(|event| event.data.draft).map(|draft| draft.content());
    Ok(History { earlier, content_before, happenings })
}

fn from_row(row: &PgRow) -> sqlx::Result<Happening> {
    let at = row.try_get("at")?;
    Ok(match row.try_get("sort")? {
        "event" => Happening::Event(from_json(row.try_get("text")?)?),
        "dropped" => Happening::Dropped {
            at,
            source: row.try_get("who")?,
            outcome: row.try_get("what")?,
            reason: row.try_get("text")?,
        },
        _ => Happening::Refused {
            at,
            verb: row.try_get("what")?,
            by: row.try_get("who")?,
            detail: row.try_get("text")?,
        },
    })
}
