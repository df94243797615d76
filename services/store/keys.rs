use sqlx::{FromRow, Row};

use super::{Db, Result, insert::Insert, types::from_json};
use crate::domain::{Digest, Draft, KeyRecord, KeyState, Time, json};

/// Inserts or locks the rows, in one order for every writer. Gives the time at which all were held.
pub async fn lock(db: &mut Db, keys: &[Digest]) -> Result<Time> {
    let locked_at = sqlx::query_scalar(
        "WITH locking AS (
             INSERT INTO keys (key) SELECT DISTINCT key FROM unnest($1) AS wanted (key) ORDER BY key
             ON CONFLICT (key) DO UPDATE SET state = keys.state WHERE false RETURNING key)
         SELECT clock_timestamp(), count(*) FROM locking",
    );
    Ok(locked_at.bind(keys).fetch_one(db).await?)
}

/// Loads those of the keys that have a state, each with its latest draft.
pub async fn load(db: &mut Db, keys: &[Digest]) -> Result<Vec<KeyRecord>> {
    // The limits keep the planner to one index probe for each key, whatever its statistics say.
    let rows = sqlx::query(
        "SELECT found.state, latest.* FROM unnest($1) AS wanted (key)
         JOIN LATERAL (SELECT * FROM keys WHERE key = wanted.key AND state IS NOT NULL LIMIT 1) found ON true
         LEFT JOIN LATERAL (SELECT * FROM drafts WHERE id = found.latest_draft LIMIT 1) latest ON true",
    )
    .bind(keys)
    .fetch_all(db)
    .await?;
    let mut records = Vec::with_capacity(rows.len());
    for row in &rows {
        let mut record = KeyRecord::new(from_json(row.try_get("state")?)?);
        if row.try_get::<Option<uuid::Uuid>, _>("id")?.is_some() {
            record.drafts.push(Draft::from_row(row)?);
        }
        records.push(record);
    }
    Ok(records)
}

pub async fn save(db: &mut Db, states: &[&KeyState]) -> Result<()> {
    Insert::new("keys", states)
        .column("key", |state| state.id)
        .column("latest_draft", |state| state.latest_draft)
        .column("state", json::to_string)
        .query(|insert| insert + " ON CONFLICT (key) DO UPDATE SET latest_draft = excluded.latest_draft, state = excluded.state")?
    .execute(db)
    .await?;
    Ok(())
}

/// A row as it is stored, readable even when its state is damaged.
#[derive(FromRow)]
pub struct StoredKey {
    pub key: Digest,
    pub latest_draft: Option<uuid::Uuid>,
    pub state: String,
}

pub async fn stored(db: &mut Db, keys: &[Digest]) -> Result<Vec<StoredKey>> {
    let sql = "SELECT key, latest_draft, state FROM keys WHERE key = ANY($1) AND state IS NOT NULL";
    Ok(sqlx::query_as(sql).bind(keys).fetch_all(db).await?)
}

pub async fn forget_state(db: &mut Db, keys: &[Digest]) -> Result<()> {
    sqlx::query("UPDATE keys SET state = NULL, latest_draft = NULL WHERE key = ANY($1)")
        .bind(keys)
        .execute(db)
        .await?;
    Ok(())
}

/// Lists the next keys that appear in `events`, `keys` or `drafts`.
pub async fn known_after(db: &mut Db, after: Option<Digest>, limit: i64) -> Result<Vec<Digest>> {
    let keys = sqlx::query_scalar(
        "(SELECT key FROM keys WHERE key > $1 ORDER BY key LIMIT $2)
         UNION (SELECT DISTINCT key FROM drafts WHERE key > $1 ORDER BY key LIMIT $2)
         UNION (SELECT DISTINCT key FROM events WHERE key > $1 ORDER BY key LIMIT $2)
         ORDER BY key LIMIT $2",
    );
    let after = after.map_or_else(Vec::new, |key| key.0.to_vec());
    Ok(keys.bind(after).bind(limit).fetch_all(db).await?)
}
