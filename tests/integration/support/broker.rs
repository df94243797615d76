//! What a user's own NATS client would do.

use async_nats::jetstream::{self, message::StreamMessage, stream::Stream};
use futures_util::StreamExt;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{PATIENCE, System, text, until};

pub fn receipt(source: &str, payload: &[u8]) -> String {
    hex::encode(Sha256::digest([source.as_bytes(), b"\n", payload].concat()))
}

impl System {
    pub fn jetstream(&self) -> jetstream::Context {
        jetstream::new(self.nats.clone())
    }

    pub async fn stream(&self, name: &str) -> Stream {
        self.jetstream().get_stream(format!("DRAFTGATE_{name}")).await.unwrap()
    }

    pub async fn change_stream(&self, name: &str, change: impl FnOnce(&mut jetstream::stream::Config)) {
        let mut config = self.stream(name).await.cached_info().config.clone();
        change(&mut config);
        self.jetstream().update_stream(config).await.unwrap();
    }

    pub async fn set_message_limit(&self, stream: &str, limit: i64) {
        self.change_stream(stream, |config| config.max_messages = limit).await;
    }

    /// Publishes with no message id, so that only Postgres can drop a repeat. Gives the receipt.
    pub async fn publish(&self, source: &str, payload: impl Into<Vec<u8>>) -> String {
        let payload = payload.into();
        let receipt = receipt(source, &payload);
        self.jetstream()
            .publish(format!("draftgate.intake.{source}"), payload.into())
            .await
            .unwrap()
            .await
            .unwrap();
        receipt
    }

    /// `subject` follows `draftgate.`.
    pub async fn nats_command(&self, subject: &str, command: Value) -> Value {
        let mut results =
            self.nats.subscribe(format!("draftgate.results.{}", text(&command["id"]))).await.unwrap();
        self.jetstream()
            .publish(format!("draftgate.{subject}"), command.to_string().into())
            .await
            .unwrap()
            .await
            .unwrap();
        serde_json::from_slice(
            &tokio::time::timeout(PATIENCE, results.next()).await.unwrap().unwrap().payload,
        )
        .unwrap()
    }

    pub async fn messages(&self, name: &str) -> Vec<StreamMessage> {
        let stream = self.stream(name).await;
        let state = &stream.cached_info().state;
        let reads = futures_util::stream::iter(state.first_sequence.max(1)..=state.last_sequence)
            .map(|sequence| stream.get_raw_message(sequence));
        let messages: Vec<StreamMessage> =
            reads.buffered(32).filter_map(async |read| read.ok()).collect().await;
        assert_eq!(messages.len() as u64, state.messages);
        messages
    }

    /// Every send, once nothing is in flight.
    pub async fn sends(&self) -> Vec<Value> {
        self.settle().await;
        self.messages("SENDS")
            .await
            .iter()
            .map(|message| serde_json::from_slice(&message.payload).unwrap())
            .collect()
    }

    pub async fn settle(&self) {
        until("the system is quiet", async || self.is_quiet().await).await;
    }

    /// Whether every message and command is worked, and the outbox is empty.
    pub async fn is_quiet(&self) -> bool {
        for (stream, consumer) in [("INTAKE", "projector"), ("COMMANDS", "approver")] {
            let Ok(stream) = self.jetstream().get_stream(format!("DRAFTGATE_{stream}")).await else {
                return false;
            };
            if !stream
                .consumer_info(consumer)
                .await
                .is_ok_and(|info| info.num_pending == 0 && info.num_ack_pending == 0)
            {
                return false;
            }
        }
        self.count("(SELECT FROM event_outbox UNION ALL SELECT FROM message_outbox) queued").await == 0
    }
}
