//! Losing the database, going back to a backup, and losing the broker.

use std::process::Command;

use crate::support::{servers::postgres_programs, *};

const WIPE: &str = "DROP SCHEMA public CASCADE; CREATE SCHEMA public";

impl System {
    async fn postgres_tool(&self, program: &str, arguments: &[&str]) {
        let mut command = Command::new(postgres_programs(None).unwrap().join(program));
        command.current_dir(self.directory.path()).args(["--dbname", &self.database_url]).args(arguments);
        Output::of(command, "").await.ok();
    }

    pub async fn back_up(&self) {
        self.settle().await;
        self.postgres_tool("pg_dump", &["--format=custom", "--file=backup.dump"]).await;
    }

    pub async fn restore_backup(&self) {
        self.postgres_tool("pg_restore", &["--clean", "--single-transaction", "backup.dump"]).await;
    }

    pub async fn lose_database(&mut self) {
        self.stop_all().await;
        self.sql(WIPE).await;
        self.run("", &["migrate"]).await.ok();
    }

    pub async fn restore(&self) -> Output {
        self.run("", &["rebuild", "--from-stream"]).await
    }

    /// The log and its fold.
    pub async fn contents(&self) -> Vec<String> {
        let rows =
            "SELECT published(events) FROM events UNION ALL SELECT state FROM keys WHERE state IS NOT NULL
                    UNION ALL SELECT (to_jsonb(drafts) - 'sweep_at')::text FROM drafts ORDER BY 1";
        sqlx::query_scalar(rows).fetch_all(&mut self.db().await).await.unwrap()
    }

    pub async fn held(&self) -> Vec<String> {
        let held = self.get(ADMIN, "/v1/held").await.ok();
        each(&held["items"], "draft").into_iter().map(|draft| text(&draft["id"]).to_owned()).collect()
    }

    pub async fn until_behind(&self) {
        until("the database is seen to be behind", async || {
            self.get("", "/readyz").await.text.contains("rebuild --from-stream")
        })
        .await;
    }
}

fn bodies(receiver: &StandIn) -> Vec<String> {
    receiver.calls().iter().map(|call| text(&call.json()["data"]["body"]).to_owned()).collect()
}

#[tokio::test]
async fn an_empty_database_is_restored_from_the_stream_and_nothing_is_done_again() {
    let receiver = StandIn::start(|call, earlier| match call.json()["data"]["entity"].as_str() {
        Some("refused") if earlier < 3 => Reply::status(400),
        Some("waiting") if earlier < 3 => Reply::status(503).with_header("retry-after", 3600),
        _ => Reply::status(200),
    })
    .await;
    let outside = StandIn::start(|_, _| {
        Reply::json(json!({"choices": [{"message": {"content": "written"}, "finish_reason": "stop"}]}))
    })
    .await;
    let mut system = System::start(&format!(
        "[kinds.hook.destination]\nwebhook = '{0}'\n[kinds.ai]\nwriter = {{ model = 'm', prompt = 'x' }}\nnotify = {{ webhook = '{1}' }}
         [models.m]\napi = 'openai'\nmodel = 'm'\nbase_url = '{1}'",
        receiver.url, outside.url
    ))
    .await;
    let mut ids = Vec::new();
    for entity in ["sent", "refused", "waiting"] {
        ids.push(system.release(of_kind("hook", entity)).await);
    }
    system.release(proposal("own", 1, "x")).await;
    system.create(json!({"entity": "a", "kind": "ai", "version": 1})).await;
    system.create(json!([proposal("b", 1, "one"), proposal("b", 5, "five"), proposal("b", 5, "tie")])).await;
    outside.at_least(2).await;
    until("each attempt is recorded", async || {
        system.count("events WHERE type IN ('sent', 'failed', 'attempted')").await == 3
    })
    .await;
    system.settle().await;
    let before = system.contents().await;

    system.lose_database().await;
    system.serve(&[]).await;
    system.until_behind().await;
    let late = system.post(CRM, "/v1/intake/crm", &proposal("b", 4, "late")).await.ok();
    assert_contains(system.restore().await.ok(), "1 send held");
    assert_eq!(system.outcomes(text(&late["receipt"])).await[0]["outcome"], "stale");
    assert_contains(system.restore().await.ok(), "Restored 0 events");
    assert_eq!((system.sends().await.len(), system.count("tasks").await), (4, 0));
    assert_eq!(system.contents().await, before);
    assert_eq!((receiver.calls().len(), outside.calls().len()), (3, 2));

    assert_eq!(system.held().await, ids[2..]);
    system.decide("release", &ids[2], json!({})).await.problem(403, "forbidden");
    assert_contains(system.run(ADMIN, &["release", &ids[0]]).await.failed(), "not_held");
    system.run(ADMIN, &["release", "--all"]).await.ok();
    system.decide("retry", &ids[1], json!({})).await.ok();
    for id in &ids {
        system.draft_in_status(id, "sent").await;
    }
    let calls = receiver.calls();
    assert_eq!((calls.len(), system.sends().await.len()), (5, 4));
    assert!(calls[3..].iter().all(|again| calls[..3].iter().any(|first| first.body == again.body)));
}

#[tokio::test]
async fn an_older_backup_approves_nothing_until_it_has_caught_up() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let system = System::start(&format!("[kinds.reply.destination]\nwebhook = '{}'", receiver.url)).await;
    let id = system.create(proposal("a", 1, "first")).await;
    system.back_up().await;
    system.approve(&id, 1).await.ok();
    system.draft_in_status(&id, "sent").await;
    system.create(proposal("b", 1, "x")).await;
    system.settle().await;
    let before = system.contents().await;

    // The service stays up, and learns of it only by reconnecting.
    system.processes[0].signal(nix::sys::signal::SIGSTOP);
    system.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()").await;
    system.restore_backup().await;
    let command = json!({"id": "again", "draft": id, "revision": 1, "by": "x", "body": "other"});
    system
        .jetstream()
        .publish("draftgate.commands.approve.reply", command.to_string().into())
        .await
        .unwrap()
        .await
        .unwrap();
    system.processes[0].signal(nix::sys::signal::SIGCONT);
    system.until_behind().await;
    assert_eq!(system.decide("edit", &id, json!({"revision": 1, "body": "y"})).await.status, 202);
    assert_eq!(system.draft(&id).await["status"], "pending");

    assert_contains(system.restore().await.ok(), "Restored 3 events");
    assert_eq!(system.get(ADMIN, "/v1/commands/again?wait=30s").await.ok()["code"], "not_pending");
    assert_eq!((system.sends().await.len(), bodies(&receiver)), (1, vec!["first".to_owned()]));
    assert_eq!(system.contents().await, before);
}

#[tokio::test]
async fn a_send_outweighs_a_database_that_approved_its_draft_again() {
    let receiver = StandIn::start(|_, _| Reply::status(200)).await;
    let mut system = System::start(&format!("[kinds.reply.destination]\nwebhook = '{}'", receiver.url)).await;
    let id = system.create(proposal("a", 1, "first")).await;
    system.back_up().await;
    system.approve(&id, 1).await.ok();
    system.draft_in_status(&id, "sent").await;
    system.settle().await;
    system.stop_all().await;
    system.restore_backup().await;
    // Blinds the first defence, to reach the one behind it.
    system
        .sql("DELETE FROM stream_positions; INSERT INTO stream_positions VALUES ('events', 3), ('sends', 1)")
        .await;
    system.serve(&[]).await;
    system.decide("approve", &id, json!({"revision": 1, "body": "other"})).await.ok();
    system.until_behind().await;

    system.restore().await.ok();
    assert_eq!((system.sends().await.len(), bodies(&receiver)), (1, vec!["first".to_owned()]));
    assert_eq!(system.draft(&id).await["body"], "first");
    system.run("", &["verify"]).await.ok();
}

#[tokio::test]
async fn what_never_left_a_lost_outbox_comes_back_from_sends_and_intake() {
    let mut system = System::start("").await;
    let id = system.create(proposal("a", 1, "first")).await;
    system.settle().await;
    system.set_message_limit("EVENTS", 1).await;
    system.approve(&id, 1).await.ok();
    system.create(proposal("b", 1, "unpublished")).await;
    until("the send is out", async || system.count("message_outbox").await == 0).await;
    system.lose_database().await;
    system.set_message_limit("EVENTS", -1).await;

    assert_contains(system.restore().await.ok(), "1 approval recovered");
    system.serve(&[]).await;
    system.decide("approve", &id, json!({"revision": 1, "body": "other"})).await.problem(409, "not_pending");
    assert_eq!(system.sends().await.len(), 1);
    assert_eq!(each(&system.drafts("status=pending").await, "body"), ["unpublished"]);
    assert_eq!(system.story(&id).await, ["created", "recovered"]);
}

#[tokio::test]
async fn a_stream_that_does_not_reach_back_changes_nothing() {
    let mut system = System::start("").await;
    system.create(proposal("a", 1, "x")).await;
    until("its position is stored", async || system.count("stream_positions").await == 1).await;
    system.back_up().await;
    system.create(json!([proposal("b", 1, "one"), proposal("b", 2, "two"), proposal("b", 3, "three")])).await;
    system.settle().await;
    system.stream("EVENTS").await.purge().sequence(2).await.unwrap();
    system.lose_database().await;
    assert_contains(
        system.restore().await.failed(),
        "does not reach back far enough: it starts at message 2",
    );
    assert_eq!(system.contents().await, [""; 0]);

    system.restore_backup().await;
    system.stream("EVENTS").await.delete_message(3).await.unwrap();
    assert_contains(system.restore().await.failed(), "it lacks events of 1 key");
    assert_eq!(system.count("events").await, 1);
    system.run("", &["rebuild", "--from-stream", "--allow-gaps"]).await.ok();
    system.serve(&[]).await;
    assert_eq!(each(&system.drafts("").await, "body"), ["three", "x"]);
    system.get("", "/readyz").await.ok();
}

#[tokio::test]
async fn after_the_broker_loses_its_data_undelivered_drafts_wait_for_an_admin() {
    let receiver = StandIn::start(|_, earlier| match earlier {
        1 => Reply::status(503).with_header("retry-after", 3600),
        _ => Reply::status(200),
    })
    .await;
    let mut system = System::start(&format!("[kinds.hook.destination]\nwebhook = '{}'", receiver.url)).await;
    let sent = system.release(of_kind("hook", "sent")).await;
    system.draft_in_status(&sent, "sent").await;
    let (waiting, own) =
        (system.release(of_kind("hook", "waiting")).await, system.release(proposal("own", 1, "x")).await);
    system.draft_once(&waiting, "an attempt has failed", |draft| !draft["reason"].is_null()).await;
    let before = system.sends().await;
    system.nats_server.stop();
    std::fs::remove_dir_all(system.directory.path().join("nats")).unwrap();
    system.nats_server.start().unwrap();

    until("both are held", async || system.held().await == [waiting.clone(), own.clone()]).await;
    assert_contains(system.run(ADMIN, &["held"]).await.ok(), "the broker lost");
    assert_eq!((system.sends().await.len(), receiver.calls().len()), (0, 2));
    system.run(ADMIN, &["release", &waiting, &own]).await.ok();
    system.draft_in_status(&waiting, "sent").await;
    assert_eq!((system.sends().await, system.held().await.len()), (before[1..].to_vec(), 0));

    system.lose_database().await;
    assert_contains(system.restore().await.failed(), "the broker lost its events");
}
