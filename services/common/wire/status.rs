use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Pause, PollState};
use crate::common::domain::Time;

/// How the whole system is doing.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SystemStatus {
    /// Null while the broker does not answer.
    pub backlog: Option<Backlog>,
    /// When the oldest event that has yet to be published was queued.
    pub oldest_queued_event: Option<Time>,
    /// The same for sends and our own commands.
    pub oldest_queued_message: Option<Time>,
    pub pending_drafts: i64,
    pub oldest_pending_draft: Option<Time>,
    pub failed_sends: i64,
    pub failed_notifications: i64,
    pub invalid_items: i64,
    pub held_sends: i64,
    /// Nothing is written until `draftgate rebuild --from-stream` has run.
    pub database_is_behind: bool,
    pub pauses: Vec<Pause>,
    pub polls: Vec<PollState>,
}

/// Messages that are stored and not yet worked.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    pub intake: u64,
    pub commands: u64,
}
