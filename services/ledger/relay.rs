//! Moves outbox rows to the broker. A writer hands over what it has just committed, so nothing is
//! read back; rows that a crash or an outage left behind are found by a slow poll.

use std::{collections::HashMap, time::Duration};

use anyhow::Context as _;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::effects;
use crate::{
    broker::{Broker, Outgoing, PublishError, Stored},
    contract::{Names, Stream},
    domain::{CloudEvent, Draft, Event},
    store::{
        self, Store, event_outbox,
        events::{self, EventId, StoredEvent},
        message_outbox::{self, QueuedMessage},
        recovery_notes,
        tasks::JobName,
        traces,
    },
    support::{
        backoff::Backoff,
        fail_point,
        trace::{self, Span, SpanKind},
    },
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long a writer waits for a busy lane before it leaves its rows to the poll.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(1);
const BATCHES_WAITING: usize = 4;

#[derive(Default)]
pub struct Unpublished {
    pub events: Option<EventBatch>,
    pub messages: Vec<QueuedMessage>,
    /// The jobs that have new tasks.
    pub wakes: Vec<JobName>,
}

/// One row of the event outbox.
pub struct EventBatch {
    pub id: i64,
    pub events: Vec<QueuedEvent>,
}

pub struct QueuedEvent {
    pub position: EventId,
    message: Outgoing,
}

impl QueuedEvent {
    pub fn new(names: &Names, position: EventId, event_type: &str, kind: &str, payload: String) -> Self {
        let message = Outgoing {
            subject: names.event(event_type, kind, position.key),
            payload: payload.into(),
            id: Some(Event::id(position.key, position.sequence)),
            ..Outgoing::default()
        };
        Self { position, message }
    }
}

#[derive(Clone)]
pub struct Relay {
    broker: Broker,
    events: mpsc::Sender<EventBatch>,
    messages: mpsc::Sender<Vec<QueuedMessage>>,
}

impl Relay {
    /// The loop ends once every clone of the relay is dropped and the lanes are empty.
    pub fn new(store: Store, broker: Broker) -> (Self, impl Future<Output = ()> + Send + 'static) {
        let (events, event_batches) = mpsc::channel(BATCHES_WAITING);
        let (messages, message_batches) = mpsc::channel(BATCHES_WAITING);
        let ends = Ends { store, broker: broker.clone() };
        let work = async move {
            tokio::join!(drain(EventLane(&ends), event_batches), drain(MessageLane(&ends), message_batches));
        };
        (Self { broker, events, messages }, work)
    }

    /// For a writer that has no relay running.
    pub async fn publish_once(store: &Store, broker: &Broker, unpublished: Unpublished) {
        let (relay, publishing) = Self::new(store.clone(), broker.clone());
        relay.hand_over(unpublished).await;
        drop(relay);
        publishing.await;
    }

    pub async fn hand_over(&self, unpublished: Unpublished) {
        for job in unpublished.wakes {
            self.broker.wake(job).await;
        }
        if !unpublished.messages.is_empty() {
            _ = self.messages.send_timeout(unpublished.messages, HANDOVER_TIMEOUT).await;
        }
        if let Some(batch) = unpublished.events {
            _ = self.events.send_timeout(batch, HANDOVER_TIMEOUT).await;
        }
    }
}

struct Ends {
    store: Store,
    broker: Broker,
}

trait Lane {
    type Batch;
    const JOB: &'static str;

    /// Takes rows whose lease has run out.
    async fn claim(&self) -> store::Result<Option<Self::Batch>>;

    /// Removes the rows that the broker then holds. Gives the reason if any are left.
    async fn publish(&self, batches: Vec<Self::Batch>) -> store::Result<Option<String>>;
}

async fn drain<L: Lane>(lane: L, mut handed: mpsc::Receiver<L::Batch>) {
    let mut backoff = Backoff::new(L::JOB);
    let mut next_poll = tokio::time::Instant::now();
    loop {
        let mut batches = Vec::new();
        if let Ok(0) =
            tokio::time::timeout_at(next_poll, handed.recv_many(&mut batches, BATCHES_WAITING)).await
        {
            return;
        }
        let mut has_more = false;
        let is_poll_due = next_poll <= tokio::time::Instant::now();
        if is_poll_due {
            match store::in_time(lane.claim()).await {
                Ok(claimed) => {
                    has_more = claimed.is_some();
                    batches.extend(claimed);
                }
                Err(error) => _ = backoff.failed(error),
            }
        }
        if !batches.is_empty() {
            let failure =
                store::in_time(lane.publish(batches)).await.unwrap_or_else(|error| Some(error.to_string()));
            has_more &= backoff.note(failure.map_or(Ok(()), Err)).is_some();
        }
        if is_poll_due && !has_more {
            next_poll = tokio::time::Instant::now() + POLL_INTERVAL;
        }
    }
}

struct EventLane<'a>(&'a Ends);

impl Lane for EventLane<'_> {
    type Batch = EventBatch;
    const JOB: &'static str = "publish events";

    async fn claim(&self) -> store::Result<Option<EventBatch>> {
        let mut db = self.0.store.db().await?;
        let Some(row) = event_outbox::claim(&mut db).await? else { return Ok(None) };
        let logged = events::by_id(&mut db, &row.events()).await?;
        let queue = |StoredEvent { id, event_type, kind, payload }| {
            QueuedEvent::new(&self.0.broker.names, id, &event_type, &kind, payload)
        };
        Ok(Some(EventBatch { id: row.id, events: logged.into_iter().map(queue).collect() }))
    }

    async fn publish(&self, batches: Vec<EventBatch>) -> store::Result<Option<String>> {
        let messages: Vec<&Outgoing> =
            batches.iter().flat_map(|batch| &batch.events).map(|event| &event.message).collect();
        fail_point::pass("before-publishing-events");
        let results = self.0.broker.publish_all(&messages).await;
        fail_point::pass("after-publishing-events");
        let mut db = self.0.store.db().await?;
        let (mut finished, mut remaining) = (Vec::new(), results.iter());
        for batch in &batches {
            let outcomes = batch.events.iter().zip(remaining.by_ref());
            let left: Vec<EventId> =
                outcomes.filter(|(_, result)| result.is_err()).map(|(event, _)| event.position).collect();
            if left.is_empty() {
                finished.push(batch.id);
            } else if left.len() < batch.events.len() {
                event_outbox::narrow(&mut db, batch.id, &left).await?;
            }
        }
        event_outbox::remove(&mut db, &finished, last_sequence(results.iter())).await?;
        fail_point::pass("after-clearing-events");
        Ok(results.into_iter().find_map(Result::err).map(|error| error.to_string()))
    }
}

struct MessageLane<'a>(&'a Ends);

impl Lane for MessageLane<'_> {
    type Batch = Vec<QueuedMessage>;
    const JOB: &'static str = "publish sends";

    async fn claim(&self) -> store::Result<Option<Vec<QueuedMessage>>> {
        let mut db = self.0.store.db().await?;
        let mut claimed = Vec::new();
        for row in message_outbox::claim(&mut db, 100).await? {
            match row.payload.is_empty() {
                true => claimed.extend(effects::send_again(&mut db, row.id, &self.0.broker.names).await?),
                false => claimed.push(row),
            }
        }
        Ok(Some(claimed).filter(|claimed| !claimed.is_empty()))
    }

    async fn publish(&self, batches: Vec<Vec<QueuedMessage>>) -> store::Result<Option<String>> {
        let queued: Vec<QueuedMessage> = batches.into_iter().flatten().collect();
        let spans = self.start_spans(&queued).await?;
        let messages: Vec<Outgoing> =
            queued.iter().map(|message| outgoing(message, spans.get(&message.id))).collect();
        fail_point::pass("before-publishing-messages");
        let mut results = self.0.broker.publish_all(&messages).await;
        fail_point::pass("after-publishing-messages");
        drop(spans);
        for (message, result) in queued.iter().zip(&mut results) {
            if result.as_ref().is_ok_and(|stored| stored.duplicate) {
                match self.is_stored(message).await {
                    Ok(true) => {}
                    Ok(false) => return Err(recovery_notes::halt(&mut *self.0.store.db().await?).await?),
                    Err(error) => *result = Err(PublishError::Unavailable(error.to_string())),
                }
            }
        }
        let sent = || queued.iter().zip(&results);
        let stored: Vec<Uuid> =
            sent().filter(|(_, result)| result.is_ok()).map(|(message, _)| message.id).collect();
        let position = last_sequence(sent().filter(|(message, _)| message.is_send).map(|(_, result)| result));
        let to_wake = message_outbox::remove(&mut *self.0.store.db().await?, &stored, position).await?;
        fail_point::pass("after-clearing-messages");
        if let Some(job) = to_wake {
            self.0.broker.wake(job).await;
        }
        Ok(results.into_iter().find_map(Result::err).map(|error| error.to_string()))
    }
}

impl MessageLane<'_> {
    async fn start_spans(&self, messages: &[QueuedMessage]) -> store::Result<HashMap<Uuid, Span>> {
        if !trace::is_on() {
            return Ok(HashMap::new());
        }
        let ids: Vec<Uuid> = messages.iter().map(|message| message.id).collect();
        let parents = traces::of(&mut *self.0.store.db().await?, &ids).await?;
        Ok(parents
            .into_iter()
            .map(|(id, parent)| (id, Span::start("send", SpanKind::Producer, Some(&parent))))
            .collect())
    }

    /// Whether the send that the broker already has is this one. If it is from another approval, the
    /// database has forgotten that one, and this text must not be delivered.
    async fn is_stored(&self, send: &QueuedMessage) -> anyhow::Result<bool> {
        let stored = self.0.broker.last_message(Stream::Sends, &send.subject).await?;
        let stored = stored.context("the broker remembers a send that it no longer has")?;
        let decision = |payload: &[u8]| {
            serde_json::from_slice(payload).ok().map(|send: CloudEvent<Draft>| send.data.decided_at)
        };
        Ok(decision(&stored.data) == decision(&send.payload))
    }
}

fn last_sequence<'a>(results: impl Iterator<Item = &'a Result<Stored, PublishError>>) -> Option<u64> {
    results.flatten().filter(|stored| !stored.duplicate).map(|stored| stored.sequence).max()
}

/// A send has a subject of its own, so the broker refuses a second long after it forgot the id.
fn outgoing(message: &QueuedMessage, span: Option<&Span>) -> Outgoing {
    Outgoing {
        subject: message.subject.clone(),
        payload: message.payload.clone(),
        id: message.is_send.then(|| message.id.to_string()),
        follows: message.is_send.then_some(0),
        headers: Vec::from_iter(span.and_then(Span::header)),
    }
}
