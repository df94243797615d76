use std::collections::HashSet;

use super::{Db, Result};
use crate::domain::{Digest, Time};

/// An identity includes its key, so the key's lock keeps the answer true until the commit.
pub async fn among(db: &mut Db, identities: &[Digest]) -> Result<HashSet<Digest>> {
    let sql = "SELECT identity FROM seen_events WHERE identity = ANY($1)";
    let seen: Vec<Digest> = sqlx::query_scalar(sql).bind(identities).fetch_all(db).await?;
    Ok(seen.into_iter().collect())
}

pub async fn add(db: &mut Db, identities: &[Digest], now: Time) -> Result<()> {
    if !identities.is_empty() {
        sqlx::query("INSERT INTO seen_events (identity, seen_at) SELECT unnest($1), $2")
            .bind(identities)
            .bind(now)
            .execute(db)
            .await?;
    }
    Ok(())
}

/// Forgets up to `limit` old items, and returns how many.
pub async fn prune(db: &mut Db, cutoff: Time, limit: i64) -> Result<u64> {
    let delete = sqlx::query(
        "DELETE FROM seen_events WHERE identity = ANY(ARRAY(
             SELECT identity FROM seen_events WHERE seen_at < $1 LIMIT $2 FOR UPDATE SKIP LOCKED))",
    );
    Ok(delete.bind(cutoff).bind(limit).execute(db).await?.rows_affected())
}
