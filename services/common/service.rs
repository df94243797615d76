use std::{sync::Arc, time::Duration};

use anyhow::Context as _;
use axum::Router;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{broker::Broker, config::Config, continuity::Continuity, store::Store};

/// What every service starts from.
#[derive(Clone)]
pub struct Environment {
    pub config: Arc<Config>,
    pub broker: Broker,
    /// Absent in a process that runs only intake.
    pub store: Option<Store>,
    pub continuity: Arc<Continuity>,
    pub shutdown: Shutdown,
}

impl Environment {
    pub fn new(config: Config, broker: Broker, store: Option<Store>, shutdown: Shutdown) -> Self {
        Self {
            config: Arc::new(config),
            continuity: Arc::new(Continuity::new(broker.clone())),
            broker,
            store,
            shutdown,
        }
    }

    /// It fails while the database is behind the broker, or cannot be compared with it.
    pub fn store(&self) -> anyhow::Result<Store> {
        Ok(self.store_to_read()?.admitting(self.continuity.clone()))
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

#[derive(Clone, Default)]
pub struct Shutdown(CancellationToken);

impl Shutdown {
    pub fn begin(&self) {
        self.0.cancel();
    }

    pub fn has_begun(&self) -> bool {
        self.0.is_cancelled()
    }

    pub async fn begun(&self) {
        self.0.cancelled().await;
    }

    /// Runs the work, or drops it when shutdown begins.
    pub async fn unless_begun<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.0.run_until_cancelled(work).await
    }

    /// Returns false, early, when shutdown begins.
    pub async fn sleep(&self, duration: Duration) -> bool {
        self.unless_begun(tokio::time::sleep(duration)).await.is_some()
    }
}
