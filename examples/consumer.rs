//! Delivers sends with code of your own, for kinds that have no `destination`, and reports back.
//!
//! With `draftgate dev`, it creates its JetStream consumer by itself:
//!
//! `cargo run --example consumer -- nats://user:password@127.0.0.1:8472 reply`
//!
//! The user `consumer` of deploy/nats.conf needs one that exists, and the prefix of its JetStream API:
//!
//! `cargo run --example consumer -- nats://consumer:password@127.0.0.1:4222 reply DRAFTGATE.API`

use anyhow::Context as _;
use async_nats::{
    ConnectOptions, ServerAddr,
    jetstream::{self, consumer::pull},
};
use futures_util::StreamExt;
use serde_json::{Value, json};

#[tokio::main]
pub async fn main() -> anyhow::Result<()> {
    match &std::env::args().collect::<Vec<_>>()[..] {
        [_, url, kind] => consume(url, kind, None).await,
        [_, url, kind, api_prefix] => consume(url, kind, Some(api_prefix)).await,
        _ => anyhow::bail!("usage: consumer NATS_URL KIND [API_PREFIX]"),
    }
}

/// Yours goes here. After a crash it gets the same draft again, so hand `draft["id"]` to whatever
/// you call as its idempotency key. An error fails the send for good.
fn deliver(draft: &Value) -> Result<(), String> {
    let to = draft["to"].as_str().ok_or("the draft has no recipient")?;
    println!("to {to:?}: {}", draft["body"]);
    Ok(())
}

pub async fn consume(url: &str, kind: &str, api_prefix: Option<&str>) -> anyhow::Result<()> {
    let server: ServerAddr = url.parse()?;
    let options = match server.username().zip(server.password()) {
        Some((user, password)) => ConnectOptions::with_user_and_password(user.into(), password.into()),
        None => ConnectOptions::new(),
    };
    let client = options.connect(server).await?;
    let jetstream = jetstream::with_prefix(client, api_prefix.unwrap_or("$JS.API"));
    let (stream, name) = (jetstream.get_stream_no_info("DRAFTGATE_SENDS").await?, format!("example-{kind}"));
    let config = pull::Config {
        durable_name: Some(name.clone()),
        filter_subject: format!("draftgate.sends.{kind}.*"),
        ..Default::default()
    };
    let consumer = stream.get_or_create_consumer(&name, config).await.with_context(|| {
        format!("cannot get or create the consumer {name}; docs/delivery.md says how to create it")
    })?;

    let mut sends = consumer.messages().await?;
    while let Some(message) = sends.next().await.transpose()? {
        let send: Value = serde_json::from_slice(&message.payload)?;
        let failure = deliver(&send["data"]).err();
        let verb = if failure.is_some() { "failed" } else { "sent" };
        // The id is the same on a redelivery, so a repeated report changes nothing.
        let id = format!("{verb}-{}", send["id"].as_str().unwrap_or_default());
        let report = json!({"id": id, "draft": send["id"], "by": name, "reason": failure});
        jetstream
            .publish(format!("draftgate.commands.{verb}.{kind}"), report.to_string().into())
            .await?
            .await?;
        message.ack().await.map_err(anyhow::Error::from_boxed)?;
    }
    Ok(())
}
