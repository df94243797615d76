//! Three autocommitted statements for each event, prepared, under pgbench.

use std::process::Command;

use anyhow::{Context, ensure};

use crate::{KEYS, body, rig::Database, servers::postgres_programs};

const SECONDS: &str = "15";

const TABLES: &str = "
    CREATE TABLE seen (hash bytea PRIMARY KEY);
    CREATE TABLE drafts (
        id bigserial PRIMARY KEY, key bigint NOT NULL, status text NOT NULL DEFAULT 'pending',
        version bigint NOT NULL, revision integer NOT NULL DEFAULT 1, body text NOT NULL);
    CREATE UNIQUE INDEX ON drafts (key) WHERE status = 'pending'";

const SCRIPT: &str = r"
\set key random(1, :keys)
\set event random(1, 1000000000000000)
INSERT INTO seen VALUES (sha256(int8send(:event::bigint))) ON CONFLICT DO NOTHING;
SELECT id, version, body FROM drafts WHERE key = :key AND status = 'pending';
INSERT INTO drafts (key, version, body) VALUES (:key, :event, :body) ON CONFLICT (key) WHERE status = 'pending' DO UPDATE SET version = excluded.version, body = excluded.body, revision = drafts.revision + 1;
";

/// The best rate among these numbers of clients.
pub async fn events_per_second(client_counts: &[u32]) -> anyhow::Result<f64> {
    let mut best = 0f64;
    for clients in client_counts {
        let database = Database::start().await?;
        sqlx::raw_sql(TABLES).execute(&database.pool).await?;
        let script = database.directory.path().join("event.sql");
        std::fs::write(&script, SCRIPT)?;
        let output = Command::new(postgres_programs(None)?.join("pgbench"))
            .args(["--no-vacuum", "--protocol=prepared", "--jobs=2", "--time", SECONDS])
            .args([
                format!("--client={clients}"),
                format!("--define=keys={KEYS}"),
                format!("--define=body={}", body(0)),
            ])
            .arg("--file")
            .arg(script)
            .arg(&database.url)
            .output()
            .context("cannot run pgbench")?;
        ensure!(output.status.success(), "pgbench failed: {}", String::from_utf8_lossy(&output.stderr));
        let report = String::from_utf8(output.stdout)?;
        let rate =
            report.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
        best = best.max(rate.context("pgbench gave no rate")?);
    }
    Ok(best)
}
