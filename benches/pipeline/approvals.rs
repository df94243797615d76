//! Approvals decided, logged and released as sends in a second.

use std::{cell::RefCell, time::Instant};

use anyhow::ensure;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use uuid::Uuid;

use crate::{
    baseline, http,
    report::Report,
    rig::{Rig, until},
    workload::{self, BODY_BYTES},
};

const DRAFTS: u64 = 64_000;
const YARDSTICK: &str = "bare UPDATE";

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    report.add(YARDSTICK, baseline::approvals_per_second(DRAFTS).await?, "approvals/s");
    approve_all(report, "approvals over HTTP", over_http).await?;
    approve_all(report, "approvals over NATS", over_nats).await
}

async fn approve_all(
    report: &mut Report,
    name: &str,
    give: impl AsyncFn(&Rig, Vec<(Uuid, i32)>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let rig = Rig::start().await?;
    rig.create_drafts(0..DRAFTS, BODY_BYTES).await?;
    // In the order of their ids, as the baseline takes them.
    let mut drafts = rig.pending_drafts(DRAFTS).await?;
    drafts.sort();
    let (before, started) = (rig.cpu_seconds(), Instant::now());
    give(&rig, drafts).await?;
    until(async || Ok(rig.stream("SENDS").await?.messages >= DRAFTS)).await?;
    rig.until_drained().await?;
    let rate = report.add(name, DRAFTS as f64 / started.elapsed().as_secs_f64(), "approvals/s");
    ensure!(rig.stream("SENDS").await?.messages == DRAFTS, "there are more sends than drafts");
    report.compare(name, rate, YARDSTICK);
    rig.report_cpu(report, name, before, 1e6 / DRAFTS as f64, "µs/approval");
    rig.report_peak_memory(report, name);
    Ok(())
}

async fn over_http(rig: &Rig, drafts: Vec<(Uuid, i32)>) -> anyhow::Result<()> {
    let drafts = RefCell::new(drafts.into_iter());
    let next = async || drafts.borrow_mut().next().map(|(id, revision)| workload::approval(id, revision));
    http::call_all(rig.address, next).await
}

/// Each waits for the broker's ack, and not for its result.
async fn over_nats(rig: &Rig, drafts: Vec<(Uuid, i32)>) -> anyhow::Result<()> {
    let give = async |(id, revision): (Uuid, i32)| {
        let command = json!({"id": id, "draft": id, "revision": revision, "by": "reviewer"}).to_string();
        rig.jetstream.publish("draftgate.commands.approve.reply", command.into()).await?.await?;
        Ok(())
    };
    stream::iter(drafts).map(Ok).try_for_each_concurrent(http::CONNECTIONS, give).await
}
