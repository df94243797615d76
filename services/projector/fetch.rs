//! Pulls messages and maps them to items, while the batch before is being committed.

use std::collections::VecDeque;

use tokio::sync::mpsc;

use super::{Arrival, Projector};
use crate::common::{
    broker::{Consumer, Delivery, Stream},
    config::Config,
    mapping,
    wire::FieldError,
};

/// A transaction takes no more messages once it has this many items or bytes.
const BATCH_ITEMS: usize = 2000;
const BATCH_BYTES: usize = 2 * 1024 * 1024;

pub(super) type Fetched = (Delivery, Arrival);

pub(super) async fn run(projector: Projector, batches: mpsc::Sender<Vec<Fetched>>) {
    let Projector { config, broker, shutdown, .. } = projector;
    let mut consumer = Consumer::new(broker.clone(), Stream::Intake, shutdown.clone());
    let mut fetched = VecDeque::new();
    // Room is reserved first, so that a batch is as fresh and as full as it can be.
    while let Some(Ok(room)) = shutdown.unless_begun(batches.reserve()).await {
        if fetched.is_empty() {
            fetched.extend(consumer.next_batch().await);
        }
        let (mut batch, mut items, mut bytes) = (Vec::new(), 0, 0);
        while items < BATCH_ITEMS
            && bytes < BATCH_BYTES
            && let Some(delivery) = fetched.pop_front()
        {
            let arrival = read(&config, &delivery);
            items += arrival.items.len();
            bytes += arrival.message.payload.len();
            batch.push((delivery, arrival));
        }
        if !batch.is_empty() {
            room.send(batch);
        }
    }
    for delivery in &fetched {
        broker.give_back(delivery).await;
    }
}

fn read(config: &Config, delivery: &Delivery) -> Arrival {
    let message = delivery.message();
    let items = match delivery.is_garbled {
        true => vec![FieldError::whole(Delivery::GARBLED).into()],
        false => mapping::map(config, &message),
    };
    Arrival { message, items, stream_sequence: delivery.sequence, traceparent: delivery.traceparent.clone() }
}
