//! Measures the whole path, and in the same run the bare SQL that people write by hand.

mod approvals;
mod baseline;
mod deliveries;
mod file;
mod http;
mod latency;
mod mcp;
mod prose;
mod reads;
mod report;
mod rig;
mod scale;
#[path = "../../services/cli/dev/servers.rs"]
mod servers;
mod setup;
mod storage;
mod throughput;
mod usage;
mod waiters;
mod workload;

use std::{sync::atomic::Ordering, time::Duration};

use clap::{Parser, ValueEnum};
use report::Report;

#[derive(Parser)]
struct Arguments {
    /// The default is all of them
    measures: Vec<Measure>,
    /// Repeat everything, and end with each figure's median
    #[arg(long, default_value_t = 1)]
    runs: usize,
    /// How long `webhooks` is sustained
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// How many drafts `approvals`, `guards` and `deliveries` work through
    #[arg(long, default_value_t = 64_000, value_parser = approvals::read_count)]
    drafts: u64,
    /// Leave the broker at its default, without the `sync_interval: always` that needs NATS 2.10
    #[arg(long)]
    unsynced: bool,
    /// The numbers of drafts that `scale` and `reads` compare
    #[arg(long, value_delimiter = ',', default_value = "100000,1000000")]
    sizes: Vec<u64>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    Baseline,
    Webhooks,
    Github,
    Skew,
    File,
    Projectors,
    Latency,
    Approvals,
    Guards,
    Deliveries,
    Mcp,
    Waiters,
    Scale,
    Reads,
    Storage,
    Idle,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Arguments { mut measures, runs, seconds, drafts, unsynced, sizes, .. } = Arguments::parse();
    if measures.is_empty() {
        measures.extend(Measure::value_variants());
    }
    rig::IS_UNSYNCED.store(unsynced, Ordering::Relaxed);
    let report = &mut Report::default();
    for _ in 0..runs {
        report.begin_run();
        for measure in &measures {
            match measure {
                Measure::Baseline => throughput::bare_sql(report).await,
                Measure::Webhooks => throughput::webhooks(report, Duration::from_secs(seconds)).await,
                Measure::Github => throughput::github(report).await,
                Measure::Skew => throughput::skew(report).await,
                Measure::File => file::measure(report).await,
                Measure::Projectors => throughput::projectors(report).await,
                Measure::Latency => latency::measure(report).await,
                Measure::Approvals => approvals::measure(report, drafts).await,
                Measure::Guards => approvals::guarded(report, drafts).await,
                Measure::Deliveries => deliveries::measure(report, drafts).await,
                Measure::Mcp => mcp::measure(report).await,
                Measure::Waiters => waiters::measure(report).await,
                Measure::Scale => scale::measure(report, &sizes).await,
                Measure::Reads => reads::measure(report, &sizes).await,
                Measure::Storage => storage::measure(report).await,
                Measure::Idle => scale::idle(report).await,
            }?;
        }
    }
    if runs > 1 {
        report.print_medians();
    }
    Ok(())
}
