//! An operator's calls to the broker. Each gives `None` if the broker cannot answer now.
//!
//! They pass plain JSON, since the client's own types would drop the settings that it does not know.

use std::time::Duration;

use async_nats::connection::State;

use crate::support::*;

async fn call(system: &System, subject: String, body: String) -> Option<Value> {
    (system.nats.connection_state() == State::Connected).then_some(())?;
    let request = system.nats.request(format!("$JS.API.{subject}"), body.into());
    let answer = tokio::time::timeout(Duration::from_secs(2), request).await.ok()?.ok()?;
    serde_json::from_slice(&answer.payload).ok().filter(|answer: &Value| answer["error"].is_null())
}

pub async fn info(system: &System, name: &str) -> Option<Value> {
    call(system, format!("STREAM.INFO.DRAFTGATE_{name}"), String::new()).await
}

pub async fn count(system: &System, name: &str) -> Option<u64> {
    info(system, name).await?["state"]["messages"].as_u64()
}

pub async fn set(system: &System, name: &str, setting: &str, value: Value) -> Option<()> {
    let mut config = info(system, name).await?["config"].take();
    config[setting] = value;
    call(system, format!("STREAM.UPDATE.DRAFTGATE_{name}"), config.to_string()).await.map(drop)
}

pub async fn delete_consumer(system: &System, name: &str, consumer: &str) -> Option<()> {
    call(system, format!("CONSUMER.DELETE.DRAFTGATE_{name}.{consumer}"), String::new()).await.map(drop)
}

/// The node that leads the stream, if the others have caught up.
pub async fn healthy_leader(system: &System, name: &str) -> Option<usize> {
    let cluster = info(system, name).await?["cluster"].take();
    let current = cluster["replicas"].as_array()?.iter().filter(|peer| peer["current"] == true).count();
    cluster["leader"].as_str().filter(|_| current == 2)?.trim_start_matches("node").parse().ok()
}
