use anyhow::{Context as _, ensure};
use sqlx::{
    Connection, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::Store;

/// In order. A released migration is never edited.
const MIGRATIONS: &[(&str, &str)] = &[
    ("queue", include_str!("migrations/0001_queue.sql")),
    ("tasks", include_str!("migrations/0002_tasks.sql")),
    ("reviewers", include_str!("migrations/0003_reviewers.sql")),
    ("recovery", include_str!("migrations/0004_recovery.sql")),
    ("traces", include_str!("migrations/0005_traces.sql")),
];

impl Store {
    pub async fn migrate(&self) -> anyhow::Result<()> {
        let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, sql))| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        let mut migrator = Migrator::with_migrations(migrations.collect());
        // During a rolling deploy, an older binary meets the newer schema.
        migrator.set_ignore_missing(true);
        // A failed migration keeps its session lock, so the connection must not return to the pool.
        let mut db = self.connect_directly().await?;
        migrator.run(&mut db).await.context("cannot migrate the database")?;
        Ok(db.close().await?)
    }

    pub async fn require_migrated(&self) -> anyhow::Result<()> {
        let mut db = self.connect_directly().await?;
        let has_table: bool = sqlx::query_scalar("SELECT to_regclass('_sqlx_migrations') IS NOT NULL")
            .fetch_one(&mut db)
            .await?;
        let applied: i64 = match has_table {
            true => {
                sqlx::query_scalar("SELECT count(*) FROM _sqlx_migrations WHERE success")
                    .fetch_one(&mut db)
                    .await?
            }
            false => 0,
        };
        ensure!(applied >= MIGRATIONS.len() as i64, "the database is not migrated; run `draftgate migrate`");
        Ok(db.close().await?)
    }
}
