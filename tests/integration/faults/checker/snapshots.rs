//! A snapshot withdraws only what it lacks, and the last one leaves exactly its own keys listed.

use std::collections::{BTreeSet, HashMap};

use super::Broken;
use crate::{
    faults::{evidence::Evidence, exporter::Snapshot},
    support::*,
};

pub(super) fn check(evidence: &Evidence, broken: &mut Broken) {
    let Some(last) = evidence.snapshots.last() else { return };
    for Snapshot { run, state, .. } in &evidence.snapshots {
        let is_over = state == "applied" || (state == "superseded" && *run != last.run);
        require!(broken, "snapshot", is_over, "the whole run {run} was acknowledged, and is {state}");
    }
    let runs: HashMap<&str, &Snapshot> = evidence.snapshots.iter().map(|it| (it.run.as_str(), it)).collect();
    let mut listed = BTreeSet::new();
    for events in evidence.events.values().filter(|events| !events[0].data.key.snapshot.is_null()) {
        let Some(entity) = events[0].data.draft.as_ref().map(|draft| &draft.entity) else { continue };
        for event in events {
            let (id, listing) = (&event.id, &event.data.key.snapshot);
            if listing["missing"] == true {
                let run = text(&listing["since"]);
                let lacks = runs.get(run).is_some_and(|snapshot| !snapshot.entities.contains(entity));
                require!(broken, "snapshot", lacks, "{entity} went missing in run {run}, which lists it");
                let is_pending = event.data.draft.as_ref().is_some_and(|draft| draft.status == "pending");
                require!(broken, "snapshot", !is_pending, "event {id} has a pending draft of a missing key");
                listed.remove(entity);
            } else {
                let closes =
                    ["draftgate.withdrawn", "draftgate.cancelled"].contains(&event.event_type.as_str());
                require!(broken, "snapshot", !closes, "event {id} closes a draft whose key is listed");
                listed.insert(entity);
            }
        }
    }
    let wanted = BTreeSet::from_iter(&last.entities);
    require!(
        broken,
        "snapshot",
        listed == wanted,
        "the last run lists {wanted:?}, and the keys say {listed:?}"
    );
}
