//! Taking drafts, notes, and the lists that say what needs whom.

use crate::support::*;

async fn entities(system: &System, token: &str, query: &str) -> Vec<String> {
    let page = system.get(token, &format!("/v1/drafts?{query}")).await.ok();
    each(&page["items"], "entity").into_iter().map(|entity| text(entity).to_owned()).collect()
}

#[tokio::test]
async fn taking_locks_nothing_revises_nothing_and_a_note_is_erased_with_its_draft() {
    let system = System::start("").await;
    let id = system.create(proposal("a", 1, "text")).await;
    system.create(proposal("b", 1, "text")).await;
    for _ in 0..2 {
        assert_contains(
            system.run(REVIEWER, &["take", &id]).await.ok(),
            "revision 1. It is taken by support.",
        );
    }
    assert_contains(system.run(ADMIN, &["show", &id]).await.ok(), "Taken    by support");
    assert_contains(system.run(REVIEWER, &["list", "--mine"]).await.ok(), "support");
    assert_eq!(entities(&system, REVIEWER, "mine=true").await, ["a"]);
    assert!(entities(&system, ADMIN, "mine=true").await.is_empty());
    system.run(ADMIN, &["give-back", &id]).await.ok();
    system.run(ADMIN, &["take", &id]).await.ok();

    system.propose(proposal("a", 2, "newer")).await;
    system.run(REVIEWER, &["note", &id, "she phoned from 555-0100"]).await.ok();
    for note in [" ".to_owned(), "x".repeat(1001)] {
        assert_contains(system.decide("note", &id, json!({"note": note})).await.text, "note: is ");
    }
    system.post(CRM, &format!("/v1/drafts/{id}/take"), &json!({})).await.problem(403, "forbidden");
    let approved = system.approve(&id, 2).await.ok();
    assert_eq!([&approved["taken_by"], &approved["decided_by"]], ["operator", "support"]);
    system.decide("take", &id, json!({})).await.problem(409, "not_pending");
    assert_eq!(
        system.story(&id).await,
        ["created", "taken", "given_back", "taken", "revised", "noted", "approved"]
    );
    assert_contains(system.run(ADMIN, &["show", &id]).await.ok(), "by support: she phoned");

    system.settle().await;
    system.run(ADMIN, &["verify"]).await.ok();
    system.run(ADMIN, &["erase", "a", "--yes"]).await.ok();
    assert_eq!(system.count("events WHERE published(events) LIKE '%555-0100%'").await, 0);
    assert_contains(system.decide("note", &id, json!({"note": "late"})).await.text, "is erased");
}

#[tokio::test]
async fn a_list_by_expiry_keeps_its_place_when_the_draft_at_its_cursor_is_revised() {
    let system = System::start("[kinds.urgent]\nexpires_after = '1h'").await;
    system.propose((0..4).map(|row| proposal(&format!("e{row}"), 1, "text")).collect()).await;
    system.create(of_kind("urgent", "soon")).await;
    system.release(of_kind("urgent", "decided")).await;
    let first = system.get(REVIEWER, "/v1/drafts?sort=expiry&limit=2").await.ok();
    assert_eq!(each(&first["items"], "entity"), ["soon", "e0"]);
    system.propose(proposal("e0", 2, "newer")).await;
    let cursor = text(&first["next_cursor"]);
    assert_eq!(
        entities(&system, REVIEWER, &format!("sort=expiry&cursor={cursor}")).await,
        ["e1", "e2", "e3", "e0"]
    );
    assert_contains(
        system.run(REVIEWER, &["list", "--sort", "expiry", "--cursor", cursor, "--limit", "1"]).await.ok(),
        "e1",
    );
    for (query, cause) in [
        (&*format!("cursor={cursor}"), "another order"),
        ("sort=expiry&status=sent", "only pending"),
        ("cursor=1_2", "cursor"),
    ] {
        let answer = system.get(REVIEWER, &format!("/v1/drafts?{query}")).await;
        assert!((400..500).contains(&answer.status) && answer.text.contains(cause), "{answer:?}");
    }
}

#[tokio::test]
async fn a_draft_needs_me_only_if_my_approval_would_count_now() {
    let system = System::start(
        "[kinds.later]\nwriter = 'external'
         [groups.europe]\nrole = 'reviewer'\nscopes = ['eu']
         [users.regional]\ntoken = 'regional-token'\nrole = 'viewer'\ngroups = ['europe']
         [users.auditor]\ntoken = 'auditor-token'\nrole = 'viewer'",
    )
    .await;
    system.create(proposal("plain", 1, "text")).await;
    system.create(with(proposal("european", 1, "text"), json!({"scope": "eu"}))).await;
    system.create(json!({"entity": "unwritten", "kind": "later", "version": 1})).await;
    system.create(of_kind("stopped", "paused")).await;
    system.release(proposal("decided", 1, "text")).await;
    system.post(ADMIN, "/v1/pause", &json!({"kind": "stopped"})).await.ok();
    assert_eq!(entities(&system, REVIEWER, "needs_me=true").await, ["european", "plain"]);
    assert_eq!(entities(&system, "regional-token", "needs_me=true").await, ["european"]);
    assert!(entities(&system, "auditor-token", "needs_me=true").await.is_empty());
    assert_eq!(entities(&system, "auditor-token", "needs_me=false").await.len(), 5);
}
