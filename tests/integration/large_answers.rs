//! An answer may be of any size, and neither memory nor the database's connections follow it.

use futures_util::future::join_all;
use reqwest::{Method, Response};

use crate::{
    sessions::{cookie_of, sign_in},
    support::*,
};

/// More than the pool has connections.
const CLIENTS: usize = 14;

/// Gives the answer, after many clients have asked for it and stopped reading.
async fn beside_stalled_clients(system: &mut System, path: &str, body: Option<Value>) -> Value {
    system.restart("").await;
    let method = if body.is_some() { Method::POST } else { Method::GET };
    let ask = async || {
        let request = system.request(method.clone(), ADMIN, path);
        request.body(body.as_ref().map(Value::to_string).unwrap_or_default()).send().await.unwrap()
    };
    let before = system.processes[0].peak_memory_mib();
    let mut stalled: Vec<Response> = join_all((0..CLIENTS).map(|_| ask())).await;
    system.create(proposal(&uuid::Uuid::new_v4().to_string(), 1, "x")).await;
    let whole = stalled.pop().unwrap().bytes().await.unwrap();
    let growth = system.processes[0].peak_memory_mib().zip(before).map(|(peak, before)| peak - before);
    assert!(whole.len() > 15 << 20 && growth < Some(100), "{growth:?} MiB for {} bytes", whole.len());
    drop(stalled);
    serde_json::from_slice(&whole).unwrap()
}

/// 100 drafts of 250 KB. Their ids count from 1.
async fn with_large_drafts(changes: &str) -> System {
    let system = System::start("").await;
    let first = system.create(proposal("large", 1, &"x".repeat(250_000))).await;
    let columns = format!(
        "jsonb_build_object('id', lpad(to_hex(n), 32, '0'), 'key', sha256(int8send(n)), 'kind', 'copy' {changes})"
    );
    system
        .sql(&format!(
            "INSERT INTO drafts SELECT copy.* FROM drafts, generate_series(1, 100) n, jsonb_populate_record(drafts, {columns}) copy
             WHERE drafts.id = '{first}'"
        ))
        .await;
    system
}

fn id(number: u128) -> Value {
    json!(uuid::Uuid::from_u128(number))
}

#[tokio::test]
async fn a_page_of_large_drafts_comes_whole_and_holds_only_what_matches() {
    let mut system = with_large_drafts("").await;
    let page = beside_stalled_clients(&mut system, "/v1/drafts?kind=copy&limit=99", None).await;
    assert_eq!(json!(each(&page["items"], "id")), json!((2..=100).rev().map(id).collect::<Vec<_>>()));
    assert_eq!(page["next_cursor"], id(2));
    assert!(each(&page["items"], "body").iter().all(|body| text(body).len() == 250_000));

    let ask = || system.request(Method::GET, ADMIN, "/v1/drafts?kind=copy&status=pending&limit=500").send();
    let (changed, broken) = (ask().await.unwrap(), ask().await.unwrap());
    system.sql(&format!("UPDATE drafts SET status = 'expired' WHERE id = '{}'", text(&id(1)))).await;
    assert_eq!(each(&changed.json::<Value>().await.unwrap()["items"], "status"), ["pending"; 99]);
    system.sql("ALTER TABLE drafts RENAME TO gone").await;
    assert!(broken.bytes().await.is_err(), "a part must not pass for the whole");
}

#[tokio::test]
async fn large_held_sends_come_whole() {
    let mut system =
        with_large_drafts(", 'status', 'approved', 'decided_by', 'anna', 'decided_at', now()").await;
    system.sql("INSERT INTO held_sends SELECT id, 'lost', now() FROM drafts WHERE kind = 'copy' ON CONFLICT DO NOTHING").await;
    let page = beside_stalled_clients(&mut system, "/v1/held", None).await;
    let drafts = json!(each(&page["items"], "draft"));
    assert_eq!(json!(each(&drafts, "id")), json!((1..=100).map(id).collect::<Vec<_>>()));
    let admin = page_of(&system, "/admin").await;
    assert_contains(admin, &format!("/inbox/drafts/{}/release", text(&id(1))));
}

#[tokio::test]
async fn a_long_history_comes_whole() {
    let mut system = System::start("").await;
    let id = system.create(proposal("a", 0, "x")).await;
    for version in 1..=80 {
        system.propose(proposal("a", version, &format!("{version}{}", "x".repeat(250_000)))).await;
    }
    let history = beside_stalled_clients(&mut system, &format!("/v1/drafts/{id}/events"), None).await;
    assert_eq!(json!(each(&history["items"], "sequence")), json!((1..=81).collect::<Vec<_>>()));
}

#[tokio::test]
async fn a_large_receipt_comes_whole_for_each_of_its_tickets_and_in_pages_of_outcomes() {
    let mut system = System::start("").await;
    let mut items = vec![json!({"x".repeat(1000): 1}); 700];
    items.push(proposal("last", 1, "x"));
    let rows = json!([items, proposal("small", 1, "x")]);
    let tickets = system.post(CRM, "/v1/intake/crm/rows", &rows).await.ok()["items"].take();
    let (large, small) = (&tickets[0], &tickets[1]);
    let receipt = system.outcomes(text(&large["receipt"])).await;
    assert_eq!(each(&receipt, "outcome"), [vec!["invalid"; 700], vec!["created"]].concat());
    system.outcomes(text(&small["receipt"])).await;

    let (mut places, mut cursor) = (Vec::new(), json!(""));
    while let Some(after) = cursor.as_str() {
        let mut page =
            system.get(CRM, &format!("/v1/outcomes?outcome=invalid&limit=500&cursor={after}")).await.ok();
        places.extend(each(&page["items"], "place").into_iter().cloned());
        cursor = page["next_cursor"].take();
    }
    assert_eq!(places, (0..700).rev().collect::<Vec<_>>());

    let unknown = json!({"receipt": "0".repeat(64), "sequence": 1});
    let asked = json!({"items": ([small, large, &unknown].repeat(25))});
    let redeemed = beside_stalled_clients(&mut system, "/v1/tickets", Some(asked)).await;
    let answers = each(&redeemed["items"], "items");
    assert_eq!(each(answers[0], "outcome"), ["created"]);
    assert!(answers == [answers[0], &receipt, &Value::Null].repeat(25));
}

async fn page_of(system: &System, path: &str) -> String {
    let cookie = cookie_of(&Answer::to(sign_in(system, ADMIN)).await);
    let page = Answer::to(system.request(Method::GET, "", path).header("cookie", cookie)).await;
    assert_eq!(page.status, 200, "{}", page.text);
    page.text
}

#[tokio::test]
async fn the_panel_of_a_draft_with_many_ties_is_bounded() {
    let system = System::start("").await;
    // Long texts, and short ones whose markup is long.
    for (entity, word, count) in [("long", " word", 31_000), ("hidden", "\u{202e}", 500)] {
        let tie = |number: u32| {
            let text = format!("{number}{word}").repeat(count);
            let subject = format!("{number}\u{202e}").repeat(500);
            with(proposal(entity, 1, &text), json!({"subject": subject}))
        };
        let id = system.create(tie(0)).await;
        for number in 1..=50 {
            assert_eq!(system.propose(tie(number)).await["outcome"], "tied");
        }
        let panel = page_of(&system, &format!("/inbox/drafts/{id}")).await;
        assert!(panel.len() < 1536 << 10, "{entity}: {} bytes", panel.len());
        let earlier = panel.split_once("data-earlier=\"").unwrap().1.split_once('"').unwrap().0;
        assert_eq!(earlier.parse::<usize>().unwrap() + panel.matches("Other text came").count(), 51);
    }
}
