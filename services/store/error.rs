//! Why a call to the database failed, and whether trying again can help.

use super::migrate;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("Postgres: {0}")]
    Sql(sqlx::Error),
    #[error("Postgres did not answer in time")]
    TimedOut,
    #[error("a draft expired while it was being approved")]
    ApprovalOvertaken,
    #[error("the database is behind the broker, as after a restore; run `draftgate rebuild --from-stream`")]
    Behind,
    #[error("is read-only, as an old primary is after a failover")]
    ReadOnly,
    #[error("was promoted from a standby, and no approver has yet held the sends that this leaves in doubt")]
    Promoted,
    #[error("has format {0}, and this release knows only format {known}; upgrade this process", known = migrate::FORMAT)]
    LaterFormat(i32),
    #[error("cannot compare the database with the broker: {0:#}")]
    Unchecked(anyhow::Error),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::PoolTimedOut => Self::TimedOut,
            error => Self::Sql(error),
        }
    }
}

impl StoreError {
    /// Whether trying again with the same data cannot help.
    pub fn blames_data(&self) -> bool {
        // Cardinality, data exceptions, constraints and program limits.
        self.has_code(&["21", "22", "23", "54"]) || self.is_damage()
    }

    /// Whether the fault is in what is stored, so that the same work can succeed after a repair. A row that a later
    /// release wrote counts too.
    pub fn is_damage(&self) -> bool {
        // A writer holds its key's lock, so it breaks these only if the key's row disagrees with the log.
        const BROKEN_BY_A_WRONG_KEY: [&str; 2] = ["events_pkey", "one_pending_draft_per_key"];
        const CORRUPT_TABLE_OR_INDEX: [&str; 2] = ["XX001", "XX002"];
        match self {
            Self::Sql(sqlx::Error::Decode(_) | sqlx::Error::ColumnDecode { .. }) => true,
            Self::Sql(sqlx::Error::Database(error)) => {
                error.constraint().is_some_and(|name| BROKEN_BY_A_WRONG_KEY.contains(&name))
                    || self.has_code(&CORRUPT_TABLE_OR_INDEX)
            }
            _ => false,
        }
    }

    fn has_code(&self, prefixes: &[&str]) -> bool {
        let Self::Sql(sqlx::Error::Database(error)) = self else { return false };
        error.code().is_some_and(|code| prefixes.iter().any(|prefix| code.starts_with(prefix)))
    }
}
