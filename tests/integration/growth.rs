//! What a query reads must not grow with the drafts that it has no use for.

use reqwest::Method;

use crate::{
    sessions::{cookie_of, sign_in},
    support::*,
};

const HELD: i64 = 40_000;

#[tokio::test]
async fn the_inbox_and_pruning_pass_over_drafts_of_other_statuses() {
    let mut system = System::start("").await;
    let first = system.create(proposal("first", 1, "x")).await;
    copy_draft(&system, &first).await;
    system.sql("ANALYZE drafts").await;
    // After the statistics, which must know of one status alone.
    let closed = system.create(proposal("closed", 1, "x")).await;
    system.decide("reject", &closed, json!({"revision": 1})).await.ok();
    system.stop_all().await;
    let before = rows_read(&system).await;

    system.restart("[retention]\ndrafts = '1s'").await;
    until("the closed draft is pruned", async || {
        system.get(ADMIN, &format!("/v1/drafts/{closed}")).await.status == 404
    })
    .await;
    let cookie = cookie_of(&Answer::to(sign_in(&system, REVIEWER)).await);
    let inbox = Answer::to(system.request(Method::GET, "", "/").header("cookie", cookie)).await;
    assert_contains(inbox.text, &first);
    assert_eq!(system.drafts("status=sent").await, json!([]));
    system.stop_all().await;

    let read = rows_read(&system).await - before;
    assert!((1000..HELD / 4).contains(&read), "{read} rows were read");
}

#[tokio::test]
async fn a_scopes_lists_pass_over_the_drafts_of_other_scopes() {
    let users = "[users.small]\ntoken = 'small'\nrole = 'reviewer'\nscopes = ['eu']
        [users.mixed]\ntoken = 'mixed'\nrole = 'reviewer'\nkinds = ['invoice']\ngroups = ['two']
        [groups.two]\nrole = 'viewer'\nkinds = ['reply']\nscopes = ['eu', 'uk']
        [users.large]\ntoken = 'large'\nrole = 'reviewer'\nscopes = ['us']";
    let mut system = System::start(users).await;
    let own = system.create(with(proposal("a", 1, "x"), json!({"scope": "eu"}))).await;
    let other = system.create(with(proposal("a", 1, "x"), json!({"scope": "us"}))).await;
    // These ids are the newest, so a walk through all drafts would meet them first.
    let columns = "jsonb_build_object('id', lpad(to_hex(n), 32, 'f'), 'key', sha256(int8send(n)))";
    system
        .sql(&format!(
            "INSERT INTO drafts SELECT copy.* FROM drafts, generate_series(65536, 65535 + {HELD}) n, jsonb_populate_record(drafts, {columns}) copy
             WHERE drafts.id = '{other}'; ANALYZE drafts"
        ))
        .await;
    for (token, first) in [("small", own.as_str()), ("mixed", &own), ("large", "ffffffff-")] {
        system.stop_all().await;
        let before = rows_read(&system).await;
        system.serve(&["review"]).await;
        let cookie = cookie_of(&Answer::to(sign_in(&system, token)).await);
        for path in ["/", "/v1/drafts", "/v1/drafts?status=pending&kind=reply"] {
            assert_contains(
                Answer::to(system.request(Method::GET, token, path).header("cookie", &cookie)).await.text,
                first,
            );
        }
        system.stop_all().await;
        let read = rows_read(&system).await - before;
        assert!((1..HELD / 4).contains(&read), "{read} rows were read for {token}");
    }
}

#[tokio::test]
async fn an_approval_after_a_burst_reads_no_other_pending_draft() {
    let mut system = System::start("").await;
    let closed = system.create(proposal("closed", 1, "x")).await;
    system.decide("reject", &closed, json!({"revision": 1})).await.ok();
    // The statistics are from before the burst, when nothing was pending.
    system.sql("ANALYZE drafts").await;
    let first = system.create(proposal("first", 1, "x")).await;
    copy_draft(&system, &first).await;
    system.stop_all().await;
    let before = rows_read(&system).await;

    system.restart("").await;
    system.decide("approve", &first, json!({"revision": 1})).await.ok();
    system.stop_all().await;

    let read = rows_read(&system).await - before;
    assert!((1..HELD / 4).contains(&read), "{read} rows were read");
}

#[tokio::test]
async fn rare_drafts_are_found_without_reading_the_rest_and_a_search_goes_on_by_cursor() {
    let mut system = System::start("").await;
    let first = system.create(proposal("first", 1, "hay")).await;
    copy_draft(&system, &first).await;
    // From the newest, these are the last draft of one search, the first of the next, and the oldest of all.
    let needles =
        [HELD - 19_998, HELD - 19_999, 1].map(|number| uuid::Uuid::from_u128(number as u128).to_string());
    let rare = format!(
        "UPDATE drafts SET body = 'needle', source = 'rare', kind = 'odd' WHERE id = ANY('{{{}}}');
         UPDATE drafts SET status = 'rejected', decided_by = 'ann', decided_at = '2001-01-01' WHERE id = '{}'; ANALYZE drafts",
        needles.join(","),
        needles[2]
    );
    system.sql(&rare).await;
    system.stop_all().await;
    let before = rows_read(&system).await;

    system.serve(&["review"]).await;
    for filter in ["source=rare", "kind=odd"] {
        assert_eq!(json!(each(&system.drafts(filter).await, "id")), json!(needles));
        let history = system.get(ADMIN, &format!("/v1/history?{filter}")).await.ok();
        assert_eq!(each(&history["items"], "id"), [&needles[2]]);
    }
    for part in [&first[28..], &first[..18]] {
        assert_eq!(system.get(ADMIN, &format!("/v1/ids?part={part}")).await.ok()["items"][0]["id"], first);
    }
    assert_eq!(system.get(ADMIN, "/v1/stats").await.ok()["total"]["rejected"], 1);
    let cookie = cookie_of(&Answer::to(sign_in(&system, ADMIN)).await);
    for path in ["/", "/admin", "/inbox/admin/reports"] {
        let page = Answer::to(system.request(Method::GET, "", path).header("cookie", &cookie)).await;
        assert_eq!(page.status, 200);
    }
    system.stop_all().await;
    let read = rows_read(&system).await - before;
    assert!((1..HELD / 4).contains(&read), "{read} rows were read");

    system.serve(&["review"]).await;
    let page = system.get(ADMIN, "/v1/drafts?search=needle").await.ok();
    assert_eq!(each(&page["items"], "id"), [&needles[0]]);
    assert_eq!(page["next_cursor"], needles[0]);
    for (sort, expected) in [("newest", vec![0, 1, 2]), ("expiry", vec![1, 0])] {
        let listed = system.run(ADMIN, &["list", "--search", "needle", "--sort", sort, "--json"]).await.ok();
        let listed: Value = serde_json::from_str(&listed).unwrap();
        assert_eq!(
            each(&listed["items"], "id"),
            Vec::from_iter(expected.iter().map(|place| &needles[*place]))
        );
        assert_eq!(listed["next_cursor"], Value::Null);
    }
    let inbox =
        Answer::to(system.request(Method::GET, "", "/?search=needle").header("cookie", &cookie)).await;
    assert_contains(&inbox.text, "Searched 20000 drafts");
    assert_contains(&inbox.text, r#"Pending <span class="count">1+"#);
}

#[tokio::test]
async fn a_revision_writes_to_no_index_and_still_moves_its_draft_in_the_order_of_expiry() {
    let mut system = System::start("").await;
    let id = system.create(proposal("revised", 1, "x")).await;
    system.create(proposal("left alone", 1, "x")).await;
    system.propose(proposal("revised", 2, "y")).await;
    // More drafts than the list samples, all swept first and expiring last, as after revisions.
    let columns = "jsonb_build_object('id', lpad(to_hex(n), 32, '0'), 'key', sha256(int8send(n)), 'entity', n,
        'sweep_at', now() + interval '1 hour', 'expires_at', now() + interval '10 years' - n * interval '1 second')";
    system
        .sql(&format!(
            "INSERT INTO drafts SELECT copy.* FROM drafts, generate_series(1, 1500) n, jsonb_populate_record(drafts, {columns}) copy
             WHERE drafts.id = '{id}'"
        ))
        .await;
    let soonest = system.get(ADMIN, "/v1/drafts?sort=expiry&limit=4").await.ok();
    assert_eq!(each(&soonest["items"], "entity"), ["left alone", "revised", "1500", "1499"]);
    system.stop_all().await;
    rows_read(&system).await;
    let updates = "pg_stat_user_tables WHERE relname = 'drafts' AND n_tup_upd = 1 AND n_tup_hot_upd = 1";
    assert_eq!(system.count(updates).await, 1);
}

/// Stores `HELD` copies of the draft, and leaves the statistics as they are.
async fn copy_draft(system: &System, id: &str) {
    // An id begins with its time, so these are from 1970.
    let columns = "jsonb_build_object('id', lpad(to_hex(n), 32, '0'), 'updated_at', 'epoch', 'key', sha256(int8send(n)))";
    system
        .sql(&format!(
            "ALTER TABLE drafts SET (autovacuum_enabled = off);
             INSERT INTO drafts SELECT copy.* FROM drafts, generate_series(1, {HELD}) n, jsonb_populate_record(drafts, {columns}) copy
             WHERE drafts.id = '{id}'"
        ))
        .await;
}

/// A connection hands in its counts when it ends.
async fn rows_read(system: &System) -> i64 {
    let others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    until("the other connections have ended", async || system.count(others).await == 0).await;
    let sql = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'drafts'";
    sqlx::query_scalar(sql).fetch_one(&mut system.db().await).await.unwrap()
}
