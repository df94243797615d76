//! Pulls messages and maps them to items, while the round before is being committed.

use std::{collections::VecDeque, sync::Arc};

use tokio::sync::mpsc;

use super::{Projector, round::Round};
use crate::{
    broker::{Consumer, Delivery},
    config::Config,
    contract::{Names, Stream},
    domain::FieldError,
    ledger::projection::Arrival,
    sources::mapping,
};

pub(super) type Fetched = (Delivery, Arrival);

pub(super) async fn run(projector: Projector, rounds: mpsc::Sender<Round>) {
    let Projector { config, broker, shutdown, .. } = projector;
    let mut consumer = Consumer::new(broker.clone(), Stream::Intake, shutdown.clone());
    let mut waiting = VecDeque::new();
    // Room is reserved first, so that a round is as fresh and as full as it can be.
    while let Some(Ok(room)) = shutdown.unless_begun(rounds.reserve()).await {
        if waiting.is_empty() {
            waiting.extend(consumer.next_batch().await);
        }
        let mut round = Round::default();
        while round.has_room()
            && let Some(delivery) = waiting.pop_front()
        {
            let arrival = read_aside(&config, &delivery).await;
            if let Some((delivery, _)) = round.add((delivery, arrival)) {
                waiting.push_front(delivery);
                break;
            }
            // Mapping a whole round at once would keep a decision waiting for this thread.
            tokio::task::coop::consume_budget().await;
        }
        room.send(round);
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
    let message = delivery.message();
    let items = match delivery.is_garbled {
        true => vec![FieldError::whole(Delivery::GARBLED).into()],
        false => mapping::map(config, &message),
    };
    Arrival { message, items, stream_sequence: delivery.sequence, traceparent: delivery.traceparent.clone() }
}
