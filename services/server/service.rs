use std::sync::Arc;

use anyhow::Context as _;
use axum::Router;
use futures_util::future::BoxFuture;

use crate::{
    broker::Broker,
    config::Config,
    ledger::{
        attempt::Attempts,
        worker::{self, Job},
    },
    recovery::continuity::Continuity,
    store::Store,
    support::shutdown::Shutdown,
};

/// What every service starts from.
#[derive(Clone)]
pub struct Environment {
    pub config: Arc<Config>,
    pub broker: Broker,
    /// Absent in a process that runs only intake.
    pub store: Option<Store>,
    pub continuity: Arc<Continuity>,
    /// Ends the loops. It begins when a reload replaces this config, or when the process stops.
    pub shutdown: Shutdown,
    /// Begins only when the process stops. It ends what a reload must not cut short, such as a request's wait.
    pub stopping: Shutdown,
}

impl Environment {
    pub fn new(config: Config, broker: Broker, store: Option<Store>, stopping: Shutdown) -> Self {
        Self {
            config: Arc::new(config),
            continuity: Arc::new(Continuity::new(broker.clone())),
            broker,
            store,
            shutdown: stopping.child(),
            stopping,
        }
    }

    pub(super) fn with_config(self, config: Config) -> Self {
        Self { config: Arc::new(config), shutdown: self.stopping.child(), ..self }
    }

    /// Returns the store for writers. Its connections are refused while the database is behind the broker, or
    /// cannot be compared with it.
    pub fn store(&self) -> anyhow::Result<Store> {
        Ok(self.store_to_read()?.admitting(self.continuity.clone()))
    }

    /// A service that works one job's tasks.
    pub fn worker(&self, job: impl Job) -> anyhow::Result<Service> {
        let loops = worker::loops(job, self.store()?, self.broker.clone(), self.shutdown.clone());
        Ok(Service { routes: Router::new(), loops })
    }

    pub fn attempts(&self) -> anyhow::Result<Attempts> {
        Ok(Attempts::new(self.config.clone(), self.broker.names.clone(), self.store()?))
    }

    pub fn store_to_read(&self) -> anyhow::Result<Store> {
        self.store.clone().context("this service needs DATABASE_URL")
    }
}

/// A service ready to run: its routes, and loops that end after shutdown.
#[derive(Default)]
pub struct Service {
    pub routes: Router,
    pub loops: Vec<BoxFuture<'static, ()>>,
}

impl Service {
    pub fn with_routes(routes: Router) -> Self {
        Self { routes, loops: Vec::new() }
    }

    pub fn with_loop(mut self, work: impl Future<Output = ()> + Send + 'static) -> Self {
        self.loops.push(Box::pin(work));
        self
    }
}
