//! Postgres behind PgBouncer.

use std::{net::TcpStream, process::Command, time::Duration};

use futures_util::future::join_all;
use nix::sys::signal::SIGKILL;

use super::{kill_at_once, port_in, prepare, restart_postgres, start_traffic, until_work_goes_on, with_port};
use crate::{faults::rig::Rig, support::*};

struct PgBouncer {
    process: Process,
    url: String,
}

impl PgBouncer {
    /// `settings` are all that differs from its defaults, but for the login.
    async fn start(system: &System, postgres_port: u16, port: u16, settings: &str) -> Self {
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={postgres_port} user=draftgate password=test\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             log_connections = 0\nlog_disconnections = 0\n{settings}\n"
        );
        let mut command = Command::new("pgbouncer");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        if nix::unistd::Uid::effective().is_root() {
            command.args(["--user", "nobody"]);
        }
        command.arg(system.write("pgbouncer.ini", config));
        let process = Process::spawn(command, system.directory.path());
        until("PgBouncer listens", async || TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
        Self { process, url: with_port(&system.database_url, port) }
    }

    async fn before(system: &System, settings: &str) -> Self {
        Self::start(system, port_in(&system.database_url), free_port(), settings).await
    }

    async fn run(&self, system: &System, arguments: &[&str]) -> Output {
        system.run("", &[arguments, &["--database-url", &self.url]].concat()).await
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it needs PgBouncer, which `make test-postgres` installs"]
async fn the_promises_hold_behind_a_pooler_in_session_mode() {
    let settings =
        "pool_mode = session\ndefault_pool_size = 200\nmax_client_conn = 400\nserver_login_retry = 1";
    let mut system = prepare().await;
    let (postgres_port, port) = (port_in(&system.database_url), free_port());
    let mut pooler = PgBouncer::start(&system, postgres_port, port, settings).await;
    system.database_url = pooler.url.clone();
    for migration in join_all([(); 3].map(|()| system.run("", &["migrate"]))).await {
        migration.ok();
    }
    system.run("", &["doctor"]).await.ok();
    let mut rig = Rig::on(system).await;
    let traffic = start_traffic(&mut rig).await;

    kill_at_once(rig.system.postgres.as_mut().unwrap());
    rig.let_pass(Duration::from_secs(2)).await;
    restart_postgres(&mut rig).await;
    until_work_goes_on(&mut rig, &traffic).await;

    pooler.process.stop(SIGKILL).await;
    let _pooler = PgBouncer::start(&rig.system, postgres_port, port, settings).await;
    until_work_goes_on(&mut rig, &traffic).await;
    traffic.finish(rig).await.assert_kept();
}

const CHECK: [&str; 4] = ["check", "--source", "crm", "sample.json"];

#[tokio::test]
#[ignore = "it needs PgBouncer, which `make test-postgres` installs"]
async fn check_keeps_to_its_own_schema_behind_a_pooler_that_drops_options() {
    let system = System::prepare("").await;
    system.run("", &["migrate"]).await.ok();
    system.write("sample.json", proposal("a", 1, "x").to_string());
    let pooler = PgBouncer::before(&system, "ignore_startup_parameters = options, extra_float_digits").await;
    let output = pooler.run(&system, &CHECK).await;
    assert_eq!(system.count("events").await, 0, "`check` wrote to the real tables");
    output.ok();
}

#[tokio::test]
#[ignore = "it needs PgBouncer, which `make test-postgres` installs"]
async fn a_pooler_that_shares_sessions_is_refused_with_the_reason() {
    let system = System::prepare("").await;
    system.write("sample.json", proposal("a", 1, "x").to_string());
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\ndefault_pool_size = 1",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2\ndefault_pool_size = 2",
        "pool_mode = statement",
    ] {
        let pooler = PgBouncer::before(&system, settings).await;
        for command in [&["serve"][..], &["migrate"], &["doctor"], &["rebuild"], &CHECK] {
            let refusal = pooler.run(&system, command).await.failed();
            assert_contains(&refusal, "a pooler in transaction or statement mode");
            assert_contains(&refusal, "set `pool_mode = session`");
        }
    }
    assert_eq!(
        system.count("pg_tables WHERE tableowner = 'draftgate' AND schemaname ~ 'public|check'").await,
        0
    );
}
