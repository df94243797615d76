//! The statements that people write by hand, prepared and autocommitted, under pgbench.

use std::process::Command;

use anyhow::{Context, ensure};
use sqlx::AssertSqlSafe;

use crate::{
    rig::Database,
    servers::postgres_programs,
    workload::{BODY_BYTES, KEYS, body},
};

const CLIENT_COUNTS: [u64; 2] = [8, 32];

const TABLES: &str = "
    CREATE TABLE seen (hash bytea PRIMARY KEY);
    CREATE TABLE drafts (
        id bigserial PRIMARY KEY, key bigint NOT NULL, status text NOT NULL DEFAULT 'pending',
        version bigint NOT NULL, revision integer NOT NULL DEFAULT 1, body text NOT NULL,
        expires_at timestamptz NOT NULL DEFAULT now() + '48h');
    CREATE UNIQUE INDEX ON drafts (key) WHERE status = 'pending'";

const EVENT: &str = r"
\set key random(1, :keys)
\set event random(1, 1000000000000000)
INSERT INTO seen VALUES (sha256(int8send(:event::bigint))) ON CONFLICT DO NOTHING;
SELECT id, version, body FROM drafts WHERE key = :key AND status = 'pending';
INSERT INTO drafts (key, version, body) VALUES (:key, :event, :body) ON CONFLICT (key) WHERE status = 'pending' DO UPDATE SET version = excluded.version, body = excluded.body, revision = drafts.revision + 1;
";

const APPROVAL: &str = r"
\set id :round * :clients + :client_id + 1
\set round :round + 1
UPDATE drafts SET status = 'approved' WHERE id = :id AND revision = 1 AND status = 'pending' AND expires_at > clock_timestamp() AND body IS NOT NULL;
";

pub async fn events_per_second() -> anyhow::Result<f64> {
    let mut best = 0f64;
    for clients in CLIENT_COUNTS {
        best = best.max(pgbench(&with_tables().await?, EVENT, clients, "--time=15")?);
    }
    Ok(best)
}

pub async fn milliseconds_per_event_alone() -> anyhow::Result<f64> {
    Ok(1000.0 / pgbench(&with_tables().await?, EVENT, 1, "--time=5")?)
}

pub async fn approvals_per_second(drafts: u64) -> anyhow::Result<f64> {
    let mut best = 0f64;
    for clients in CLIENT_COUNTS {
        let database = with_tables().await?;
        let body = body(0, BODY_BYTES);
        let fill = format!(
            "INSERT INTO drafts (key, version, body) SELECT generate_series(1, {drafts}), 1, '{body}'; ANALYZE"
        );
        sqlx::raw_sql(AssertSqlSafe(fill)).execute(&database.pool).await?;
        best =
            best.max(pgbench(&database, APPROVAL, clients, &format!("--transactions={}", drafts / clients))?);
        let left = database.number("count(*) FROM drafts WHERE status = 'pending'").await?;
        ensure!(left == 0, "the baseline left {left} drafts pending");
    }
    Ok(best)
}

async fn with_tables() -> anyhow::Result<Database> {
    let database = Database::start().await?;
    sqlx::raw_sql(TABLES).execute(&database.pool).await?;
    Ok(database)
}

/// Runs of the script in a second.
fn pgbench(database: &Database, script: &str, clients: u64, length: &str) -> anyhow::Result<f64> {
    let file = database.directory.path().join("script.sql");
    std::fs::write(&file, script)?;
    let variables =
        [format!("keys={KEYS}"), format!("clients={clients}"), format!("body={}", body(0, BODY_BYTES))];
    let output = Command::new(postgres_programs(None)?.join("pgbench"))
        .args(["--no-vacuum", "--protocol=prepared", "--jobs=2", "--define=round=0", length])
        .arg(format!("--client={clients}"))
        .args(variables.map(|variable| format!("--define={variable}")))
        .arg("--file")
        .arg(file)
        .arg(&database.url)
        .output()
        .context("cannot run pgbench")?;
    ensure!(output.status.success(), "pgbench failed: {}", String::from_utf8_lossy(&output.stderr));
    let report = String::from_utf8(output.stdout)?;
    let rate = report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
    rate.context("pgbench gave no rate")
}
