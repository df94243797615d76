//! Measures the whole path, and in the same run the bare SQL that people write by hand.

mod baseline;
mod load;
mod rig;
#[path = "../../services/cli/dev/servers.rs"]
mod servers;
mod usage;

use std::{
    io::{BufWriter, Write},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::ensure;
use rig::{Rig, SOURCE_TOKEN};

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
    file(10_000).await?;
    println!("file / webhooks: {:.2}", file(100_000).await? / webhooks);
    Ok(())
}

/// A CSV file through `draftgate submit`.
async fn file(rows: u64) -> anyhow::Result<f64> {
    let rig = Rig::start().await?;
    let mut file = BufWriter::new(tempfile::NamedTempFile::with_suffix(".csv")?);
    writeln!(file, "entity,kind,version,body")?;
    for index in 0..rows {
        writeln!(file, "customer-{},reply,{},{}", index % KEYS, index / KEYS + 1, body(index))?;
    }
    file.flush()?;
    let started = Instant::now();
    let mut submit = Command::new(env!("CARGO_BIN_EXE_draftgate"))
        .args(["submit", "--source=bench", "--token", SOURCE_TOKEN, &format!("--url=http://{}", rig.address)])
        .arg(file.get_ref().path())
        .stdout(Stdio::null())
        .spawn()?;
    let mut megabytes = 0.0;
    while submit.try_wait()?.is_none() {
        megabytes = usage::peak_megabytes(submit.id()).unwrap_or(megabytes);
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    ensure!(submit.wait()?.success(), "submit failed");
    rig.until_published(rows).await?;
    let rate = rows as f64 / started.elapsed().as_secs_f64();
    println!("a file of {rows} rows: {rate:.0} rows/s, with submit at {megabytes:.0} MB");
    Ok(rate)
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
