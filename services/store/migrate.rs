use anyhow::{Context as _, ensure};
use sqlx::{
    Connection, Executor, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::{Db, POOL_NAME, Result, Store, StoreError, promptly};

/// What this release writes. Each session declares it, and the database refuses the writes of an earlier one.
pub const FORMAT: i32 = 2;

/// The migrations, in the order in which they run. A released one is never edited.
const MIGRATIONS: &[(&str, &str)] = &[
    ("queue", include_str!("migrations/0001_queue.sql")),
    ("tasks", include_str!("migrations/0002_tasks.sql")),
    ("reviewers", include_str!("migrations/0003_reviewers.sql")),
    ("recovery", include_str!("migrations/0004_recovery.sql")),
    ("traces", include_str!("migrations/0005_traces.sql")),
    ("timeline", include_str!("migrations/0006_timeline.sql")),
    ("format 2", include_str!("migrations/0007_format_2.sql")),
    ("arguments", include_str!("migrations/0008_arguments.sql")),
    ("results", include_str!("migrations/0009_results.sql")),
    ("claims", include_str!("migrations/0010_claims.sql")),
    ("gateways", include_str!("migrations/0011_gateways.sql")),
    ("sign-in", include_str!("migrations/0012_sign_in.sql")),
    ("quorums", include_str!("migrations/0013_quorums.sql")),
    ("taken", include_str!("migrations/0014_taken.sql")),
    ("scopes", include_str!("migrations/0015_scopes.sql")),
    ("history", include_str!("migrations/0016_history.sql")),
    ("mail", include_str!("migrations/0017_mail.sql")),
    ("schedules", include_str!("migrations/0018_schedules.sql")),
    ("snapshots", include_str!("migrations/0019_snapshots.sql")),
    ("occasions", include_str!("migrations/0020_occasions.sql")),
    ("redo and blocks", include_str!("migrations/0021_redo_and_blocks.sql")),
    ("lines", include_str!("migrations/0022_lines.sql")),
    ("growth", include_str!("migrations/0023_growth.sql")),
    ("patches", include_str!("migrations/0024_patches.sql")),
    ("copies", include_str!("migrations/0025_copies.sql")),
    ("pointers", include_str!("migrations/0026_pointers.sql")),
];

/// Frees the migration lock of a process that froze or vanished, which would keep all others from starting.
const SESSION_SETTINGS: &str =
    "SET idle_session_timeout = '10s'; SET idle_in_transaction_session_timeout = '10s'";

impl Store {
    pub async fn migrate(&self) -> anyhow::Result<()> {
        // A failed migration keeps its session lock, so the connection must not return to the pool.
        let mut db = self.connect_directly().await?;
        // A migration may take any time, so a start with nothing to migrate waits for none of this.
        if !promptly(is_migrated(&mut db)).await? {
            let mut migrator = Migrator::with_migrations(migrations().collect());
            // During a rolling deploy, an older binary meets the newer schema.
            migrator.set_ignore_missing(true);
            db.execute(SESSION_SETTINGS).await?;
            migrator.run(&mut db).await.context("cannot migrate the database")?;
            if self.scratch_schema.is_none() {
                end_earlier_sessions(&mut db).await?;
            }
        }
        Ok(db.close().await?)
    }

    pub async fn require_migrated(&self) -> anyhow::Result<()> {
        let mut db = self.connect_directly().await?;
        ensure!(
            promptly(is_migrated(&mut db)).await?,
            "the database is not migrated; run `draftgate migrate`"
        );
        Ok(db.close().await?)
    }
}

/// Fails if a later release has migrated the database, which then refuses this one's writes.
pub async fn require_known_format(db: &mut Db) -> Result<()> {
    let stored: i32 = sqlx::query_scalar("SELECT stored_format()").fetch_one(db).await?;
    if stored > FORMAT { Err(StoreError::LaterFormat(stored)) } else { Ok(()) }
}

/// A statement that was prepared before its table got a column fails for the rest of its session.
/// Running processes connect again by themselves.
async fn end_earlier_sessions(db: &mut Db) -> Result<()> {
    let end = sqlx::query(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND application_name = $1 AND usename = current_user
           AND backend_start < (SELECT max(installed_on + execution_time / 1000 * interval '1 microsecond') FROM _sqlx_migrations)",
    );
    end.bind(POOL_NAME).execute(db).await?;
    Ok(())
}

fn migrations() -> impl Iterator<Item = Migration> {
    (1..).zip(MIGRATIONS).map(|(version, &(name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    })
}

async fn is_migrated(db: &mut Db) -> Result<bool> {
    let has_table: bool =
        sqlx::query_scalar("SELECT to_regclass('_sqlx_migrations') IS NOT NULL").fetch_one(&mut *db).await?;
    if !has_table {
        return Ok(false);
    }
    let applied: Vec<Vec<u8>> =
        sqlx::query_scalar("SELECT checksum FROM _sqlx_migrations WHERE success").fetch_all(db).await?;
    Ok(migrations().all(|migration| applied.iter().any(|checksum| *checksum == *migration.checksum)))
}
