//! A standby is promoted, and the old primary stays up, read-only, with the connections that it has.

use std::{fs, os::unix::fs::PermissionsExt, process::Command, time::Duration};

use sqlx::{Connection, PgConnection};

use super::{execute, port_in, prepare, run, start_postgres, start_traffic, until_work_goes_on, with_port};
use crate::{
    faults::rig::Rig,
    support::{servers::Server, *},
};

struct Standby {
    _server: Server,
    url: String,
    primary_url: String,
    replication: Proxy,
    _directory: tempfile::TempDir,
}

impl Standby {
    async fn of(system: &mut System) -> Self {
        let (directory, primary) = (tempfile::tempdir().unwrap(), system.postgres.as_mut().unwrap());
        primary.stop();
        run(Command::new("cp").arg("-a").arg(system.directory.path().join("postgres")).arg(directory.path()));
        primary.start().unwrap();
        // Postgres opens it for writing, and may run as another user.
        let signal = fs::File::create(directory.path().join("postgres/data/standby.signal")).unwrap();
        signal.set_permissions(fs::Permissions::from_mode(0o666)).unwrap();
        let (replication, port) = (Proxy::to(port_in(&system.database_url)).await, free_port());
        let source =
            format!("primary_conninfo=host=127.0.0.1 port={} user=draftgate password=test", replication.port);
        Self {
            _server: start_postgres(directory.path(), port, &["fsync=off", &source]),
            url: with_port(&system.database_url, port),
            primary_url: system.database_url.clone(),
            replication,
            _directory: directory,
        }
    }

    async fn set_on_primary(&self, statement: &'static str) {
        let mut db = PgConnection::connect(&self.primary_url).await.unwrap();
        execute(&mut db, statement).await;
        execute(&mut db, "SELECT pg_reload_conf()").await;
    }

    /// From here on, it lacks what the primary commits.
    async fn fall_behind(&self, system: &System) {
        system.settle().await;
        let mut db = system.db().await;
        let end: String =
            sqlx::query_scalar("SELECT pg_current_wal_insert_lsn()::text").fetch_one(&mut db).await.unwrap();
        // This commit takes the log past that point.
        execute(&mut db, "SELECT pg_logical_emit_message(true, 'filler', '')").await;
        let level = format!("pg_stat_replication WHERE flush_lsn >= '{end}'");
        until("the standby is level", async || system.count(&level).await == 1).await;
        self.replication.set_stalled(true);
    }

    async fn take_over(&self, address: &Proxy) {
        self.set_on_primary("ALTER SYSTEM SET default_transaction_read_only = on").await;
        execute(&mut PgConnection::connect(&self.url).await.unwrap(), "SELECT pg_promote()").await;
        self.replication.cut();
        address.point_at(port_in(&self.url));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make test-postgres` runs it"]
async fn the_promises_hold_through_a_failover_to_a_synchronous_standby() {
    let mut system = prepare().await;
    let standby = Standby::of(&mut system).await;
    standby.set_on_primary("ALTER SYSTEM SET synchronous_standby_names = '*'").await;
    until("the standby is synchronous", async || {
        system.count("pg_stat_replication WHERE sync_state = 'sync'").await == 1
    })
    .await;
    let mut rig = Rig::on(system).await;
    let traffic = start_traffic(&mut rig).await;

    // Some commits are on the old primary alone, and never get their answer.
    standby.replication.set_stalled(true);
    until("a commit waits", async || {
        rig.system.count("pg_stat_activity WHERE wait_event = 'SyncRep'").await > 0
    })
    .await;
    standby.take_over(&rig.to_postgres).await;
    let promoted = std::time::Instant::now();
    rig.system.database_url = standby.url.clone();
    until_work_goes_on(&mut rig, &traffic).await;
    println!("sends left again after {:.1?}", promoted.elapsed());
    traffic.finish(rig).await.assert_kept();
}

/// All services in one process, which reaches Postgres at an address that can move.
async fn serve_with_standby(receiver: &StandIn) -> (System, Standby, Proxy) {
    let config = format!(
        "[kinds.once.destination]\nwebhook = '{0}'\nat_most_once = true\n[kinds.hook.destination]\nwebhook = '{0}'",
        receiver.url
    );
    let mut system = prepare().await;
    system.configure(&config);
    let standby = Standby::of(&mut system).await;
    let address = Proxy::to(port_in(&system.database_url)).await;
    system.database_url = with_port(&system.database_url, address.port);
    system.serve(&[]).await;
    (system, standby, address)
}

fn entities(receiver: &StandIn) -> Vec<String> {
    receiver.calls().iter().map(|call| text(&call.json()["data"]["entity"]).to_owned()).collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make test-postgres` runs it"]
async fn p5_a_standby_that_lacks_published_approvals_stops_the_writers() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let (system, standby, address) = serve_with_standby(&receiver).await;
    let known = system.create(of_kind("once", "known")).await;
    let waiting = system.create(of_kind("once", "waiting")).await;
    standby.fall_behind(&system).await;
    system.approve(&known, 1).await.ok();
    system.draft_in_status(&known, "sent").await;
    let unknown = system.release(of_kind("once", "unknown")).await;
    system.draft_in_status(&unknown, "sent").await;
    system.settle().await;

    standby.take_over(&address).await;
    system.until_readiness_says("rebuild --from-stream").await;
    // The new primary has the draft as pending, and has never heard of the other.
    let events = system.count("events").await;
    assert_eq!(system.count("drafts WHERE status = 'pending'").await, 2);
    assert_ne!(system.approve(&known, 1).await.status, 200);
    let again = system.publish("crm", of_kind("once", "unknown").to_string()).await;
    tokio::time::sleep(Duration::from_secs(4)).await;
    assert_eq!(system.count("events").await, events, "a writer went on");

    system.restore().await.ok();
    system.until_readiness_says(r#""ok":true"#).await;
    system.outcomes(&again).await;
    system.approve(&waiting, 1).await;
    for id in [&known, &unknown, &waiting] {
        system.draft_in_status(id, "sent").await;
    }
    assert_eq!(system.sends().await.len(), 3);
    assert_eq!(entities(&receiver), ["known", "unknown", "waiting"]);
    system.run("", &["verify"]).await.ok();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`make test-postgres` runs it"]
async fn p5_a_standby_that_lacks_only_the_start_of_an_attempt_does_not_repeat_it() {
    // Both are put off once. Their next attempts arrive, and are never answered.
    let receiver = StandIn::start(|_, earlier| match earlier {
        0..2 => Reply::status(503).with_header("retry-after", 6),
        2..4 => Reply::never(),
        _ => Reply::status(200),
    })
    .await;
    let (mut system, standby, address) = serve_with_standby(&receiver).await;
    let (once, hook) =
        (system.release(of_kind("once", "once")).await, system.release(of_kind("hook", "hook")).await);
    until("both are put off", async || system.count("events WHERE type = 'attempted'").await == 2).await;
    standby.fall_behind(&system).await;
    assert_eq!(receiver.calls().len(), 2, "the standby fell behind too late");
    receiver.at_least(4).await;

    system.processes.clear();
    standby.take_over(&address).await;
    system.serve(&[]).await;
    system.draft_in_status(&hook, "sent").await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(entities(&receiver)[4..], ["hook"], "an at-most-once send arrived twice");
    let held = system.run(ADMIN, &["held"]).await.ok();
    assert_contains(&held, &once);
    assert_contains(&held, "the database failed over");
    system.run(ADMIN, &["release", &once]).await.ok();
    system.draft_in_status(&once, "sent").await;
}
