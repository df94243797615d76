//! Fresh servers with their default durability, and one `serve` with all services.

use std::{
    fs,
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Child, Command},
    time::{Duration, Instant},
};

use anyhow::ensure;
use sqlx::{AssertSqlSafe, PgPool};
use tempfile::TempDir;

use crate::{servers::Server, usage};

pub const SOURCE_TOKEN: &str = "bench-source";

fn free_address() -> anyhow::Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

pub struct Database {
    pub pool: PgPool,
    pub url: String,
    server: Server,
    pub directory: TempDir,
}

impl Database {
    pub async fn start() -> anyhow::Result<Self> {
        // Not the system's temporary folder, which may be in memory and make fsync free.
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let address = free_address()?;
        let server = Server::postgres(directory.path(), address.port(), "bench", &[])?;
        let url = format!("postgres://draftgate:bench@{address}/postgres?sslmode=disable");
        Ok(Self { pool: PgPool::connect(&url).await?, url, server, directory })
    }
}

pub struct Rig {
    pub address: SocketAddr,
    serve: Child,
    jetstream: async_nats::jetstream::Context,
    nats: Server,
    database: Database,
}

impl Rig {
    pub async fn start() -> anyhow::Result<Self> {
        let database = Database::start().await?;
        let (address, nats_address) = (free_address()?, free_address()?);
        let nats = Server::nats(database.directory.path(), nats_address.port(), "")?;
        let config = database.directory.path().join("draftgate.toml");
        fs::write(&config, format!("[sources.bench]\ntoken = '{SOURCE_TOKEN}'"))?;
        let serve = Command::new(env!("CARGO_BIN_EXE_draftgate"))
            .args([
                "serve",
                "--log-level=warn",
                "--listen",
                &address.to_string(),
                "--database-url",
                &database.url,
            ])
            .args(["--nats-url", &nats_address.to_string(), "--config"])
            .arg(config)
            .spawn()?;
        let jetstream = async_nats::jetstream::new(async_nats::connect(nats_address.to_string()).await?);
        let rig = Self { address, serve, jetstream, nats, database };
        until(async || {
            Ok(TcpStream::connect(address).is_ok()
                && rig.jetstream.get_stream("DRAFTGATE_SENDS").await.is_ok())
        })
        .await?;
        Ok(rig)
    }

    pub async fn until_published(&self, events: u64) -> anyhow::Result<()> {
        until(async || {
            Ok(self.jetstream.get_stream("DRAFTGATE_EVENTS").await?.cached_info().state.messages >= events)
        })
        .await
    }

    pub async fn count(&self, from: &str) -> anyhow::Result<u64> {
        let count: i64 = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM {from}")))
            .fetch_one(&self.database.pool)
            .await?;
        Ok(count as u64)
    }

    /// Of Draftgate, Postgres and NATS.
    pub fn cpu_seconds(&self) -> [Option<f64>; 3] {
        [Some(self.serve.id()), self.database.server.pid(), self.nats.pid()]
            .map(|pid| usage::cpu_seconds(pid?))
    }

    pub fn print_usage(&self, before: [Option<f64>; 3], events: u64) {
        for ((name, before), after) in
            ["Draftgate", "Postgres", "NATS"].into_iter().zip(before).zip(self.cpu_seconds())
        {
            if let Some((before, after)) = before.zip(after) {
                println!("  CPU of {name}: {:.0} µs per event", (after - before) * 1e6 / events as f64);
            }
        }
        if let Some(megabytes) = usage::peak_megabytes(self.serve.id()) {
            println!("  peak memory of serve: {megabytes:.0} MB");
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        _ = self.serve.kill();
        _ = self.serve.wait();
    }
}

async fn until(mut holds: impl AsyncFnMut() -> anyhow::Result<bool>) -> anyhow::Result<()> {
    let started = Instant::now();
    while !holds().await? {
        ensure!(started.elapsed() < Duration::from_secs(600), "the pipeline has stalled");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
