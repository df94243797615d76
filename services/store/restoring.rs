//! The statements of `rebuild --from-stream`. They all run in one transaction, around a temporary
//! table of the events that the stream holds.

use sqlx::{Executor, FromRow};
use uuid::Uuid;

use super::{Db, Result, events, insert::Insert, types::from_json};
use crate::domain::{CloudEvent, Digest, EventData, Time};

pub async fn begin(db: &mut Db) -> Result<()> {
    db.execute(
        "SET LOCAL idle_in_transaction_session_timeout = '5min';
         CREATE TEMPORARY TABLE arrived (LIKE events, receipt bytea, PRIMARY KEY (key, sequence)) ON COMMIT DROP",
    )
    .await?;
    Ok(())
}

/// Adds events, each with its payload, to the temporary table. Of two with one id, the first counts.
pub async fn stage(db: &mut Db, events: &[(CloudEvent<EventData>, String)]) -> Result<()> {
    Insert::new("arrived", events)
        .column("key", |(event, _)| event.data.key.id)
        .column("sequence", |(event, _)| event.sequence)
        .column("draft", |(event, _)| event.data.draft.as_ref().map(|draft| draft.id))
        .column("kind", |(event, _)| event.data.key.kind.as_str())
        .column("type", |(event, _)| event.short_type())
        .column("at", |(event, _)| event.time)
        .column("payload", |(_, payload)| payload.as_str())
        .column("receipt", |(event, _)| event.data.receipt)
        .query(|insert| insert + " ON CONFLICT DO NOTHING")?
        .execute(db)
        .await?;
    Ok(())
}

/// Leaves only the events that the log lacks, as `events::lacks_any` tells them, and returns how many.
pub async fn drop_known(db: &mut Db) -> Result<u64> {
    db.execute(
        "DELETE FROM arrived WHERE (SELECT sequence > arrived.sequence OR at = arrived.at FROM events
             WHERE key = arrived.key AND sequence >= arrived.sequence ORDER BY sequence LIMIT 1);
         CREATE INDEX ON arrived (receipt); ANALYZE arrived",
    )
    .await?;
    let count: i64 = sqlx::query_scalar("SELECT count(*) FROM arrived").fetch_one(db).await?;
    Ok(count as u64)
}

/// The keys that would have a hole in their history.
#[derive(FromRow)]
pub struct Gaps {
    pub keys: i64,
    pub example: Option<Digest>,
}

pub async fn gaps(db: &mut Db) -> Result<Gaps> {
    let gaps = sqlx::query_as(
        "SELECT count(*) AS keys, (array_agg(key))[1] AS example FROM (
             SELECT key FROM arrived, LATERAL (SELECT coalesce(max(sequence), 0) AS last FROM events WHERE key = arrived.key) logged
             WHERE sequence > last GROUP BY key, last HAVING max(sequence) - last <> count(*)) holed",
    );
    Ok(gaps.fetch_one(db).await?)
}

/// Copies the staged events into the log. Where the two disagree, the stream's event wins, because
/// consumers have seen it.
pub async fn append(db: &mut Db) -> Result<()> {
    let disputed = sqlx::query_scalar("SELECT DISTINCT key FROM arrived JOIN events USING (key, sequence)");
    let disputed: Vec<Digest> = disputed.fetch_all(&mut *db).await?;
    events::make_whole(db, &disputed).await?;
    db.execute(
        "INSERT INTO events (key, sequence, draft, kind, type, at, payload)
         SELECT key, sequence, draft, kind, type, at, payload FROM arrived ON CONFLICT (key, sequence)
         DO UPDATE SET draft = excluded.draft, type = excluded.type, at = excluded.at, payload = excluded.payload",
    )
    .await?;
    Ok(())
}

pub async fn keys_after(db: &mut Db, after: Option<Digest>, limit: i64) -> Result<Vec<Digest>> {
    let sql = "SELECT DISTINCT key FROM arrived WHERE $1 IS NULL OR key > $1 ORDER BY key LIMIT $2";
    Ok(sqlx::query_scalar(sql).bind(after).bind(limit).fetch_all(db).await?)
}

/// Reads the keys' staged `pruned` and `erased` events, whose deletions must be done again.
pub async fn removals(db: &mut Db, keys: &[Digest]) -> Result<Vec<EventData>> {
    let sql = "SELECT payload FROM arrived WHERE key = ANY($1) AND type IN ('pruned', 'erased')";
    let payloads: Vec<String> = sqlx::query_scalar(sql).bind(keys).fetch_all(db).await?;
    payloads.iter().map(|payload| Ok(from_json::<CloudEvent<EventData>>(payload)?.data)).collect()
}

/// Drops the work of an older database that has been done since, or may have been.
pub async fn drop_stale_work(db: &mut Db) -> Result<()> {
    db.execute(
        "DELETE FROM tasks WHERE job IN ('notify', 'remind')
             OR (job = 'write' AND draft IN (SELECT draft FROM arrived))
             OR (job = 'deliver' AND NOT EXISTS (SELECT FROM drafts WHERE id = draft AND status IN ('approved', 'failed')));
         DELETE FROM message_outbox WHERE is_send AND NOT EXISTS (
             SELECT FROM drafts WHERE id = message_outbox.id AND status = 'approved' AND NOT erased);
         INSERT INTO spent_sends SELECT id, kind, updated_at FROM drafts
         WHERE status IN ('sent', 'cancelled') AND id IN (SELECT draft FROM arrived) ON CONFLICT DO NOTHING",
    )
    .await?;
    Ok(())
}

/// Drops the send and the delivery of a draft that the older database approved a second time.
pub async fn drop_delivery(db: &mut Db, draft: Uuid) -> Result<()> {
    let sql = "WITH unsent AS (DELETE FROM message_outbox WHERE id = $1) DELETE FROM tasks WHERE job = 'deliver' AND draft = $1";
    sqlx::query(sql).bind(draft).execute(db).await?;
    Ok(())
}

/// Returns those of the receipts that a staged event names.
pub async fn traced(db: &mut Db, receipts: &[Digest]) -> Result<Vec<Digest>> {
    let sql = "SELECT DISTINCT receipt FROM arrived WHERE receipt = ANY($1)";
    Ok(sqlx::query_scalar(sql).bind(receipts).fetch_all(db).await?)
}

/// Returns when a mark was last reset or an entity erased. A message from before that must not come again.
pub async fn last_intervention(db: &mut Db) -> Result<Option<Time>> {
    Ok(sqlx::query_scalar("SELECT max(at) FROM arrived WHERE type IN ('reset', 'erased')")
        .fetch_one(db)
        .await?)
}
