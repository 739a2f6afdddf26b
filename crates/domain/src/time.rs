//! Points in time.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;

use crate::json::json_as_text;

/// A point in time, to the millisecond. Its text form is RFC 3339 in UTC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Timestamp(i64);

/// Text that is not an RFC 3339 time with an offset.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a time such as 2026-01-31T09:30:00Z")]
#[non_exhaustive]
pub struct InvalidTimestamp;

impl Timestamp {
    /// 9999-12-30, the last day that can be written in every time zone.
    const MAX_MILLIS: i64 = 253_402_128_000_000;

    /// The time `millis` after the Unix epoch, clamped to the years 1970 to 9999.
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::MAX_MILLIS))
    }

    /// Milliseconds since the Unix epoch.
    pub fn as_millis(self) -> i64 {
        self.0
    }

    /// The start of the quarter of an hour that this time is in.
    #[doc(hidden)]
    #[must_use]
    pub fn quarter(self) -> Self {
        Self::from_millis(self.as_millis() - self.as_millis() % (15 * 60_000))
    }

    /// The latest time that a right clock can have given, if `self` is now. The margin of a day covers
    /// a wrong time zone.
    #[doc(hidden)]
    #[must_use]
    pub fn latest_plausible(self) -> Self {
        Self::from_millis(self.0 + 24 * 60 * 60 * 1000)
    }

    /// The time since `earlier`, or zero if `earlier` is later than `self`.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0 - earlier.0).unwrap_or(0))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self::from_millis(since.as_millis().try_into().unwrap_or(i64::MAX))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = jiff::Timestamp::from_millisecond(self.0).map_err(|_| fmt::Error)?;
        write!(f, "{time:.3}")
    }
}

impl FromStr for Timestamp {
    type Err = InvalidTimestamp;

    fn from_str(text: &str) -> Result<Self, InvalidTimestamp> {
        let time: jiff::Timestamp = text.parse().map_err(|_| InvalidTimestamp)?;
        Ok(Self::from_millis(time.as_millisecond()))
    }
}

json_as_text!(Timestamp, InvalidTimestamp);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_utc_with_milliseconds() {
        let time: Timestamp = "2026-01-31T10:30:00+01:00".parse().unwrap();
        assert_eq!(time.to_string(), "2026-01-31T09:30:00.000Z");
        assert!("2026-01-31T10:30:00".parse::<Timestamp>().is_err());
    }

    #[test]
    fn extreme_times_can_still_be_written() {
        let first = Timestamp::from_millis(i64::MIN);
        let last = Timestamp::from_millis(i64::MAX);
        assert_eq!(first.to_string(), "1970-01-01T00:00:00.000Z");
        assert_eq!(last.to_string(), "9999-12-30T00:00:00.000Z");
        assert_eq!(first.since(last), Duration::ZERO);
    }
}
