use std::time::Duration;

use serde::Deserialize;

use super::Interval;

/// How long things are kept once they have done their job.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Retention {
    /// The identities that make a repeat a `duplicate`.
    pub seen: Interval,
    /// Acknowledged messages in INTAKE and COMMANDS.
    pub messages: Interval,
}

impl Default for Retention {
    fn default() -> Self {
        let days = |count: u64| Interval(Duration::from_secs(count * 24 * 3600));
        Self { seen: days(30), messages: days(7) }
    }
}

impl Retention {
    pub fn shortest(&self) -> Duration {
        self.seen.0.min(self.messages.0)
    }
}
