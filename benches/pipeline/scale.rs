//! What holding more drafts costs, and what doing nothing costs.

use std::time::{Duration, Instant};

use crate::{
    latency,
    report::{Report, percentile},
    rig::Rig,
    throughput::{SHORT_RUN, sustain_changes},
    usage, workload,
};

/// Shorter than elsewhere, so that the million is made in minutes.
pub const BODY_BYTES: usize = 256;
/// A prime, so that its multiples reach every key, far apart.
const STRIDE: u64 = 7_368_787;
const APPROVAL_SAMPLES: u64 = 600;
const IDLE_TIME: Duration = Duration::from_secs(20);

/// Its name, value and unit.
type Figure = (String, f64, &'static str);

pub async fn measure(report: &mut Report, sizes: &[u64]) -> anyhow::Result<()> {
    for &held in sizes {
        let rig = Rig::start().await?;
        rig.create_drafts(0..held, BODY_BYTES).await?;
        // A queue that has grown over weeks is not still being written out and vacuumed.
        for statement in ["VACUUM ANALYZE", "CHECKPOINT"] {
            sqlx::raw_sql(statement).execute(&rig.database.pool).await?;
        }
        for figure in figures(&rig, held).await? {
            report_at_size(report, sizes, held, figure);
        }
    }
    Ok(())
}

/// Adds the figure, and its ratio to that of the first size.
pub fn report_at_size(report: &mut Report, sizes: &[u64], held: u64, (name, value, unit): Figure) {
    report.add(format!("{held} held: {name}"), value, unit);
    if held != sizes[0] {
        report.compare(&held.to_string(), value, &format!("{} held: {name}", sizes[0]));
    }
}

async fn figures(rig: &Rig, held: u64) -> anyhow::Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for command in ["verify", "rebuild"] {
        let started = Instant::now();
        let megabytes = usage::run(&mut rig.command(command)).await?;
        figures.push((command.into(), started.elapsed().as_secs_f64() * 1e6 / held as f64, "µs/draft"));
        figures.push((format!("peak memory of {command}"), megabytes, "MB"));
    }

    let times = latency::time_approvals(rig, &rig.pending_drafts(APPROVAL_SAMPLES).await?).await?;
    figures.push(("approval".into(), percentile(&times, 0.5), "ms"));

    let revision = |index: u64| {
        let body = workload::body(held + index, BODY_BYTES);
        workload::webhook(&workload::proposal(index * STRIDE % held, 2 + index / held, &body))
    };
    figures.push(("webhooks".into(), sustain_changes(rig, SHORT_RUN, revision).await?.rate, "events/s"));
    Ok(figures)
}

pub async fn idle(report: &mut Report) -> anyhow::Result<()> {
    let rig = Rig::start().await?;
    rig.create_drafts(0..100, workload::BODY_BYTES).await?;
    latency::time_approvals(&rig, &rig.pending_drafts(10).await?).await?;
    let before = rig.cpu_seconds();
    tokio::time::sleep(IDLE_TIME).await;
    rig.report_cpu(report, "idle", before, 100.0 / IDLE_TIME.as_secs_f64(), "% of a core");
    rig.report_peak_memory(report, "idle");
    Ok(())
}
