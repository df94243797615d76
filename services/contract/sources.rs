//! What the API says about sources: outcomes, replays and polls.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Ticket;
use crate::domain::{Digest, Outcome, Time, limits};

#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutcomeQuery {
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub source: Option<String>,
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub entity: Option<String>,
    pub outcome: Option<Outcome>,
    /// The default is 50.
    #[schemars(range(min = 1, max = 500))]
    pub limit: Option<i64>,
    /// The `next_cursor` of the page before.
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub cursor: Option<String>,
}

/// What became of one item. The fields that could not be read from it are null.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OutcomeRecord<O = Outcome> {
    pub receipt: Digest,
    /// Its place in the message, from 0.
    pub place: i32,
    pub source: String,
    pub received_at: Time,
    pub outcome: O,
    pub reason: Option<String>,
    pub key: Option<Digest>,
    pub entity: Option<String>,
    pub kind: Option<String>,
    pub version: Option<String>,
    pub draft: Option<Uuid>,
    pub revision: Option<i32>,
}

/// Which messages to hand in again.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ReplayRequest {
    #[schemars(pattern(limits::TEXT_PATTERN))]
    pub source: Option<String>,
    pub receipt: Option<Digest>,
    /// `invalid`, `ignored` or `stale`. The default is the first two.
    #[schemars(with = "Option<String>", extend("enum" = ["invalid", "ignored", "stale", null]))]
    pub outcome: Option<Outcome>,
    /// The `next_cursor` of the answer before.
    pub cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Replayed {
    /// Oldest first.
    pub tickets: Vec<Ticket>,
    /// Messages that the stream no longer holds.
    pub gone: Vec<Digest>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PollState {
    pub source: String,
    pub last_started_at: Option<Time>,
    /// No run starts before this, because one is under way or the API asked us to wait.
    pub blocked_until: Option<Time>,
    pub last_good_run: Option<GoodRun>,
    pub last_error: Option<PollError>,
}

impl PollState {
    pub fn is_failing(&self) -> bool {
        self.last_error.as_ref().map(|error| error.at) > self.last_good_run.as_ref().map(|run| run.at)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GoodRun {
    pub at: Time,
    pub pages: usize,
    pub items: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PollError {
    pub at: Time,
    pub message: String,
}
