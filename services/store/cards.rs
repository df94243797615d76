use serde::Serialize;
use uuid::Uuid;

use super::{Db, Result};
use crate::domain::{Digest, Time};

pub struct Card {
    pub channel: String,
    pub posted_as: String,
    pub rendering: Digest,
    pub reminded_for: Option<Time>,
}

/// `None` until it is posted.
pub async fn get(db: &mut Db, draft: Uuid) -> Result<Option<Card>> {
    let sql = "SELECT channel, posted_as, rendering, reminded_for FROM cards WHERE draft = $1 AND posted_as IS NOT NULL";
    let row: Option<(String, String, Digest, Option<Time>)> =
        sqlx::query_as(sql).bind(draft).fetch_optional(db).await?;
    Ok(row.map(|(channel, posted_as, rendering, reminded_for)| Card {
        channel,
        posted_as,
        rendering,
        reminded_for,
    }))
}

pub async fn save(db: &mut Db, draft: Uuid, card: &Card) -> Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO cards (draft, channel, posted_as, rendering) VALUES ($1, $2, $3, $4)
         ON CONFLICT (draft) DO UPDATE SET channel = $2, posted_as = $3, rendering = $4, error = NULL, failed_at = NULL",
    );
    upsert.bind(draft).bind(&card.channel).bind(&card.posted_as).bind(card.rendering).execute(db).await?;
    Ok(())
}

pub async fn note_reminder(db: &mut Db, draft: Uuid, expiry: Time) -> Result<()> {
    sqlx::query("UPDATE cards SET reminded_for = $2 WHERE draft = $1")
        .bind(draft)
        .bind(expiry)
        .execute(db)
        .await?;
    Ok(())
}

/// Says whether the error is news.
pub async fn note_failure(db: &mut Db, draft: Uuid, error: &str) -> Result<bool> {
    let upsert = sqlx::query(
        "INSERT INTO cards (draft, error, failed_at) VALUES ($1, $2, now())
         ON CONFLICT (draft) DO UPDATE SET error = $2, failed_at = now() WHERE cards.error IS DISTINCT FROM $2",
    );
    Ok(upsert.bind(draft).bind(error).execute(db).await?.rows_affected() == 1)
}

#[derive(Serialize)]
pub struct Failure {
    pub draft: Uuid,
    pub kind: String,
    pub entity: String,
    pub failed_at: Time,
    pub error: String,
}

/// Newest first.
pub async fn failures(
    db: &mut Db,
    kinds: Option<Vec<&str>>,
    offset: i64,
    limit: i64,
) -> Result<Vec<Failure>> {
    let select = sqlx::query_as(
        "SELECT draft, kind, entity, failed_at, error FROM cards JOIN drafts ON id = draft
         WHERE failed_at IS NOT NULL AND ($1 IS NULL OR kind = ANY($1))
         ORDER BY failed_at DESC, draft DESC OFFSET $2 LIMIT $3",
    );
    let rows = select.bind(kinds).bind(offset).bind(limit).fetch_all(db).await?;
    let read = |(draft, kind, entity, failed_at, error)| Failure { draft, kind, entity, failed_at, error };
    Ok(rows.into_iter().map(read).collect())
}
