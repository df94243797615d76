//! The settings of commands that talk to the servers themselves.

use std::{
    io::IsTerminal,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use clap::{Args, ValueEnum};
use tracing::{Level, warn};
use tracing_subscriber::{filter::Targets, prelude::*};

use super::dev::Profile;
use crate::{
    broker::{Broker, BrokerAccess},
    config::Config,
    store::Store,
};

#[derive(Args, Clone)]
pub struct ConfigFile {
    /// The TOML config; without one there are no sources and no users
    #[arg(long, env = "DRAFTGATE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl ConfigFile {
    pub fn load(&self) -> anyhow::Result<Config> {
        Config::load(self.config.as_deref())
    }
}

#[derive(Args, Clone)]
pub struct Servers {
    /// Postgres, as postgres://user:password@host/database
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
    #[command(flatten)]
    pub nats: BrokerAccess,
    /// How long to keep trying a server that is unreachable at start
    #[arg(long, env = "DRAFTGATE_WAIT_FOR_SERVERS", value_name = "TIME", default_value = "5s", value_parser = humantime::parse_duration)]
    pub wait_for_servers: Duration,
}

impl Servers {
    pub async fn store(&self) -> anyhow::Result<Store> {
        let url = self
            .database_url
            .as_deref()
            .context("set DATABASE_URL or --database-url, or try `draftgate dev`")?;
        let store = Store::new(url)?;
        self.keep_trying(|| store.try_sessions()).await??;
        Ok(store)
    }

    pub async fn broker(&self, config: &Config) -> anyhow::Result<Broker> {
        self.keep_trying(|| Broker::connect(&self.nats, &config.prefix)).await
    }

    async fn keep_trying<T, F: Future<Output = anyhow::Result<T>>>(
        &self,
        connect: impl Fn() -> F,
    ) -> anyhow::Result<T> {
        let started = Instant::now();
        let mut has_warned = false;
        loop {
            match connect().await {
                Err(error) if started.elapsed() < self.wait_for_servers => {
                    if !std::mem::replace(&mut has_warned, true) {
                        warn!("{error}; trying for {}", humantime::format_duration(self.wait_for_servers));
                    }
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
                result => return result,
            }
        }
    }
}

/// For an operator's commands. With no DATABASE_URL they work on `draftgate dev`, if there is one.
#[derive(Args)]
pub struct Deployment {
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    servers: Servers,
}

impl Deployment {
    fn dev(&self) -> Option<Profile> {
        self.servers.database_url.is_none().then(Profile::find).flatten()
    }

    pub fn is_dev(&self) -> bool {
        self.dev().is_some()
    }

    pub fn config(&self) -> anyhow::Result<Config> {
        Config::load(self.config.config.clone().or_else(|| Some(self.dev()?.config)).as_deref())
    }

    pub fn servers(&self) -> Servers {
        self.dev()
            .map_or_else(|| self.servers.clone(), |profile| profile.servers(self.servers.wait_for_servers))
    }

    pub async fn migrated_store(&self) -> anyhow::Result<Store> {
        let store = self.servers().store().await?;
        store.require_migrated().await?;
        Ok(store)
    }
}

#[derive(Args, Clone)]
pub struct Logging {
    /// error, warn, info or debug
    #[arg(long, env = "DRAFTGATE_LOG", value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    #[arg(long, env = "DRAFTGATE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Logging {
    pub fn start(&self) {
        // Only our own lines: the libraries' can hold payloads.
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
        let lines = match self.log_format {
            LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(ours).init();
    }
}
