//! `draftgate check`: tries to break a source's mapping with sample files.

mod keys;
mod passes;
mod sample;
mod scratch;

use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use sample::Sample;
use scratch::Scratch;
use serde::Serialize;

use super::{
    origin::Origin,
    output::{count, print, print_json},
    settings::ConfigFile,
};
use crate::common::{config::Config, domain::VersionMode, visible::reveal_line};

const FINDINGS_SHOWN: usize = 5;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    origin: Origin,
    /// A sample of what the source hands in
    file: PathBuf,
    /// The same export again, after some of its items were edited
    later_file: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigFile,
    /// Where to make a scratch schema, which is dropped afterwards [default: a private Postgres]
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

/// What every test works on.
struct Trial<'a> {
    config: &'a Config,
    origin: &'a Origin,
    first: Sample,
    later: Option<Sample>,
}

impl Trial<'_> {
    fn samples(&self) -> impl Iterator<Item = &Sample> {
        [&self.first].into_iter().chain(&self.later)
    }

    fn is_by_arrival(&self) -> bool {
        self.config.sources[&self.origin.source.0].versions == VersionMode::Arrival
    }
}

#[derive(Serialize)]
struct Test {
    name: &'static str,
    /// What was seen, or what a pass means.
    summary: String,
    faults: Vec<String>,
}

#[derive(Serialize)]
struct Verdict {
    tests: Vec<Test>,
    /// What the samples do not prove.
    limits: Vec<String>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (config, origin) = (&arguments.origin.config(&arguments.config)?, &arguments.origin);
    let first = Sample::read(config, origin, &arguments.file).await?;
    let later = match &arguments.later_file {
        Some(path) => Some(Sample::read(config, origin, path).await?),
        None => None,
    };
    let trial = Trial { config, origin, first, later };
    let scratch = Scratch::create(arguments.database_url.as_deref()).await?;
    let passes = tokio::select! {
        passes = passes::run(&trial, &scratch) => passes,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
    };
    scratch.remove().await?;

    let mut verdict = Verdict { tests: passes?, limits: limits(&trial) };
    verdict.tests.extend(keys::examine(&trial));
    if arguments.json {
        print_json(&verdict)
    } else {
        print_verdict(&verdict)
    }
    let faults = verdict.tests.iter().map(|test| test.faults.len() as u64).sum();
    ensure!(faults == 0, "{}", count(faults, "fault"));
    Ok(())
}

fn limits(trial: &Trial<'_>) -> Vec<String> {
    let mut limits = vec!["Samples cannot prove that the source keeps its ids fixed. If an id changes or is reused, the item gets a second draft or takes another's.".to_owned()];
    if trial.later.is_none() {
        limits.push("With one file, nothing shows that keys stay and versions rise. Edit an item at the source, export again, and pass both files.".into());
    }
    if trial.is_by_arrival() {
        limits.push("With versions = \"arrival\", the last message wins, so the source cannot tell a late retry from a change back.".into());
    }
    limits
}

fn print_verdict(verdict: &Verdict) {
    for Test { name, summary, faults } in &verdict.tests {
        print(format!("{:5}  {name}: {summary}", if faults.is_empty() { "ok" } else { "FAULT" }));
        faults
            .iter()
            .take(FINDINGS_SHOWN)
            .for_each(|fault| print(format!("       - {}", reveal_line(fault))));
        if faults.len() > FINDINGS_SHOWN {
            print(format!("       and {} more", faults.len() - FINDINGS_SHOWN));
        }
    }
    print(format!("\n{}", verdict.limits.join("\n")));
}
