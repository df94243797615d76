use std::{net::SocketAddr, time::Duration};

use anyhow::Context as _;
use axum::Router;
use clap::{Args, ValueEnum};
use nix::sys::socket::{self, Backlog};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tracing::{info, warn};

use super::{
    health, scrape,
    settings::{ConfigFile, Logging, Servers},
};
use crate::common::{
    config::{Config, Warning},
    http,
    service::{Environment, Service, Shutdown},
    trace,
};

/// Below the 30 seconds after which Kubernetes kills a pod.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(25);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ServiceName {
    Intake,
    Projector,
    Approver,
    Review,
    Drafter,
    Notifier,
    Sender,
}

impl ServiceName {
    /// Resolves its secrets, and runs nothing yet.
    pub fn start(self, environment: &Environment) -> anyhow::Result<Service> {
        match self {
            Self::Intake => crate::intake::start(environment),
            Self::Projector => crate::projector::start(environment),
            Self::Approver => crate::approver::start(environment),
            Self::Review => crate::review::start(environment),
            Self::Drafter => crate::drafter::start(environment),
            Self::Notifier => crate::notifier::start(environment),
            Self::Sender => crate::sender::start(environment),
        }
    }
}

#[derive(Args)]
pub struct Listen {
    /// The address of the HTTP API and the health checks
    #[arg(long, env = "DRAFTGATE_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8470")]
    pub listen: String,
}

impl Listen {
    pub async fn bind(&self) -> anyhow::Result<TcpListener> {
        bind(&self.listen, "DRAFTGATE_LISTEN").await
    }
}

async fn bind(address: &str, setting: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address} ({setting})"))?;
    // The default queue of 128 makes a burst of webhooks wait a second for their connections.
    socket::listen(&listener, Backlog::MAXCONN)?;
    Ok(listener)
}

#[derive(Args)]
pub struct Arguments {
    /// The default is all
    #[arg(value_name = "SERVICE")]
    services: Vec<ServiceName>,
    /// Leave migrations and streams to `draftgate migrate`
    #[arg(long, env = "DRAFTGATE_NO_MIGRATE", value_parser = clap::builder::BoolishValueParser::new())]
    no_migrate: bool,
    /// Serve /metrics at this address alone
    #[arg(long, env = "DRAFTGATE_METRICS_LISTEN", value_name = "ADDRESS")]
    metrics_listen: Option<String>,
    #[command(flatten)]
    listen: Listen,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    servers: Servers,
    #[command(flatten)]
    logging: Logging,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    arguments.logging.start();
    let shutdown = shutdown_on_signal()?;
    let plan = Plan {
        config: arguments.config.load()?,
        services: arguments.services,
        servers: arguments.servers,
        migrate: !arguments.no_migrate,
        metrics_listener: match &arguments.metrics_listen {
            Some(address) => Some(bind(address, "DRAFTGATE_METRICS_LISTEN").await?),
            None => None,
        },
    };
    let Some(running) = shutdown.unless_begun(plan.start(arguments.listen.bind().await?, &shutdown)).await
    else {
        return Ok(());
    };
    running?.finish().await
}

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

pub struct Plan {
    /// Empty means all.
    pub services: Vec<ServiceName>,
    pub config: Config,
    pub servers: Servers,
    pub migrate: bool,
    /// Without one, `/metrics` is among the other routes.
    pub metrics_listener: Option<TcpListener>,
}

pub struct Running {
    environment: Environment,
    loops: JoinSet<()>,
}

impl Plan {
    pub async fn start(self, listener: TcpListener, shutdown: &Shutdown) -> anyhow::Result<Running> {
        trace::start_exporting()?;
        let is_wanted = |name: &ServiceName| self.services.is_empty() || self.services.contains(name);
        let names: Vec<ServiceName> =
            ServiceName::value_variants().iter().copied().filter(is_wanted).collect();
        let store = if names == [ServiceName::Intake] { None } else { Some(self.servers.store().await?) };
        let broker = self.servers.broker(&self.config).await?;
        match &store {
            Some(store) if self.migrate => store.migrate().await?,
            Some(store) => store.require_migrated().await?,
            None => {}
        }
        broker.ensure_streams(self.migrate).await?;

        let environment = Environment::new(self.config, broker, store, shutdown.clone());
        let (health, watch) = health::start(&environment, self.migrate);
        let metrics = scrape::routes(watch, names.contains(&ServiceName::Projector));
        let metrics = match self.metrics_listener {
            Some(listener) => Service::default().with_loop(http::serve(listener, metrics, shutdown.clone())),
            None => Service::with_routes(metrics),
        };
        let mut services = vec![health, metrics];
        for name in names {
            services.push(name.start(&environment)?);
        }
        for Warning { what, fix } in environment.config.warnings(&Default::default()) {
            warn!("{what}. Fix: {fix}");
        }
        let (mut routes, mut loops) = (Router::new(), JoinSet::new());
        for service in services {
            routes = routes.merge(service.routes);
            service.loops.into_iter().for_each(|work| drop(loops.spawn(work)));
        }
        let address: SocketAddr = listener.local_addr()?;
        loops.spawn(http::serve(listener, routes, shutdown.clone()));
        info!("listening on http://{address}");
        Ok(Running { environment, loops })
    }
}

impl Running {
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
