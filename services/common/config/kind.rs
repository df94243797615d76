use serde::Deserialize;

use super::Interval;
use crate::common::domain::{Field, OnMatch, OnTie, Policy, Writer};

/// `[defaults]` or one `[kinds.*]` table, as written.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct KindSettings {
    expires_after: Option<Interval>,
    on_match: Option<OnMatch>,
    on_tie: Option<OnTie>,
    update_fields: Option<Vec<Field>>,
    cooldown: Option<Interval>,
    writer: Option<WriterSetting>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "lowercase")]
enum WriterSetting {
    External,
}

/// A kind's settings with the defaults filled in.
pub struct Kind {
    pub policy: Policy,
}

impl KindSettings {
    pub(super) fn over(self, defaults: &Self) -> Kind {
        let standard = Policy::default();
        let policy = Policy {
            expires_after: self
                .expires_after
                .or(defaults.expires_after)
                .map_or(standard.expires_after, Interval::delta),
            on_match: self.on_match.or(defaults.on_match).unwrap_or(standard.on_match),
            on_tie: self.on_tie.or(defaults.on_tie),
            update_fields: self
                .update_fields
                .or(defaults.update_fields.clone())
                .unwrap_or(standard.update_fields),
            cooldown: self.cooldown.or(defaults.cooldown).map(Interval::delta),
            writer: match self.writer.or(defaults.writer.clone()) {
                None => Writer::Nobody,
                Some(WriterSetting::External) => Writer::External,
            },
        };
        Kind { policy }
    }
}
