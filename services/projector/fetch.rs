//! Pulls messages and maps them to items, while the batch before is being committed.

use std::{collections::VecDeque, sync::Arc};

use tokio::sync::mpsc;

use super::{Projector, overtaking::Overtaking};
use crate::{
    broker::{Consumer, Delivery},
    config::Config,
    contract::{Names, Stream},
    domain::{FieldError, SnapshotPart},
    ledger::projection::Arrival,
    sources::mapping,
};

pub(super) type Fetched = (Delivery, Arrival);

/// A batch takes no more messages once it has this many items or bytes. Larger ones take too much memory.
const MOST_ITEMS: usize = 400;
const MOST_BYTES: usize = 2 * 1024 * 1024;

pub(super) async fn run(projector: Projector, batches: mpsc::Sender<Vec<Fetched>>) {
    let Projector { config, broker, shutdown, .. } = projector;
    let mut consumer = Consumer::new(broker.clone(), Stream::Intake, shutdown.clone());
    let mut overtaking = Overtaking::new(&config, broker.clone());
    let mut waiting = VecDeque::new();
    // Room is reserved first, so that a batch is as fresh and as full as it can be.
    while let Some(Ok(room)) = shutdown.unless_begun(batches.reserve()).await {
        if waiting.is_empty() {
            let mut pull = consumer.next_batch().await;
            overtaking.add_to(&mut pull, consumer.backlog()).await;
            waiting.extend(pull);
        }
        let (mut batch, mut items, mut bytes) = (Vec::new(), 0, 0);
        while items < MOST_ITEMS
            && bytes < MOST_BYTES
            && let Some(delivery) = waiting.pop_front()
        {
            let arrival = read_aside(&config, &delivery).await;
            items += arrival.items.len();
            bytes += delivery.payload.len();
            batch.push((delivery, arrival));
            // Mapping a whole batch at once would keep a decision waiting for this thread.
            tokio::task::coop::consume_budget().await;
        }
        if !batch.is_empty() {
            room.send(batch);
        }
    }
    for delivery in &waiting {
        broker.give_back(delivery).await;
    }
}

/// Work that can be long leaves the async threads. For an ordinary message, the move would cost more.
async fn read_aside(config: &Arc<Config>, delivery: &Delivery) -> Arrival {
    const LARGE_BYTES: usize = 32 * 1024;
    let source = config.sources.get(Names::split(&delivery.subject).1);
    let fans_out = source.is_some_and(|source| source.rules.iter().any(|rule| rule.each.is_some()));
    if !fans_out && delivery.payload.len() < LARGE_BYTES {
        return read(config, delivery);
    }
    let (config, delivery) = (config.clone(), delivery.clone());
    tokio::task::spawn_blocking(move || read(&config, &delivery)).await.expect("mapping does not panic")
}

fn read(config: &Config, delivery: &Delivery) -> Arrival {
    let mut message = delivery.message();
    let fault = message.snapshot.and_then(|part| part.run().require_begun_by(message.received_at).err());
    message.snapshot.take_if(|_| fault.is_some() || !config.sources.contains_key(&message.source));
    let items = match (fault, message.snapshot) {
        _ if delivery.is_garbled => vec![FieldError::whole(Delivery::GARBLED).into()],
        (Some(fault), _) => vec![FieldError::new("snapshot", fault).into()],
        // The run's report is its outcome.
        (_, Some(SnapshotPart::End(_))) => Vec::new(),
        _ => mapping::map(config, &message),
    };
    Arrival { message, items, stream_sequence: delivery.sequence, traceparent: delivery.traceparent.clone() }
}
