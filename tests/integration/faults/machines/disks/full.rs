//! Each server's disk fills up.

use std::time::Duration;

use super::{Disks, shipped_settings};
use crate::{
    faults::{
        machines::{execute, restart_postgres, start_traffic, until_work_goes_on},
        rig::Rig,
    },
    support::*,
};

async fn post(rig: &Rig, service: &str, path: &str, body: String) -> Answer {
    let url = format!("{}{path}", rig.urls(service)[0]);
    Answer::to(rig.system.http.post(url).bearer_auth(CRM).body(body)).await
}

async fn propose(rig: &Rig) -> Answer {
    post(rig, "intake", "/v1/intake/crm", proposal(&uuid::Uuid::new_v4().to_string(), 1, "x").to_string())
        .await
}

/// Random, since Postgres would compress it.
async fn upload(rig: &Rig) -> Answer {
    post(rig, "review", "/v1/files", (0..5000).map(|_| uuid::Uuid::new_v4().to_string()).collect()).await
}

/// Asks until the last room is gone. The refusal must blame `server`, and say when to try again.
async fn until_refused(rig: &mut Rig, server: &str, ask: impl AsyncFn(&Rig) -> Answer) {
    let mut refusal = None;
    rig.until("callers are refused", async |rig| {
        refusal = Some(ask(rig).await).filter(|answer| answer.status >= 300);
        refusal.is_some()
    })
    .await;
    let refusal = refusal.unwrap();
    println!("{}", refusal.text);
    assert!(refusal.headers.contains_key("retry-after"));
    assert_contains(&refusal.problem(503, "unavailable")["detail"], server);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it mounts disks, so `make test-power` runs it"]
async fn p7_the_promises_hold_while_the_brokers_disk_is_full() {
    let (disks, mut rig) = Disks::start(&shipped_settings()).await;
    let traffic = start_traffic(&mut rig).await;
    // A newer server gives up on a stream at its first failed write.
    let needs_restart = rig.system.nats.is_server_compatible(2, 11, 0);
    for is_restarted_while_full in [false, true] {
        disks.nats.fill();
        until_refused(&mut rig, "the broker cannot store this now", propose).await;
        rig.let_pass(Duration::from_secs(2)).await;
        assert_contains(disks.log_of("nats"), "no space left on device");
        if is_restarted_while_full {
            // As a liveness probe would. It may be unable to start.
            _ = rig.system.nats_server.start();
            rig.let_pass(Duration::from_secs(4)).await;
        }
        disks.nats.make_room();
        if needs_restart || is_restarted_while_full {
            rig.system.nats_server.start().unwrap();
        }
        until_work_goes_on(&mut rig, &traffic).await;
    }
    traffic.finish(rig).await.assert_kept();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it mounts disks, so `make test-power` runs it"]
async fn p7_the_promises_hold_while_the_databases_disk_is_full() {
    let (disks, mut rig) = Disks::start(&shipped_settings()).await;
    let traffic = start_traffic(&mut rig).await;

    // First no table can grow, while the write-ahead log has a fresh file.
    let mut db = rig.system.db().await;
    let use_up_a_file = "SELECT pg_switch_wal(); SELECT pg_logical_emit_message(true, 'filler', '')";
    execute(&mut db, use_up_a_file).await;
    disks.postgres.fill();
    until_refused(&mut rig, "the database", upload).await;
    rig.until("a batch finds no room", async |rig| {
        // A failed upload, or a vacuum, can give some back.
        disks.postgres.fill();
        let mut projectors = rig.replicas.iter().filter(|replica| replica.service == "projector");
        projectors.any(|replica| replica.log().contains("No space left on device"))
    })
    .await;
    rig.let_pass(Duration::from_secs(2)).await;
    propose(&rig).await.ok();
    disks.postgres.make_room();
    until_work_goes_on(&mut rig, &traffic).await;

    // Then the log cannot either, which ends the server.
    disks.postgres.fill();
    until("the log has no room", async || sqlx::raw_sql(use_up_a_file).execute(&mut db).await.is_err()).await;
    until_refused(&mut rig, "the database", upload).await;
    assert_contains(disks.log_of("postgres"), "PANIC");
    rig.let_pass(Duration::from_secs(2)).await;
    propose(&rig).await.ok();
    disks.postgres.make_room();
    restart_postgres(&mut rig).await;
    until_work_goes_on(&mut rig, &traffic).await;
    traffic.finish(rig).await.assert_kept();
}

#[tokio::test]
async fn doctor_notices_a_broker_that_answers_and_stores_nothing() {
    let system = System::start("").await;
    system.set_message_limit("EVENTS", 1).await;
    system.create(json!([proposal("a", 1, "x"), proposal("b", 1, "x")])).await;
    system.sql("UPDATE event_outbox SET queued_at = now() - interval '2 minutes'").await;
    let report = system.run("", &["doctor"]).await.failed();
    assert_contains(&report, "the broker has not taken what was committed");
    assert_contains(&report, "restart a NATS whose disk has been full");
}
