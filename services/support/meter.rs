use std::time::{Duration, Instant};

/// `limit` at once, and then as many again in each `per`, evenly spread.
#[derive(Clone, Copy)]
pub struct Rate {
    pub limit: u32,
    pub per: Duration,
}

/// What has been used of a rate. It holds a count and not a time, so a changed rate applies at once.
#[derive(Default)]
pub struct Meter {
    used: f64,
    read_at: Option<Instant>,
}

impl Meter {
    /// Uses `count` if there is room for one, or else says how long it is until there is. What does not fit is
    /// owed, so even a count above the limit gets its turn.
    pub fn take(&mut self, count: usize, rate: Rate, now: Instant) -> Result<(), Duration> {
        let per_second = f64::from(rate.limit) / rate.per.as_secs_f64();
        let passed = self.read_at.replace(now).map_or(Duration::ZERO, |then| now.duration_since(then));
        self.used = (self.used - passed.as_secs_f64() * per_second).max(0.0);
        let excess = self.used + 1.0 - f64::from(rate.limit);
        if excess > 0.0 {
            return Err(Duration::from_secs_f64(excess / per_second).min(LONGEST_WAIT));
        }
        self.used += count as f64;
        Ok(())
    }
}

/// It keeps the time of the next try within what a date can hold.
const LONGEST_WAIT: Duration = Duration::from_secs(366 * 24 * 3600);

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const RATE: Rate = Rate { limit: 4, per: Duration::from_secs(8) };

    #[test]
    fn a_pause_saves_up_no_more_than_the_limit() {
        let (mut meter, start) = (Meter::default(), Instant::now());
        for now in [start, start + 1000 * SECOND] {
            assert_eq!((0..9).filter(|_| meter.take(1, RATE, now).is_ok()).count(), 4);
            assert_eq!(meter.take(1, RATE, now), Err(2 * SECOND));
        }
    }

    #[test]
    fn a_count_above_the_limit_is_paid_off_at_the_rate_in_force() {
        let (mut meter, start) = (Meter::default(), Instant::now());
        assert_eq!(meter.take(13, RATE, start), Ok(()));
        assert_eq!(meter.take(1, RATE, start + 19 * SECOND), Err(SECOND));
        assert_eq!(meter.take(1, Rate { limit: 8, ..RATE }, start + 19 * SECOND), Ok(()));
    }
}
