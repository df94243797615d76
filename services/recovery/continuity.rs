//! Keeps writers off a database that has gone back in time. Such a database would offer drafts for
//! approval whose sends have already left.
//!
//! An event is committed before it is published, so the log must know all that the streams hold. The same goes for
//! the pauses and their copy.

use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{TryStreamExt, future::BoxFuture};

use crate::{
    broker::{Broker, StoredMessage},
    contract::Stream,
    domain::{CloudEvent, Draft, EventData},
    ledger,
    store::{
        self, Admission, Db, StoreError,
        events::{self, PublishedEvent},
        pause_copy,
        recovery_notes::{self, Note},
        stream_positions,
    },
};

/// This many messages are checked at each end of the part of a stream that lies past the database's position.
const MESSAGES_SAMPLED: usize = 16;

pub struct Continuity {
    broker: Broker,
    /// The number of connections to both servers at the last check that passed.
    checked_at: AtomicU64,
}

impl Continuity {
    pub fn new(broker: Broker) -> Self {
        Self { broker, checked_at: AtomicU64::new(0) }
    }

    pub async fn check(&self, db: &mut Db) -> store::Result<()> {
        if recovery_notes::get(db, Note::Behind).await?.is_none()
            && !self.lacks_published(db).await?
            && !self.lacks_pauses(db).await?
        {
            return Ok(());
        }
        self.checked_at.store(0, Ordering::SeqCst);
        Err(recovery_notes::halt(db).await?)
    }

    async fn lacks_pauses(&self, db: &mut Db) -> store::Result<bool> {
        let (Some(copy), _) = ledger::pause_copy::stored(&self.broker).await? else { return Ok(false) };
        Ok(copy.is_ahead_of(&pause_copy::read(db).await?))
    }

    async fn lacks_published(&self, db: &mut Db) -> store::Result<bool> {
        let mut published = Vec::new();
        for stream in [Stream::Events, Stream::Sends] {
            let position = stream_positions::get(db, stream).await?;
            let sample = self.sample_past(stream, position).await.map_err(StoreError::Unchecked)?;
            published.extend(sample.iter().filter_map(|message| event_behind(stream, message)));
        }
        Ok(!published.is_empty() && events::lacks_any(db, &published).await?)
    }

    async fn sample_past(&self, stream: Stream, position: u64) -> anyhow::Result<Vec<StoredMessage>> {
        let (first, last) = self.broker.existing_stream(stream).await?.state.sequences().into_inner();
        // A position past the end is from before the stream was recreated.
        let mut unseen = if position > last { first } else { first.max(position + 1) }..=last;
        let oldest: Vec<u64> = unseen.by_ref().take(MESSAGES_SAMPLED).collect();
        self.broker
            .scan(stream, oldest.into_iter().chain(unseen.rev().take(MESSAGES_SAMPLED)))
            .try_collect()
            .await
    }
}

impl Admission for Continuity {
    fn admit<'a>(&'a self, db: &'a mut Db, connections: u64) -> BoxFuture<'a, store::Result<()>> {
        Box::pin(async move {
            let connections = connections + self.broker.connection_count();
            if self.checked_at.load(Ordering::SeqCst) < connections {
                self.check(db).await?;
                self.checked_at.fetch_max(connections, Ordering::SeqCst);
            }
            Ok(())
        })
    }
}

/// The key, sequence and time of the event that a message is, or was made from.
fn event_behind(stream: Stream, message: &StoredMessage) -> Option<PublishedEvent> {
    match stream {
        Stream::Sends => message.json().map(|send: CloudEvent<Draft>| PublishedEvent {
            key: send.data.key,
            sequence: send.sequence,
            time: send.time,
        }),
        _ => message.json().map(|event: CloudEvent<EventData>| PublishedEvent {
            key: event.data.key.id,
            sequence: event.sequence,
            time: event.time,
        }),
    }
}
