use super::{Db, Result};
use crate::domain::{Pause, Time};

const EVERY_KIND: &str = "*";
/// An advisory lock, because those are granted in turn: senders cannot starve a pause.
const GATE_LOCK: i64 = i64::from_be_bytes(*b"draftgat");

/// Holds the pauses still until the transaction ends. Taken after key locks. Whoever changes them
/// takes it alone, and approvals and delivery attempts share it.
pub async fn lock(db: &mut Db, alone: bool) -> Result<Vec<Pause>> {
    let sql =
        if alone { "SELECT pg_advisory_xact_lock($1)" } else { "SELECT pg_advisory_xact_lock_shared($1)" };
    sqlx::query(sql).bind(GATE_LOCK).execute(&mut *db).await?;
    all(db).await
}

pub async fn all(db: &mut Db) -> Result<Vec<Pause>> {
    let rows: Vec<(String, String, Time)> =
        sqlx::query_as("SELECT kind, paused_by, paused_at FROM pauses ORDER BY kind").fetch_all(db).await?;
    Ok(rows
        .into_iter()
        .map(|(kind, by, since)| Pause { kind: Some(kind).filter(|kind| kind != EVERY_KIND), by, since })
        .collect())
}

/// `given_at` is the broker's time of the command.
pub async fn pause(db: &mut Db, kind: Option<&str>, by: &str, now: Time, given_at: Time) -> Result<()> {
    let insert = sqlx::query(
        "INSERT INTO pauses (kind, paused_by, paused_at, given_nanos) VALUES ($1, $2, $3, $4)
         ON CONFLICT (kind) DO UPDATE SET given_nanos = greatest(pauses.given_nanos, $4)",
    );
    let insert = insert.bind(kind.unwrap_or(EVERY_KIND)).bind(by).bind(now);
    insert.bind(given_at.timestamp_nanos_opt()).execute(db).await?;
    Ok(())
}

/// No kind lifts every pause. A pause that was given later stays, though it was applied first.
pub async fn resume(db: &mut Db, kind: Option<&str>, given_at: Time) -> Result<()> {
    let delete = sqlx::query("DELETE FROM pauses WHERE ($1 IS NULL OR kind = $1) AND given_nanos <= $2");
    delete.bind(kind).bind(given_at.timestamp_nanos_opt()).execute(db).await?;
    Ok(())
}
