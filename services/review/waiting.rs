//! The `wait` parameter: asking again on the client's behalf, without holding a connection.

use std::time::Duration;

use tokio::time::Instant;

use crate::common::{
    service::Shutdown,
    wire::{FieldError, WaitQuery},
};

const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Waiting<'a> {
    deadline: Instant,
    pause: Duration,
    shutdown: &'a Shutdown,
}

impl<'a> Waiting<'a> {
    pub fn new(query: &WaitQuery, shutdown: &'a Shutdown) -> Result<Self, FieldError> {
        let wait = query.wait.as_deref().map_or(Ok(Duration::ZERO), humantime::parse_duration);
        let wait = wait.map_err(|_| FieldError::new("wait", "must be a length of time such as 5s"))?;
        Ok(Self {
            deadline: Instant::now() + wait.min(LONGEST_WAIT),
            pause: Duration::from_millis(5),
            shutdown,
        })
    }

    /// Pauses, and says whether to look again.
    pub async fn again(&mut self) -> bool {
        let left = self.deadline.saturating_duration_since(Instant::now());
        let pause = self.pause.min(left);
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        !left.is_zero() && self.shutdown.sleep(pause).await
    }
}
