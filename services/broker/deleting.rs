//! Removes messages that have served their purpose. Their bytes stay on disk until the server reuses the room.

use std::ops::Range;

use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::Broker;
use crate::contract::Stream;

const DELETES_IN_FLIGHT: usize = 16;

impl Broker {
    pub async fn delete_message(&self, stream: Stream, sequence: u64) -> anyhow::Result<()> {
        let operation = format!("STREAM.MSG.DELETE.{}", self.names.stream(stream));
        match self.call::<Value>(operation, json!({"seq": sequence, "no_erase": true})).await {
            // The server has no code of its own for a message that is gone already.
            Err(error) if self.stored_message(stream, sequence).await?.is_some() => Err(error),
            _ => Ok(()),
        }
    }

    /// Deletes a stream's first messages.
    pub(super) async fn delete_all(&self, stream: Stream, sequences: Range<u64>) -> anyhow::Result<()> {
        if self.can_purge() {
            return self.purge(stream, json!({"seq": sequences.end})).await;
        }
        let deletes =
            futures_util::stream::iter(sequences).map(|sequence| self.delete_message(stream, sequence));
        deletes.buffered(DELETES_IN_FLIGHT).try_collect().await
    }

    pub async fn purge_subject(&self, stream: Stream, subject: String) -> anyhow::Result<()> {
        if self.can_purge() {
            return self.purge(stream, json!({"filter": subject})).await;
        }
        while let Some(message) = self.last_message(stream, &subject).await? {
            self.delete_message(stream, message.seq).await?;
        }
        Ok(())
    }

    /// On NATS 2.9 a purge makes each consumer forget all that it has delivered and awaits an ack for, though those
    /// messages stay in the stream. They are then never delivered again.
    fn can_purge(&self) -> bool {
        self.client.is_server_compatible(2, 10, 27)
    }

    async fn purge(&self, stream: Stream, request: Value) -> anyhow::Result<()> {
        self.call::<Value>(format!("STREAM.PURGE.{}", self.names.stream(stream)), request).await.map(drop)
    }
}
