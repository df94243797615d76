//! Messages and commands that wait in the broker because their key's row is damaged.

use crate::support::*;

#[tokio::test]
async fn a_stuck_message_is_shown_and_holds_up_neither_erasing_nor_trimming() {
    let system = System::start("").await;
    let damaged = system.create(proposal("damaged", 1, "x")).await;
    system.sql("UPDATE keys SET state = '{'").await;
    let stuck = system.publish("crm", proposal("damaged", 2, "waited").to_string()).await;
    let given_at = system.messages("INTAKE").await[1].time.unix_timestamp();
    let behind = system.create(proposal("behind", 1, "personal")).await;
    system.decide("note", &behind, json!({"note": "personal"})).await.ok();
    system.create(proposal("other", 1, "x")).await;

    let status = system.get(ADMIN, "/v1/status").await.ok();
    assert_eq!(status["stuck_messages"]["oldest"]["subject"], "draftgate.intake.crm");
    for command in ["status", "doctor"] {
        assert_contains(
            system.run(ADMIN, &[command]).await.ok(),
            "1 stuck message, the oldest on draftgate.",
        );
    }
    assert_contains(system.get("", "/metrics").await.text.replace("{}", ""), "draftgate_stuck_messages 1");
    Browser::signed_in(&system, ADMIN, "/admin").await.sees("#stuck", "draftgate.intake.crm").await;

    let report = system.run("", &["erase", "behind", "--yes"]).await.ok();
    assert!(!report.contains("no service has worked"), "{report}");
    assert_eq!(system.places_with("personal").await, [""; 0]);
    system.reload("[retention]\nmessages = '1s'").await;
    until("only the stuck message is left", async || {
        system.stream("INTAKE").await.cached_info().state.messages == 1
    })
    .await;

    system.run("", &["rebuild"]).await.ok();
    assert_eq!(system.outcomes(&stuck).await[0]["draft"], damaged);
    assert_eq!(system.draft(&damaged).await["body"], "waited");
    let with_its_time =
        format!("outcomes WHERE outcome = 'revised' AND received_at < to_timestamp({given_at} + 1)");
    assert_eq!(system.count(&with_its_time).await, 1);
    assert_eq!(system.get(ADMIN, "/v1/status").await.ok()["stuck_messages"]["total"], 0);
}

#[tokio::test]
async fn messages_that_meet_a_wiped_projection_wait_for_the_rebuild_and_none_becomes_invalid() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 2, "x")).await;
    let late = proposal("a", 1, "late").to_string();
    let repeat = system.publish("crm", late.clone()).await;
    assert_eq!(system.outcomes(&repeat).await[0]["outcome"], "stale");

    system.sql("TRUNCATE drafts, keys").await;
    system.publish("crm", late).await;
    let newer = system.publish("crm", proposal("a", 3, "newer").to_string()).await;
    system.create(proposal("other", 1, "x")).await;
    assert_eq!(system.count("outcomes WHERE outcome = 'invalid'").await, 0);
    assert_eq!(system.get(ADMIN, "/v1/status").await.ok()["stuck_messages"]["total"], 2);

    system.run("", &["rebuild"]).await.ok();
    system.settle().await;
    assert_eq!(system.outcomes(&repeat).await[0]["outcome"], "stale");
    assert_eq!(system.outcomes(&newer).await[0]["outcome"], "revised");
    assert_eq!(system.draft(&id).await["body"], "newer");
}

#[tokio::test]
async fn a_message_that_meets_a_corrupt_index_waits_for_its_repair() {
    let system = System::start("").await;
    system
        .sql(
            "CREATE FUNCTION corrupt() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE index_corrupted; END';
             CREATE TRIGGER corrupt BEFORE INSERT ON drafts FOR EACH ROW EXECUTE FUNCTION corrupt()",
        )
        .await;
    let receipt = system.publish("crm", proposal("a", 1, "x").to_string()).await;
    until("it is stuck", async || system.count("stuck_messages").await == 1).await;
    system.sql("DROP TRIGGER corrupt ON drafts").await;
    assert_eq!(system.outcomes(&receipt).await[0]["outcome"], "created");
}

#[tokio::test]
async fn a_stuck_command_holds_up_no_other_and_is_applied_once_after_the_repair() {
    let system = System::start("").await;
    let damaged = system.create(proposal("damaged", 1, "x")).await;
    system.sql("UPDATE keys SET state = '{'").await;
    let sound = system.create(proposal("sound", 1, "x")).await;
    let (subject, approval) = (
        "draftgate.commands.approve.reply",
        json!({"id": "c", "draft": damaged, "revision": 1, "by": "ann"}),
    );
    system.jetstream().publish(subject, approval.to_string().into()).await.unwrap().await.unwrap();
    system.approve(&sound, 1).await.ok();
    assert_eq!(system.get(ADMIN, "/v1/status").await.ok()["stuck_messages"]["oldest"]["subject"], subject);
    until("it has moved behind the other", async || {
        system.stream("COMMANDS").await.cached_info().state.first_sequence == 2
    })
    .await;

    system.run("", &["rebuild"]).await.ok();
    assert_eq!(system.get(ADMIN, "/v1/commands/c?wait=30s").await.ok()["applied"], true);
    system.settle().await;
    assert_eq!(each(&system.sends().await.into(), "id"), [&json!(sound), &json!(damaged)]);
}

#[tokio::test]
async fn a_damaged_row_is_named_as_such_and_leaves_the_rest_of_the_inbox_open() {
    let system = System::start("").await;
    let sound = system.create(proposal("sound", 1, "readable")).await;
    let damaged = system.create(proposal("newest", 1, "x")).await;
    system.sql(&format!("UPDATE keys SET state = '{{' WHERE latest_draft = '{damaged}'")).await;
    let browser = Browser::signed_in(&system, REVIEWER, "/").await;
    browser.click(&format!("#rows [data-id='{sound}'] a")).await;
    browser.sees("#panel", "readable").await;
    browser.approve().await;
    until("it is approved", async || system.draft(&sound).await["status"] == "approved").await;
    browser.visit(&format!("/?draft={damaged}")).await;
    browser.sees("body", "a stored row is damaged").await;
}
