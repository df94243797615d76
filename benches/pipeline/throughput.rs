//! Webhooks stored, projected and published in a second.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::ensure;

use crate::{
    baseline, http,
    report::Report,
    rig::{POLL_INTERVAL, Rig},
    workload::{self, KEYS},
};

pub const MAIN_FIGURE: &str = "webhooks";
pub const SHORT_RUN: Duration = Duration::from_secs(15);

/// Intake outruns the projector, so the load waits here. Else most of a run would be the draining.
const MOST_BACKLOG: u64 = 5_000;

pub struct Sustained {
    pub count: u64,
    pub rate: f64,
}

/// Sends for `length`, and stops the clock once all is published.
pub async fn sustain(
    rig: &Rig,
    length: Duration,
    webhook: impl Fn(u64) -> Vec<u8>,
) -> anyhow::Result<Sustained> {
    let (started, sent, allowed) = (Instant::now(), Cell::new(0), Cell::new(MOST_BACKLOG));
    let next = async || {
        while sent.get() >= allowed.get() && started.elapsed() < length {
            tokio::time::sleep(POLL_INTERVAL / 5).await;
        }
        (started.elapsed() < length).then(|| webhook(sent.replace(sent.get() + 1)))
    };
    let pace = async {
        while started.elapsed() < length {
            tokio::time::sleep(POLL_INTERVAL).await;
            allowed.set(sent.get() + MOST_BACKLOG.saturating_sub(rig.backlog().await?));
        }
        Ok(())
    };
    tokio::try_join!(http::call_all(rig.address, next), pace)?;
    rig.until_drained().await?;
    Ok(Sustained { count: sent.get(), rate: sent.get() as f64 / started.elapsed().as_secs_f64() })
}

/// For a load of which every message must change a draft.
pub async fn sustain_changes(
    rig: &Rig,
    length: Duration,
    webhook: impl Fn(u64) -> Vec<u8>,
) -> anyhow::Result<Sustained> {
    let before = rig.stream("EVENTS").await?.messages;
    let sustained = sustain(rig, length, webhook).await?;
    let events = rig.stream("EVENTS").await?.messages - before;
    ensure!(events == sustained.count, "{} webhooks made {events} events", sustained.count);
    let idle =
        rig.database.number("count(*) FROM outcomes WHERE outcome NOT IN ('created', 'revised')").await?;
    ensure!(idle == 0, "{idle} webhooks changed no draft");
    Ok(sustained)
}

pub async fn bare_sql(report: &mut Report) -> anyhow::Result<()> {
    report.add("baseline", baseline::events_per_second().await?, "events/s");
    Ok(())
}

pub async fn webhooks(report: &mut Report, length: Duration) -> anyhow::Result<()> {
    let rig = Rig::start().await?;
    let (stored_before, cpu_before) = (stored_bytes(&rig).await?, rig.cpu_seconds());
    let Sustained { count, rate } = sustain_changes(&rig, length, workload::ordinary_webhook).await?;
    report.add(MAIN_FIGURE, rate, "events/s");
    report.compare(MAIN_FIGURE, rate, "baseline");
    rig.report_cpu(report, MAIN_FIGURE, cpu_before, 1e6 / count as f64, "µs/event");
    rig.report_peak_memory(report, MAIN_FIGURE);
    for ((place, after), (_, before)) in stored_bytes(&rig).await?.into_iter().zip(stored_before) {
        report.add(format!("stored in {place}"), (after - before) as f64 / count as f64, "bytes/event");
    }
    Ok(())
}

async fn stored_bytes(rig: &Rig) -> anyhow::Result<Vec<(&'static str, u64)>> {
    let mut sizes = vec![("WAL", rig.database.number("pg_current_wal_lsn() - '0/0'").await?)];
    for table in ["events", "outcomes", "seen_events"] {
        sizes.push((table, rig.database.number(&format!("pg_total_relation_size('{table}')")).await?));
    }
    for stream in ["INTAKE", "EVENTS"] {
        sizes.push((stream, rig.stream(stream).await?.bytes));
    }
    Ok(sizes)
}

pub async fn github(report: &mut Report) -> anyhow::Result<()> {
    let rig = Rig::start().await?;
    let before = rig.cpu_seconds();
    let Sustained { count, rate } = sustain_changes(&rig, SHORT_RUN, workload::github_webhooks()).await?;
    report.add("GitHub", rate, "events/s");
    report.compare("GitHub", rate, "baseline");
    rig.report_cpu(report, "GitHub", before, 1e6 / count as f64, "µs/event");
    rig.report_peak_memory(report, "GitHub");
    Ok(())
}

pub async fn skew(report: &mut Report) -> anyhow::Result<()> {
    let hot = sustain_changes(&Rig::start().await?, SHORT_RUN, workload::hot_key_webhook).await?;
    report.add("one hot key", hot.rate, "events/s");
    report.compare("one hot key", hot.rate, MAIN_FIGURE);

    let (rig, sent) = (Rig::start().await?, Cell::new(0));
    let first_time =
        async || (sent.get() < KEYS).then(|| workload::repeated_webhook(sent.replace(sent.get() + 1)));
    http::call_all(rig.address, first_time).await?;
    rig.until_drained().await?;
    let storm = sustain(&rig, SHORT_RUN, |index| workload::repeated_webhook(KEYS + index)).await?;
    let duplicates = rig.database.number("count(*) FROM outcomes WHERE outcome = 'duplicate'").await?;
    ensure!(duplicates == storm.count, "{duplicates} of {} repeats were duplicates", storm.count);
    report.add("repeats", storm.rate, "events/s");
    report.compare("repeats", storm.rate, MAIN_FIGURE);
    Ok(())
}

pub async fn projectors(report: &mut Report) -> anyhow::Result<()> {
    for count in [1, 2, 4] {
        let (mut rig, name) = (Rig::start().await?, format!("projectors: {count}"));
        for _ in 1..count {
            rig.add_replica("projector").await?;
        }
        let rate = sustain_changes(&rig, SHORT_RUN, workload::ordinary_webhook).await?.rate;
        report.add(&name, rate, "events/s");
        if count > 1 {
            report.compare(&name, rate, "projectors: 1");
            let log = std::fs::read_to_string(rig.database.directory.path().join("postgres.log"))?;
            report.add(format!("{name}: deadlocks"), log.matches("deadlock detected").count() as f64, "");
        }
    }
    Ok(())
}
