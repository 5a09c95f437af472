//! Periods and times, as flags take them.

use anyhow::{Context, Result};

use crate::clock::{Clock, parse_period};

pub fn seconds(period: &str) -> Result<u64> {
    parse_period(period).context("write a period such as `90m`, `8h` or `30d`")
}

pub fn time(text: &str) -> Result<u64> {
    match text.parse::<jiff::Timestamp>() {
        Ok(time) => Ok(time.as_second().try_into().unwrap_or(0)),
        Err(_) => (parse_period(text).map(|ago| Clock::System.seconds().saturating_sub(ago)))
            .context("write a time such as `2027-01-31T09:00:00Z`, or an age such as `8h` or `7d`"),
    }
}
