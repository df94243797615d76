//! A delayed send is never early, and until it is due a cancellation stops it for certain.

use std::collections::HashMap;

use super::{Broken, after, time};
use crate::{
    faults::{
        config::{DELAYED, LEAST_UNDO_FOR},
        evidence::{Delivery, Evidence},
    },
    support::*,
};

pub(super) fn check(evidence: &Evidence, broken: &mut Broken) {
    let cancellations =
        evidence.draft_events().filter(|(event, _)| event.event_type == "draftgate.cancelled");
    let cancelled: HashMap<_, _> =
        cancellations.map(|(event, draft)| (draft.id.as_str(), event.time)).collect();
    for draft in evidence.record.follow_ups.iter().filter_map(|given| after("cancel", given, evidence)) {
        let id = text(&draft["id"]);
        require!(broken, "p7", cancelled.contains_key(id), "{id} was cancelled, and no event says so");
    }
    for Delivery { id, body, at, .. } in &evidence.deliveries {
        let draft = &body["data"];
        if draft["kind"] != DELAYED {
            continue;
        }
        let send_at = draft.get("send_at").map(time).unwrap_or_default();
        let due = send_at.max(time(&draft["decided_at"]) + LEAST_UNDO_FOR);
        require!(broken, "delay", *at >= due, "{id} arrived at {at}, and was due at {due}");
        let was_undone = cancelled.get(id.as_str()).is_some_and(|time| *time < due);
        require!(broken, "delay", !was_undone, "{id} was cancelled before it was due, and left all the same");
    }
}
