use sqlx::FromRow;

use super::{Db, OUTBOX_LEASE_SECONDS, Result, column, events::EventId};
use crate::{
    contract::Stream,
    domain::{Digest, Time},
};

/// Queues the events as one row, and returns its id.
pub async fn add(db: &mut Db, events: &[EventId]) -> Result<i64> {
    let id = sqlx::query_scalar(
        "INSERT INTO event_outbox (keys, sequences, due_at)
         VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3)) RETURNING id",
    );
    Ok(id
        .bind(column(events, |event| event.key))
        .bind(column(events, |event| event.sequence))
        .bind(OUTBOX_LEASE_SECONDS)
        .fetch_one(db)
        .await?)
}

/// One row of the outbox. Its two arrays name the events pair by pair.
#[derive(FromRow)]
pub struct OutboxRow {
    pub id: i64,
    keys: Vec<Digest>,
    sequences: Vec<i64>,
}

impl OutboxRow {
    pub fn events(&self) -> Vec<EventId> {
        self.keys.iter().zip(&self.sequences).map(|(&key, &sequence)| EventId { key, sequence }).collect()
    }
}

/// Takes the row that has been due longest. Rows are found by being there, never by a cursor,
/// because ids commit out of order.
pub async fn claim(db: &mut Db) -> Result<Option<OutboxRow>> {
    let row = sqlx::query_as(
        "UPDATE event_outbox SET due_at = now() + make_interval(secs => $1)
         WHERE id = (SELECT id FROM event_outbox WHERE due_at <= now() ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
         RETURNING id, keys, sequences",
    )
    .bind(OUTBOX_LEASE_SECONDS)
    .fetch_optional(db)
    .await?;
    Ok(row)
}

/// Leaves only the events that are still to be published.
pub async fn narrow(db: &mut Db, id: i64, events: &[EventId]) -> Result<()> {
    let update = sqlx::query("UPDATE event_outbox SET keys = $2, sequences = $3 WHERE id = $1");
    update
        .bind(id)
        .bind(column(events, |event| event.key))
        .bind(column(events, |event| event.sequence))
        .execute(db)
        .await?;
    Ok(())
}

/// Removes published rows. `position` is the highest sequence that the stream gave, if it stored anything
/// new, and is noted so that a restored database can tell that it is behind.
pub async fn remove(db: &mut Db, ids: &[i64], position: Option<u64>) -> Result<()> {
    let remove = sqlx::query(
        "WITH published AS (DELETE FROM event_outbox WHERE id = ANY($1))
         INSERT INTO stream_positions SELECT $2, $3 WHERE $3 IS NOT NULL
         ON CONFLICT (stream) DO UPDATE SET sequence = $3",
    );
    remove.bind(ids).bind(Stream::Events.token()).bind(position.map(u64::cast_signed)).execute(db).await?;
    Ok(())
}

/// Returns when the row that has waited longest was queued.
pub async fn oldest(db: &mut Db) -> Result<Option<Time>> {
    Ok(sqlx::query_scalar("SELECT min(queued_at) FROM event_outbox").fetch_one(db).await?)
}
