//! Creates, checks and trims the streams and their consumers.

use std::time::Duration;

use anyhow::{Context as _, ensure};
use serde_json::{Value, json};
use tracing::{info, warn};

use super::{Batcher, Broker, StreamInfo};
use crate::{contract::Stream, domain::Time};

/// How long a dead process's messages wait before another gets them.
const ACK_WAIT: Duration = Duration::from_secs(10);

/// Under any other value of these, a stream can drop a message that nobody has read.
fn safe_stream(stream: Stream) -> Value {
    if stream == Stream::State {
        return json!({"max_msgs_per_subject": 1});
    }
    let per_subject = if stream == Stream::Copies { 1 } else { -1 };
    json!({"retention": "limits", "discard": "new", "max_age": 0, "max_msgs_per_subject": per_subject, "storage": "file"})
}

/// Under any other value of these, a consumer can skip a message.
fn safe_consumer() -> Value {
    json!({"ack_policy": "explicit", "deliver_policy": "all", "max_deliver": -1})
}

fn require(what: &str, actual: &Value, wanted: &Value) -> anyhow::Result<()> {
    for (setting, value) in wanted.as_object().into_iter().flatten() {
        let found = &actual[setting];
        ensure!(found == value, "{what} has {setting} = {found}, which can lose messages; set it to {value}");
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub enum IfMissing {
    Create,
    Fail,
}

impl Broker {
    /// Services work without COPIES, so that a user who may not create it can still upgrade. The projector and
    /// `doctor` tell of that.
    pub async fn ensure_streams(&self, if_missing: IfMissing) -> anyhow::Result<()> {
        self.ensure(&Stream::REQUIRED, if_missing).await?;
        if if_missing == IfMissing::Create {
            _ = self.ensure(&[Stream::Copies], if_missing).await;
        }
        Ok(())
    }

    /// Checks that no stream has a setting that can lose messages. Size limits and replicas are the
    /// operator's, and are left alone.
    pub async fn ensure(&self, streams: &[Stream], if_missing: IfMissing) -> anyhow::Result<()> {
        let create = if_missing == IfMissing::Create;
        // A user who may not update streams gets no answer, and should wait for that only once.
        let mut may_update = create;
        for &stream in streams {
            let name = self.names.stream(stream);
            let info = match self.stream_info(stream).await? {
                Some(info) => info,
                None => {
                    ensure!(create, "the stream {name} does not exist; run `draftgate migrate`");
                    self.require_safe_replication(&name, self.stream_replicas.into())?;
                    let mut config = safe_stream(stream);
                    config["name"] = json!(name);
                    config["num_replicas"] = json!(self.stream_replicas);
                    config["subjects"] = json!(self.names.subjects(stream));
                    if self.can_batch(stream) {
                        config["allow_atomic"] = json!(true);
                    }
                    info!("creating the stream {name}");
                    self.call(format!("STREAM.CREATE.{name}"), config)
                        .await?
                        .context("the new stream is gone")?
                }
            };
            require(&format!("the stream {name}"), &info.config, &safe_stream(stream))?;
            // Only NATS 2.12 and later know this setting, and they leave it out at its default.
            ensure!(
                info.config["persist_mode"] != "async",
                "the stream {name} has persist_mode = \"async\", which can lose messages; create it again without that"
            );
            self.require_safe_replication(&name, info.config["num_replicas"].as_u64().unwrap_or(1))?;
            for subject in self.names.subjects(stream) {
                let is_captured = info.config["subjects"]
                    .as_array()
                    .is_some_and(|subjects| subjects.contains(&json!(subject)));
                ensure!(is_captured, "the stream {name} does not capture {subject}; is it another prefix's?");
            }
            if create && stream.consumer().is_some() {
                self.ensure_consumer(stream).await?;
            }
            if may_update
                && self.lacks_batches(stream, &info)
                && let Err(error) = self.allow_batches(info).await
            {
                warn!("cannot set allow_atomic on {name}, so NATS may sync for each message: {error:#}");
                may_update = false;
            }
        }
        Ok(())
    }

    fn can_batch(&self, stream: Stream) -> bool {
        Batcher::STREAMS.contains(&stream) && self.batcher.publisher.shares_syncs()
    }

    /// Whether the stream is from before its server could sync once for a batch.
    pub fn lacks_batches(&self, stream: Stream, info: &StreamInfo) -> bool {
        self.can_batch(stream) && info.config["allow_atomic"] != true
    }

    async fn allow_batches(&self, StreamInfo { mut config, .. }: StreamInfo) -> anyhow::Result<()> {
        config["allow_atomic"] = json!(true);
        let operation = format!("STREAM.UPDATE.{}", config["name"].as_str().unwrap_or_default());
        self.call::<Value>(operation, config).await.map(drop)
    }

    /// On 2.9 each replica drops duplicates by its own clock, so their sequences drift apart, and a
    /// consumer that moves to another skips messages. 2.10.20 to 2.10.22 can lose the whole stream.
    fn require_safe_replication(&self, stream: &str, replicas: u64) -> anyhow::Result<()> {
        ensure!(
            replicas <= 1 || self.client.is_server_compatible(2, 10, 27),
            "{replicas} replicas of {stream} can lose messages on NATS {}; use 2.10.27 or later, or one replica",
            self.server().version
        );
        Ok(())
    }

    /// A new consumer starts at the stream's first message, which is safe: repeats change nothing.
    pub(super) async fn ensure_consumer(&self, stream: Stream) -> anyhow::Result<()> {
        let path = self.consumer_path(stream);
        let info = match self.consumer_info(stream).await? {
            Some(info) => info,
            None => {
                let mut config = safe_consumer();
                config["durable_name"] = json!(stream.consumer());
                config["ack_wait"] = json!(ACK_WAIT.as_nanos() as u64);
                config["max_ack_pending"] = json!(20_000);
                let request = json!({"stream_name": self.names.stream(stream), "config": config});
                let created = self.call(format!("CONSUMER.DURABLE.CREATE.{path}"), request).await?;
                created.with_context(|| format!("the stream of {path} does not exist"))?
            }
        };
        require(&format!("the consumer {path}"), &info.config, &safe_consumer())
    }

    pub async fn acknowledged_up_to(&self, stream: Stream) -> anyhow::Result<u64> {
        Ok(self.consumer_info(stream).await?.map_or(0, |consumer| consumer.ack_floor.stream_seq))
    }

    /// Removes the messages that are older than `cutoff` and that our consumer has acknowledged. Where we
    /// have none, the last message stays, to show a restored database that it is behind.
    pub async fn trim(&self, stream: Stream, cutoff: Time) -> anyhow::Result<()> {
        let sequences = self.existing_stream(stream).await?.state.sequences();
        let first = *sequences.start();
        // Everything below `low` may go, and nothing from `high` on. A gap is as old as the message after it.
        let (mut low, mut high) = match stream.consumer() {
            Some(_) => (first, self.acknowledged_up_to(stream).await? + 1),
            None => (first, *sequences.end()),
        };
        while low < high {
            let middle = low.midpoint(high);
            match self.find_message(stream, json!({"seq": middle, "next_by_subj": ">"})).await? {
                Some(message) if message.time < cutoff => low = middle + 1,
                _ => high = middle,
            }
        }
        if low > first {
            self.delete_all(stream, first..low).await?;
        }
        Ok(())
    }
}
