//! `p12`: a gated tool runs only after approval, with the approved arguments, and once.
//!
//! That a send holds what its reviewer saw is checked for every kind, so here the tool's own record is held
//! against the sends.

use super::{Broken, Ends};
use crate::{faults::evidence::Evidence, support::*};

pub(super) fn check(evidence: &Evidence, ends: &Ends, broken: &mut Broken) {
    let sends = evidence.sends.iter().map(|send| &send["data"]);
    let approved: Vec<&Value> = sends.filter(|draft| draft["destination"] == "gateway").collect();
    let is_of = |run: &Value, draft: &Value| {
        run["name"] == draft["subject"] && run["arguments"] == draft["arguments"]
    };
    for run in &evidence.tool_runs {
        let approvals = approved.iter().filter(|draft| is_of(run, draft)).count();
        let runs = evidence.tool_runs.iter().filter(|other| *other == run).count();
        require!(
            broken,
            "p12",
            runs <= approvals,
            "{run} ran {runs} times, and was approved {approvals} times"
        );
    }
    for draft in approved {
        let id = text(&draft["id"]);
        let (status, is_in_doubt) =
            ends.get(id).map_or(("gone", false), |end| (&end.status, end.may_have_arrived));
        let has_run = evidence.tool_runs.iter().any(|run| is_of(run, draft));
        let is_true = match status {
            "sent" => has_run,
            "failed" => !has_run || is_in_doubt,
            _ => false,
        };
        require!(broken, "p12", is_true, "{id} ended as {status}, and whether its tool ran is {has_run}");
    }
    for call in &evidence.tool_calls {
        let path = &call.arguments["path"];
        let has_run = evidence.tool_runs.iter().any(|run| run["arguments"]["path"] == *path);
        let is_true = match call.result["structuredContent"]["status"].as_str() {
            None => has_run && call.result["content"][0]["text"] == format!("wrote {}", text(path)),
            Some("rejected") => !has_run,
            Some(_) => true,
        };
        require!(
            broken,
            "p12",
            is_true,
            "an agent was told {} of {path}, and whether it ran is {has_run}",
            call.result
        );
    }
}
