//! Turns messages into drafts, and expires the drafts that nobody decided.
//!
//! Reads INTAKE. Writes outcomes, the log, its fold and the outbox in one transaction for each
//! batch, then acks. After a crash the batch comes again, and what was committed counts as seen.

mod fetch;
mod housekeeping;
mod project;
mod sweep;

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::common::{
    batch,
    broker::Broker,
    config::Config,
    relay::Relay,
    service::{Environment, Service, Shutdown},
    store::Store,
};

#[derive(Clone)]
struct Projector {
    config: Arc<Config>,
    broker: Broker,
    store: Store,
    relay: Relay,
    shutdown: Shutdown,
}

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let Environment { config, broker, shutdown, .. } = environment.clone();
    let store = environment.store()?;
    let (relay, publishing) = Relay::new(store.clone(), broker.clone());
    let projector = Projector { config, broker, store, relay, shutdown };
    // Fetching, committing and publishing overlap, each on its own batch.
    let (sender, mut batches) = mpsc::channel(1);
    Ok(Service::default()
        .with_loop(publishing)
        .with_loop(fetch::run(projector.clone(), sender))
        .with_loop(sweep::run(projector.clone()))
        .with_loop(housekeeping::run(projector.clone()))
        .with_loop(async move {
            while let Some(mut arrivals) = batches.recv().await {
                batch::settle(&projector, &mut arrivals, &projector.shutdown).await;
            }
        }))
}
