//! `draftgate doctor`: checks a deployment's settings and servers, and says how to fix each finding.
//! It stores no message and migrates nothing.

pub mod config;
mod gateways;
mod mail;
mod nats;
mod oidc;
mod postgres;

use std::{collections::BTreeSet, fmt::Display};

use anyhow::ensure;
use clap::ValueEnum;

use super::{output::print, serve::ServiceName, settings::Deployment};
use crate::{
    config::{Config, Warning},
    domain::{Status, Visibility},
    server::{Environment, status},
    store::{self, Store, StoreError, listing},
    support::{
        shutdown::Shutdown,
        visible::{count, reveal_line},
    },
};

/// Far longer than it takes another replica to publish the rows of one that died.
const LONGEST_IN_OUTBOX: chrono::TimeDelta = chrono::TimeDelta::minutes(1);

#[derive(Default)]
struct Diagnosis {
    problems: u64,
    warnings: u64,
}

impl Diagnosis {
    fn ok(&self, what: impl Display) {
        print(format!("ok       {what}"));
    }

    fn warn(&mut self, what: impl Display, fix: &str) {
        self.warnings += 1;
        print(format!("warning  {}\n         Fix: {fix}", reveal_line(&format!("{what:#}"))));
    }

    fn problem(&mut self, what: impl Display, fix: &str) {
        self.problems += 1;
        print(format!("PROBLEM  {}\n         Fix: {fix}", reveal_line(&format!("{what:#}"))));
    }

    fn finish(&self) -> anyhow::Result<()> {
        let summary = format!("{} and {}", count(self.problems, "problem"), count(self.warnings, "warning"));
        ensure!(self.problems == 0, "found {summary}");
        print(format!("Found {summary}."));
        Ok(())
    }

    fn require<T>(&mut self, result: Result<T, impl Display>, fix: &str) -> Option<T> {
        result.map_err(|error| self.problem(error, fix)).ok()
    }
}

pub async fn run(deployment: Deployment) -> anyhow::Result<()> {
    let (mut report, servers) = (Diagnosis::default(), deployment.servers());
    let config = report.require(deployment.config(), "correct the file that DRAFTGATE_CONFIG names");
    let store = postgres::check(&mut report, &servers).await;
    if let Some(config) = &config {
        let drafted = drafted_kinds(store.as_ref()).await.unwrap_or_default();
        check_config(&mut report, config, &drafted, deployment.is_dev());
        mail::check(&mut report, config).await;
        gateways::check(&mut report, config).await;
        oidc::check(&mut report, config).await;
    }
    // Without the config, the streams' names are unknown.
    if let Some(config) = config
        && let Some(broker) = nats::check(&mut report, &servers, &config).await
        && store.is_some()
    {
        check_services(&mut report, Environment::new(config, broker, store, Shutdown::default())).await?;
    }
    report.finish()
}

async fn drafted_kinds(store: Option<&Store>) -> store::Result<BTreeSet<String>> {
    let mut kinds = BTreeSet::new();
    let Some(store) = store else { return Ok(kinds) };
    for &status in Status::ALL {
        let groups = listing::groups(&mut *store.db().await?, status, &Visibility::Everything).await?;
        kinds.extend(groups.into_iter().map(|group| group.kind));
    }
    Ok(kinds)
}

fn check_config(report: &mut Diagnosis, config: &Config, drafted: &BTreeSet<String>, is_dev: bool) {
    report.ok(format!(
        "the config has {} and {}",
        count(config.sources.len() as u64, "source"),
        count(config.users.len() as u64, "user")
    ));
    if config.sources.is_empty() {
        report.warn("there is no source, so every message is invalid", "add a [sources.NAME] table");
    }
    if !is_dev && !config.has_admin() {
        report.warn(
            "there is no admin, so nobody can pause over HTTP",
            "add a [users.NAME] table with role = \"admin\"",
        );
    }
    for Warning { what, fix } in config.warnings(drafted) {
        report.warn(what, &fix);
    }
}

async fn check_work(report: &mut Diagnosis, environment: &Environment, db: &mut store::Db) {
    let status = status::read(&environment.config, db, &environment.broker).await;
    let Some(status) = report.require(status, "run this again once both servers answer") else { return };
    for (what, fix) in super::status::setbacks(&status) {
        report.warn(what, fix);
    }
    let queued = status.oldest_queued_event.into_iter().chain(status.oldest_queued_message).min();
    if let Some(since) = queued.filter(|since| chrono::Utc::now() - *since > LONGEST_IN_OUTBOX) {
        report.problem(
            format!("the broker has not taken what was committed at {}", super::output::timestamp(since)),
            "check that the services run, and that no stream or disk is full; restart a NATS whose disk has been full",
        );
    }
    for poll in status.polls.iter().filter(|poll| poll.is_failing()) {
        report.warn(format!("the poll of {} fails", poll.source), "read its error with `draftgate polls`");
    }
    if status.failed_sends > 0 {
        let what = format!("{} failed", count(status.failed_sends as u64, "send"));
        report.warn(what, "see `draftgate list --status failed`, mend the cause, then `draftgate retry`");
    }
}

async fn check_services(report: &mut Diagnosis, environment: Environment) -> anyhow::Result<()> {
    match environment.store()?.db().await {
        Ok(mut db) => {
            report.ok("the database is level with the broker");
            check_work(report, &environment, &mut db).await;
        }
        Err(error @ StoreError::Behind) => {
            report.problem(error, "check that both URLs are of one deployment, then run that")
        }
        Err(error @ StoreError::Promoted) => {
            report.problem(format!("the database {error}"), "start an approver")
        }
        // This was said with the other findings on Postgres.
        Err(StoreError::ReadOnly) => {}
        Err(error) => report.problem(error, "run this again once both servers answer"),
    }
    let mut started = Vec::new();
    for service in ServiceName::value_variants() {
        let name = service.name();
        match service.start(&environment) {
            Ok(_) => started.push(name),
            Err(error) => report.warn(
                format!("{name} cannot start here: {error:#}"),
                "provide that secret wherever this service runs",
            ),
        }
    }
    report.ok(format!("the secrets are here for: {}", started.join(", ")));
    Ok(())
}
