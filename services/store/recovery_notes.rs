use super::{Db, Result, StoreError};

#[derive(Clone, Copy)]
pub enum Note {
    /// Present from when the database is found behind the broker until it has caught up.
    Behind,
    /// When the streams were created, as of the last search for lost sends.
    StreamsCreated,
    /// Names the last loss of EVENTS that this database already knows of.
    EventsLost,
    /// When the stream was created for which all copies were last queued.
    CopiesCreated,
}

impl Note {
    fn name(self) -> &'static str {
        match self {
            Self::Behind => "behind",
            Self::StreamsCreated => "streams_created",
            Self::EventsLost => "events_lost",
            Self::CopiesCreated => "copies_created",
        }
    }
}

pub async fn get(db: &mut Db, note: Note) -> Result<Option<String>> {
    let sql = "SELECT value FROM recovery_notes WHERE name = $1";
    Ok(sqlx::query_scalar(sql).bind(note.name()).fetch_optional(db).await?)
}

pub async fn set(db: &mut Db, note: Note, value: &str) -> Result<()> {
    let sql = "INSERT INTO recovery_notes VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
    sqlx::query(sql).bind(note.name()).bind(value).execute(db).await?;
    Ok(())
}

pub async fn clear(db: &mut Db, note: Note) -> Result<()> {
    sqlx::query("DELETE FROM recovery_notes WHERE name = $1").bind(note.name()).execute(db).await?;
    Ok(())
}

/// Stops every replica's writers until `rebuild --from-stream` has run, and gives the error for that.
pub async fn halt(db: &mut Db) -> Result<StoreError> {
    if get(db, Note::Behind).await?.is_none() {
        set(db, Note::Behind, "").await?;
    }
    Ok(StoreError::Behind)
}
