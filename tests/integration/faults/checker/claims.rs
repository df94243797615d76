//! The promises on sends that a source delivers by claiming them.

use std::collections::HashMap;

use super::{Broken, Ends, time};
use crate::{
    faults::{
        claimers::{Claim, Conduct, TIMEOUT},
        evidence::{Draft, Evidence},
    },
    support::*,
};

pub(super) fn check(evidence: &Evidence, ends: &Ends, broken: &mut Broken) {
    let mut by_send: HashMap<&Value, Vec<&Claim>> = HashMap::new();
    for claim in &evidence.claims {
        by_send.entry(&claim.claimed["send"]["id"]).or_default().push(claim);
    }
    for send in evidence.sends.iter().filter(|send| send["data"]["destination"] == "claim") {
        let (id, is_once) = (&send["id"], send["data"]["kind"] == "claimed_once");
        let mut claims = by_send.remove(id).unwrap_or_default();
        claims.sort_by_key(|claim| time(&claim.claimed["expires_at"]));
        for claim in &claims {
            require!(
                broken,
                "p4",
                claim.claimed["send"] == *send,
                "what was claimed for {id} is not its send"
            );
            let is_taken = claim.sent.iter().all(|status| *status == 200);
            require!(broken, "p7", is_taken, "`sent` for {id} was answered {:?}", claim.sent);
        }
        for [earlier, later] in claims.array_windows() {
            let began = time(&later.claimed["expires_at"]) - TIMEOUT;
            let had_ended =
                earlier.conduct == Conduct::Declines || time(&earlier.claimed["expires_at"]) <= began;
            require!(broken, "p5", had_ended, "two claims on {id} were in force at once");
        }
        let acts = claims.iter().filter(|claim| claim.was_acted_on()).count();
        require!(
            broken,
            "p5",
            acts <= 1 || !is_once,
            "{id} was claimed and done {acts} times, and is at most once"
        );
        match ends.get(text(id)) {
            Some(draft) => check_end(draft, &claims, is_once, broken),
            None => broken.push(("p7", format!("{id} has a send, and no event"))),
        }
    }
    broken.extend(by_send.keys().map(|id| ("p5", format!("{id} was claimed, and has no send"))));
}

/// The draft must end as what its claimers did and said.
fn check_end(draft: &Draft, claims: &[&Claim], is_once: bool, broken: &mut Broken) {
    let (id, status) = (&draft.id, &draft.status);
    let reported: Vec<&Value> =
        claims.iter().filter(|claim| !claim.sent.is_empty()).map(|claim| &claim.claimed["claim"]).collect();
    if status == "sent" {
        require!(
            broken,
            "p7",
            reported.contains(&&draft.result),
            "{id} is sent, with a result that nobody gave"
        );
        return;
    }
    let is_in_doubt = draft.may_have_arrived;
    require!(broken, "p7", reported.is_empty(), "{id} was reported as sent, and is {status}");
    let was_done = claims.iter().any(|claim| claim.was_acted_on());
    require!(broken, "p7", is_in_doubt || !was_done, "{id} was done, and is {status} with no doubt");
    let is_expected = status == "cancelled" || (status == "failed" && is_once && is_in_doubt);
    require!(broken, "p7", is_expected, "{id} ended as {status}");
}
