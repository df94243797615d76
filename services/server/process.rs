//! Runs services in one process, beside the health checks and the metrics, until shutdown.

use std::{net::SocketAddr, time::Duration};

use anyhow::Context as _;
use axum::Router;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tracing::{info, warn};

use super::{Environment, Service, health, scrape};
use crate::{
    config::Warning,
    contract::schemas::Operation,
    support::{http, shutdown::Shutdown, trace},
};

/// This stays below the 30 seconds after which Kubernetes kills a pod.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(25);

pub fn shutdown_on_signal() -> anyhow::Result<Shutdown> {
    let shutdown = Shutdown::default();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, shutdown) = (signal(kind)?, shutdown.clone());
        tokio::spawn(async move {
            signals.recv().await;
            info!("stopping, after the work in hand");
            shutdown.begin();
        });
    }
    Ok(shutdown)
}

pub struct Options {
    pub listener: TcpListener,
    /// If this is unset, `/metrics` is served beside the other routes.
    pub metrics_listener: Option<TcpListener>,
    /// Whether the process creates a stream that is missing.
    pub migrate: bool,
    /// Whether `/metrics` also reads the state of the whole system.
    pub has_gauges: bool,
    /// Makes the document that `/openapi.json` serves.
    pub openapi: fn() -> serde_json::Value,
}

/// Describes the routes that every process serves.
pub fn operations() -> impl Iterator<Item = Operation> {
    health::routes().operations.into_iter().chain(scrape::routes().operations)
}

pub struct Running {
    environment: Environment,
    loops: JoinSet<()>,
}

impl Running {
    pub fn start(environment: Environment, services: Vec<Service>, options: Options) -> anyhow::Result<Self> {
        let (health, monitor) = health::start(&environment, &options);
        let metrics = scrape::routes().into_router().with_state(monitor);
        let metrics = match options.metrics_listener {
            Some(listener) => {
                Service::default().with_loop(http::serve(listener, metrics, environment.shutdown.clone()))
            }
            None => Service::with_routes(metrics),
        };
        for Warning { what, fix } in environment.config.warnings(&Default::default()) {
            warn!("{what}. Fix: {fix}");
        }
        let (mut routes, mut loops) = (Router::new(), JoinSet::new());
        for service in [health, metrics].into_iter().chain(services) {
            routes = routes.merge(service.routes);
            service.loops.into_iter().for_each(|work| drop(loops.spawn(work)));
        }
        let address: SocketAddr = options.listener.local_addr()?;
        loops.spawn(http::serve(options.listener, routes, environment.shutdown.clone()));
        info!("listening on http://{address}");
        Ok(Self { environment, loops })
    }

    /// Runs until shutdown. A loop that panics takes the process down, so that it is restarted.
    pub async fn finish(mut self) -> anyhow::Result<()> {
        let all_loops = async {
            while let Some(result) = self.loops.join_next().await {
                result.context("a service crashed")?;
            }
            anyhow::Ok(())
        };
        let deadline = async {
            self.environment.shutdown.begun().await;
            tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
        };
        tokio::select! {
            result = all_loops => result?,
            () = deadline => warn!("stopping with work in hand, which the broker will deliver again"),
        }
        self.environment.broker.flush().await;
        trace::finish_exporting().await;
        Ok(())
    }
}
