//! What the benchmark's producers and reviewers send.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Map, Value, json};
use sha2::Sha256;
use uuid::Uuid;

use crate::http::request;
pub use crate::prose::body;

pub const KEYS: u64 = 20_000;
pub const BODY_BYTES: usize = 1024;
pub const SOURCE_TOKEN: &str = "bench-source-token";
pub const REVIEWER_TOKEN: &str = "bench-reviewer-token";
pub const ADMIN_TOKEN: &str = "bench-admin-token";
pub const GITHUB_SECRET: &str = "bench-github";
const GITHUB_BYTES: usize = 13 * 1024;

pub fn config() -> String {
    format!(
        "sources.bench.token = '{SOURCE_TOKEN}'\n\
         sources.arrivals = {{ token = 'bench-arrivals-token', versions = 'arrival' }}\n\
         users.admin = {{ token = '{ADMIN_TOKEN}', role = 'admin' }}\n\
         users.reviewer = {{ token = '{REVIEWER_TOKEN}', role = 'reviewer' }}\n{}",
        include_str!("../../examples/github-replies/draftgate.toml")
    )
}

pub fn proposal(key: u64, version: u64, body: &str) -> String {
    format!(r#"{{"entity":"customer-{key}","kind":"reply","version":{version},"body":"{body}"}}"#)
}

/// Each one creates or revises a draft.
pub fn ordinary_proposal(index: u64) -> String {
    proposal(index % KEYS, index / KEYS + 1, &body(index, BODY_BYTES))
}

pub fn webhook(proposal: &str) -> Vec<u8> {
    request("POST /v1/intake/bench", &format!("Authorization: Bearer {SOURCE_TOKEN}"), proposal)
}

pub fn ordinary_webhook(index: u64) -> Vec<u8> {
    webhook(&ordinary_proposal(index))
}

pub fn rows(indexes: std::ops::Range<u64>) -> Vec<u8> {
    let rows = format!("[{}]", Vec::from_iter(indexes.map(ordinary_proposal)).join(","));
    request("POST /v1/intake/bench/rows", &format!("Authorization: Bearer {SOURCE_TOKEN}"), &rows)
}

/// Ordered by arrival, so that each one revises the draft however the connections overtake each other.
pub fn hot_key_webhook(index: u64) -> Vec<u8> {
    let proposal = proposal(0, 1, &body(index, BODY_BYTES));
    request("POST /v1/intake/arrivals", "Authorization: Bearer bench-arrivals-token", &proposal)
}

/// Its bytes are new and its event id is not, so the broker cannot drop it and Postgres must.
pub fn repeated_webhook(index: u64) -> Vec<u8> {
    let key = index % KEYS;
    let headers = format!("Authorization: Bearer {SOURCE_TOKEN}\r\nIdempotency-Key: event-{key}");
    request("POST /v1/intake/bench", &headers, &proposal(key, 1, &body(index, BODY_BYTES)))
}

pub fn approval(draft: Uuid, revision: i32) -> Vec<u8> {
    let header = format!("Authorization: Bearer {REVIEWER_TOKEN}");
    request(&format!("POST /v1/drafts/{draft}/approve"), &header, &format!(r#"{{"revision":{revision}}}"#))
}

pub fn waiter(draft: Uuid) -> Vec<u8> {
    let header = format!("Authorization: Bearer {SOURCE_TOKEN}");
    request(&format!("GET /v1/drafts/{draft}/decision?wait=30s"), &header, "")
}

/// Signed `issues` events, which like GitHub's are mostly links in nested objects.
pub fn github_webhooks() -> impl Fn(u64) -> Vec<u8> {
    let links = |count: usize| -> Map<String, Value> {
        let link =
            |n| (format!("link_{n}_url"), json!(format!("https://api.example.com/repos/example/app/{n}")));
        (0..count).map(link).collect()
    };
    let with = |mut fields: Map<String, Value>, more: Value| {
        fields.extend(more.as_object().cloned().unwrap_or_default());
        Value::Object(fields)
    };
    let user = with(links(18), json!({"login": "reporter", "type": "User"}));
    let issue = json!({"number": "NUMBER", "title": "Export fails", "updated_at": "TIME", "body": "BODY", "user": user});
    let event = json!({
        "action": "edited",
        "issue": with(links(30), issue),
        "repository": with(links(110), json!({"id": 4711, "full_name": "example/app", "owner": user})),
        "sender": user,
    })
    .to_string();
    let body_bytes = GITHUB_BYTES - event.len();
    let signer = Hmac::<Sha256>::new_from_slice(GITHUB_SECRET.as_bytes()).expect("any length will do");
    move |index| {
        let time = chrono::DateTime::from_timestamp_nanos((1_700_000_000 + index as i64) * 1_000_000_000);
        let payload = event
            .replacen(r#""NUMBER""#, &(index % KEYS).to_string(), 1)
            .replacen("TIME", &time.to_rfc3339(), 1)
            .replacen("BODY", &body(index, body_bytes), 1);
        let signature = hex::encode(signer.clone().chain_update(&payload).finalize().into_bytes());
        let headers = format!(
            "X-GitHub-Event: issues\r\nX-GitHub-Delivery: {index}\r\nX-Hub-Signature-256: sha256={signature}"
        );
        request("POST /v1/intake/github", &headers, &payload)
    }
}
