//! The few JetStream management calls that we make. They are sent as plain JSON with only the
//! fields that every supported server knows, since older servers ignore the rest in silence.

use std::ops::RangeInclusive;

use anyhow::{Context as _, bail};
use async_nats::jetstream::{ErrorCode, response::Response};
use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::{StreamExt, TryStreamExt, future::ready, stream::BoxStream};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, json};

use super::Broker;
use crate::{contract::Stream, domain::Time};

const READS_IN_FLIGHT: usize = 16;

#[derive(Deserialize)]
pub struct StreamInfo {
    pub config: Value,
    pub state: StreamState,
    pub created: Time,
}

#[derive(Deserialize)]
pub struct StreamState {
    pub first_seq: u64,
    pub last_seq: u64,
    pub messages: u64,
    pub bytes: u64,
}

impl StreamState {
    /// Returns the sequences from the first message to the last. Some between them may have been deleted.
    pub fn sequences(&self) -> RangeInclusive<u64> {
        self.first_seq.max(1)..=self.last_seq
    }
}

#[derive(Deserialize)]
pub struct ConsumerInfo {
    pub config: Value,
    pub delivered: Position,
    pub ack_floor: Position,
    pub num_ack_pending: u64,
    pub num_pending: u64,
}

#[derive(Deserialize)]
pub struct Position {
    pub stream_seq: u64,
}

#[derive(Deserialize)]
pub struct StoredMessage {
    pub seq: u64,
    pub subject: String,
    pub time: Time,
    #[serde(default, rename = "hdrs", deserialize_with = "from_base64")]
    pub headers: Vec<u8>,
    #[serde(default, deserialize_with = "from_base64")]
    pub data: Vec<u8>,
}

impl StoredMessage {
    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.data).ok()
    }
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl Broker {
    /// Gives `None` where the stream, consumer or message does not exist.
    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        operation: String,
        request: Value,
    ) -> anyhow::Result<Option<T>> {
        const MISSING: [ErrorCode; 3] =
            [ErrorCode::STREAM_NOT_FOUND, ErrorCode::CONSUMER_NOT_FOUND, ErrorCode::NO_MESSAGE_FOUND];
        if !self.is_connected() {
            bail!("NATS is not connected");
        }
        let response = self.jetstream.request(operation.clone(), &request).await;
        match response.with_context(|| format!("no answer to {operation}; is JetStream enabled?"))? {
            Response::Ok(answer) => Ok(Some(answer)),
            Response::Err { error } if MISSING.contains(&error.error_code()) => Ok(None),
            Response::Err { error } => bail!("NATS refused {operation}: {error}"),
        }
    }

    pub async fn stream_info(&self, stream: Stream) -> anyhow::Result<Option<StreamInfo>> {
        self.call(format!("STREAM.INFO.{}", self.names.stream(stream)), json!({})).await
    }

    pub async fn consumer_info(&self, stream: Stream) -> anyhow::Result<Option<ConsumerInfo>> {
        self.call(format!("CONSUMER.INFO.{}", self.consumer_path(stream)), json!({})).await
    }

    pub async fn stored_message(
        &self,
        stream: Stream,
        sequence: u64,
    ) -> anyhow::Result<Option<StoredMessage>> {
        self.find_message(stream, json!({"seq": sequence})).await
    }

    pub async fn last_message(&self, stream: Stream, subject: &str) -> anyhow::Result<Option<StoredMessage>> {
        self.find_message(stream, json!({"last_by_subj": subject})).await
    }

    /// Reads the messages at these sequences, in their order. It needs no consumer, and leaves nothing
    /// behind.
    pub fn scan<'a>(
        &'a self,
        stream: Stream,
        sequences: impl Iterator<Item = u64> + Send + 'a,
    ) -> BoxStream<'a, anyhow::Result<StoredMessage>> {
        let reads =
            futures_util::stream::iter(sequences).map(move |sequence| self.stored_message(stream, sequence));
        reads.buffered(READS_IN_FLIGHT).try_filter_map(|found| ready(Ok(found))).boxed()
    }

    /// Deletes a message, and has the server overwrite its bytes on disk.
    pub async fn erase_message(&self, stream: Stream, sequence: u64) -> anyhow::Result<()> {
        self.call::<Value>(
            format!("STREAM.MSG.DELETE.{}", self.names.stream(stream)),
            json!({"seq": sequence}),
        )
        .await
        .map(drop)
    }

    pub async fn existing_stream(&self, stream: Stream) -> anyhow::Result<StreamInfo> {
        self.stream_info(stream)
            .await?
            .with_context(|| format!("the stream {} does not exist", self.names.stream(stream)))
    }

    pub(super) async fn find_message(
        &self,
        stream: Stream,
        request: Value,
    ) -> anyhow::Result<Option<StoredMessage>> {
        #[derive(Deserialize)]
        struct Answer {
            message: StoredMessage,
        }
        let answer: Option<Answer> =
            self.call(format!("STREAM.MSG.GET.{}", self.names.stream(stream)), request).await?;
        Ok(answer.map(|answer| answer.message))
    }

    pub(super) fn consumer_path(&self, stream: Stream) -> String {
        format!("{}.{}", self.names.stream(stream), stream.consumer().unwrap_or_default())
    }
}
