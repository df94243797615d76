//! The statements that find and blank one entity's text outside `drafts`.

use std::collections::HashSet;

use futures_util::TryStreamExt;
use sqlx::{FromRow, Row};
use uuid::Uuid;

use super::{Db, Result, column, events, files, types::from_json};
use crate::{
    contract::CommandResult,
    domain::{CloudEvent, Digest, EventData, json},
};

const ROWS_AT_A_TIME: i64 = 200;

/// What the database knows to be an entity's.
#[derive(Default)]
pub struct Belongings {
    pub keys: HashSet<Digest>,
    /// It includes drafts that have been pruned.
    pub drafts: HashSet<Uuid>,
}

/// Finds the entity's keys and drafts, or with `source` only those that this source has used. Each table
/// has a retention of its own, so any one of them may be the last to name the entity.
pub async fn belongings(db: &mut Db, entity: &str, source: Option<&str>) -> Result<Belongings> {
    let sql = "SELECT key, id FROM drafts WHERE entity = $1 AND ($2 IS NULL OR source = $2)
        UNION SELECT key, draft FROM outcomes WHERE entity = $1 AND ($2 IS NULL OR source = $2) AND key IS NOT NULL";
    let rows: Vec<(Digest, Option<Uuid>)> =
        sqlx::query_as(sql).bind(entity).bind(source).fetch_all(&mut *db).await?;
    let mut found = Belongings {
        keys: rows.iter().map(|(key, _)| *key).collect(),
        drafts: rows.iter().filter_map(|(_, draft)| *draft).collect(),
    };
    let sql = "SELECT result FROM command_results WHERE draft IS NOT NULL AND strpos(result, $1) > 0";
    let field = format!(r#""entity":{}"#, json::to_string(&entity));
    let mut results = sqlx::query_scalar::<_, String>(sql).bind(field).fetch(db);
    while let Some(result) = results.try_next().await? {
        let Some(draft) = from_json::<CommandResult>(&result)?.draft else { continue };
        if draft.entity == entity && source.is_none_or(|source| source == draft.source) {
            found.keys.insert(draft.key);
            found.drafts.insert(draft.id);
        }
    }
    Ok(found)
}

#[derive(FromRow)]
pub struct Addressee {
    pub source: String,
    pub entity: String,
    pub recipient: String,
}

/// Finds the drafts whose `to`, `cc`, `bcc` or `reply_to` holds the text, in upper or lower case.
pub async fn addressed_to(db: &mut Db, text: &str) -> Result<Vec<Addressee>> {
    let sql =
        "SELECT DISTINCT source, entity, named AS recipient FROM drafts, unnest(ARRAY[recipient, cc, bcc, reply_to]) AS named
         WHERE strpos(lower(named), lower($1)) > 0";
    Ok(sqlx::query_as(sql).bind(text).fetch_all(db).await?)
}

/// Blanks the key's events up to `last_sequence`. Gives the drafts that they name, pruned ones too.
pub async fn blank_history(db: &mut Db, key: Digest, last_sequence: i64) -> Result<Vec<Uuid>> {
    events::make_whole(db, &[key]).await?;
    let (mut after, mut drafts) = (0, Vec::<Uuid>::new());
    loop {
        let sql = "SELECT payload FROM events WHERE key = $1 AND sequence > $2 AND sequence <= $3 ORDER BY sequence LIMIT $4";
        let rows = sqlx::query(sql)
            .bind(key)
            .bind(after)
            .bind(last_sequence)
            .bind(ROWS_AT_A_TIME)
            .fetch_all(&mut *db)
            .await?;
        let blank = |row: &sqlx::postgres::PgRow| {
            let event: CloudEvent<EventData> = from_json(row.try_get("payload")?)?;
            Ok(CloudEvent { data: event.data.without_text(), ..event })
        };
        let events = rows.iter().map(blank).collect::<Result<Vec<_>>>()?;
        let Some(last) = events.last() else { return Ok(drafts) };
        after = last.sequence;
        drafts.extend(events.iter().filter_map(|event| Some(event.data.draft.as_ref()?.id)));
        drafts.extend(events.iter().flat_map(|event| &event.data.pruned));
        drafts.dedup();
        sqlx::query(
            "UPDATE events SET payload = blank.payload FROM unnest($2, $3) AS blank (sequence, payload)
             WHERE key = $1 AND events.sequence = blank.sequence",
        )
        .bind(key)
        .bind(column(&events, |event| event.sequence))
        .bind(column(&events, json::to_string))
        .execute(&mut *db)
        .await?;
    }
}

/// A stored command result, which holds a copy of its draft.
#[derive(FromRow)]
struct Quotation {
    id: String,
    result: String,
}

/// Blanks or drops all that quotes the drafts, outside the log.
pub async fn blank_quotations(db: &mut Db, drafts: &[Uuid]) -> Result<()> {
    files::erase(db, drafts).await?;
    let sql = "SELECT id, result FROM command_results WHERE draft = ANY($1) AND event_sequence IS NULL";
    let results: Vec<Quotation> = sqlx::query_as(sql).bind(drafts).fetch_all(&mut *db).await?;
    let blank = |stored: &Quotation| {
        let result: CommandResult = from_json(&stored.result)?;
        let draft = result.draft.map(|draft| draft.without_text());
        Ok(json::to_string(&CommandResult { draft, detail: None, ..result }))
    };
    sqlx::query(
        "WITH work AS (DELETE FROM tasks WHERE job IN ('write', 'deliver') AND draft = ANY($3)),
             chat AS (UPDATE cards SET error = '[erased]' WHERE draft = ANY($3) AND error IS NOT NULL),
             held AS (DELETE FROM held_sends WHERE draft = ANY($3)),
             unsent AS (DELETE FROM message_outbox WHERE CASE WHEN is_send THEN id ELSE (convert_from(payload, 'UTF8')::json ->> 'draft')::uuid END = ANY($3))
         UPDATE command_results SET result = blank.result FROM unnest($1, $2) AS blank (id, result) WHERE command_results.id = blank.id",
    )
    .bind(column(&results, |stored| stored.id.as_str()))
    .bind(results.iter().map(blank).collect::<Result<Vec<_>>>()?)
    .bind(drafts)
    .execute(db)
    .await?;
    Ok(())
}

/// Blanks the reasons of the entity's outcomes, which can quote it, and drops its kept messages.
/// Gives the receipts of its messages.
pub async fn blank_outcomes(
    db: &mut Db,
    entity: &str,
    source: Option<&str>,
    keys: &[Digest],
) -> Result<Vec<Digest>> {
    let receipts = sqlx::query_scalar(
        "WITH blanked AS (UPDATE outcomes SET reason = NULL
                 WHERE entity = $1 AND ($2 IS NULL OR source = $2 OR key = ANY($3)) RETURNING receipt),
             kept AS (DELETE FROM kept_messages WHERE receipt IN (SELECT receipt FROM blanked))
         SELECT DISTINCT receipt FROM blanked",
    );
    Ok(receipts.bind(entity).bind(source).bind(keys).fetch_all(db).await?)
}

/// Finds the receipts of kept messages that hold the text somewhere, whatever the case of its ASCII letters.
pub async fn kept_mentioning(db: &mut Db, text: &str) -> Result<Vec<Digest>> {
    let sql = "SELECT receipt FROM kept_messages WHERE strpos(lower(encode(payload, 'escape')), lower(encode($1, 'escape'))) > 0";
    Ok(sqlx::query_scalar(sql).bind(text.as_bytes()).fetch_all(db).await?)
}

/// Drops the kept copies of the messages, and the reasons of those of their items that name no entity.
pub async fn forget_messages(db: &mut Db, receipts: &[Digest]) -> Result<()> {
    let delete = sqlx::query(
        "WITH blanked AS (UPDATE outcomes SET reason = NULL WHERE receipt = ANY($1) AND entity IS NULL)
         DELETE FROM kept_messages WHERE receipt = ANY($1)",
    );
    delete.bind(receipts).execute(db).await?;
    Ok(())
}
