use std::collections::HashMap;

use uuid::Uuid;

use super::{Db, Result, column};
use crate::domain::{Digest, Time};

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

/// A command that has just been decided.
pub struct Decided<'a> {
    pub id: &'a str,
    pub verb: &'a str,
    pub by: String,
    pub is_refused: bool,
}

/// `results` holds that of each command. Fails if another approver has just stored one of the ids,
/// and the retry then finds it.
pub async fn add(
    db: &mut Db,
    commands: &[Decided<'_>],
    results: &HashMap<String, StoredResult>,
    now: Time,
) -> Result<()> {
    if commands.is_empty() {
        return Ok(());
    }
    sqlx::query(
        "INSERT INTO command_results (id, request, draft, result, verb, given_by, is_refused, decided_at)
         SELECT *, $8 FROM unnest($1, $2, $3, $4, $5, $6, $7) ORDER BY 1",
    )
    .bind(column(commands, |command| command.id))
    .bind(column(commands, |command| results[command.id].request))
    .bind(column(commands, |command| results[command.id].draft))
    .bind(column(commands, |command| results[command.id].json.as_str()))
    .bind(column(commands, |command| command.verb))
    .bind(column(commands, |command| command.by.as_str()))
    .bind(column(commands, |command| command.is_refused))
    .bind(now)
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
