use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FieldError;
use crate::common::domain::{Digest, KeyName, limits, named_enum};

named_enum! {
    AdminVerb { Reset = "reset", Pause = "pause", Resume = "resume" }
}

/// A command that only an admin may give.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdminMessage {
    #[schemars(pattern("^[A-Za-z0-9_-]{1,128}$"))]
    pub id: String,
    pub by: String,
    /// For `reset`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Digest>,
    /// For `pause` and `resume`. None means every kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
}

pub enum AdminAction {
    Reset(Digest),
    SetPaused { kind: Option<String>, is_paused: bool },
}

impl AdminMessage {
    pub fn action(&self, verb: AdminVerb) -> Result<AdminAction, FieldError> {
        limits::check_text(&self.by, limits::ACTOR_BYTES)
            .map_err(|message| FieldError::new("by", message))?;
        match verb {
            AdminVerb::Pause | AdminVerb::Resume => {
                let kind = self
                    .kind
                    .as_deref()
                    .map(KeyName::read_kind)
                    .transpose()
                    .map_err(|message| FieldError::new("kind", message))?;
                Ok(AdminAction::SetPaused { kind, is_paused: verb == AdminVerb::Pause })
            }
            AdminVerb::Reset => {
                self.key.map(AdminAction::Reset).ok_or_else(|| FieldError::new("key", "is required"))
            }
        }
    }
}
