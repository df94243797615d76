//! Approved drafts delivered to a webhook that answers at once, and logged as sent, in a second.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use anyhow::ensure;
use axum::{Router, body::Bytes, routing::post};
use tokio_util::sync::CancellationToken;

use crate::{
    approvals::{self, OVER_HTTP},
    http::CONNECTIONS,
    report::Report,
    rig::{Rig, until},
    setup::stand_in,
    workload::BODY_BYTES,
};

const NAME: &str = "deliveries";

pub async fn measure(report: &mut Report, count: u64) -> anyhow::Result<()> {
    // The webhook holds its first calls until every draft is approved, so that only delivering is timed.
    let (opening, calls) = (CancellationToken::new(), Arc::new(AtomicU64::new(0)));
    let (opened, counter) = (opening.clone(), calls.clone());
    let answer = move |_: Bytes| {
        counter.fetch_add(1, Ordering::Relaxed);
        opened.clone().cancelled_owned()
    };
    let (webhook, _serving) = stand_in(Router::new().route("/", post(answer))).await?;
    let destination = format!(
        "[kinds.reply.destination]\nwebhook = 'http://{webhook}/'\ntimeout = '10m'\nconcurrency = {CONNECTIONS}"
    );
    let rig = Rig::start().await?.with_config(&destination).await?;
    rig.create_drafts(0..count, BODY_BYTES).await?;
    approvals::over_http(&rig, rig.pending_drafts(count).await?).await?;
    approvals::until_sent(&rig, count).await?;

    let (before, started) = (rig.cpu_seconds(), Instant::now());
    opening.cancel();
    until(async || Ok(calls.load(Ordering::Relaxed) >= count)).await?;
    until(async || Ok(rig.database.number("count(*) FROM drafts WHERE status = 'sent'").await? == count))
        .await?;
    rig.until_drained().await?;
    let rate = report.add(NAME, count as f64 / started.elapsed().as_secs_f64(), "deliveries/s");
    ensure!(calls.load(Ordering::Relaxed) == count, "there are more calls than drafts");
    report.compare(NAME, rate, OVER_HTTP);
    rig.report_cpu(report, NAME, before, 1e6 / count as f64, "µs/delivery");
    rig.report_peak_memory(report, NAME);
    Ok(())
}
