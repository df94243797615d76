use std::fmt;

use sqlx::{Row, postgres::PgRow};

use super::{Db, Result, column, kept_messages, types::named};
use crate::{
    contract::{OutcomeQuery, OutcomeRecord, ReplayRequest},
    domain::{Digest, Item, Message, Outcome, Time, Verdict},
};

pub struct NewOutcome<'a> {
    pub message: &'a Message,
    pub stream_sequence: u64,
    pub place: i32,
    pub item: &'a Item,
    pub verdict: Verdict,
}

/// A receipt keeps its first outcomes, except provisional ones and those of an item whose place
/// a changed rule has given to another key.
pub async fn record(db: &mut Db, mut rows: Vec<NewOutcome<'_>>, now: Time) -> Result<()> {
    // One statement may not meet a row twice, and a common order keeps writers from deadlocking.
    rows.sort_by_key(|row| (row.message.receipt, row.place));
    rows.dedup_by(|later, first| {
        let is_same = (later.message.receipt, later.place) == (first.message.receipt, first.place);
        if is_same && first.verdict.outcome.is_provisional() {
            std::mem::swap(later, first);
        }
        is_same
    });
    let first_timers: i64 = sqlx::query_scalar(
        "WITH written AS (INSERT INTO outcomes AS first (receipt, place, source, received_at, stream_sequence, outcome,
             reason, draft, revision, key, entity, kind, version, weighed_at)
         SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
             unnest($8), unnest($9), unnest($10), unnest($11), unnest($12), unnest($13), $14
         ON CONFLICT (receipt, place) DO UPDATE SET stream_sequence = excluded.stream_sequence,
             outcome = excluded.outcome, reason = excluded.reason, draft = excluded.draft,
             revision = excluded.revision, key = excluded.key, entity = excluded.entity,
             kind = excluded.kind, version = excluded.version,
             weighed_at = CASE WHEN (first.outcome, first.key) = (excluded.outcome, excluded.key)
                 THEN first.weighed_at ELSE excluded.weighed_at END
         WHERE first.outcome IN ('invalid', 'ignored', 'stale')
            OR (first.key <> excluded.key AND excluded.outcome <> 'invalid')
         RETURNING xmax = 0 AS is_new) SELECT count(*) FROM written WHERE is_new",
    )
    .bind(column(&rows, |row| row.message.receipt))
    .bind(column(&rows, |row| row.place))
    .bind(column(&rows, |row| row.message.source.as_str()))
    .bind(column(&rows, |row| row.message.received_at))
    .bind(column(&rows, |row| row.stream_sequence as i64))
    .bind(column(&rows, |row| row.verdict.outcome.as_str()))
    .bind(column(&rows, |row| row.verdict.reason.as_deref()))
    .bind(column(&rows, |row| row.verdict.draft.map(|draft| draft.0)))
    .bind(column(&rows, |row| row.verdict.draft.map(|draft| draft.1)))
    .bind(column(&rows, |row| row.item.key()))
    .bind(column(&rows, |row| row.item.entity()))
    .bind(column(&rows, |row| row.item.name().map(|name| name.kind.as_str())))
    .bind(column(&rows, |row| row.item.proposal().map(|proposal| proposal.version.text.as_str())))
    .bind(now)
    .fetch_one(&mut *db)
    .await?;
    if first_timers < rows.len() as i64 {
        forget_leftovers(db, &rows).await?;
    }
    Ok(())
}

/// Under a fixed config, a message may have fewer items than it had, and no invalid one to be kept for.
async fn forget_leftovers(db: &mut Db, rows: &[NewOutcome<'_>]) -> Result<()> {
    let last_items: Vec<&NewOutcome<'_>> = rows
        .chunk_by(|one, next| one.message.receipt == next.message.receipt)
        .filter_map(<[_]>::last)
        .collect();
    let receipts = column(&last_items, |row| row.message.receipt);
    sqlx::query(
        "DELETE FROM outcomes USING unnest($1, $2) AS last (receipt, place)
         WHERE outcomes.receipt = ANY($1) AND outcomes.receipt = last.receipt AND outcomes.place > last.place
           AND outcome IN ('invalid', 'ignored', 'stale')",
    )
    .bind(&receipts)
    .bind(column(&last_items, |row| row.place))
    .execute(&mut *db)
    .await?;
    kept_messages::release_mended(db, &receipts).await
}

pub(super) fn from_row(row: &PgRow) -> sqlx::Result<OutcomeRecord> {
    Ok(OutcomeRecord {
        receipt: row.try_get("receipt")?,
        place: row.try_get("place")?,
        source: row.try_get("source")?,
        received_at: row.try_get("received_at")?,
        outcome: named(row, "outcome")?,
        reason: row.try_get("reason")?,
        key: row.try_get("key")?,
        entity: row.try_get("entity")?,
        kind: row.try_get("kind")?,
        version: row.try_get("version")?,
        draft: row.try_get("draft")?,
        revision: row.try_get("revision")?,
    })
}

/// What a reader is limited to. An item whose kind could not be read is of none.
#[derive(Default)]
pub struct Readable<'a> {
    pub sources: Option<&'a [String]>,
    pub kinds: Option<Vec<&'a str>>,
}

/// A place in the order of time, receipt and item.
#[derive(Clone, Copy)]
pub struct Cursor(pub Time, pub Digest, pub i32);

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.0.timestamp_micros(), self.1, self.2)
    }
}

impl Cursor {
    pub fn read(text: &str) -> Option<Self> {
        let mut parts = text.split('.');
        let time = Time::from_timestamp_micros(parts.next()?.parse::<i64>().ok()?.max(0))?;
        Some(Self(time, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
    }
}

/// The place of each and about its length as JSON, newest first.
pub async fn sizes(
    db: &mut Db,
    query: &OutcomeQuery,
    readable: &Readable<'_>,
    before: Option<Cursor>,
    limit: i64,
) -> Result<Vec<(Cursor, i64)>> {
    let rows = sqlx::query_as(
        "SELECT received_at, receipt, place, 512::bigint + octet_length(concat(reason, entity)) FROM outcomes
         WHERE ($1 IS NULL OR source = $1) AND ($2 IS NULL OR entity = $2) AND ($3 IS NULL OR outcome = $3)
           AND ($4 IS NULL OR source = ANY($4)) AND ($5 IS NULL OR (received_at, receipt, place) < ($5, $6, $7))
           AND ($9 IS NULL OR kind = ANY($9))
         ORDER BY received_at DESC, receipt DESC, place DESC LIMIT $8",
    )
    .bind(&query.source)
    .bind(&query.entity)
    .bind(query.outcome.map(Outcome::as_str))
    .bind(readable.sources)
    .bind(before.map(|cursor| cursor.0))
    .bind(before.map(|cursor| cursor.1))
    .bind(before.map(|cursor| cursor.2))
    .bind(limit)
    .bind(&readable.kinds)
    .fetch_all(db)
    .await?;
    Ok(rows.into_iter().map(|(time, receipt, place, bytes)| (Cursor(time, receipt, place), bytes)).collect())
}

/// The time, receipt and stream sequence of each message to replay, oldest first.
pub async fn to_replay(
    db: &mut Db,
    request: &ReplayRequest,
    after: Option<Cursor>,
    limit: i64,
) -> Result<Vec<(Time, Digest, i64)>> {
    let messages = sqlx::query_as(
        "SELECT received_at, receipt, max(stream_sequence) FROM outcomes
         WHERE outcome = ANY($1) AND ($2 IS NULL OR source = $2) AND ($3 IS NULL OR receipt = $3)
           AND ($4 IS NULL OR (received_at, receipt) > ($4, $5))
         GROUP BY received_at, receipt ORDER BY received_at, receipt LIMIT $6",
    )
    .bind(request.outcome.map_or(vec!["invalid", "ignored"], |outcome| vec![outcome.as_str()]))
    .bind(&request.source)
    .bind(request.receipt)
    .bind(after.map(|cursor| cursor.0))
    .bind(after.map(|cursor| cursor.1))
    .bind(limit);
    Ok(messages.fetch_all(db).await?)
}

/// Those of the receipts that have an outcome.
pub async fn known(db: &mut Db, receipts: &[Digest]) -> Result<Vec<Digest>> {
    let sql = "SELECT receipt FROM outcomes WHERE receipt = ANY($1) AND place = 0";
    Ok(sqlx::query_scalar(sql).bind(receipts).fetch_all(db).await?)
}

/// Forgets up to `limit` old receipts, each whole and with its kept message, and returns how many rows.
pub async fn prune(db: &mut Db, cutoff: Time, limit: i64) -> Result<u64> {
    let delete = sqlx::query(
        "WITH old AS (SELECT receipt FROM outcomes WHERE received_at < $1 LIMIT $2),
             kept AS (DELETE FROM kept_messages WHERE receipt = ANY(ARRAY(SELECT receipt FROM old)))
         DELETE FROM outcomes WHERE receipt = ANY(ARRAY(SELECT receipt FROM old))",
    );
    Ok(delete.bind(cutoff).bind(limit).execute(db).await?.rows_affected())
}
