//! Each promotion of a standby starts a new timeline. The recovery note `timeline` holds the last one seen,
//! or `synchronous` while every commit waits for a standby, so that a promotion loses none.

use sqlx::FromRow;
use uuid::Uuid;

use super::{Db, Result, StoreError};

const SYNCHRONOUS: &str = "synchronous";

#[derive(FromRow)]
pub struct Timeline {
    id: String,
    is_synchronous: bool,
    noted: Option<String>,
}

impl Timeline {
    pub async fn read(db: &mut Db) -> Result<Self> {
        // The checkpoint has the new timeline only some time after the promotion.
        let timeline = sqlx::query_as(
            "SELECT greatest(timeline_id, min_recovery_end_timeline)::text AS id,
                 current_setting('synchronous_standby_names') <> ''
                     AND current_setting('synchronous_commit') NOT IN ('off', 'local') AS is_synchronous,
                 (SELECT value FROM recovery_notes WHERE name = 'timeline') AS noted
             FROM pg_control_checkpoint(), pg_control_recovery()",
        );
        Ok(timeline.fetch_one(db).await?)
    }

    /// Whether a standby that may have lacked the last commits was promoted since the note.
    pub fn may_have_lost_commits(&self) -> bool {
        self.noted.as_ref().is_some_and(|noted| noted != SYNCHRONOUS && *noted != self.id)
    }

    pub async fn note(&self, db: &mut Db) -> Result<()> {
        let value = if self.is_synchronous { SYNCHRONOUS } else { self.id.as_str() };
        if self.noted.as_deref() != Some(value) {
            let sql = "INSERT INTO recovery_notes VALUES ('timeline', $1) ON CONFLICT (name) DO UPDATE SET value = $1";
            sqlx::query(sql).bind(value).execute(db).await?;
        }
        Ok(())
    }
}

/// Fails from such a promotion until the new timeline is noted. A server that does not tell its timeline never
/// gets a note, and is not asked.
pub async fn require_no_promotion(db: &mut Db) -> Result<()> {
    let sql = "SELECT EXISTS (SELECT FROM recovery_notes WHERE name = 'timeline')";
    let has_note: bool = sqlx::query_scalar(sql).fetch_one(&mut *db).await?;
    if has_note && Timeline::read(db).await?.may_have_lost_commits() {
        Err(StoreError::Promoted)
    } else {
        Ok(())
    }
}

#[derive(FromRow)]
pub struct DueSend {
    pub id: Uuid,
    pub kind: String,
}

/// Lists the deliveries whose time has come, and for which no attempt is known to be under way.
pub async fn due_sends(db: &mut Db) -> Result<Vec<DueSend>> {
    let sql = "SELECT id, kind FROM tasks JOIN drafts ON id = draft WHERE job = 'deliver' AND NOT in_flight
               AND status || '' = 'approved' AND (send_due_at IS NULL OR send_due_at <= now())";
    Ok(sqlx::query_as(sql).fetch_all(db).await?)
}
