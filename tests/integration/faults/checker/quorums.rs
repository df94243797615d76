//! `p11`: a quorum is that many different people, all of whom saw the same revision.
//!
//! The votes are counted from what each reviewer saw and was told, and not from the draft's own list of them.

use std::collections::{HashMap, HashSet};

use super::{Broken, after};
use crate::{
    faults::{evidence::Evidence, producers::PAIRED, reviewers::CONTENT},
    support::*,
};

pub(super) fn check(evidence: &Evidence, broken: &mut Broken) {
    let needs_two = |draft: &Value| evidence.has_quorums && draft["kind"] == PAIRED;
    let mut approvals: HashMap<_, Vec<_>> = HashMap::new();
    for decision in &evidence.record.decisions {
        let Some(draft) = after("approve", decision, evidence).filter(|draft| !draft.is_null()) else {
            continue;
        };
        let (id, revision, by) = (&draft["id"], &draft["revision"], decision.by.name());
        approvals.entry((id, revision)).or_default().push(decision);
        if draft["status"] != "pending" {
            continue;
        }
        require!(
            broken,
            "p5",
            needs_two(draft),
            "{by} approved {id}, which needs one, and it stayed pending"
        );
        let mut events = evidence.events.get(text(&draft["key"])).into_iter().flatten();
        let is_logged = events.any(|event| {
            event.event_type == "draftgate.voted"
                && event.data.by.as_deref() == Some(by)
                && event
                    .data
                    .draft
                    .as_ref()
                    .is_some_and(|voted| *id == voted.id && *revision == voted.revision)
        });
        require!(broken, "p7", is_logged, "the vote of {by} on {id} was counted, and is not in the log");
    }
    for sent in evidence.sends.iter().map(|send| &send["data"]).filter(|sent| needs_two(sent)) {
        let (id, revision) = (&sent["id"], &sent["revision"]);
        let voters: HashSet<&str> = approvals
            .get(&(id, revision))
            .into_iter()
            .flatten()
            .filter(|decision| CONTENT.iter().all(|field| decision.seen[*field] == sent[*field]))
            .map(|decision| decision.by.name())
            .collect();
        require!(
            broken,
            "p11",
            voters.len() >= 2,
            "{id} was sent at revision {revision}, which only {voters:?} saw and approved"
        );
    }
}
