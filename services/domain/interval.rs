use std::time::Duration;

use chrono::TimeDelta;
use serde::Deserialize;

use super::limits;

/// A length of time such as `48h` or `1h 30m`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Interval(pub Duration);

impl Interval {
    const LONGEST: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

    /// In whole milliseconds, so that a time survives Postgres unrounded.
    pub fn delta(self) -> TimeDelta {
        TimeDelta::milliseconds(self.0.as_millis() as i64)
    }
}

impl std::fmt::Display for Interval {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_duration(self.0).fmt(formatter)
    }
}

impl TryFrom<String> for Interval {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match humantime::parse_duration(&text) {
            Ok(duration) if (Duration::from_millis(1)..=Self::LONGEST).contains(&duration) => {
                Ok(Self(duration))
            }
            Ok(_) => Err(format!("{} must be between 1ms and 100 years", limits::quote(&text))),
            Err(_) => Err(format!(
                "{} is not a length of time such as \"30s\", \"48h\" or \"7d\"",
                limits::quote(&text)
            )),
        }
    }
}
