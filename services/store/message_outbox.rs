use bytes::Bytes;
use sqlx::FromRow;
use uuid::Uuid;

use super::{Db, OUTBOX_LEASE_SECONDS, Result, insert::Insert, tasks::JobName};
use crate::{contract::Stream, domain::Time};

#[derive(Debug, Clone, FromRow)]
pub struct QueuedMessage {
    /// A send has its draft's id.
    pub id: Uuid,
    pub is_send: bool,
    pub subject: String,
    /// A send's is not stored, since the log holds its approval. It is empty when such a row is claimed.
    #[sqlx(try_from = "Vec<u8>")]
    pub payload: Bytes,
}

pub async fn add(db: &mut Db, messages: &[QueuedMessage]) -> Result<()> {
    if messages.is_empty() {
        return Ok(());
    }
    Insert::new("message_outbox", messages)
        .column("id", |message| message.id)
        .column("is_send", |message| message.is_send)
        .column("subject", |message| message.subject.as_str())
        .column("payload", |message| (!message.is_send).then_some(&message.payload[..]))
        .computed("due_at", "clock_timestamp() + make_interval(secs => $)", OUTBOX_LEASE_SECONDS)
        .query(|insert| insert + " ON CONFLICT DO NOTHING")?
        .execute(db)
        .await?;
    Ok(())
}

pub async fn claim(db: &mut Db, limit: i64) -> Result<Vec<QueuedMessage>> {
    let rows = sqlx::query_as(
        "UPDATE message_outbox SET due_at = now() + make_interval(secs => $2)
         WHERE id = ANY(ARRAY(SELECT id FROM message_outbox WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))
         RETURNING id, is_send, subject, coalesce(payload, '') AS payload",
    )
    .bind(limit)
    .bind(OUTBOX_LEASE_SECONDS)
    .fetch_all(db)
    .await?;
    Ok(rows)
}

/// Removes messages that the broker now holds, which lets the delivery of each send become due. Returns
/// the job to wake, if there were any. `position` is the highest sequence of a send that the broker stored anew.
pub async fn remove(db: &mut Db, ids: &[Uuid], position: Option<u64>) -> Result<Option<JobName>> {
    let released = sqlx::query(
        "WITH published AS (DELETE FROM message_outbox WHERE id = ANY($1) RETURNING id),
             noted AS (INSERT INTO stream_positions SELECT $2, $3 WHERE $3 IS NOT NULL
                 ON CONFLICT (stream) DO UPDATE SET sequence = $3)
         UPDATE tasks SET due_at = greatest(now(), queued_at)
         WHERE job = 'deliver' AND draft = ANY(ARRAY(SELECT id FROM published)) AND due_at IS NULL AND attempts = 0",
    );
    let released = released.bind(ids).bind(Stream::Sends.token()).bind(position.map(u64::cast_signed));
    Ok((released.execute(db).await?.rows_affected() > 0).then_some(JobName::Deliver))
}

/// Removes a message that cannot be published, and lets no delivery become due.
pub async fn discard(db: &mut Db, id: Uuid) -> Result<()> {
    sqlx::query("DELETE FROM message_outbox WHERE id = $1").bind(id).execute(db).await?;
    Ok(())
}

/// Returns when the row that has waited longest was queued.
pub async fn oldest(db: &mut Db) -> Result<Option<Time>> {
    Ok(sqlx::query_scalar("SELECT min(queued_at) FROM message_outbox").fetch_one(db).await?)
}
