//! Counts the work of all renderings that share their variables, such as those of one message.
//! minijinja's fuel bounds only one rendering, and does not know what reading a field costs.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use minijinja::{Error, ErrorKind};

/// Counts the work that templates do for one message. It counts steps instead of time, so that a message has
/// the same outcome on every machine.
#[derive(Debug, Clone, Default)]
pub struct StepCounter(Arc<AtomicU64>);

impl StepCounter {
    pub const MOST_STEPS: u64 = 5_000_000;

    pub fn is_over_limit(&self) -> bool {
        self.0.load(Relaxed) > Self::MOST_STEPS
    }

    pub(super) fn add(&self, steps: u64) -> Result<(), Error> {
        self.0.fetch_add(steps, Relaxed);
        if self.is_over_limit() { Err(ErrorKind::OutOfFuel.into()) } else { Ok(()) }
    }
}
