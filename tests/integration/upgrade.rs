//! Migrations, and data that an earlier schema wrote.

use async_nats::jetstream::{consumer::pull, stream};
use nix::sys::signal::SIGSTOP;
use sqlx::Executor;

use crate::support::*;

/// `tests/fixtures/first-schema` is a dump of the database and the streams that the first schema's
/// binary wrote: a revised and tied draft, an approved one, a rejected one, an invalid message, and a
/// message and a command that it had yet to work.
#[tokio::test]
async fn data_of_the_first_schema_opens_whole_and_two_replicas_migrate_it_once() {
    let mut system = System::prepare("[retention]\nseen = '99y'\noutcomes = '99y'\ncommands = '99y'").await;
    system.sql(include_str!("../fixtures/first-schema/database.sql")).await;
    let streams: Value = serde_json::from_str(include_str!("../fixtures/first-schema/streams.json")).unwrap();
    for dumped in streams.as_array().unwrap() {
        let config: stream::Config = serde_json::from_value(dumped["config"].clone()).unwrap();
        let stream = system.jetstream().create_stream(config).await.unwrap();
        for consumer in dumped["consumers"].as_array().unwrap() {
            stream
                .create_consumer(serde_json::from_value::<pull::Config>(consumer.clone()).unwrap())
                .await
                .unwrap();
        }
        for message in dumped["messages"].as_array().unwrap() {
            let (subject, payload) =
                (text(&message["subject"]).to_owned(), text(&message["payload"]).to_owned());
            system.jetstream().publish(subject, payload.into()).await.unwrap().await.unwrap();
        }
    }

    let start = || Process::start(system.command(&["serve"]), system.directory.path());
    system.processes = futures_util::future::join_all([start(), start()]).await;
    let migrations =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/services/store/migrations")).unwrap();
    assert_eq!(system.count("_sqlx_migrations WHERE success").await, migrations.count() as i64);
    assert_eq!(system.sends().await.len(), 2);
    let drafts = system.drafts("").await;
    assert_eq!(each(&drafts, "entity"), ["unworked", "queued", "rejected", "approved", "revised"]);
    assert_eq!(each(&drafts, "status"), ["pending", "approved", "rejected", "approved", "pending"]);
    let revised = text(&drafts[4]["id"]);
    assert_eq!(system.story(revised).await, ["created", "revised", "tied"]);
    assert_contains(system.get(ADMIN, &format!("/v1/drafts/{revised}")).await.text, r#"{"amount":12.50}"#);
    assert_eq!(system.propose(proposal("revised", 1, "late")).await["outcome"], "stale");
    assert_eq!(system.count("kept_messages").await, 1);
    system.approve(revised, 2).await.ok();
    system.settle().await;
    system.run("", &["verify"]).await.ok();
    assert_eq!(system.get(ADMIN, "/v1/held").await.ok()["items"], json!([]));

    let before = system.count("events").await;
    system.lose_database().await;
    system.restore().await.ok();
    assert_eq!(system.count("events").await, before);
}

#[tokio::test]
async fn a_process_that_freezes_while_it_migrates_keeps_no_other_from_starting() {
    let mut system = System::prepare("").await;
    let mut obstacle = system.db().await;
    obstacle.execute("BEGIN; CREATE TABLE _sqlx_migrations ()").await.unwrap();
    let frozen = Process::spawn(system.command(&["serve"]), system.directory.path());
    let locks = "pg_locks JOIN pg_database ON oid = database WHERE datname = current_database() AND locktype = 'advisory'";
    until("it holds the migration lock", async || system.count(locks).await == 1).await;
    frozen.signal(SIGSTOP);
    obstacle.execute("ROLLBACK").await.unwrap();

    system.serve(&[]).await;
    assert_eq!(system.propose(proposal("a", 1, "text")).await["outcome"], "created");
}

#[tokio::test]
async fn a_start_gives_up_on_a_database_that_stops_answering() {
    let system = System::prepare("").await;
    system.run("", &["migrate"]).await.ok();
    let mut obstacle = system.db().await;
    obstacle.execute("BEGIN; LOCK TABLE _sqlx_migrations").await.unwrap();
    for arguments in [&["serve"][..], &["serve", "--no-migrate"]] {
        assert_contains(system.run("", arguments).await.failed(), "Postgres did not answer in time");
    }
}

#[tokio::test]
async fn a_process_that_meets_a_later_format_says_so_and_leaves_its_work_for_a_newer_one() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "x")).await;
    let set_format = async |format: u32| {
        let replace = "CREATE OR REPLACE FUNCTION stored_format() RETURNS integer LANGUAGE sql STABLE";
        system.sql(&format!("{replace} RETURN {format}")).await;
    };
    set_format(3).await;
    let readiness = system.get("", "/readyz").await;
    assert_eq!(readiness.status, 503);
    assert_contains(readiness.text, "has format 3");

    let receipt = system.post(CRM, "/v1/intake/crm", &proposal("b", 1, "x")).await.ok()["receipt"].take();
    assert_eq!(system.approve(&id, 1).await.status, 202);
    assert_eq!(each(&system.drafts("").await, "status"), ["pending"]);
    set_format(2).await;
    assert_eq!(system.outcomes(text(&receipt)).await[0]["outcome"], "created");
    system.draft_in_status(&id, "approved").await;
}
