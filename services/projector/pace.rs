//! Tells a flood of messages from ordinary traffic. Projectors that keep up with a flood would take
//! a few messages each, and spend the database on small transactions.

use std::time::{Duration, Instant};

/// How long a projector that has caught up with a flood lets the next batch gather.
pub(super) const LINGER: Duration = Duration::from_millis(100);
/// A flood brings at least this many messages within `LINGER`.
const FLOOD_MESSAGES: u64 = 100;

/// It reads stream sequences, so it also counts the messages that other projectors took.
#[derive(Default)]
pub(super) struct Pace {
    counting_from: Option<(u64, Instant)>,
}

impl Pace {
    pub fn is_flood(&mut self, sequence: u64, now: Instant) -> bool {
        let (first, since) = *self.counting_from.get_or_insert((sequence, now));
        // A recreated stream starts again at 1.
        let arrived = sequence.checked_sub(first);
        if arrived.is_some_and(|arrived| arrived < FLOOD_MESSAGES) {
            return false;
        }
        self.counting_from = Some((sequence, now));
        now - since <= LINGER.mul_f64(arrived.unwrap_or(0) as f64 / FLOOD_MESSAGES as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_messages_in_a_short_time_are_a_flood() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        let mut is_flood = |sequence, millis| pace.is_flood(sequence, start + Duration::from_millis(millis));
        assert!(!is_flood(5_000, 0));
        assert!(!is_flood(5_099, 1));
        assert!(!is_flood(5_100, 500));
        assert!(is_flood(5_200, 520));
        assert!(is_flood(5_700, 700));
        assert!(!is_flood(1, 710));
        assert!(is_flood(101, 720));
    }
}
