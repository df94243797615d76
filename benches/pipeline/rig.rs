//! Fresh servers that keep what they acknowledge through a power cut, and one `serve` with all services.

use std::{
    env, fs,
    net::{SocketAddr, TcpListener},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::ensure;
use async_nats::jetstream::{self, stream::State};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgPool};
use tempfile::TempDir;
use uuid::Uuid;

use crate::{
    http::{Connection, request},
    report::Report,
    servers::Server,
    usage, workload,
};

pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Whether rigs leave the broker at its default, under which it syncs its disk only now and then.
pub static IS_UNSYNCED: AtomicBool = AtomicBool::new(false);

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
        // The disk must not still be busy with what the last measure wrote.
        nix::unistd::sync();
        // Not the system's temporary folder, which may be in memory and make fsync free.
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let address = free_address()?;
        let shipped = include_str!("../../deploy/helm/files/postgres.conf").replace(" = ", "=");
        let settings =
            Vec::from_iter(shipped.lines().filter(|line| !line.is_empty() && !line.starts_with('#')));
        let server = Server::postgres(directory.path(), address.port(), "bench", &settings)?;
        let url = format!("postgres://draftgate:bench@{address}/postgres?sslmode=disable");
        Ok(Self { pool: PgPool::connect(&url).await?, url, server, directory })
    }

    /// `selection` is what follows SELECT.
    pub async fn number(&self, selection: &str) -> anyhow::Result<u64> {
        let sql = AssertSqlSafe(format!("SELECT (SELECT {selection})::bigint"));
        Ok(sqlx::query_scalar::<_, i64>(sql).fetch_one(&self.pool).await? as u64)
    }
}

pub struct Rig {
    pub address: SocketAddr,
    pub client: async_nats::Client,
    pub jetstream: jetstream::Context,
    processes: Vec<Child>,
    nats_address: SocketAddr,
    nats: Server,
    pub database: Database,
}

/// Of Draftgate, Postgres and NATS.
pub type CpuSeconds = [Option<f64>; 3];

impl Rig {
    pub async fn start() -> anyhow::Result<Self> {
        let is_unsynced = IS_UNSYNCED.load(Ordering::Relaxed);
        Self::with_nats_settings(if is_unsynced { "" } else { "jetstream { sync_interval: always }" }).await
    }

    async fn with_nats_settings(settings: &str) -> anyhow::Result<Self> {
        let database = Database::start().await?;
        let nats_address = free_address()?;
        let nats = Server::nats(database.directory.path(), nats_address.port(), settings)?;
        fs::write(database.directory.path().join("draftgate.toml"), workload::config())?;
        let client = async_nats::connect(nats_address.to_string()).await?;
        let jetstream = jetstream::new(client.clone());
        let mut rig = Self {
            address: free_address()?,
            client,
            jetstream,
            processes: Vec::new(),
            nats_address,
            nats,
            database,
        };
        rig.serve(rig.address, &[]).await?;
        Ok(rig)
    }

    pub fn command(&self, name: &str) -> Command {
        let program = env::var_os("DRAFTGATE_BIN").unwrap_or(env!("CARGO_BIN_EXE_draftgate").into());
        let mut command = Command::new(program);
        command
            .arg(name)
            .env("DATABASE_URL", &self.database.url)
            .env("NATS_URL", self.nats_address.to_string())
            .env("DRAFTGATE_CONFIG", self.database.directory.path().join("draftgate.toml"))
            .env("DRAFTGATE_LOG", "warn")
            .env("GITHUB_WEBHOOK_SECRET", workload::GITHUB_SECRET)
            .stdout(Stdio::null());
        command
    }

    /// Gives its address and its process id.
    pub async fn add_replica(&mut self, service: &str) -> anyhow::Result<(SocketAddr, u32)> {
        let address = free_address()?;
        self.serve(address, &[service]).await?;
        Ok((address, self.processes[self.processes.len() - 1].id()))
    }

    /// Replaces the only `serve` with one that runs these services, or all if none is named.
    pub async fn restart(&mut self, services: &[&str]) -> anyhow::Result<()> {
        kill(Pid::from_raw(self.serve_id() as i32), Signal::SIGTERM)?;
        self.processes.remove(0).wait()?;
        self.serve(self.address, services).await
    }

    async fn serve(&mut self, address: SocketAddr, services: &[&str]) -> anyhow::Result<()> {
        let process = self.command("serve").args(services).arg(format!("--listen={address}")).spawn()?;
        self.processes.push(process);
        let probe =
            async || Connection::open(address).await?.call(&request("GET /readyz", "Accept: */*", "")).await;
        until(async || Ok(probe().await.is_ok())).await
    }

    pub async fn stream(&self, name: &str) -> anyhow::Result<State> {
        Ok(self.jetstream.get_stream(format!("DRAFTGATE_{name}")).await?.cached_info().state.clone())
    }

    /// The messages that the projector has yet to commit.
    pub async fn backlog(&self) -> anyhow::Result<u64> {
        let answer = self.client.request("$JS.API.CONSUMER.INFO.DRAFTGATE_INTAKE.projector", "".into());
        let info: Value = serde_json::from_slice(&answer.await?.payload)?;
        let counts = info["num_pending"].as_u64().zip(info["num_ack_pending"].as_u64());
        counts.map(|(waiting, in_hand)| waiting + in_hand).ok_or_else(|| anyhow::anyhow!("NATS says {info}"))
    }

    /// Until every message is projected, and every event and send published.
    pub async fn until_drained(&self) -> anyhow::Result<()> {
        let unpublished = "(SELECT count(*) FROM event_outbox) + (SELECT count(*) FROM message_outbox)";
        until(async || Ok(self.backlog().await? == 0 && self.database.number(unpublished).await? == 0)).await
    }

    /// Straight to the broker, which is far quicker than the projector.
    pub async fn publish(&self, messages: impl Iterator<Item = String>) -> anyhow::Result<()> {
        let mut acks = std::collections::VecDeque::new();
        for message in messages {
            acks.push_back(self.jetstream.publish("draftgate.intake.bench", message.into()).await?);
            if acks.len() > 200 {
                acks.pop_front().expect("it is not empty").await?;
            }
        }
        for ack in acks {
            ack.await?;
        }
        Ok(())
    }

    /// Creates a draft for each key, a hundred to a message.
    pub async fn create_drafts(&self, keys: std::ops::Range<u64>, body_bytes: usize) -> anyhow::Result<()> {
        let proposal = |key| workload::proposal(key, 1, &workload::body(key, body_bytes));
        let array = |first: u64| Vec::from_iter((first..keys.end.min(first + 100)).map(proposal)).join(",");
        self.publish(keys.clone().step_by(100).map(|first| format!("[{}]", array(first)))).await?;
        self.until_drained().await
    }

    /// Ids and revisions, from all over the table.
    pub async fn pending_drafts(&self, count: u64) -> anyhow::Result<Vec<(Uuid, i32)>> {
        let sql = "SELECT id, revision FROM drafts WHERE status = 'pending' ORDER BY key LIMIT $1";
        let drafts: Vec<_> = sqlx::query_as(sql).bind(count as i64).fetch_all(&self.database.pool).await?;
        ensure!(drafts.len() as u64 == count, "only {} drafts are pending", drafts.len());
        Ok(drafts)
    }

    pub fn serve_id(&self) -> u32 {
        self.processes[0].id()
    }

    pub fn cpu_seconds(&self) -> CpuSeconds {
        [Some(self.serve_id()), self.database.server.pid(), self.nats.pid()]
            .map(|pid| usage::cpu_seconds(pid?))
    }

    /// Adds each process's CPU seconds since `before`, times `factor`.
    pub fn report_cpu(
        &self,
        report: &mut Report,
        name: &str,
        before: CpuSeconds,
        factor: f64,
        unit: &'static str,
    ) {
        let processes = ["Draftgate", "Postgres", "NATS"].into_iter();
        for ((process, before), after) in processes.zip(before).zip(self.cpu_seconds()) {
            if let Some((before, after)) = before.zip(after) {
                report.add(format!("{name}: CPU in {process}"), (after - before) * factor, unit);
            }
        }
    }

    pub fn report_peak_memory(&self, report: &mut Report, name: &str) {
        if let Some(megabytes) = usage::peak_megabytes(self.serve_id()) {
            report.add(format!("{name}: peak memory of serve"), megabytes, "MB");
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        for process in &mut self.processes {
            _ = process.kill();
            _ = process.wait();
        }
    }
}

pub async fn until(mut holds: impl AsyncFnMut() -> anyhow::Result<bool>) -> anyhow::Result<()> {
    let started = Instant::now();
    while !holds().await? {
        ensure!(started.elapsed() < Duration::from_secs(900), "the pipeline has stalled");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}
