use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use nix::{sys::signal::kill, unistd::Pid};
use sqlx::{AssertSqlSafe, Connection, PgConnection, postgres::PgConnectOptions};
use tempfile::TempDir;

use super::{Output, Process, draftgate, servers::Server};

const USERS: &str = r#"
[sources.crm]
token = "crm-token"
[users.support]
token = "reviewer-token"
role = "reviewer"
[users.operator]
token = "admin-token"
role = "admin"
"#;

/// Below the range that the kernel hands to outgoing connections, which could take it meanwhile.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let port =
            (12_000 + (std::process::id() * 499 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

fn start_postgres(directory: &Path) -> (Server, u16) {
    let port = free_port();
    (Server::postgres(directory, port, "test", &["fsync=off", "max_connections=500"]).unwrap(), port)
}

/// It stops when this process ends. Its files are removed by the next run.
static SHARED_POSTGRES: LazyLock<(Server, u16)> = LazyLock::new(|| {
    let runs = Path::new(env!("CARGO_TARGET_TMPDIR")).join("postgres-by-pid");
    for run in fs::read_dir(&runs).into_iter().flatten().flatten() {
        if run.file_name().to_string_lossy().parse().is_ok_and(|pid| kill(Pid::from_raw(pid), None).is_err())
        {
            _ = fs::remove_dir_all(run.path());
        }
    }
    let directory = runs.join(std::process::id().to_string());
    let started = start_postgres(&directory);
    skip_passwords(&directory.join("postgres/data"));
    started
});

/// Hashing a password is so slow in a debug build that it would take much of the suite's time.
/// Tests with a Postgres of their own still log in with one.
fn skip_passwords(data: &Path) {
    fs::write(data.join("pg_hba.conf"), "host all all 127.0.0.1/32 trust").unwrap();
    let status = fs::read_to_string(data.join("postmaster.pid")).unwrap();
    let pid = status.lines().next().unwrap().parse().unwrap();
    kill(Pid::from_raw(pid), nix::sys::signal::SIGHUP).unwrap();
}

pub struct System {
    /// Requests go to the first.
    pub processes: Vec<Process>,
    pub nats_server: Server,
    /// Only for tests that stop it.
    pub postgres: Option<Server>,
    pub nats: async_nats::Client,
    pub http: reqwest::Client,
    pub database_url: String,
    pub nats_url: String,
    pub directory: TempDir,
}

impl System {
    /// All services in one process. `config` follows the standard source and users.
    pub async fn start(config: &str) -> Self {
        let mut system = Self::prepare(config).await;
        system.serve(&[]).await;
        system
    }

    /// Servers, and no process of ours yet.
    pub async fn prepare(config: &str) -> Self {
        Self::on_postgres(config, tempfile::tempdir().unwrap(), None, SHARED_POSTGRES.1).await
    }

    pub async fn prepare_with_own_postgres(config: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let (postgres, port) = start_postgres(directory.path());
        Self::on_postgres(config, directory, Some(postgres), port).await
    }

    async fn on_postgres(
        config: &str,
        directory: TempDir,
        postgres: Option<Server>,
        postgres_port: u16,
    ) -> Self {
        let url_of = |database: &str| {
            format!("postgres://draftgate:test@127.0.0.1:{postgres_port}/{database}?sslmode=disable")
        };
        let database = format!("test_{}", uuid::Uuid::new_v4().simple());
        let mut db = PgConnection::connect(&url_of("postgres")).await.unwrap();
        sqlx::query(AssertSqlSafe(format!("CREATE DATABASE {database}"))).execute(&mut db).await.unwrap();

        let nats_port = free_port();
        let nats_server = Server::nats(directory.path(), nats_port, "").unwrap();
        let nats_url = format!("nats://127.0.0.1:{nats_port}");
        let system = Self {
            processes: Vec::new(),
            nats: async_nats::connect(&nats_url).await.unwrap(),
            http: super::http::client(),
            database_url: url_of(&database),
            nats_server,
            postgres,
            nats_url,
            directory,
        };
        system.configure(config);
        system
    }

    pub fn configure(&self, config: &str) {
        self.write("draftgate.toml", format!("{config}\n{USERS}"));
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.directory.path().join(name);
        fs::write(&path, contents).unwrap();
        path
    }

    /// The binary, with this system's settings.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = draftgate(self.directory.path());
        command.args(arguments).envs([
            ("DATABASE_URL", self.database_url.as_str()),
            ("NATS_URL", &self.nats_url),
            ("DRAFTGATE_CONFIG", "draftgate.toml"),
            ("DRAFTGATE_LISTEN", "127.0.0.1:0"),
        ]);
        command.envs(self.processes.first().map(|process| ("DRAFTGATE_URL", &process.url)));
        command
    }

    pub async fn serve(&mut self, services: &[&str]) -> &mut Process {
        let process =
            Process::start(self.command(&[&["serve"], services].concat()), self.directory.path()).await;
        self.processes.push(process);
        self.processes.last_mut().unwrap()
    }

    pub async fn stop_all(&mut self) {
        for mut process in std::mem::take(&mut self.processes) {
            assert!(process.stop(nix::sys::signal::SIGTERM).await.success());
        }
    }

    /// Stops every process in good order, and serves the new config.
    pub async fn restart(&mut self, config: &str) {
        self.stop_all().await;
        self.configure(config);
        self.serve(&[]).await;
    }

    /// Has every process change to the new config at once.
    pub async fn reload(&self, config: &str) {
        self.configure(config);
        for process in &self.processes {
            let reloads = || process.log().matches("the config is reloaded").count();
            let before = reloads();
            process.signal(nix::sys::signal::SIGHUP);
            super::until("the config is reloaded", async || reloads() > before).await;
        }
    }

    pub async fn run(&self, token: &str, arguments: &[&str]) -> Output {
        self.run_with_input(token, arguments, "").await
    }

    pub async fn run_with_input(&self, token: &str, arguments: &[&str], input: &str) -> Output {
        let mut command = self.command(arguments);
        command.env("DRAFTGATE_TOKEN", token);
        Output::of(command, input).await
    }

    pub async fn db(&self) -> PgConnection {
        // PgBouncer refuses this parameter.
        let options = self.database_url.parse::<PgConnectOptions>().unwrap().extra_float_digits(None);
        let mut db = PgConnection::connect_with(&options).await.unwrap();
        // Past the format fence.
        sqlx::raw_sql("SET draftgate.format = 99").execute(&mut db).await.unwrap();
        db
    }

    pub async fn sql(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut self.db().await).await.unwrap();
    }

    /// `from` is a table, with any condition.
    pub async fn count(&self, from: &str) -> i64 {
        sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM {from}")))
            .fetch_one(&mut self.db().await)
            .await
            .unwrap()
    }

    /// How many connections to the database wait for a lock.
    pub async fn lock_waiters(&self) -> i64 {
        self.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'").await
    }
}
