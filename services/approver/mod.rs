//! Applies or refuses commands. It is the only way that a draft is approved.
//!
//! Reads COMMANDS. Writes the log, its fold, the outbox and each command's result in one
//! transaction for each batch, then publishes the results and acks. After a crash the batch comes
//! again, and a command with a stored result only repeats it.

mod apply;
mod gate;
mod packing;
mod request;
mod turns;

use std::sync::Arc;

use request::Request;
use turns::Turns;

use crate::common::{
    batch,
    broker::Broker,
    config::Config,
    relay::Relay,
    service::{Environment, Service},
    store::Store,
};

struct Approver {
    config: Arc<Config>,
    broker: Broker,
    store: Store,
    relay: Relay,
}

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let Environment { config, broker, shutdown, .. } = environment.clone();
    let store = environment.store()?;
    let (relay, publishing) = Relay::new(store.clone(), broker.clone());
    let mut turns = Turns::new(broker.clone(), shutdown.clone());
    let approver = Approver { config, broker, store, relay };
    Ok(Service::default().with_loop(publishing).with_loop(async move {
        while !shutdown.has_begun() {
            let mut requests: Vec<Request> = turns.next().await.into_iter().map(Request::read).collect();
            if !requests.is_empty() {
                batch::settle(&approver, &mut requests, &shutdown).await;
            }
        }
        turns.give_back().await;
    }))
}
