use serde::Deserialize;

use super::{KindFilter, Name, Secret};
use crate::common::domain::{OnTie, VersionMode};

/// A configured producer.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Source {
    pub token: Option<Secret>,
    pub kinds: KindFilter,
    /// Keeps the keys across a rename, or shares them with another source.
    pub namespace: Option<Name>,
    pub versions: VersionMode,
    pub on_tie: Option<OnTie>,
}
