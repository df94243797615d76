use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{ClaimCounts, PollState, SnapshotReport};
use crate::domain::{Pause, Time};

/// How the whole system is doing.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SystemStatus {
    /// Null while the broker does not answer.
    pub backlog: Option<Backlog>,
    /// When the oldest event that has yet to be published was queued.
    pub oldest_queued_event: Option<Time>,
    /// The same for sends and our own commands.
    pub oldest_queued_message: Option<Time>,
    /// The same for the copies of files, cards and model calls that a restore needs.
    #[serde(default)]
    pub oldest_queued_copy: Option<Time>,
    #[serde(default)]
    pub stuck_messages: StuckMessages,
    pub pending_drafts: i64,
    pub oldest_pending_draft: Option<Time>,
    pub failed_sends: i64,
    /// Approved drafts whose last attempt failed or was deferred, and that are tried again.
    #[serde(default)]
    pub retried_sends: Setbacks,
    /// Pending drafts that their writer has failed to write, whether or not it tries again.
    #[serde(default)]
    pub unwritten_drafts: Setbacks,
    /// The last of each source within a day.
    #[serde(default)]
    pub refused_webhooks: Vec<RefusedWebhook>,
    /// Set while some process runs on an old config, because it cannot use the new one.
    #[serde(default)]
    pub refused_config: Option<RefusedConfig>,
    pub failed_notifications: i64,
    pub invalid_items: i64,
    pub held_sends: i64,
    #[serde(default)]
    pub blocked_recipients: i64,
    #[serde(default)]
    pub scheduled_sends: ScheduledSends,
    #[serde(default)]
    pub claims: ClaimCounts,
    /// Nothing is written until `draftgate rebuild --from-stream` has run.
    pub database_is_behind: bool,
    pub pauses: Vec<Pause>,
    pub polls: Vec<PollState>,
    /// The last of each source.
    #[serde(default)]
    pub snapshots: Vec<SnapshotReport>,
    /// Those whose server an `mcp` service has asked for its tools.
    #[serde(default)]
    pub gateways: Vec<GatewayState>,
}

/// How a gateway's server last answered when it was asked for its tools.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GatewayState {
    pub name: String,
    pub checked_at: Time,
    /// How many tools its last good answer had, with the hidden ones.
    pub tools: i64,
    pub error: Option<String>,
}

/// Approved drafts that are not yet due.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ScheduledSends {
    pub total: i64,
    pub next_due_at: Option<Time>,
}

/// Messages that are stored and not yet worked.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    pub intake: u64,
    pub commands: u64,
}

/// Messages and commands that the database can neither work nor set aside. They are part of the backlog.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct StuckMessages {
    pub total: i64,
    pub oldest: Option<StuckMessage>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StuckMessage {
    /// Its subject in the broker, which names its source, or its verb and kind.
    pub subject: String,
    pub reason: String,
    pub since: Time,
}

/// Drafts on which the last outside work failed.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Setbacks {
    pub total: i64,
    /// At most 20, the latest first.
    pub kinds: Vec<KindSetback>,
}

/// How many drafts of a kind are set back, with the latest of them.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct KindSetback {
    pub kind: String,
    pub drafts: i64,
    pub draft: Uuid,
    pub reason: String,
    pub at: Time,
}

/// Why a process has kept its old config.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RefusedConfig {
    /// The services that the process runs.
    pub services: Vec<String>,
    pub reason: String,
    /// When the process last said so.
    pub at: Time,
}

/// A request that intake turned away for its token or signature. Later ones within a minute are not noted.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RefusedWebhook {
    pub source: String,
    pub reason: String,
    pub at: Time,
}
