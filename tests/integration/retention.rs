//! Pruning by age, and erasing one entity.

use crate::support::*;

impl System {
    /// The tables and streams that hold the text.
    async fn places_with(&self, text: &str) -> Vec<String> {
        let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1";
        let mut places = Vec::new();
        for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&mut self.db().await).await.unwrap() {
            let condition = format!(
                "{table} AS r WHERE r::text LIKE '%{text}%' OR r::text LIKE '%{}%'",
                hex::encode(text)
            );
            places.extend((self.count(&condition).await > 0).then_some(table));
        }
        for stream in ["INTAKE", "COMMANDS", "EVENTS", "SENDS"] {
            let messages = self.messages(stream).await;
            let is_there =
                messages.iter().any(|message| String::from_utf8_lossy(&message.payload).contains(text));
            places.extend(is_there.then(|| stream.to_owned()));
        }
        places
    }

    async fn stored(&self, stream: &str) -> u64 {
        self.stream(stream).await.cached_info().state.messages
    }
}

#[tokio::test]
async fn pruning_keeps_marks_and_open_work_and_breaks_neither_verify_nor_a_restore() {
    let mut system = System::start("").await;
    let (sent, unreported) = (
        system.release(proposal("sent", 5, "old words")).await,
        system.release(proposal("unreported", 1, "x")).await,
    );
    system.decide("sent", &sent, json!({})).await.ok();
    let pending = system.create(proposal("pending", 1, "x")).await;
    system.outcomes(&system.publish("crm", "old words").await).await;
    system.settle().await;
    let ages = ["seen", "messages", "outcomes", "commands", "sends", "drafts"]
        .map(|name| format!("{name} = '1s'\n"))
        .concat();
    system.restart(&format!("[retention]\n{ages}")).await;
    until("the closed draft and the worked messages are gone", async || {
        system.count("drafts").await == 2
            && system.stored("SENDS").await == 1
            && system.stored("INTAKE").await + system.stored("COMMANDS").await == 0
    })
    .await;
    for table in ["seen_events", "outcomes", "kept_messages", "command_results", "spent_sends"] {
        until(&format!("{table} is empty"), async || system.count(table).await == 0).await;
    }
    assert_eq!(system.places_with("old words").await, ["EVENTS"]);
    assert_eq!(system.sends().await[0]["id"], unreported);
    system.run("", &["verify"]).await.ok();

    let before = system.contents().await;
    system.lose_database().await;
    system.restore().await.ok();
    assert_eq!(system.contents().await, before);
    system.restart("[retention]\nevents = '1s'").await;
    for (version, outcome) in [(4, "stale"), (5, "unchanged"), (6, "unchanged")] {
        let receipt = system.publish("crm", proposal("sent", version, "old words").to_string()).await;
        assert_eq!(system.outcomes(&receipt).await[0]["outcome"], outcome);
    }
    system.approve(&pending, 1).await.ok();
    system.settle().await;
    until("only the last event is left", async || system.stored("EVENTS").await == 1).await;
    system.run("", &["verify"]).await.ok();

    system.configure("[retention]\ncommands = '1d'");
    assert_contains(system.run("", &["migrate"]).await.failed(), "`commands` must be at least `messages`");
}

#[tokio::test]
async fn erase_removes_one_entitys_text_everywhere_and_says_what_it_left() {
    let receiver = StandIn::start(|_, _| Reply::status(503).with_header("retry-after", 3600)).await;
    let mut system = System::start(&format!("[kinds.hook.destination]\nwebhook = '{}'", receiver.url)).await;
    let personal =
        json!({"to": "personal@example.com", "subject": "personal", "context": {"note": "personal"}});
    let about = |kind: &str, version, body: &str| {
        with(with(proposal("ticket-7", version, body), personal.clone()), json!({"kind": kind}))
    };
    let own = system.create(about("reply", 1, "personal one")).await;
    system.propose(about("reply", 1, "personal tie")).await;
    system.decide("approve", &own, json!({"revision": 1, "body": "personal edit"})).await.ok();
    let rejected = system.create(about("reply", 2, "personal two")).await;
    system.decide("reject", &rejected, json!({"revision": 1, "reason": "personal"})).await.ok();
    let pending = system.create(about("reply", 3, "personal three")).await;
    let undelivered = system.release(about("hook", 1, "personal")).await;
    system.draft_once(&undelivered, "an attempt has failed", |draft| !draft["reason"].is_null()).await;
    system
        .outcomes(
            &system
                .publish(
                    "crm",
                    with(about("reply", 4, "personal"), json!({"version": "personal"})).to_string(),
                )
                .await,
        )
        .await;
    system.outcomes(&system.publish("crm", "unreadable, about ticket-7").await).await;
    let other = system.release(proposal("ticket-8", 1, "untouched")).await;
    system.settle().await;

    assert_contains(
        system.run("", &["erase", "ticket-7"]).await.failed(),
        "found 4 drafts, and changed nothing",
    );
    assert_eq!(
        system.places_with("personal").await,
        [
            "command_results",
            "drafts",
            "events",
            "kept_messages",
            "outcomes",
            "tasks",
            "INTAKE",
            "COMMANDS",
            "EVENTS",
            "SENDS"
        ]
    );
    let report = system.run("", &["erase", "ticket-7", "--yes", "--by", "privacy"]).await.ok();
    for part in ["text of 4 drafts", "1 message in INTAKE", "1 invalid message kept", "backups"] {
        assert_contains(&report, part);
    }
    system.settle().await;
    assert_eq!(system.places_with("personal").await, [""; 0]);
    for (id, status) in
        [(&own, "approved"), (&rejected, "rejected"), (&pending, "withdrawn"), (&undelivered, "cancelled")]
    {
        let last = system.history(id).await.as_array().unwrap().last().unwrap().clone();
        assert_eq!(
            [&last["type"], &last["data"]["by"], &last["data"]["draft"]["status"]],
            ["draftgate.erased", "privacy", status]
        );
    }
    assert_eq!(each(&json!(system.sends().await), "id"), [&json!(other)]);
    system.run("", &["verify"]).await.ok();

    let before = system.contents().await;
    system.lose_database().await;
    assert!(!system.restore().await.ok().contains("held"));
    assert_eq!(system.contents().await, before);
    system.serve(&[]).await;
    let repeat = system.publish("crm", about("reply", 3, "personal three").to_string()).await;
    assert_eq!(system.outcomes(&repeat).await[0]["outcome"], "unchanged");
}
