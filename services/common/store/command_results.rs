use std::collections::HashMap;

use uuid::Uuid;

use super::{Db, Result, column};
use crate::common::domain::{Digest, Time};

#[derive(Clone)]
pub struct StoredResult {
    /// A hash of the command, which tells a repeat from a reuse of its id.
    pub request: Digest,
    pub draft: Option<Uuid>,
    pub json: String,
}

pub async fn by_id(db: &mut Db, ids: &[&str]) -> Result<HashMap<String, StoredResult>> {
    let sql = "SELECT id, request, draft, result FROM command_results WHERE id = ANY($1)";
    let rows: Vec<(String, Digest, Option<Uuid>, String)> =
        sqlx::query_as(sql).bind(ids).fetch_all(db).await?;
    Ok(rows
        .into_iter()
        .map(|(id, request, draft, json)| (id, StoredResult { request, draft, json }))
        .collect())
}

/// Fails if another approver has just stored one of the ids, and the retry then finds it.
pub async fn add(db: &mut Db, results: &[(&str, &StoredResult)], now: Time) -> Result<()> {
    if results.is_empty() {
        return Ok(());
    }
    sqlx::query("INSERT INTO command_results (id, request, draft, result, decided_at) SELECT *, $5 FROM unnest($1, $2, $3, $4) ORDER BY 1")
        .bind(column(results, |(id, _)| *id))
        .bind(column(results, |(_, result)| result.request))
        .bind(column(results, |(_, result)| result.draft))
        .bind(column(results, |(_, result)| result.json.as_str()))
        .bind(now)
        .execute(db)
        .await?;
    Ok(())
}

/// When each of a draft's last refusals was given, and its result.
pub async fn refused_for(db: &mut Db, draft: Uuid, limit: i64) -> Result<Vec<(Time, String)>> {
    let sql = "SELECT decided_at, result FROM command_results WHERE draft = $1 AND result::json ->> 'applied' = 'false'
               ORDER BY decided_at DESC LIMIT $2";
    Ok(sqlx::query_as(sql).bind(draft).bind(limit).fetch_all(db).await?)
}

/// Forgets up to `limit` old results, and returns how many.
pub async fn prune(db: &mut Db, cutoff: Time, limit: i64) -> Result<u64> {
    let delete = sqlx::query(
        "DELETE FROM command_results WHERE id = ANY(ARRAY(
             SELECT id FROM command_results WHERE decided_at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED))",
    );
    Ok(delete.bind(cutoff).bind(limit).execute(db).await?.rows_affected())
}
