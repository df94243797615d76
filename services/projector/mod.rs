//! Turns messages into drafts, expires those that nobody decided, and withdraws what a snapshot lacks.
//!
//! Reads INTAKE. Writes outcomes, the log, its fold and the outbox in one transaction for each
//! batch, then acks. After a crash the batch comes again, and what was committed counts as seen.

mod copying;
mod fetch;
mod halves;
mod housekeeping;
mod overtaking;
mod snapshots;
mod sweep;

use std::sync::Arc;

use fetch::Fetched;
use tokio::sync::{Notify, mpsc};

use crate::{
    broker::Broker,
    config::Config,
    contract::Stream,
    domain::FieldError,
    ledger::{
        batch::{self, BatchWork},
        projection::{Arrival, project},
        relay::Relay,
        stuck,
    },
    server::{Environment, Service},
    store::{self, Store},
    support::{fail_point, shutdown::Shutdown},
};

#[derive(Clone)]
struct Projector {
    config: Arc<Config>,
    broker: Broker,
    store: Store,
    relay: Relay,
    shutdown: Shutdown,
    /// Spares a snapshot the wait for the next look at the runs.
    snapshot_moved: Arc<Notify>,
}

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let Environment { config, broker, shutdown, .. } = environment.clone();
    let store = environment.store()?;
    let (relay, publishing) = Relay::new(store.clone(), broker.clone());
    let projector = Projector { config, broker, store, relay, shutdown, snapshot_moved: Arc::default() };
    // Fetching, committing and publishing overlap, each on its own batch.
    let (sender, batches) = mpsc::channel(1);
    Ok(Service::default()
        .with_loop(publishing)
        .with_loop(fetch::run(projector.clone(), sender))
        .with_loop(sweep::run(projector.clone()))
        .with_loop(snapshots::run(projector.clone()))
        .with_loop(housekeeping::run(projector.clone()))
        .with_loop(copying::run(projector.clone()))
        .with_loop(halves::run(projector, batches)))
}

impl Projector {
    async fn settle(self, mut batch: Vec<Fetched>) {
        // The batch before may have hung long past a reload, and this one was mapped by the old config.
        if self.shutdown.has_begun() {
            for (delivery, _) in &batch {
                self.broker.give_back(delivery).await;
            }
            return;
        }
        for (place, cause) in batch::settle(&self, &mut batch, &self.shutdown).await {
            stuck::keep(&self.store, &self.broker, Stream::Intake, &batch[place].0, &cause).await;
        }
    }
}

impl BatchWork for Projector {
    type Item = Fetched;
    const JOB: &'static str = "project messages";

    async fn commit(&self, batch: &[Fetched]) -> store::Result<()> {
        let arrivals: Vec<&Arrival> = batch.iter().map(|(_, arrival)| arrival).collect();
        let unpublished = project(&self.config, &self.store, &arrivals).await?;
        for (delivery, _) in batch {
            self.broker.ack(delivery).await;
        }
        fail_point::pass("after-ack");
        self.relay.hand_over(unpublished).await;
        if arrivals.iter().any(|arrival| arrival.message.snapshot.is_some()) {
            self.snapshot_moved.notify_one();
        }
        Ok(())
    }

    fn set_aside((_, arrival): &mut Fetched, reason: &str) {
        arrival.items = vec![FieldError::whole(reason).into()];
    }
}
