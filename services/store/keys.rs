use futures_util::TryStreamExt;
use serde::Serialize;
use sqlx::{FromRow, Row};

use super::{Db, Result, column, insert::Insert, types::from_json};
use crate::domain::{Digest, Draft, KeyRecord, KeyState, Run, Status, Time, json};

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
    let mut rows = sqlx::query(
        "SELECT found.state, found.last_run, latest.* FROM unnest($1) AS wanted (key)
         JOIN LATERAL (SELECT * FROM keys WHERE key = wanted.key AND state IS NOT NULL LIMIT 1) found ON true
         LEFT JOIN LATERAL (SELECT * FROM drafts WHERE id = found.latest_draft LIMIT 1) latest ON true",
    )
    .bind(keys)
    .fetch(db);
    let mut records = Vec::with_capacity(keys.len());
    while let Some(row) = &rows.try_next().await? {
        let mut record = KeyRecord::new(from_json(row.try_get("state")?)?);
        record.last_run = row.try_get("last_run")?;
        if row.try_get::<Option<uuid::Uuid>, _>("id")?.is_some() {
            record.add_draft(Draft::from_row(row)?);
        }
        records.push(record);
    }
    Ok(records)
}

pub async fn save(db: &mut Db, states: &[&KeyState]) -> Result<()> {
    let insert = Insert::new("keys", states)
        .column("key", |state| state.id)
        .column("latest_draft", |state| state.latest_draft)
        .column("listed_by", |state| state.listing().map(|listing| listing.source.as_str()))
        .column("listed_since", |state| state.listing().map(|listing| listing.since))
        .column("state", json::to_string);
    let changes = insert.assignments_except(&["key"]);
    insert.query(|insert| format!("{insert} ON CONFLICT (key) DO UPDATE SET {changes}"))?.execute(db).await?;
    Ok(())
}

/// The keys must be locked.
pub async fn save_last_runs(db: &mut Db, runs: &[(Digest, Run)]) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    let update = sqlx::query(
        "UPDATE keys SET last_run = seen.run FROM unnest($1, $2) AS seen (key, run)
         WHERE keys.key = ANY($1) AND keys.key = seen.key AND last_run IS DISTINCT FROM seen.run",
    );
    update.bind(column(runs, |(key, _)| *key)).bind(column(runs, |(_, run)| *run)).execute(db).await?;
    Ok(())
}

/// Lists the next keys that the source's earlier snapshots listed, and that no run has from this one on.
pub async fn missing_from(
    db: &mut Db,
    source: &str,
    run: Run,
    after: Option<Digest>,
    limit: i64,
) -> Result<Vec<Digest>> {
    let select = sqlx::query_scalar(
        "SELECT key FROM keys WHERE listed_by = $1 AND listed_since < $2 AND (last_run IS NULL OR last_run < $2)
           AND ($3 IS NULL OR key > $3) ORDER BY key LIMIT $4",
    );
    Ok(select.bind(source).bind(run).bind(after).bind(limit).fetch_all(db).await?)
}

/// A key that a snapshot would lack, with its latest draft unless that was pruned.
#[derive(FromRow, Serialize)]
pub struct LackedKey {
    /// How many such keys there are.
    pub total: i64,
    pub kind: Option<String>,
    pub entity: Option<String>,
    pub status: Option<Status>,
}

/// Lists the first keys that a run would lack if it listed only `kept`, those with something to withdraw first.
pub async fn lacked_by(
    db: &mut Db,
    source: &str,
    run: Run,
    kept: &[Digest],
    limit: i64,
) -> Result<Vec<LackedKey>> {
    let select = sqlx::query_as(
        "SELECT count(*) OVER () AS total, kind, entity, status FROM keys LEFT JOIN drafts ON id = latest_draft
         WHERE listed_by = $1 AND listed_since < $2 AND (last_run IS NULL OR last_run < $2)
           AND keys.key NOT IN (SELECT unnest($3))
         ORDER BY status IN ('pending', 'approved', 'failed') DESC NULLS LAST, entity LIMIT $4",
    );
    Ok(select.bind(source).bind(run).bind(kept).bind(limit).fetch_all(db).await?)
}

/// A row as it is stored, readable even when its state is damaged.
#[derive(FromRow)]
pub struct StoredKey {
    pub key: Digest,
    pub latest_draft: Option<uuid::Uuid>,
    pub listed_by: Option<String>,
    pub listed_since: Option<Run>,
    pub state: String,
}

impl StoredKey {
    /// Gives `None` if the state cannot be read, or the columns that repeat it say otherwise.
    pub fn sound_state(&self) -> Option<KeyState> {
        serde_json::from_str::<KeyState>(&self.state).ok().filter(|state| {
            let listing = state.listing().map(|listing| (&listing.source, listing.since)).unzip();
            state.latest_draft == self.latest_draft && listing == (self.listed_by.as_ref(), self.listed_since)
        })
    }
}

pub async fn stored(db: &mut Db, keys: &[Digest]) -> Result<Vec<StoredKey>> {
    let sql = "SELECT key, latest_draft, listed_by, listed_since, state FROM keys WHERE key = ANY($1) AND state IS NOT NULL";
    Ok(sqlx::query_as(sql).bind(keys).fetch_all(db).await?)
}

pub async fn forget_state(db: &mut Db, keys: &[Digest]) -> Result<()> {
    sqlx::query("UPDATE keys SET state = NULL, latest_draft = NULL, listed_by = NULL, listed_since = NULL WHERE key = ANY($1)")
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
