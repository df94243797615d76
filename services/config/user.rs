use anyhow::ensure;
use serde::Deserialize;

use super::{KindFilter, Secret};
use crate::domain::{Access, Role, limits};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub token: Option<Secret>,
    pub role: Role,
    pub slack_id: Option<String>,
    /// The name by which a trusted proxy identifies the user.
    pub email: Option<String>,
    #[serde(default)]
    pub(super) kinds: KindFilter,
}

pub(super) fn check_name(name: &str) -> anyhow::Result<()> {
    // A colon marks actors that are not people, such as `source:crm`.
    let is_plain = !name.contains(|character: char| character == ':' || character.is_control());
    ensure!(
        is_plain && (1..=limits::ACTOR_BYTES).contains(&name.len()),
        "a user's name has 1 to {} bytes, with no colon or control character",
        limits::ACTOR_BYTES
    );
    Ok(())
}

impl User {
    pub fn with_role(role: Role) -> Self {
        Self { token: None, role, slack_id: None, email: None, kinds: KindFilter::default() }
    }

    pub fn access(&self, name: &str) -> Access {
        Access::of_user(name, self.role, self.kinds.names())
    }

    pub(super) fn shares_identity_with(&self, other: &Self) -> bool {
        let pairs = [(&self.slack_id, &other.slack_id), (&self.email, &other.email)];
        pairs.into_iter().any(|(ours, theirs)| {
            ours.as_ref().zip(theirs.as_ref()).is_some_and(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs))
        })
    }
}
