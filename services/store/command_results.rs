use std::collections::HashMap;

use sqlx::FromRow;
use uuid::Uuid;

use super::{Db, Result, insert::Insert};
use crate::domain::{Digest, Time};

#[derive(Clone, FromRow)]
pub struct StoredResult {
    /// A hash of the command, which tells a repeat from a reuse of its id.
    pub request: Digest,
    pub draft: Option<Uuid>,
    #[sqlx(rename = "result")]
    pub json: String,
}

#[derive(FromRow)]
struct ResultRow {
    id: String,
    #[sqlx(flatten)]
    stored: StoredResult,
}

pub async fn by_id(db: &mut Db, ids: &[&str]) -> Result<HashMap<String, StoredResult>> {
    let sql = "SELECT id, request, draft, result FROM command_results WHERE id = ANY($1)";
    let rows: Vec<ResultRow> = sqlx::query_as(sql).bind(ids).fetch_all(db).await?;
    Ok(rows.into_iter().map(|row| (row.id, row.stored)).collect())
}

/// A command that has just been decided.
pub struct Decided<'a> {
    pub id: &'a str,
    pub verb: &'a str,
    pub by: String,
    pub is_refused: bool,
}

/// Stores each command with its entry in `results`. It fails if another approver has just stored one of
/// the ids, and the retry then finds that result.
pub async fn add(
    db: &mut Db,
    commands: &[Decided<'_>],
    results: &HashMap<String, StoredResult>,
    now: Time,
) -> Result<()> {
    if commands.is_empty() {
        return Ok(());
    }
    Insert::new("command_results", commands)
        .column("id", |command| command.id)
        .column("request", |command| results[command.id].request)
        .column("draft", |command| results[command.id].draft)
        .column("result", |command| results[command.id].json.as_str())
        .column("verb", |command| command.verb)
        .column("given_by", |command| command.by.as_str())
        .column("is_refused", |command| command.is_refused)
        .computed("decided_at", "$", now)
        // A common order keeps writers from deadlocking.
        .query(|insert| insert + " ORDER BY 1")?
        .execute(db)
        .await?;
    Ok(())
}

/// Forgets up to `limit` old results, and returns how many.
pub async fn prune(db: &mut Db, cutoff: Time, limit: i64) -> Result<u64> {
    let delete = sqlx::query(
        "DELETE FROM command_results WHERE id = ANY(ARRAY(
             SELECT id FROM command_results WHERE decided_at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED))",
    );
    Ok(delete.bind(cutoff).bind(limit).execute(db).await?.rows_affected())
}
