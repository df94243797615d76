//! Pruning by age, and erasing one entity.

use crate::support::*;

impl System {
    /// The tables and streams that hold the text.
    pub async fn places_with(&self, text: &str) -> Vec<String> {
        let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1";
        let mut places = Vec::new();
        for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&mut self.db().await).await.unwrap() {
            let condition = format!(
                "{table} AS r WHERE r::text LIKE '%{text}%' OR r::text LIKE '%{}%'",
                hex::encode(text)
            );
            places.extend((self.count(&condition).await > 0).then_some(table));
        }
        for stream in ["INTAKE", "COMMANDS", "EVENTS", "SENDS", "STATE", "COPIES"] {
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
    system.approve(&rejected, 1).await.problem(409, "not_pending");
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
    for part in ["text of 4 drafts", "1 message with the id in the text", "backups"] {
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

/// Each set of settings is short while the others are long, so each store is in turn the last to
/// know the entity.
#[tokio::test]
async fn erase_finds_the_text_whichever_retention_has_run_out() {
    let shortened: [&[&str]; 10] = [
        &["seen"],
        &["messages"],
        &["outcomes"],
        &["messages", "commands"],
        &["sends"],
        &["drafts"],
        &["events"],
        &["drafts", "outcomes", "events", "sends"],
        &["drafts", "outcomes", "events", "sends", "messages"],
        &["drafts", "outcomes", "messages", "commands"],
    ];
    for settings in shortened {
        let mut system = System::start("").await;
        let id = system.create(proposal("ticket-7", 1, "personal")).await;
        system.decide("approve", &id, json!({"revision": 1, "body": "personal edit"})).await.ok();
        system.decide("sent", &id, json!({})).await.ok();
        let invalid = with(proposal("ticket-7", 2, "personal"), json!({"version": "personal"}));
        system.outcomes(&system.publish("crm", invalid.to_string()).await).await;
        system.create(proposal("ticket-8", 1, "untouched")).await;
        system.settle().await;
        let ages: String = settings.iter().map(|name| format!("{name} = '1s'\n")).collect();
        system.restart(&format!("[retention]\n{ages}")).await;
        for &setting in settings {
            until(&format!("{setting} are pruned"), async || match setting {
                "seen" => system.count("seen_events").await == 0,
                "messages" => system.stored("INTAKE").await + system.stored("COMMANDS").await == 0,
                "outcomes" => system.count("outcomes").await == 0,
                "commands" => system.count("command_results").await == 0,
                "sends" => system.stored("SENDS").await == 0,
                "drafts" => system.count("drafts").await == 1,
                _ => system.stored("EVENTS").await == 1,
            })
            .await;
        }
        system.settle().await;
        system.stop_all().await;

        assert_ne!(system.places_with("personal").await, [""; 0], "{settings:?}");
        system.run("", &["erase", "ticket-7", "--yes"]).await.ok();
        assert_eq!(system.places_with("personal").await, [""; 0], "{settings:?}");
        assert_eq!(system.count("drafts WHERE body = 'untouched'").await, 1);
        system.run("", &["verify"]).await.ok();
    }
}

#[tokio::test]
async fn erase_fails_on_an_address_and_names_the_entities_that_are_written_to_there() {
    let system = System::start("").await;
    for (entity, to) in [("ticket-7", "Sam <Sam@example.com>"), ("ticket-8", "balsam@example.com")] {
        system.create(with(proposal(entity, 1, "personal"), json!({"to": to}))).await;
    }
    system.settle().await;
    for flags in [&[][..], &["--yes"], &["--yes", "--mentions"]] {
        let report = system.run("", &[&["erase", "sam@example.com"], flags].concat()).await.failed();
        assert_contains(&report, r#"erase each of their entities: "ticket-7" from crm"#);
        assert!(!report.contains("ticket-8"), "{report}");
    }
    for unknown in [&["ticket-9"][..], &["ticket-7", "--source", "other"]] {
        let report = system.run("", &[&["erase", "--yes"], unknown].concat()).await.failed();
        assert_contains(report, "so nothing was erased");
    }
    assert_eq!(system.count("drafts WHERE body = 'personal'").await, 2);
}

#[tokio::test]
async fn erase_takes_the_messages_that_no_rule_matched_and_mentions_when_asked() {
    let system = System::start(
        "[[sources.shop.rules]]\nwhen = 'payload.total > 100'\nkind = 'reply'\nentity = '{{ payload.customer }}'
         version = '1'\nbody = 'Thanks'",
    )
    .await;
    let mut receipts = Vec::new();
    for (message, outcome) in [
        (json!({"customer": 7, "total": 5, "note": "personal"}), "ignored"),
        (json!({"customer": 7, "total": "personal"}), "invalid"),
        (json!({"customer": 8, "total": 5, "note": "hearsay about\n7"}), "ignored"),
        (json!({"customer": 1972, "total": 5, "note": "untouched"}), "ignored"),
    ] {
        receipts.push(system.publish("shop", message.to_string()).await);
        assert_eq!(system.outcomes(receipts.last().unwrap()).await[0]["outcome"], outcome);
    }
    system.settle().await;

    let report = system.run("", &["erase", "7", "--yes"]).await.ok();
    assert_eq!(system.places_with("personal").await, [""; 0]);
    for part in ["2 messages in the streams", "1 message with the id in the text", &receipts[2]] {
        assert_contains(&report, part);
    }
    assert_eq!(system.places_with("hearsay").await, ["INTAKE"]);
    system.run("", &["erase", "7", "--yes", "--mentions"]).await.ok();
    assert_eq!(system.places_with("hearsay").await, [""; 0]);
    assert_eq!(system.places_with("untouched").await, ["INTAKE"]);
}
