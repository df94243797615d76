//! Applies or refuses commands. It is the only way that a draft is approved.
//!
//! Reads COMMANDS. Writes the log, its fold, the outbox and each command's result in one
//! transaction for each batch, then publishes the results and acks. After a crash the batch comes
//! again, and a command with a stored result only repeats it.

mod apply;
mod gate;
mod packing;
mod progress;
mod redelivery;
mod request;
mod turns;

use std::{sync::Arc, time::Duration};

use request::Request;
use turns::Turns;

use crate::common::{
    backoff::Backoff,
    batch,
    broker::Broker,
    config::Config,
    lost_sends,
    relay::Relay,
    service::{Environment, Service, Shutdown},
    store::Store,
};

const WATCH_INTERVAL: Duration = Duration::from_secs(3);
/// Enough to look up a million sends.
const WATCH_TIMEOUT: Duration = Duration::from_secs(600);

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
    let watch = watch_for_lost_sends(store.clone(), broker.clone(), shutdown.clone());
    let approver = Approver { config, broker, store, relay };
    Ok(Service::default().with_loop(publishing).with_loop(watch).with_loop(async move {
        while !shutdown.has_begun() {
            let mut requests: Vec<Request> = turns.next().await.into_iter().map(Request::read).collect();
            if !requests.is_empty() {
                batch::settle(&approver, &mut requests, &shutdown).await;
            }
        }
        turns.give_back().await;
    }))
}

async fn watch_for_lost_sends(store: Store, broker: Broker, shutdown: Shutdown) {
    let mut backoff = Backoff::new("look for lost sends");
    let look = async || {
        tokio::time::timeout(WATCH_TIMEOUT, async {
            lost_sends::watch(&mut *store.db().await?, &broker).await
        })
        .await?
    };
    while let Some(result) = shutdown.unless_begun(look()).await {
        backoff.note::<()>(result);
        shutdown.sleep(WATCH_INTERVAL).await;
    }
}
