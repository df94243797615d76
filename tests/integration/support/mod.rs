//! A whole system for one test: its own nats-server, its own database, and the real binary.

mod arguments;
mod broker;
mod browser;
mod driver;
mod http;
mod mcp;
mod mcp_server;
mod process;
mod proxy;
#[path = "../../../services/cli/dev/servers.rs"]
pub mod servers;
mod slow_line;
mod smtp_server;
mod stand_in;
mod system;

use std::time::{Duration, Instant};

pub use arguments::action;
pub use broker::receipt;
pub use browser::{ALT_ENTER, Browser, CONTROL_ENTER, ENTER, ESCAPE, TAB};
pub use http::{Answer, client as http_client};
pub use mcp::{McpAnswer, carrying_mcp, mcp_request};
pub use mcp_server::McpServer;
pub use process::{MEMORY_CAP, Output, Process, draftgate};
pub use proxy::Proxy;
pub use serde_json::{Value, json};
pub use slow_line::SlowLine;
pub use smtp_server::SmtpServer;
pub use stand_in::{Call, Reply, StandIn};
pub use system::{System, free_port};

/// Generous, since a loaded machine is no failure. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub const CRM: &str = "crm-token";
pub const REVIEWER: &str = "reviewer-token";
pub const ADMIN: &str = "admin-token";

pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

pub fn proposal(entity: &str, version: u32, body: &str) -> Value {
    json!({"entity": entity, "kind": "reply", "version": version, "body": body})
}

pub fn of_kind(kind: &str, entity: &str) -> Value {
    with(proposal(entity, 1, "text"), json!({"kind": kind}))
}

/// The object with some fields added or replaced.
pub fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// One field of each element of an array.
pub fn each<'a>(array: &'a Value, field: &str) -> Vec<&'a Value> {
    array
        .as_array()
        .unwrap_or_else(|| panic!("{array} is not an array"))
        .iter()
        .map(|item| &item[field])
        .collect()
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
