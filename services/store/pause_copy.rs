//! All pauses at one moment, as the broker keeps them.

use serde::{Deserialize, Serialize};

use super::{Db, Result, types::from_json};
use crate::domain::{Time, json};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct PauseCopy {
    pub version: i64,
    pub pauses: Vec<PauseRow>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct PauseRow {
    kind: String,
    paused_by: String,
    paused_at: Time,
    given_nanos: i64,
}

impl PauseCopy {
    /// Whether it holds a change that `other` has never had.
    pub fn is_ahead_of(&self, other: &Self) -> bool {
        self.version >= other.version && self != other
    }
}

/// It is one statement, so that the version is that of the rows.
pub async fn read(db: &mut Db) -> Result<PauseCopy> {
    let sql = r#"SELECT json_build_object('version', version,
                     'pauses', (SELECT coalesce(json_agg(pauses ORDER BY kind COLLATE "C"), '[]') FROM pauses))::text
                 FROM pause_version"#;
    let text: String = sqlx::query_scalar(sql).fetch_one(db).await?;
    Ok(from_json(&text)?)
}

pub async fn clear(db: &mut Db) -> Result<()> {
    sqlx::query("DELETE FROM pauses").execute(db).await?;
    Ok(())
}

/// Adds the copy's pauses, and makes the database's version the later one.
pub async fn restore(db: &mut Db, copy: &PauseCopy) -> Result<()> {
    let upsert = sqlx::query(
        "INSERT INTO pauses SELECT * FROM json_populate_recordset(NULL::pauses, $1::json)
         ON CONFLICT (kind) DO UPDATE SET paused_by = excluded.paused_by, paused_at = excluded.paused_at,
             given_nanos = greatest(pauses.given_nanos, excluded.given_nanos)",
    );
    upsert.bind(json::to_string(&copy.pauses)).execute(&mut *db).await?;
    let raise = sqlx::query("UPDATE pause_version SET version = greatest(version, $1 + 1)");
    raise.bind(copy.version).execute(db).await?;
    Ok(())
}
