//! Finds a pooler that gives one connection's transactions to different sessions.
//!
//! The format fence, the timeouts and the migration lock live in the session. And such a pooler hides a
//! failover, since writers compare the database with the broker when they have to connect again.

use std::collections::HashSet;

use sqlx::{Connection, Executor, Row};

use super::Store;

const ROUNDS: usize = 3;

#[derive(Debug, thiserror::Error)]
#[error(
    "DATABASE_URL leads to a pooler in transaction or statement mode, which loses the session's settings and \
     locks, and would hide a failover from the check against sending twice; set `pool_mode = session` for this \
     database, or connect to Postgres directly"
)]
pub struct SharedSessions;

impl Store {
    /// Checks that two connections each keep a session of their own. The outer error says that Postgres
    /// cannot be reached. This sets and prepares nothing, which a shared session would pass on to others.
    pub async fn try_sessions(&self) -> anyhow::Result<Result<(), SharedSessions>> {
        self.reach(async {
            let (first, second) = tokio::try_join!(self.open(), self.open())?;
            let (mut connections, mut seen) = ([first, second], HashSet::new());
            // Each asks twice in a row, since a pooler may hand out its sessions in turn.
            for index in [0, 0, 1, 1].repeat(ROUNDS) {
                let row = connections[index].fetch_one("SELECT pg_backend_pid()").await?;
                seen.insert((index, row.try_get::<i32, _>(0)?));
            }
            for db in connections {
                db.close().await?;
            }
            let sessions: HashSet<i32> = seen.iter().map(|(_, session)| *session).collect();
            Ok(if seen.len() == 2 && sessions.len() == 2 { Ok(()) } else { Err(SharedSessions) })
        })
        .await
    }
}
