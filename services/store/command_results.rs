//! The result of each command. Most hold a draft that the log holds too, and so only name that event.

use std::collections::HashMap;

use sqlx::FromRow;
use uuid::Uuid;

use super::{
    Db, Result, column, drafts,
    events::{self, EventId},
    insert::Insert,
};
use crate::{
    contract::CommandResult,
    domain::{CloudEvent, Digest, Draft, EventData, Time, json},
};

/// The `result` of a row that names an event.
const IN_THE_LOG: &str = "null";
const COPIES_AT_A_TIME: i64 = 100;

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
    event_sequence: Option<i64>,
}

pub async fn by_id(db: &mut Db, ids: &[&str]) -> Result<HashMap<String, StoredResult>> {
    let sql = "SELECT id, request, draft, result, event_sequence FROM command_results WHERE id = ANY($1)";
    let mut rows: Vec<ResultRow> = sqlx::query_as(sql).bind(ids).fetch_all(&mut *db).await?;
    fill_from_log(db, &mut rows).await?;
    Ok(rows.into_iter().map(|row| (row.id, row.stored)).collect())
}

/// A result whose event is lost or damaged still says that its command was applied.
async fn fill_from_log(db: &mut Db, rows: &mut [ResultRow]) -> Result<()> {
    let named: Vec<(Uuid, i64)> =
        rows.iter().filter_map(|row| row.stored.draft.zip(row.event_sequence)).collect();
    if named.is_empty() {
        return Ok(());
    }
    let headers = drafts::headers(db, &column(&named, |(draft, _)| *draft)).await?;
    let keys: HashMap<Uuid, Digest> = headers.into_iter().map(|header| (header.id, header.key)).collect();
    let wanted: Vec<EventId> = named
        .iter()
        .filter_map(|&(draft, sequence)| Some(EventId { key: *keys.get(&draft)?, sequence }))
        .collect();
    let mut logged: HashMap<(Uuid, i64), Draft> = HashMap::new();
    for stored in events::by_id(db, &wanted).await? {
        let event = serde_json::from_str::<CloudEvent<EventData>>(&stored.payload).ok();
        logged.extend(
            event.and_then(|event| event.data.draft).map(|draft| ((draft.id, stored.id.sequence), draft)),
        );
    }
    for row in rows {
        if let Some(event) = row.stored.draft.zip(row.event_sequence) {
            row.stored.json =
                json::to_string(&CommandResult::new(&row.id, None, logged.get(&event).cloned()));
        }
    }
    Ok(())
}

/// Gives the results of these drafts their own copies, so that they can outlast the drafts' events.
pub(super) async fn copy_from_log(db: &mut Db, drafts: &[Uuid]) -> Result<()> {
    let sql = "SELECT id, request, draft, result, event_sequence FROM command_results
               WHERE draft = ANY($1) AND event_sequence IS NOT NULL LIMIT $2";
    loop {
        let mut rows: Vec<ResultRow> =
            sqlx::query_as(sql).bind(drafts).bind(COPIES_AT_A_TIME).fetch_all(&mut *db).await?;
        if rows.is_empty() {
            return Ok(());
        }
        fill_from_log(db, &mut rows).await?;
        sqlx::query(
            "UPDATE command_results SET result = whole.result, event_sequence = NULL
             FROM unnest($1, $2) AS whole (id, result) WHERE command_results.id = whole.id",
        )
        .bind(column(&rows, |row| row.id.as_str()))
        .bind(column(&rows, |row| row.stored.json.as_str()))
        .execute(&mut *db)
        .await?;
    }
}

/// A command that has just been decided.
pub struct Decided<'a> {
    pub id: &'a str,
    pub verb: &'a str,
    pub by: String,
    pub is_refused: bool,
    /// The event of its draft's key that holds the draft of its result, if it was applied.
    pub event_sequence: Option<i64>,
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
        .column("result", |command| {
            command.event_sequence.map_or(results[command.id].json.as_str(), |_| IN_THE_LOG)
        })
        .column("event_sequence", |command| command.event_sequence)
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
