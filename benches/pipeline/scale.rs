//! What holding more drafts costs, and what doing nothing costs.

use std::time::{Duration, Instant};

use anyhow::Context;

use crate::{
    http::{Connection, request},
    latency,
    report::{Report, percentile},
    rig::Rig,
    throughput::{SHORT_RUN, sustain_changes},
    usage,
    workload::{self, REVIEWER_TOKEN},
};

const SIZES: [u64; 2] = [100_000, 1_000_000];
/// Shorter than elsewhere, so that the million is made in minutes.
const BODY_BYTES: usize = 256;
/// A prime, so that its multiples reach every key, far apart.
const STRIDE: u64 = 7_368_787;
const PAGE_SAMPLES: usize = 200;
const APPROVAL_SAMPLES: u64 = 600;
const IDLE_TIME: Duration = Duration::from_secs(20);

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    for held in SIZES {
        let rig = Rig::start().await?;
        rig.create_drafts(0..held, BODY_BYTES).await?;
        // A queue that has grown over weeks is not still being written out and vacuumed.
        for statement in ["VACUUM ANALYZE", "CHECKPOINT"] {
            sqlx::raw_sql(statement).execute(&rig.database.pool).await?;
        }
        for (name, value, unit) in figures(&rig, held).await? {
            report.add(format!("{held} held: {name}"), value, unit);
            if held != SIZES[0] {
                report.compare(&held.to_string(), value, &format!("{} held: {name}", SIZES[0]));
            }
        }
    }
    Ok(())
}

async fn figures(rig: &Rig, held: u64) -> anyhow::Result<Vec<(String, f64, &'static str)>> {
    let mut figures = Vec::new();
    for command in ["verify", "rebuild"] {
        let started = Instant::now();
        let megabytes = usage::run(&mut rig.command(command)).await?;
        figures.push((command.into(), started.elapsed().as_secs_f64() * 1e6 / held as f64, "µs/draft"));
        figures.push((format!("peak memory of {command}"), megabytes, "MB"));
    }

    let mut connection = Connection::open(rig.address).await?;
    let form = "Content-Type: application/x-www-form-urlencoded\r\nSec-Fetch-Site: same-origin";
    let signed_in =
        connection.call(&request("POST /sign-in", form, &format!("token={REVIEWER_TOKEN}"))).await?;
    let cookie = signed_in.lines().find_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next());
    let pages = [
        ("list page", "GET /v1/drafts?status=pending", format!("Authorization: Bearer {REVIEWER_TOKEN}")),
        ("inbox", "GET /", format!("Cookie: {}", cookie.context("signing in set no cookie")?)),
    ];
    for (name, path, header) in pages {
        let mut times = Vec::new();
        for _ in 0..PAGE_SAMPLES {
            let started = Instant::now();
            let head = connection.call(&request(path, &header, "")).await?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
            anyhow::ensure!(head.starts_with("HTTP/1.1 200"), "the {name} redirects");
        }
        figures.push((name.into(), percentile(&times, 0.5), "ms"));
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
