//! What befalls the servers' machines, and Postgres as teams run it.

mod disks;
mod failover;
mod pooler;

use std::{fs, path::Path, process::Command};

use nix::{
    sys::signal::{SIGKILL, SIGSTOP, kill},
    unistd::Pid,
};

use super::{rig::Rig, traffic::Traffic};
use crate::support::{servers::Server, *};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Each restart logs in anew, and hashing passwords would take much of the machine.
async fn prepare() -> System {
    let system = System::prepare_with_own_postgres("").await;
    let rules = "host all all 127.0.0.1/32 trust\nhost replication all 127.0.0.1/32 trust";
    system.write("postgres/data/pg_hba.conf", rules);
    system.sql("SELECT pg_reload_conf()").await;
    system
}

async fn start_traffic(rig: &mut Rig) -> Traffic {
    Traffic::start(rig, setting("SEED", 1), setting("RATE", 40) as u32).await
}

/// Waits until proposals are taken, and sends leave.
async fn until_work_goes_on(rig: &mut Rig, traffic: &Traffic) {
    let (acknowledged, delivered) = (traffic.acknowledged(), rig.destination.calls().len());
    println!("{:.0?}: {acknowledged} messages and {delivered} deliveries so far", rig.started.elapsed());
    // More than can have been under way.
    rig.until("proposals are taken", async |_| traffic.acknowledged() > acknowledged + 30).await;
    rig.until("sends are delivered", async |rig| rig.destination.calls().len() > delivered + 1).await;
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn port_in(url: &str) -> u16 {
    url.parse::<url::Url>().unwrap().port().unwrap()
}

fn with_port(url: &str, port: u16) -> String {
    url.replace(&format!(":{}/", port_in(url)), &format!(":{port}/"))
}

fn start_postgres(directory: &Path, port: u16, settings: &[&str]) -> Server {
    Server::postgres(directory, port, "test", &[&["max_connections=500"], settings].concat()).unwrap()
}

/// Kills the server with all its processes, so that none of them writes or syncs anything more.
fn kill_at_once(server: &mut Server) {
    let pid = server.pid().unwrap() as i32;
    kill(Pid::from_raw(pid), SIGSTOP).unwrap();
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    for pid in children.split_whitespace().map(|child| child.parse().unwrap()).chain([pid]) {
        _ = kill(Pid::from_raw(pid), SIGKILL);
    }
    server.stop();
}

async fn restart_postgres(rig: &mut Rig) {
    rig.until("Postgres is back", async |rig| rig.system.postgres.as_mut().unwrap().start().is_ok()).await;
}

async fn execute(db: &mut sqlx::PgConnection, statement: &'static str) {
    sqlx::raw_sql(statement).execute(db).await.unwrap();
}

impl System {
    async fn until_readiness_says(&self, words: &str) {
        until(&format!("/readyz says {words}"), async || self.get("", "/readyz").await.text.contains(words))
            .await;
    }
}
