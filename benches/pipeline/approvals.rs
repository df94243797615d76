//! Approvals decided, logged and released as sends in a second.

use std::{
    cell::RefCell,
    num::NonZeroU64,
    time::{Duration, Instant},
};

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

const YARDSTICK: &str = "bare UPDATE";

pub const OVER_HTTP: &str = "approvals over HTTP";
const OVER_NATS: &str = "approvals over NATS";
const FROM_PROPOSAL: &str = "proposed, then approved over NATS";

/// None of these runs out, and each counts every approval.
const BUDGETS: &str = "[kinds.reply.budget]
    approvals = { limit = 10000000, per = '1h' }
    per_recipient = { limit = 3, per = '1h' }";

fn guards(condition: &str) -> String {
    format!(
        "{BUDGETS}\n[[auto_approve]]\nsource = 'bench'\nkind = 'reply'\nwhen = '{condition}'
         budget = {{ limit = 10000000, per = '1h' }}"
    )
}

/// The baseline's clients must each get as many drafts.
pub fn read_count(text: &str) -> anyhow::Result<u64> {
    Ok(text.parse::<NonZeroU64>()?.get().next_multiple_of(http::CONNECTIONS as u64))
}

pub async fn measure(report: &mut Report, count: u64) -> anyhow::Result<()> {
    report.add(YARDSTICK, baseline::approvals_per_second(count).await?, "approvals/s");
    approve_all(report, Rig::start().await?, count, [OVER_HTTP, YARDSTICK], over_http).await?;
    let in_all = approve_all(report, Rig::start().await?, count, [OVER_NATS, YARDSTICK], over_nats).await?;
    report.add(FROM_PROPOSAL, count as f64 / in_all.as_secs_f64(), "drafts/s");
    Ok(())
}

/// The same with budgets and a rule: first one that leaves every draft to a person, and then one that leaves none.
pub async fn guarded(report: &mut Report, count: u64) -> anyhow::Result<()> {
    let strict = async || Rig::start().await?.with_config(&guards("body | length < 10")).await;
    approve_all(report, strict().await?, count, ["with guards, over HTTP", OVER_HTTP], over_http).await?;
    approve_all(report, strict().await?, count, ["with guards, over NATS", OVER_NATS], over_nats).await?;

    let rig = Rig::start().await?.with_config(&guards("body | length >= 10")).await?;
    let (name, started) = ("approved by a rule", Instant::now());
    rig.create_drafts(0..count, BODY_BYTES).await?;
    until_sent(&rig, count).await?;
    let rate = report.add(name, count as f64 / started.elapsed().as_secs_f64(), "drafts/s");
    report.compare(name, rate, FROM_PROPOSAL);
    Ok(())
}

pub async fn until_sent(rig: &Rig, count: u64) -> anyhow::Result<()> {
    until(async || Ok(rig.stream("SENDS").await?.messages >= count)).await?;
    rig.until_drained().await?;
    ensure!(rig.stream("SENDS").await?.messages == count, "there are more sends than drafts");
    Ok(())
}

/// Returns how long creating and approving the drafts took together.
async fn approve_all(
    report: &mut Report,
    rig: Rig,
    count: u64,
    [name, yardstick]: [&str; 2],
    give: impl AsyncFn(&Rig, Vec<(Uuid, i32)>) -> anyhow::Result<()>,
) -> anyhow::Result<Duration> {
    let started = Instant::now();
    rig.create_drafts(0..count, BODY_BYTES).await?;
    let creating = started.elapsed();
    // In the order of their ids, as the baseline takes them.
    let mut drafts = rig.pending_drafts(count).await?;
    drafts.sort();
    let (before, started) = (rig.cpu_seconds(), Instant::now());
    give(&rig, drafts).await?;
    until_sent(&rig, count).await?;
    let approving = started.elapsed();
    let rate = report.add(name, count as f64 / approving.as_secs_f64(), "approvals/s");
    report.compare(name, rate, yardstick);
    rig.report_cpu(report, name, before, 1e6 / count as f64, "µs/approval");
    rig.report_peak_memory(report, name);
    Ok(creating + approving)
}

pub async fn over_http(rig: &Rig, drafts: Vec<(Uuid, i32)>) -> anyhow::Result<()> {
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
