use nix::sys::signal::SIGTERM;

use crate::support::*;

async fn until_ready(system: &System, status: u16) {
    until(&format!("/readyz answers {status}"), async || system.get("", "/readyz").await.status == status)
        .await;
}

#[tokio::test]
async fn a_failed_start_says_which_and_where() {
    let system = System::prepare("").await;
    let port = free_port();
    let (database, broker) =
        (format!("postgres://u:hunter2@127.0.0.1:{port}/d"), format!("nats://u:hunter2@127.0.0.1:{port}"));
    system.write("typo.toml", "[sources.crm]\n\ntokn = 'x'");
    system.write("unset.toml", "[sources.crm]\ntoken = 'env:NO_SUCH_TOKEN'");
    system.write("shared.toml", "[sources.s]\ntoken = 't'\n[users.u]\nrole = 'admin'\ntoken = 'file:token'");
    system.write("token", "t\n");
    for (flags, expected) in [
        (&["--no-migrate"][..], "run `draftgate migrate`".to_owned()),
        (&["--database-url", &database], format!("cannot reach Postgres at 127.0.0.1:{port}")),
        (&["--nats-url", &broker], format!("cannot reach NATS at 127.0.0.1:{port}")),
        (&["--config", "typo.toml"], "typo.toml: line 3: unknown field `tokn`".to_owned()),
        (
            &["--config", "unset.toml"],
            "sources.crm.token: the environment variable NO_SUCH_TOKEN is not set".to_owned(),
        ),
        (&["--config", "shared.toml"], "sources.s and users.u have the same token".to_owned()),
    ] {
        let output = system.run("", &[&["serve", "--wait-for-servers", "0s"], flags].concat()).await.failed();
        assert_contains(&output, &expected);
        assert!(!output.contains("hunter2"), "{output}");
    }
}

#[tokio::test]
async fn a_service_resolves_only_the_secrets_that_it_uses() {
    let mut system = System::prepare("[users.other]\nrole = 'admin'\ntoken = 'env:NO_SUCH_TOKEN'").await;
    system.run("", &["migrate"]).await.ok();
    system.serve(&["intake", "projector", "approver", "--no-migrate"]).await;
    until_ready(&system, 200).await;
}

#[tokio::test]
async fn a_stream_that_could_drop_messages_is_refused_at_start() {
    let system = System::prepare("").await;
    system.run("", &["migrate"]).await.ok();
    system.change_stream("SENDS", |config| config.max_age = std::time::Duration::from_secs(3600)).await;
    assert_contains(system.run("", &["serve"]).await.failed(), "the stream DRAFTGATE_SENDS has max_age");
}

#[tokio::test]
async fn a_stream_that_acknowledges_before_it_writes_is_refused_at_start() {
    let system = System::prepare("").await;
    system.run("", &["migrate"]).await.ok();
    let mut config = json!(system.stream("INTAKE").await.cached_info().config);
    config["persist_mode"] = json!("async");
    system.jetstream().delete_stream("DRAFTGATE_INTAKE").await.unwrap();
    system.nats.request("$JS.API.STREAM.CREATE.DRAFTGATE_INTAKE", config.to_string().into()).await.unwrap();
    // An older server does not know the setting.
    let output = system.run("", &["migrate"]).await;
    let is_refused = output.stderr.contains("the stream DRAFTGATE_INTAKE has persist_mode");
    let is_async = system.nats.is_server_compatible(2, 12, 0);
    assert_eq!((is_refused, output.succeeded), (is_async, !is_async), "{output:?}");
}

#[tokio::test]
async fn replicas_are_refused_only_on_a_broker_that_lets_them_drift_apart() {
    let system = System::prepare("").await;
    // A lone server that is new enough refuses them itself.
    let refusal = system.run("", &["migrate", "--stream-replicas", "3"]).await.failed();
    let is_blamed_on_the_version = refusal.contains("use 2.10.27 or later, or one replica");
    assert_eq!(is_blamed_on_the_version, !system.nats.is_server_compatible(2, 10, 27), "{refusal}");
}

#[tokio::test]
async fn intake_goes_on_while_the_database_is_down() {
    let mut system = System::prepare_with_own_postgres("").await;
    system.serve(&[]).await;
    let intake = system.serve(&["intake"]).await.url.clone();
    system.postgres.as_mut().unwrap().stop();
    until_ready(&system, 503).await;
    Answer::to(system.http.get(format!("{intake}/readyz"))).await.ok();
    let accepted = system.post(CRM, "/v1/intake/crm", &proposal("a", 1, "x")).await.ok();
    system.get(REVIEWER, "/v1/drafts").await.problem(503, "unavailable");

    system.postgres.as_mut().unwrap().start().unwrap();
    let outcome = system.outcomes(text(&accepted["receipt"])).await[0].take();
    system.approve(text(&outcome["draft"]), 1).await.ok();
    until_ready(&system, 200).await;
}

#[tokio::test]
async fn a_broker_outage_is_waited_out() {
    let mut system = System::start("").await;
    let id = system.create(proposal("a", 1, "x")).await;
    system.settle().await;
    system.nats_server.stop();
    until_ready(&system, 503).await;
    let refused = system.post(CRM, "/v1/intake/crm", &proposal("b", 1, "x")).await;
    assert_eq!(refused.headers["retry-after"], "5");
    refused.problem(503, "unavailable");
    system.approve(&id, 1).await.problem(503, "unavailable");

    system.nats_server.start().unwrap();
    until_ready(&system, 200).await;
    system.create(proposal("b", 1, "x")).await;
    system.approve(&id, 1).await;
    assert_eq!(system.sends().await.len(), 1);
}

#[tokio::test]
async fn a_deleted_consumer_or_stream_is_recreated() {
    let system = System::start("").await;
    system.create(proposal("a", 1, "x")).await;
    if let Err(error) = system.stream("INTAKE").await.delete_consumer("projector").await {
        // The projector can recreate it before the server has removed its files.
        assert_contains(error, "directory not empty");
    }
    system.create(proposal("b", 1, "x")).await;
    system.jetstream().delete_stream("DRAFTGATE_INTAKE").await.unwrap();
    until("intake accepts again", async || {
        system.post(CRM, "/v1/intake/crm", &proposal("c", 1, "x")).await.status == 200
    })
    .await;
    system.settle().await;
    assert_eq!(each(&system.drafts("").await, "entity"), ["c", "b", "a"]);
}

#[tokio::test]
async fn a_full_stream_refuses_and_a_send_does_not_wait_for_events() {
    let system = System::start("").await;
    system.set_message_limit("EVENTS", 1).await;
    system.set_message_limit("INTAKE", 1).await;
    let id = system.create(json!([proposal("a", 1, "x"), proposal("b", 1, "x")])).await;
    system.post(CRM, "/v1/intake/crm", &proposal("c", 1, "x")).await.problem(503, "unavailable");
    system.approve(&id, 1).await.ok();
    until("the send is out", async || system.stream("SENDS").await.cached_info().state.messages == 1).await;

    system.set_message_limit("EVENTS", -1).await;
    system.settle().await;
    assert_eq!(system.messages("EVENTS").await.len(), 3);
}

#[tokio::test]
async fn sigterm_finishes_the_work_in_hand() {
    let mut system = System::start("").await;
    system.sql("CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END';
                CREATE TRIGGER slow BEFORE INSERT ON outcomes EXECUTE FUNCTION slow()").await;
    system.publish("crm", proposal("a", 1, "x").to_string()).await;
    let sleepers = "pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
    until("the batch is in hand", async || system.count(sleepers).await == 1).await;
    assert!(system.processes[0].stop(SIGTERM).await.success());
    system.settle().await;
    assert_eq!(system.messages("EVENTS").await.len(), 1);
}

#[tokio::test]
async fn a_damaged_key_holds_up_no_other_and_its_messages_are_not_lost() {
    let system = System::start("").await;
    let unreadable = system.create(proposal("unreadable", 1, "x")).await;
    let forgetful = system.create(proposal("forgetful", 1, "x")).await;
    let sound = system.create(proposal("sound", 1, "x")).await;
    let key_of = |entity: &str| format!("key = (SELECT key FROM drafts WHERE entity = '{entity}')");
    system.sql(&format!("UPDATE keys SET state = '{{' WHERE {}", key_of("unreadable"))).await;
    system.sql(&format!("UPDATE keys SET latest_draft = NULL WHERE {}", key_of("forgetful"))).await;

    let waiting = system.publish("crm", proposal("unreadable", 2, "y").to_string()).await;
    let refused = system.publish("crm", proposal("forgetful", 2, "y").to_string()).await;
    system.create(proposal("new", 1, "x")).await;
    system
        .sql(
            "UPDATE drafts SET sweep_at = now(); UPDATE drafts SET expires_at = now() WHERE entity = 'sound'",
        )
        .await;
    system.draft_in_status(&sound, "expired").await;
    for receipt in [&waiting, &refused] {
        system.get(ADMIN, &format!("/v1/receipts/{receipt}")).await.problem(404, "not_found");
    }
    assert_eq!(system.count("stuck_messages WHERE reason LIKE '%one_pending_draft_per_key%'").await, 1);

    system.run("", &["rebuild"]).await.ok();
    assert_eq!(system.outcomes(&waiting).await[0]["draft"], unreadable);
    assert_eq!(system.outcomes(&refused).await[0]["draft"], forgetful);
}

#[tokio::test]
async fn connections_to_a_database_that_became_read_only_are_given_up() {
    let mut system = System::prepare_with_own_postgres("").await;
    system.serve(&[]).await;
    system.create(proposal("a", 1, "x")).await;
    let mut db = system.db().await;
    let mut set_read_only = async |setting: &str| {
        let statement = format!("ALTER SYSTEM SET default_transaction_read_only = {setting}");
        sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&mut db).await.unwrap();
        sqlx::raw_sql("SELECT pg_reload_conf()").execute(&mut db).await.unwrap();
    };
    let since = chrono::Utc::now();
    set_read_only("on").await;
    until_ready(&system, 503).await;
    assert_contains(system.get("", "/readyz").await.text, "read-only");
    let old = format!("pg_stat_activity WHERE application_name = 'draftgate' AND backend_start < '{since}'");
    until("no earlier connection is left", async || system.count(&old).await == 0).await;
    set_read_only("off").await;
    until_ready(&system, 200).await;
    system.release(proposal("b", 1, "x")).await;
}
