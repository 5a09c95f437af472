//! Periods and moments, as scenario files write them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::clock::parse_period;
use crate::policy::Timestamp;

/// Seconds, from a number or from text such as `15m` or `1d 12h`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Period(pub u32);

/// From a date and time with an offset.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Moment(pub Timestamp);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a period such as \"15m\", or a time with its offset")]
pub enum Jump {
    By(Period),
    To(Moment),
}

impl TryFrom<Value> for Period {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let seconds = value
            .as_u64()
            .or_else(|| parse_period(value.as_str()?))
            .and_then(|seconds| seconds.try_into().ok());
        seconds.map(Self).ok_or_else(|| format!("{value} is not a period such as 90 or \"15m\""))
    }
}

impl TryFrom<Value> for Moment {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let time = value.as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok());
        let seconds = time.and_then(|time| time.as_second().try_into().ok());
        seconds.map(Self).ok_or_else(|| {
            format!("{value} is not a time with its offset, such as 2027-01-15T08:00:00Z")
        })
    }
}
