use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FieldError;
use crate::common::domain::{Digest, limits, named_enum};

named_enum! {
    AdminVerb { Reset = "reset" }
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
}

pub enum AdminAction {
    Reset(Digest),
}

impl AdminMessage {
    pub fn action(&self, verb: AdminVerb) -> Result<AdminAction, FieldError> {
        limits::check_text(&self.by, limits::ACTOR_BYTES)
            .map_err(|message| FieldError::new("by", message))?;
        match verb {
            AdminVerb::Reset => {
                self.key.map(AdminAction::Reset).ok_or_else(|| FieldError::new("key", "is required"))
            }
        }
    }
}
