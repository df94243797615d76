//! A redo sends once: a draft has at most one successor, which says so if the first may have arrived.
//!
//! The successor is a draft like any other, so its approval and its send are checked with the rest.

use std::collections::HashMap;

use super::{Broken, after, arrived};
use crate::{faults::evidence::Evidence, support::*};

pub(super) fn check(evidence: &Evidence, broken: &mut Broken) {
    let redos = evidence.record.follow_ups.iter();
    let mut told: HashMap<&str, &Value> = redos
        .filter_map(|given| Some((text(&after("redo", given, evidence)?["id"]), &given.seen["id"])))
        .collect();
    let (arrived, mut successors) = (arrived(evidence), HashMap::new());
    for (event, draft) in evidence.draft_events() {
        if event.event_type != "draftgate.created" || draft.redo_of.is_null() {
            continue;
        }
        let (new, old) = (draft.id.as_str(), text(&draft.redo_of["draft"]));
        if let Some(other) = successors.insert(old, new) {
            broken.push(("redo", format!("{old} was redone as both {other} and {new}")));
        }
        let was_asked_for = told.remove(new).is_some_and(|redone| redone == old);
        require!(broken, "redo", was_asked_for, "nobody was told that they redid {old} as {new}");
        let warns = draft.redo_of["may_have_arrived"] == true;
        require!(broken, "redo", warns || !arrived.contains(old), "{old} arrived, and {new} has no warning");
    }
    broken.extend(
        told.iter().map(|(new, old)| ("p7", format!("{old} was redone as {new}, which has no event"))),
    );
}
