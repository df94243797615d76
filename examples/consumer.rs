//! Delivers sends with code of your own, for kinds that have no `destination`, and reports back.
//!
//! `cargo run --example consumer -- nats://user:password@127.0.0.1:8472 reply`

use async_nats::{
    ConnectOptions, ServerAddr,
    jetstream::{self, consumer::pull},
};
use futures_util::StreamExt;
use serde_json::{Value, json};

#[tokio::main]
pub async fn main() -> anyhow::Result<()> {
    let [_, url, kind] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("usage: consumer NATS_URL KIND")
    };
    consume(url, kind).await
}

/// Yours goes here. After a crash it gets the same draft again, so hand `draft["id"]` to whatever
/// you call as its idempotency key. An error fails the send for good.
fn deliver(draft: &Value) -> Result<(), String> {
    let to = draft["to"].as_str().ok_or("the draft has no recipient")?;
    println!("to {to:?}: {}", draft["body"]);
    Ok(())
}

pub async fn consume(url: &str, kind: &str) -> anyhow::Result<()> {
    let server: ServerAddr = url.parse()?;
    let options = match server.username().zip(server.password()) {
        Some((user, password)) => ConnectOptions::with_user_and_password(user.into(), password.into()),
        None => ConnectOptions::new(),
    };
    let jetstream = jetstream::new(options.connect(server).await?);
    let name = format!("example-{kind}");
    let config = pull::Config {
        durable_name: Some(name.clone()),
        filter_subject: format!("draftgate.sends.{kind}.*"),
        ..Default::default()
    };
    let consumer =
        jetstream.get_stream("DRAFTGATE_SENDS").await?.get_or_create_consumer(&name, config).await?;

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
