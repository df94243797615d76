use clap::Args;
use tracing::info;

use super::settings::{ConfigFile, Logging, Servers};
use crate::broker::IfMissing;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    servers: Servers,
    #[command(flatten)]
    logging: Logging,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    arguments.logging.start();
    let config = arguments.config.load()?;
    arguments.servers.store().await?.migrate().await?;
    arguments.servers.broker(&config).await?.ensure_streams(IfMissing::Create).await?;
    info!("the database and the streams are up to date");
    Ok(())
}
