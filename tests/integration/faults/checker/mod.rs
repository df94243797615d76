//! Holds the evidence against the promises. It uses none of the product's code.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::{DateTime, Utc};

use super::{
    config::DELAYED,
    evidence::{Draft, Evidence},
    reviewers::Decision,
    workload::PRIVATE,
};
use crate::support::*;

/// The promise, and what broke it.
type Broken = Vec<(&'static str, String)>;

/// Each draft as its last event left it, by its id.
type Ends<'a> = HashMap<&'a str, &'a Draft>;

macro_rules! require {
    ($broken:expr, $promise:literal, $holds:expr, $($detail:tt)+) => {
        if !$holds {
            $broken.push(($promise, format!($($detail)+)));
        }
    };
}

mod claims;
mod decisions;
mod delays;
mod deliveries;
mod gated_calls;
mod histories;
mod quorums;
mod redos;
mod snapshots;

pub fn broken_promises(evidence: &Evidence) -> Broken {
    let mut broken = Broken::new();
    let ends: Ends = evidence.draft_events().map(|(_, draft)| (draft.id.as_str(), draft)).collect();
    histories::check(evidence, &mut broken);
    decisions::check(evidence, &mut broken);
    deliveries::check(evidence, &mut broken);
    claims::check(evidence, &ends, &mut broken);
    gated_calls::check(evidence, &ends, &mut broken);
    quorums::check(evidence, &mut broken);
    delays::check(evidence, &mut broken);
    snapshots::check(evidence, &mut broken);
    redos::check(evidence, &mut broken);
    for audit in &evidence.audits {
        require!(broken, "p9", audit.succeeded, "{}{}", audit.stdout, audit.stderr);
    }
    for line in evidence.logs.lines() {
        require!(
            broken,
            "logs",
            !line.contains(PRIVATE) && !line.contains("-token") && !line.contains("panicked"),
            "{line}"
        );
    }
    broken
}

pub fn one_of_each(broken: &Broken) -> String {
    let examples: BTreeMap<_, _> = broken.iter().cloned().collect();
    examples.iter().map(|(promise, detail)| format!("broken {promise}: {detail}\n")).collect()
}

/// How much there was to check.
pub fn figures(evidence: &Evidence) -> String {
    let Evidence { record, sends, deliveries, .. } = evidence;
    let events = |name| evidence.draft_events().filter(|(event, _)| event.event_type == name).count();
    let sends_with = |has: fn(&Value) -> bool| sends.iter().filter(|send| has(&send["data"])).count();
    let refused = record.decisions.iter().filter(|decision| was_applied(decision, evidence) == Some(false));
    let figures = [
        ("messages", record.messages.len()),
        ("events", evidence.logged.len()),
        ("drafts", evidence.statuses.len()),
        ("decisions", record.decisions.len()),
        ("refused", refused.count()),
        ("sends", sends.len()),
        ("webhook_sends", sends_with(|draft| draft["destination"] == "webhook")),
        ("webhook_attempts", deliveries.len()),
        ("claims", evidence.claims.len()),
        ("tool_runs", evidence.tool_runs.len()),
        ("votes", events("draftgate.voted")),
        ("blind_approvals", record.decisions.iter().filter_map(Decision::unseen_field).count()),
        ("delayed_sends", sends_with(|draft| draft["kind"] == DELAYED)),
        ("redone_sends", sends_with(|draft| !draft["redo_of"].is_null())),
        ("snapshots", evidence.snapshots.len()),
    ];
    figures.map(|(name, count)| format!("{name}={count}")).join(" ")
}

fn time(value: &Value) -> DateTime<Utc> {
    text(value).parse().unwrap()
}

/// What the giver was told, or can look up. `None` if that is lost.
fn was_applied(given: &Decision, evidence: &Evidence) -> Option<bool> {
    match given.status {
        202 => evidence.results.get(text(&given.answer["id"]))?["applied"].as_bool(),
        status => Some(status == 200),
    }
}

/// The draft as the command left it, if it has this verb and was applied. It is null for the tool's commands.
fn after<'a>(verb: &str, given: &'a Decision, evidence: &'a Evidence) -> Option<&'a Value> {
    (given.verb == verb && was_applied(given, evidence)?).then(|| match given.status {
        202 => &evidence.results[text(&given.answer["id"])]["draft"],
        _ => &given.answer,
    })
}

/// The sends that the destination has accepted.
fn arrived(evidence: &Evidence) -> HashSet<&str> {
    let accepted = evidence.deliveries.iter().filter(|delivery| delivery.status == 200);
    accepted.map(|delivery| delivery.id.as_str()).collect()
}
