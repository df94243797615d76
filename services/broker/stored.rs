//! Messages read through the API instead of a consumer.
//!
//! The server stores headers and subjects that the client cannot parse, and the client then drops
//! its connection at every redelivery. After a reconnect, such messages are fetched through the
//! API instead, so that they get an outcome and stop holding up the rest.

use std::ops::RangeInclusive;

use async_nats::HeaderName;
use futures_util::TryStreamExt;
use serde_json::json;

use super::{
    Broker, Delivery, FIRST_RECEIVED_HEADER, LINE_HEADER, META_HEADER, REPLAY_HEADER, SNAPSHOT_HEADER,
    api::StoredMessage, consumer::first_received,
};
use crate::{contract::Stream, domain::Message, support::trace};

/// A blocking message is soon the oldest unacknowledged one, so a short look is enough.
const MESSAGES_EXAMINED: usize = 1000;

impl Broker {
    pub(super) async fn unreadable_deliveries(&self, stream: Stream) -> anyhow::Result<Vec<Delivery>> {
        let mut found = Vec::new();
        let Some(info) = self.consumer_info(stream).await?.filter(|info| info.num_ack_pending > 0) else {
            return Ok(found);
        };
        for sequence in (info.ack_floor.stream_seq + 1..=info.delivered.stream_seq).take(MESSAGES_EXAMINED) {
            let Some(message) =
                self.stored_message(stream, sequence).await?.filter(|message| !is_readable(message))
            else {
                continue;
            };
            // The server finds the pending message by its stream sequence.
            let ack = format!("$JS.ACK.{}.1.{sequence}.{sequence}.0.0", self.consumer_path(stream));
            found.push(Delivery { ack_subject: Some(ack.into()), ..as_delivery(message) });
        }
        Ok(found)
    }

    /// Reads a message of INTAKE, if the stream still holds it.
    pub async fn stored_intake(&self, sequence: u64) -> anyhow::Result<Option<Message>> {
        let stored = self.stored_message(Stream::Intake, sequence).await?;
        Ok(stored.map(|stored| self.as_intake(stored)))
    }

    pub fn as_intake(&self, stored: StoredMessage) -> Message {
        as_delivery(stored).message()
    }

    /// Reads those of the messages at these sequences that the stream still holds, and acknowledges none.
    pub async fn peek(
        &self,
        stream: Stream,
        sequences: RangeInclusive<u64>,
    ) -> anyhow::Result<Vec<Delivery>> {
        self.scan(stream, sequences).map_ok(as_delivery).try_collect().await
    }

    /// Reads the first message on the subject at or after a sequence, and does not acknowledge it.
    pub async fn peek_next(
        &self,
        stream: Stream,
        subject: &str,
        from: u64,
    ) -> anyhow::Result<Option<Delivery>> {
        Ok(self.find_message(stream, json!({"seq": from, "next_by_subj": subject})).await?.map(as_delivery))
    }
}

fn as_delivery(message: StoredMessage) -> Delivery {
    let headers = String::from_utf8_lossy(&message.headers);
    let header = |name: &str| {
        headers.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
    };
    Delivery {
        ack_subject: None,
        is_redelivery: true,
        is_garbled: !is_readable(&message),
        meta: header(META_HEADER).map(str::to_owned),
        line: header(LINE_HEADER).and_then(|line| line.parse().ok()),
        is_replay: header(REPLAY_HEADER).is_some(),
        snapshot: header(SNAPSHOT_HEADER).and_then(|part| part.parse().ok()),
        traceparent: header(trace::HEADER).map(str::to_owned),
        received_at: first_received(header(FIRST_RECEIVED_HEADER), message.time),
        sequence: message.seq,
        subject: message.subject.into(),
        payload: message.data.into(),
    }
}

fn is_readable(message: &StoredMessage) -> bool {
    !message.subject.contains(char::REPLACEMENT_CHARACTER)
        && (message.headers.is_empty() || str::from_utf8(&message.headers).is_ok_and(are_readable))
}

fn are_readable(headers: &str) -> bool {
    let mut lines = headers.lines();
    let is_header =
        |line: &str| line.split_once(':').is_some_and(|(name, _)| name.parse::<HeaderName>().is_ok());
    lines.next() == Some("NATS/1.0") && lines.all(|line| line.is_empty() || is_header(line))
}
