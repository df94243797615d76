use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Content, Context, json, named_enum};

named_enum! {
    Verb {
        Approve = "approve",
        Reject = "reject",
        Edit = "edit",
        Write = "write",
        Reopen = "reopen",
        Redraft = "redraft",
        Retry = "retry",
        Cancel = "cancel",
        Sent = "sent",
        Failed = "failed",
        Attempted = "attempted",
        WriteFailed = "write_failed",
        NotifyFailed = "notify_failed",
    }
}

impl Verb {
    /// All but those with which our own services report.
    pub fn public() -> impl Iterator<Item = Self> {
        Self::ALL
            .iter()
            .copied()
            .filter(|verb| !matches!(verb, Self::Attempted | Self::WriteFailed | Self::NotifyFailed))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    #[serde(deserialize_with = "json::whole")]
    #[schemars(range(max = u32::MAX))]
    pub input_tokens: u32,
    #[serde(deserialize_with = "json::whole")]
    #[schemars(range(max = u32::MAX))]
    pub output_tokens: u32,
}

/// A request to change a draft, as its giver saw it.
#[derive(Debug, Clone)]
pub struct Command {
    pub draft: Uuid,
    pub revision: Option<i32>,
    pub by: String,
    pub action: Action,
    /// Or a redraft's instruction.
    pub reason: Option<String>,
    pub usage: Option<Usage>,
    /// The attempt that it reports has no known result.
    pub may_have_arrived: bool,
}

#[derive(Debug, Clone)]
pub enum Action {
    Approve(Changes),
    Reject,
    Edit(Changes),
    Write { body: String },
    WriteFailed,
    NotifyFailed,
    Redraft,
    Reopen,
    Step(Step),
}

/// A step of an approved draft's delivery.
#[derive(Debug, Clone, Copy)]
pub enum Step {
    Attempted,
    Sent,
    /// Some recipients have it, and the others were refused for good.
    PartlySent,
    Failed,
    Retry,
    Cancel,
}

/// A reviewer's edit. `None` leaves a field alone, and `Some(None)` clears it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    pub to: Option<Option<String>>,
    pub subject: Option<Option<String>>,
    pub body: Option<String>,
    pub context: Option<Context>,
}

impl Changes {
    pub(super) fn applied_to(&self, content: Content) -> Content {
        Content {
            to: self.to.clone().unwrap_or(content.to),
            subject: self.subject.clone().unwrap_or(content.subject),
            body: self.body.clone().or(content.body),
            context: self.context.clone().unwrap_or(content.context),
        }
    }
}
