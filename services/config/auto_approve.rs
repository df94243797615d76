use serde::Deserialize;

use super::{
    KindName, Name,
    template::{Expression, Variables},
};
use crate::domain::{Allowance, Budget, Draft, KeyState};

/// Approves in a person's place, through the same gate.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AutoApprove {
    name: Option<Name>,
    pub source: Name,
    pub kind: KindName,
    pub when: Expression,
    budget: Allowance,
}

impl AutoApprove {
    pub const ACTOR_PREFIX: &str = "rule:";

    /// What `decided_by` records.
    pub fn actor(&self) -> String {
        let name = self
            .name
            .as_ref()
            .map_or_else(|| format!("{}/{}", self.source.0, self.kind.0), |name| name.0.clone());
        format!("{}{name}", Self::ACTOR_PREFIX)
    }

    pub fn budget(&self) -> Budget {
        Budget::new(format!("approvals by {}", self.actor()), self.budget)
    }

    pub fn admits(&self, draft: &Draft, key: &KeyState) -> bool {
        if draft.source != self.source.0 || draft.kind != self.kind.0 || draft.body.is_none() {
            return false;
        }
        let is_tied = draft.ties > 0 || key.seen_at_mark.len() > 1;
        // Under `update_fields`, part of the text may be left from another proposal or source.
        let mut proposed = draft.content();
        proposed.body.take_if(|_| draft.written);
        let is_as_proposed = !draft.edited && proposed.fingerprint() == draft.proposed;
        !is_tied && is_as_proposed && self.when.holds(&Variables::of_draft(draft)) == Ok(true)
    }
}
