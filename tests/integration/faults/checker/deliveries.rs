//! Holds what the webhook destination received against the sends, and against how their drafts ended.

use std::collections::{HashMap, HashSet};

use super::Broken;
use crate::{
    faults::evidence::{Delivery, Evidence},
    support::*,
};

pub(super) fn check(evidence: &Evidence, broken: &mut Broken) {
    let sends: HashMap<&str, &Value> = evidence.sends.iter().map(|send| (text(&send["id"]), send)).collect();
    let (mut taken, mut refused, mut paths) = (HashSet::new(), HashSet::new(), HashMap::new());
    for Delivery { id, path, body, status, .. } in &evidence.deliveries {
        let id = id.as_str();
        require!(broken, "p4", sends.get(id) == Some(&body), "what was delivered for {id} is not its send");
        // Each reload moves the destination, but a request is fixed at its approval.
        let first = *paths.entry(id).or_insert(path);
        require!(broken, "reload", first == path, "{id} went to {first}, and then to {path}");
        match status {
            200 => {
                let may_arrive = taken.insert(id) || !path.starts_with("/once");
                require!(broken, "p5", may_arrive, "{id} arrived twice, and is at most once");
            }
            400 => _ = refused.insert(id),
            _ => {}
        }
    }
    for (id, send) in sends.iter().filter(|(_, send)| send["data"]["destination"] == "webhook") {
        match evidence.statuses.get(*id).map_or("gone", String::as_str) {
            "sent" => require!(broken, "p7", taken.contains(id), "{id} counts as sent, and never arrived"),
            "cancelled" => {}
            "failed" if refused.contains(id) || send["data"]["kind"] == "once" => {}
            status => broken.push(("p7", format!("{id} ended as {status}"))),
        }
    }
}
