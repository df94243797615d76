//! `draftgate ready`: a health check for images that have no curl.

use std::time::Duration;

use anyhow::{Context as _, ensure};

use super::{output::print, serve::Listen};
use crate::{contract::Health, support::http};

pub async fn run(Listen { listen }: Listen) -> anyhow::Result<()> {
    let url = format!("http://{}/readyz", listen.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]"));
    let response = http::client(&url, Duration::from_secs(5))?.get(&url).send().await;
    let health: Health = response.with_context(|| format!("nothing answers at {listen}"))?.json().await?;
    health.checks.iter().for_each(|(name, state)| print(format!("{name}: {state}")));
    ensure!(health.ok, "not ready");
    Ok(())
}
