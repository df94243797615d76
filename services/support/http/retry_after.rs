use std::time::Duration;

use axum::http::{HeaderMap, header};
use chrono::{DateTime, Utc};

/// A wait is capped, so that one wrong header cannot stop a job for good.
const LONGEST: Duration = Duration::from_secs(24 * 3600);

/// How long another server asks us to wait, in seconds or until a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let wait = match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => {
            (DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().unwrap_or_default()
        }
    };
    Some(wait.min(LONGEST))
}
