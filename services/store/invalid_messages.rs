//! The messages in `outcomes` that have an invalid item. Each counts once, as it does for a replay.

use serde::Serialize;
use sqlx::FromRow;

use super::{Db, Result};
use crate::domain::{Digest, Time};

#[derive(Serialize, FromRow)]
pub struct SourceCount {
    pub source: String,
    pub messages: i64,
}

/// Counts the invalid messages of each source. The source with the most comes first.
pub async fn count_by_source(db: &mut Db) -> Result<Vec<SourceCount>> {
    let sql = "SELECT source, count(DISTINCT receipt) AS messages FROM outcomes WHERE outcome = 'invalid'
               GROUP BY source ORDER BY 2 DESC, source";
    Ok(sqlx::query_as(sql).fetch_all(db).await?)
}

/// A message with invalid items. The entity and the reason are those of the first one.
#[derive(Serialize, FromRow)]
pub struct InvalidMessage {
    pub receipt: Digest,
    pub source: String,
    pub received_at: Time,
    pub entity: Option<String>,
    pub reason: Option<String>,
    pub invalid_items: i64,
}

/// Lists the invalid messages, newest first.
pub async fn list(db: &mut Db, source: Option<&str>, offset: i64, limit: i64) -> Result<Vec<InvalidMessage>> {
    let select = sqlx::query_as(
        "SELECT receipt, source, page.received_at, entity, reason, items AS invalid_items FROM (
             SELECT received_at, receipt, min(place) AS place, count(*) AS items FROM outcomes
             WHERE outcome = 'invalid' AND ($1 IS NULL OR source = $1)
             GROUP BY received_at, receipt ORDER BY received_at DESC, receipt DESC OFFSET $2 LIMIT $3) page
         JOIN outcomes USING (receipt, place) ORDER BY page.received_at DESC, receipt DESC",
    );
    Ok(select.bind(source).bind(offset).bind(limit).fetch_all(db).await?)
}
