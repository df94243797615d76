//! Holds what each reviewer saw and was told against the sends.

use std::collections::{HashMap, HashSet};

use super::{Broken, after, was_applied};
use crate::{
    faults::{
        evidence::Evidence,
        reviewers::{CONTENT, Decision, Giver},
    },
    support::*,
};

pub(super) fn check(evidence: &Evidence, broken: &mut Broken) {
    for given in evidence.record.decisions.iter().chain(&evidence.record.follow_ups) {
        let Decision { verb, seen, status, .. } = given;
        let has_result = was_applied(given, evidence).is_some();
        require!(broken, "p7", has_result, "a stored `{verb}` of {} has no result", seen["id"]);
        require!(
            broken,
            "p8",
            given.by != Giver::Producer || *status == 403,
            "a producer was answered {status}"
        );
    }
    let winners = winners(evidence, broken);
    let mut sent = HashSet::new();
    for send in &evidence.sends {
        let (id, draft) = (text(&send["id"]), &send["data"]);
        require!(broken, "p5", sent.insert(id), "{id} has two sends");
        let Some(Decision { by, seen, shown, .. }) = winners.get(id).filter(|won| won.verb == "approve")
        else {
            broken.push(("p5", format!("{id} has a send, and nobody was told that they approved it")));
            continue;
        };
        let by = by.name();
        require!(broken, "p8", draft["decided_by"] == by, "{id} was approved by {}", draft["decided_by"]);
        for field in CONTENT {
            let (sent, seen) = (&draft[field], &seen[field]);
            require!(broken, "p4", sent == seen, "{id} was sent with {sent}, and {by} saw {seen}");
            let was_shown = sent.is_null() || shown.contains(&field);
            require!(
                broken,
                "p10",
                was_shown,
                "{id} was sent with `{field}`, which the tool of {by} cannot show"
            );
        }
    }
    for (id, decision) in winners {
        require!(
            broken,
            "p5",
            decision.verb == "reject" || sent.contains(id),
            "{id} was approved, and has no send"
        );
    }
}

/// The decision that ended each draft's review.
fn winners<'a>(evidence: &'a Evidence, broken: &mut Broken) -> HashMap<&'a str, &'a Decision> {
    let mut winners = HashMap::new();
    for decision in
        evidence.record.decisions.iter().filter(|given| was_applied(given, evidence) == Some(true))
    {
        let id = text(&decision.seen["id"]);
        if let Some(field) = decision.unseen_field() {
            broken
                .push(("p10", format!("an approval of {id} counted, though its tool cannot show `{field}`")));
        }
        let is_vote = after("approve", decision, evidence).is_some_and(|draft| draft["status"] == "pending");
        if !is_vote {
            require!(broken, "p5", winners.insert(id, decision).is_none(), "two decisions on {id} won");
            let is_rejected = evidence.statuses.get(id).is_some_and(|status| status == "rejected");
            let stands = is_rejected == (decision.verb == "reject");
            require!(broken, "p5", stands, "{id} does not stand as it was decided");
        }
    }
    winners
}
