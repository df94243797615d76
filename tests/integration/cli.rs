use crate::support::*;

#[tokio::test]
async fn submit_reports_each_row_and_a_rerun_adds_nothing() {
    let system = System::start("").await;
    let rows = [
        proposal("a", 2, "x").to_string(),
        "{\"entity\": \"broken".into(),
        proposal("a", 1, "y").to_string(),
        "{}".into(),
        proposal("b", 1, "x").to_string(),
    ];
    system.write("rows.json", rows.join("\n"));
    let first = system.run(CRM, &["submit", "--source", "crm", "rows.json"]).await.failed();
    for part in [
        "line 2: invalid: not valid JSON",
        "line 4: invalid: entity: is required",
        "5 rows: 2 created, 1 stale, 2 invalid",
    ] {
        assert_contains(&first, part);
    }
    let again = system.run(CRM, &["submit", "--source", "crm", "rows.json"]).await.failed();
    assert_contains(again, "5 rows: 1 stale, 2 duplicate, 2 invalid");

    let array = format!("\u{feff}{:#}", json!([proposal("b", 2, "[y], \"z\""), proposal("c", 1, "x")]))
        .replace('\n', "\r\n");
    let report = system.run_with_input(CRM, &["submit", "--source", "crm", "--json", "-"], &array).await.ok();
    assert_eq!(
        serde_json::from_str::<Value>(&report).unwrap()["outcomes"],
        json!({"created": 1, "revised": 1})
    );
    assert_contains(
        system.run_with_input(REVIEWER, &["submit", "--source", "crm"], "{}").await.failed(),
        "unauthorized",
    );
}

#[tokio::test]
async fn approve_never_picks_a_revision_unseen() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "first")).await;
    system.propose(proposal("a", 2, "second \u{1b}[2K")).await;
    assert_contains(system.run(REVIEWER, &["approve", &id]).await.failed(), "pass --revision");
    assert_contains(
        system.run_with_input(REVIEWER, &["approve", &id], "\n").await.failed(),
        "nothing was done",
    );
    assert_contains(
        system.run(REVIEWER, &["approve", &id, "--revision", "1"]).await.failed(),
        "stale_revision",
    );
    assert!(system.sends().await.is_empty());

    let asked = system.run_with_input(REVIEWER, &["approve", &id], "y\n").await;
    assert_contains(&asked.stderr, "second ‹U+001B›[2K");
    assert_contains(asked.ok(), "is approved at revision 2");
}

#[tokio::test]
async fn show_tells_each_revision_tie_and_decision() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "first")).await;
    system.propose(json!([proposal("a", 2, "second"), proposal("a", 2, "twin")])).await;
    system.run(REVIEWER, &["edit", &id, "--revision", "2", "--subject", "Hello"]).await.ok();
    let mut in_editor = system.command(&["edit", &id, "--token", REVIEWER]);
    in_editor.env("EDITOR", "echo third >");
    Output::of(in_editor, "").await.ok();
    system.run(REVIEWER, &["reject", &id, "--revision", "4", "--reason", "too curt"]).await.ok();

    let story = system.run(REVIEWER, &["show", &id]).await.ok();
    for part in [
        "created, revision 1, by crm at version 1",
        "- first\n      + second",
        "tied",
        "+ twin",
        "+ subject: Hello",
        "+ third",
        "rejected, revision 4, by support: too curt",
    ] {
        assert_contains(&story, part);
    }
    assert_contains(system.run(REVIEWER, &["list", "--status", "rejected"]).await.ok(), &id);
    assert_eq!(system.run(REVIEWER, &["list", "--status", "pending"]).await.ok(), "No drafts.\n");
    let shown: Value =
        serde_json::from_str(&system.run(REVIEWER, &["show", &id, "--json"]).await.ok()).unwrap();
    assert_eq!((&shown["ties"], &shown["events"]), (&json!(1), &system.history(&id).await));
}
