//! Measures the whole path, and in the same run the bare SQL that people write by hand.

mod baseline;
mod load;
mod rig;
#[path = "../../services/cli/dev/servers.rs"]
mod servers;
mod usage;

use std::time::Instant;

use anyhow::ensure;
use rig::Rig;

const KEYS: u64 = 20_000;
const EVENTS: u64 = 200_000;
const BODY_BYTES: usize = 1024;

/// Each event creates or revises a draft.
fn proposal(index: u64) -> String {
    let (key, version) = (index % KEYS, index / KEYS + 1);
    format!(r#"{{"entity":"customer-{key}","kind":"reply","version":{version},"body":"{}"}}"#, body(index))
}

fn body(index: u64) -> String {
    format!("{index:0>8} Thank you for writing to us. ").chars().cycle().take(BODY_BYTES).collect()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let baseline = baseline::events_per_second(&[8, 32]).await?;
    println!("baseline, best of 8 and 32 clients: {baseline:.0} events/s");
    let webhooks = webhooks().await?;
    println!("webhooks / baseline: {:.2}", webhooks / baseline);
    Ok(())
}

async fn webhooks() -> anyhow::Result<f64> {
    let rig = Rig::start().await?;
    let (before, started) = (rig.cpu_seconds(), Instant::now());
    load::post_all(rig.address, "/v1/intake/bench", EVENTS, proposal).await?;
    rig.until_published(EVENTS).await?;
    let rate = EVENTS as f64 / started.elapsed().as_secs_f64();
    let changed = rig.count("outcomes WHERE outcome IN ('created', 'revised')").await?;
    ensure!(changed == EVENTS, "only {changed} of {EVENTS} events changed a draft");
    println!("webhooks stored, projected and published: {rate:.0} events/s");
    rig.print_usage(before, EVENTS);
    Ok(rate)
}
