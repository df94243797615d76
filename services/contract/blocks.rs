//! What the API says about recipients who must not be contacted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::read::present;
use crate::domain::{Digest, FieldError, Recipient, Time, limits};

/// Names a recipient by exactly one of its fields.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
pub struct BlockRequest {
    /// One mail address, phone number or handle, spelled as in a `to`. It is not stored.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schemars(with = "String", pattern(limits::FILLED_PATTERN))]
    pub address: Option<String>,
    /// The recipient's hash, as the list of blocks gives it.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schemars(with = "Digest")]
    pub key: Option<Digest>,
}

impl BlockRequest {
    pub fn key(&self) -> Result<Digest, FieldError> {
        match (&self.address, self.key) {
            (Some(address), None) => Recipient::read(address)
                .map(|recipient| recipient.key())
                .map_err(|message| FieldError::new("address", message)),
            (None, Some(key)) => Ok(key),
            (None, None) => Err(FieldError::new("address", "is required")),
            (Some(_), Some(_)) => Err(FieldError::new("key", "cannot be given with an `address`")),
        }
    }
}

/// A blocked recipient.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Block {
    /// The SHA-256 of the address in its plain spelling.
    pub key: Digest,
    pub by: String,
    pub since: Time,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BlockQuery {
    /// Only the block of the recipient with this hash.
    pub key: Option<Digest>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<Digest>,
}
