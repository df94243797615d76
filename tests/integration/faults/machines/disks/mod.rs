//! Both servers on disks of their own, which lose power or fill up. Mounting these needs root.

mod disk;
mod full;
mod power;

use std::fs;

use disk::Disk;
use tempfile::TempDir;

use super::{port_in, prepare, start_postgres};
use crate::{faults::rig::Rig, support::servers::Server};

struct Disks {
    nats: Disk,
    postgres: Disk,
    directory: TempDir,
}

/// The settings of the shipped `jetstream` block, without its folder.
fn shipped_settings() -> Vec<&'static str> {
    let block = include_str!("../../../../../deploy/nats.conf").split_once("\njetstream {").unwrap().1;
    block.lines().take_while(|line| *line != "}").filter(|line| !line.contains("store_dir")).collect()
}

impl Disks {
    /// Postgres has its default settings, and so syncs each commit.
    async fn start(jetstream: &[&str]) -> (Self, Rig) {
        let mut system = prepare().await;
        system.postgres = None;
        system.nats_server.stop();
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path();
        for folder in ["nats", "postgres"] {
            fs::rename(system.directory.path().join(folder), path.join(folder)).unwrap();
        }
        let nats = Disk::under(&path.join("nats"), "256M");
        let postgres = Disk::under(&path.join("postgres/data"), "320M");
        let settings = format!("jetstream {{{}\n}}", jetstream.join("\n"));
        system.nats_server = Server::nats(path, port_in(&system.nats_url), &settings).unwrap();
        system.nats = async_nats::connect(&system.nats_url).await.unwrap();
        system.postgres = Some(start_postgres(path, port_in(&system.database_url), &[]));
        println!("NATS {}", system.nats.server_info().version);
        (Self { nats, postgres, directory }, Rig::on(system).await)
    }

    fn log_of(&self, server: &str) -> String {
        let log = fs::read(self.directory.path().join(format!("{server}.log"))).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }
}

impl Drop for Disks {
    fn drop(&mut self) {
        for server in ["nats", "postgres"].into_iter().filter(|_| std::thread::panicking()) {
            let log = self.log_of(server);
            eprintln!(
                "--- {server}, newest first\n{}",
                Vec::from_iter(log.lines().rev().take(40)).join("\n")
            );
        }
    }
}
