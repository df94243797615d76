//! Applies or refuses commands. It is the only way that a draft is approved.
//!
//! One replica leads, and the others stand by. The leader reads COMMANDS. It writes the log, its
//! fold, the outbox and each command's result in one transaction for each batch, then publishes the
//! results and acks. After a crash the next leader first works what was not acknowledged, and a
//! command with a stored result only repeats it.

mod after_approval;
mod apply;
mod blocks;
mod budgets;
mod gate;
mod lease;
mod queue;
mod received;
mod reschedule;
mod schema;

use std::{sync::Arc, time::Duration};

use lease::Lease;
use queue::Queue;
use received::Received;

use crate::{
    broker::Broker,
    config::Config,
    ledger::{batch, relay::Relay},
    recovery::{failover, lost_sends},
    server::{Environment, Service, voucher::KeyCache},
    store::Store,
    support::{backoff::Backoff, shutdown::Shutdown},
};

const STANDBY_INTERVAL: Duration = Duration::from_millis(250);
const WATCH_INTERVAL: Duration = Duration::from_secs(3);
/// Enough to look up a million sends.
const WATCH_TIMEOUT: Duration = Duration::from_secs(600);

struct Approver {
    config: Arc<Config>,
    broker: Broker,
    store: Store,
    relay: Relay,
    lease: Lease,
    voucher_key: KeyCache,
}

pub fn start(environment: &Environment) -> anyhow::Result<Service> {
    let Environment { config, broker, shutdown, .. } = environment.clone();
    let store = environment.store()?;
    let (relay, publishing) = Relay::new(store.clone(), broker.clone());
    let watch = watch_for_lost_sends(config.clone(), store.clone(), broker.clone(), shutdown.clone());
    let failovers = failover::watch(config.clone(), environment.store_to_read()?, shutdown.clone());
    let approver = Approver {
        lease: Lease::new(store.clone()),
        voucher_key: KeyCache::default(),
        config,
        broker,
        store,
        relay,
    };
    Ok(Service::default()
        .with_loop(publishing)
        .with_loop(watch)
        .with_loop(failovers)
        .with_loop(approver.run(shutdown)))
}

impl Approver {
    async fn run(self, shutdown: Shutdown) {
        let mut backoff = Backoff::new("lead the approvers");
        while !shutdown.has_begun() {
            backoff.note(self.lead(&shutdown).await);
            shutdown.sleep(STANDBY_INTERVAL).await;
        }
        self.lease.give_up().await;
    }

    /// Works commands for as long as it holds the lease.
    async fn lead(&self, shutdown: &Shutdown) -> anyhow::Result<()> {
        // An approver that cannot reach the broker must leave the lease to one that can.
        if !self.broker.is_connected()
            || !shutdown.unless_begun(self.lease.take()).await.unwrap_or(Ok(false))?
        {
            return Ok(());
        }
        shutdown.unless_begun(self.reschedule_waiting_sends()).await.transpose()?;
        let mut queue = Queue::open(self.broker.clone(), shutdown.clone()).await?;
        while !shutdown.has_begun() && self.broker.is_connected() && self.lease.keep().await? {
            let mut batch: Vec<Received> = queue.next().await.into_iter().map(Received::read).collect();
            if !batch.is_empty() {
                let stuck = batch::settle(self, &mut batch, shutdown).await;
                self.keep_stuck(&batch, stuck).await;
            }
        }
        queue.give_back().await;
        Ok(())
    }
}

async fn watch_for_lost_sends(config: Arc<Config>, store: Store, broker: Broker, shutdown: Shutdown) {
    let mut backoff = Backoff::new("look for lost sends");
    let look = async || {
        tokio::time::timeout(WATCH_TIMEOUT, async {
            lost_sends::watch(&mut *store.db().await?, &broker, &config).await
        })
        .await?
    };
    while let Some(result) = shutdown.unless_begun(look()).await {
        backoff.note::<()>(result);
        shutdown.sleep(WATCH_INTERVAL).await;
    }
}
