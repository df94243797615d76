//! The time from a request's first byte until a subscriber has what it caused, at a steady rate.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{
    baseline,
    http::Connection,
    report::{Report, percentile},
    rig::{Rig, until},
    workload::{self, KEYS},
};

const PER_SECOND: u32 = 200;
const SAMPLES: u64 = 2000;
const BACKLOG: u64 = 100_000;
/// What the projector can work off while the samples are taken.
const BACKLOG_MARGIN: u64 = 150_000;
/// The samples begin once it has worked off so many.
const WARM_UP: u64 = 10_000;
const ROWS: u64 = 1000;
const YARDSTICK: &str = "baseline with one client";

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    report.add(YARDSTICK, baseline::milliseconds_per_event_alone().await?, "ms/event");
    let mut rig = Rig::start().await?;
    // Keys of their own, so that the backlog revises none of them.
    let webhooks = (KEYS..KEYS + 2 * SAMPLES).map(|key| {
        let body = workload::body(key, workload::BODY_BYTES);
        (format!("customer-{key}"), workload::webhook(&workload::proposal(key, 1, &body)))
    });
    let to_event = time_each(&rig, "draftgate.events.>", "/data/draft/entity", webhooks.collect()).await?;
    let drafts = rig.pending_drafts(2 * SAMPLES).await?;
    let (first, second) = drafts.split_at(SAMPLES as usize);
    let to_send = time_approvals(&rig, first).await?;
    for (name, times) in [("webhook to event", to_event), ("approval to send", to_send)] {
        for (part, share) in [("median", 0.5), ("p99", 0.99)] {
            let name = format!("{name}: {part}");
            let time = report.add(&name, percentile(&times, share), "ms");
            report.compare(&name, time, YARDSTICK);
        }
    }

    // The backlog piles up far sooner without a projector.
    rig.restart(&["intake"]).await?;
    let (mut connection, mut published) = (Connection::open(rig.address).await?, 0);
    while rig.backlog().await? < BACKLOG + BACKLOG_MARGIN {
        connection.call(&workload::rows(published..published + ROWS)).await?;
        published += ROWS;
    }
    rig.restart(&[]).await?;
    until(async || Ok(rig.backlog().await? < BACKLOG + BACKLOG_MARGIN - WARM_UP)).await?;
    let times = time_approvals(&rig, second).await?;
    ensure!(rig.backlog().await? >= BACKLOG, "the backlog ran low before the last approval");
    report.add("behind a backlog: median", percentile(&times, 0.5), "ms");
    let p99 = report.add("behind a backlog: p99", percentile(&times, 0.99), "ms");
    report.compare("behind a backlog: p99", p99, "approval to send: p99");
    rig.report_peak_memory(report, "behind a backlog");
    Ok(())
}

pub async fn time_approvals(rig: &Rig, drafts: &[(uuid::Uuid, i32)]) -> anyhow::Result<Vec<f64>> {
    let approvals = drafts.iter().map(|&(id, revision)| (id.to_string(), workload::approval(id, revision)));
    time_each(rig, "draftgate.sends.>", "/id", approvals.collect()).await
}

/// In milliseconds. Each request comes with the text that its message will have at `pointer`. None
/// waits for another's answer, so a stall counts against all that it holds up.
async fn time_each(
    rig: &Rig,
    subject: &'static str,
    pointer: &str,
    requests: Vec<(String, Vec<u8>)>,
) -> anyhow::Result<Vec<f64>> {
    let mut messages = rig.client.subscribe(subject).await?;
    rig.client.flush().await?;
    let (idle, sent_at) = (RefCell::new(Vec::new()), RefCell::new(HashMap::new()));
    let call = async |(name, request): &(String, Vec<u8>)| {
        sent_at.borrow_mut().insert(name.clone(), Instant::now());
        let reused = idle.borrow_mut().pop();
        let mut connection = match reused {
            Some(connection) => connection,
            None => Connection::open(rig.address).await?,
        };
        connection.call(request).await?;
        idle.borrow_mut().push(connection);
        anyhow::Ok(())
    };
    let ticks =
        stream::unfold(tokio::time::interval(Duration::from_secs(1) / PER_SECOND), async |mut interval| {
            Some((interval.tick().await, interval))
        });
    let sending = ticks
        .zip(stream::iter(&requests))
        .map(Ok)
        .try_for_each_concurrent(None, |(_, request)| call(request));
    let receiving = async {
        let mut times = Vec::new();
        while times.len() < requests.len() {
            let message = tokio::time::timeout(Duration::from_secs(30), messages.next()).await?;
            let arrived = Instant::now();
            let message: Value = serde_json::from_slice(&message.context("the subscription ended")?.payload)?;
            let name = message.pointer(pointer).and_then(Value::as_str).context("the message has no name")?;
            times.extend(
                sent_at.borrow_mut().remove(name).map(|sent| (arrived - sent).as_secs_f64() * 1000.0),
            );
        }
        Ok(times)
    };
    Ok(tokio::try_join!(sending, receiving)?.1)
}
