use std::{fmt::Display, time::Duration};

use tracing::{info, warn};

const FIRST_DELAY: Duration = Duration::from_millis(20);
const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// This gives about one log line a minute during an outage.
const LOG_EVERY: u32 = 30;

/// Paces a loop that waits out an outage, and logs its start and its end.
pub struct Backoff {
    job: &'static str,
    failures: u32,
}

impl Backoff {
    pub fn new(job: &'static str) -> Self {
        Self { job, failures: 0 }
    }

    /// Returns how long to wait before the next try.
    pub fn failed(&mut self, error: impl Display) -> Duration {
        if self.failures.is_multiple_of(LOG_EVERY) {
            warn!("cannot {}, and will keep trying: {error:#}", self.job);
        }
        let delay = FIRST_DELAY * 2u32.pow(self.failures.min(10));
        self.failures += 1;
        delay.min(LONGEST_DELAY)
    }

    pub fn succeeded(&mut self) {
        if std::mem::take(&mut self.failures) > 0 {
            info!("can {} again", self.job);
        }
    }

    /// Logs the start or end of an outage without waiting, for loops that have their own timing.
    pub fn note<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        let value = result.map_err(|error| self.failed(error)).ok()?;
        self.succeeded();
        Some(value)
    }
}
