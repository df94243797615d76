//! NATS's atomic batches: the stream stores all of a batch or none of it, and syncs its disk once for all.

use async_nats::{HeaderMap, Request};
use serde::Deserialize;
use uuid::Uuid;

use super::{Outgoing, PublishError, Stored, publish::Publisher};

pub(super) enum BatchError {
    /// The stream has said no, as it does to a batch with a repeat in it. Single messages may still pass.
    Refused,
    Failed(PublishError),
}

fn failed(error: impl ToString) -> BatchError {
    BatchError::Failed(PublishError::Unavailable(error.to_string()))
}

#[derive(Deserialize)]
struct Committed {
    /// The sequence of the batch's last message.
    seq: u64,
    count: u64,
}

pub(super) struct AtomicBatch<'a> {
    publisher: &'a Publisher,
    id: String,
    count: u64,
}

impl<'a> AtomicBatch<'a> {
    /// Returns once the stream has made room for the batch, which is much of what a batch costs.
    pub async fn open(publisher: &'a Publisher, first: &Outgoing) -> Result<Self, BatchError> {
        let mut batch = Self { publisher, id: Uuid::new_v4().simple().to_string(), count: 0 };
        let headers = batch.next_headers(first);
        match batch.request(first, headers).await?.is_empty() {
            true => Ok(batch),
            false => Err(BatchError::Refused),
        }
    }

    /// Adds the other messages, and gives the place of each, the first one's included.
    pub async fn commit(
        mut self,
        middle: &[&Outgoing],
        last: &Outgoing,
    ) -> Result<impl Iterator<Item = Stored> + use<>, BatchError> {
        for message in middle {
            let (subject, headers) = (message.subject.clone(), self.next_headers(message));
            let client = &self.publisher.client;
            client.publish_with_headers(subject, headers, message.payload.clone()).await.map_err(failed)?;
        }
        let mut headers = self.next_headers(last);
        headers.insert("Nats-Batch-Commit", "1");
        match serde_json::from_slice(&self.request(last, headers).await?) {
            Ok(Committed { seq, count }) if count == self.count && seq >= count => {
                Ok((seq + 1 - count..=seq).map(|sequence| Stored { sequence, duplicate: false }))
            }
            _ => Err(BatchError::Refused),
        }
    }

    fn next_headers(&mut self, message: &Outgoing) -> HeaderMap {
        self.count += 1;
        let mut headers = message.all_headers();
        headers.insert("Nats-Batch-Id", self.id.as_str());
        headers.insert("Nats-Batch-Sequence", self.count.to_string());
        headers
    }

    async fn request(&self, message: &Outgoing, headers: HeaderMap) -> Result<bytes::Bytes, BatchError> {
        let request = Request::new().headers(headers).payload(message.payload.clone());
        let answer = self.publisher.client.send_request(message.subject.clone(), request).await;
        Ok(answer.map_err(failed)?.payload)
    }
}
