use bytes::Bytes;
use uuid::Uuid;

use super::{Db, OUTBOX_LEASE_SECONDS, Result, column};
use crate::{contract::Stream, domain::Time};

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
         SELECT unnest($1), unnest($2), unnest($3), unnest($4), clock_timestamp() + make_interval(secs => $5)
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
/// `position` is the highest sequence of a send that it stored anew.
pub async fn remove(db: &mut Db, ids: &[Uuid], position: Option<u64>) -> Result<bool> {
    let released = sqlx::query(
        "WITH published AS (DELETE FROM message_outbox WHERE id = ANY($1) RETURNING id),
             noted AS (INSERT INTO stream_positions SELECT $2, $3 WHERE $3 IS NOT NULL
                 ON CONFLICT (stream) DO UPDATE SET sequence = $3)
         UPDATE tasks SET due_at = now()
         WHERE job = 'deliver' AND draft = ANY(ARRAY(SELECT id FROM published)) AND due_at IS NULL AND attempts = 0",
    );
    let released = released.bind(ids).bind(Stream::Sends.token()).bind(position.map(u64::cast_signed));
    Ok(released.execute(db).await?.rows_affected() > 0)
}

/// When the row that has waited longest was queued.
pub async fn oldest(db: &mut Db) -> Result<Option<Time>> {
    Ok(sqlx::query_scalar("SELECT min(queued_at) FROM message_outbox").fetch_one(db).await?)
}
