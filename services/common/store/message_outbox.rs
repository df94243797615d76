use bytes::Bytes;
use uuid::Uuid;

use super::{Db, OUTBOX_LEASE_SECONDS, Result, column};
use crate::common::domain::Time;

#[derive(Debug, Clone)]
pub struct QueuedMessage {
    /// For a send, the draft's id.
    pub id: Uuid,
    pub is_send: bool,
    pub subject: String,
    pub payload: Bytes,
}

pub async fn add(db: &mut Db, messages: &[QueuedMessage]) -> Result<()> {
    if messages.is_empty() {
        return Ok(());
    }
    sqlx::query(
        "INSERT INTO message_outbox (id, is_send, subject, payload, due_at)
         SELECT *, clock_timestamp() + make_interval(secs => $5) FROM unnest($1, $2, $3, $4)
         ON CONFLICT DO NOTHING",
    )
    .bind(column(messages, |message| message.id))
    .bind(column(messages, |message| message.is_send))
    .bind(column(messages, |message| message.subject.as_str()))
    .bind(column(messages, |message| &message.payload[..]))
    .bind(OUTBOX_LEASE_SECONDS)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn claim(db: &mut Db, limit: i64) -> Result<Vec<QueuedMessage>> {
    let rows: Vec<(Uuid, bool, String, Vec<u8>)> = sqlx::query_as(
        "UPDATE message_outbox SET due_at = now() + make_interval(secs => $2)
         WHERE id = ANY(ARRAY(SELECT id FROM message_outbox WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED))
         RETURNING id, is_send, subject, payload",
    )
    .bind(limit)
    .bind(OUTBOX_LEASE_SECONDS)
    .fetch_all(db)
    .await?;
    Ok(rows
        .into_iter()
        .map(|(id, is_send, subject, payload)| QueuedMessage {
            id,
            is_send,
            subject,
            payload: payload.into(),
        })
        .collect())
}

/// For messages that the broker holds. A send's delivery is due from then on; says if any became so.
pub async fn remove(db: &mut Db, ids: &[Uuid]) -> Result<bool> {
    let released = sqlx::query(
        "WITH published AS (DELETE FROM message_outbox WHERE id = ANY($1) RETURNING id)
         UPDATE tasks SET due_at = now()
         WHERE job = 'deliver' AND draft = ANY(ARRAY(SELECT id FROM published)) AND due_at IS NULL AND attempts = 0",
    );
    Ok(released.bind(ids).execute(db).await?.rows_affected() > 0)
}

/// When the row that has waited longest was queued.
pub async fn oldest(db: &mut Db) -> Result<Option<Time>> {
    Ok(sqlx::query_scalar("SELECT min(queued_at) FROM message_outbox").fetch_one(db).await?)
}
