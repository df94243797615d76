//! The broker delivers a stuck message every ten seconds. One that has not failed for three of those turns has
//! been worked since.

use super::{Db, Result, types::derive_from_row};
use crate::{
    contract::{StuckMessage, StuckMessages},
    domain::Digest,
};

const FAILS_WITHIN_SECONDS: f64 = 35.0;

pub async fn note(db: &mut Db, id: Digest, subject: &str, reason: &str) -> Result<()> {
    let sql = "INSERT INTO stuck_messages (id, subject, reason) VALUES ($1, $2, $3)
               ON CONFLICT (id) DO UPDATE SET reason = $3, tried_at = now()";
    sqlx::query(sql).bind(id).bind(subject).bind(reason).execute(db).await?;
    Ok(())
}

derive_from_row!(StuckMessage { subject, reason, since });

pub async fn current(db: &mut Db) -> Result<StuckMessages> {
    #[derive(sqlx::FromRow)]
    struct Oldest {
        total: i64,
        #[sqlx(flatten)]
        message: StuckMessage,
    }
    let sql = "SELECT count(*) OVER () AS total, subject, reason, since FROM stuck_messages
               WHERE tried_at > now() - make_interval(secs => $1) ORDER BY since LIMIT 1";
    let oldest: Option<Oldest> = sqlx::query_as(sql).bind(FAILS_WITHIN_SECONDS).fetch_optional(db).await?;
    let total = oldest.as_ref().map_or(0, |oldest| oldest.total);
    Ok(StuckMessages { total, oldest: oldest.map(|oldest| oldest.message) })
}

/// Forgets those that have been worked.
pub async fn prune(db: &mut Db) -> Result<u64> {
    let sql = "DELETE FROM stuck_messages WHERE tried_at < now() - make_interval(secs => $1)";
    Ok(sqlx::query(sql).bind(FAILS_WITHIN_SECONDS).execute(db).await?.rows_affected())
}

/// Forgets all. Those that are still stuck show again at their next turn.
pub async fn clear(db: &mut Db) -> Result<()> {
    sqlx::query("DELETE FROM stuck_messages").execute(db).await?;
    Ok(())
}
