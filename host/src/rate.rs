//! A rate limit that lets a burst through at once (the generic cell rate algorithm).

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, Default)]
pub struct Rate {
    /// When the allowance is whole again.
    rested_at: Option<Instant>,
}

impl Rate {
    /// How long until one more of `count` in each `period` is allowed. None if it is now.
    pub fn wait(&self, count: u32, period: Duration, now: Instant) -> Option<Duration> {
        let owed = self.rested_at?.saturating_duration_since(now) + period.checked_div(count)?;
        owed.checked_sub(period).filter(|wait| !wait.is_zero())
    }

    pub fn spend(&mut self, count: u32, period: Duration, now: Instant) {
        let from = self.rested_at.map_or(now, |rested_at| rested_at.max(now));
        self.rested_at = period.checked_div(count).map(|cost| from + cost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_and_then_one_for_each_interval() {
        let (start, second, mut rate) = (Instant::now(), Duration::from_secs(1), Rate::default());
        for _ in 0..4 {
            assert_eq!(rate.wait(4, second, start), None);
            rate.spend(4, second, start);
        }
        assert_eq!(rate.wait(4, second, start), Some(second / 4));
        assert_eq!(rate.wait(4, second, start + second / 4), None);
        assert_eq!(rate.wait(0, second, start), None);
    }
}
