//! Times as people type them: a date, or an age such as `7d`.

use std::str::FromStr;

use chatalog::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;

/// Units of age in milliseconds, largest first.
pub(crate) const UNITS: [(&str, i64); 7] = [
    ("y", 365 * DAY),
    ("mo", 30 * DAY),
    ("w", 7 * DAY),
    ("d", DAY),
    ("h", 60 * MINUTE),
    ("m", MINUTE),
    ("s", 1000),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeArg {
    At(Timestamp),
    MillisAgo(i64),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a date such as 2026-03-01 or 2026-03-01T09:30, or an age such as 12h, 7d or 2w")]
pub(crate) struct InvalidTimeArg;

impl TimeArg {
    pub(crate) fn resolve(self, now: Timestamp) -> Timestamp {
        match self {
            Self::At(time) => time,
            Self::MillisAgo(age) => Timestamp::from_millis(now.as_millis() - age),
        }
    }

    /// Parses the end of a period, where a date stands for its whole day.
    pub(crate) fn parse_end(text: &str) -> Result<Self, InvalidTimeArg> {
        let date = text
            .parse::<Date>()
            .ok()
            .filter(|it| it.to_string() == text);
        let next = date.and_then(|it| it.tomorrow().ok());
        next.map_or_else(|| text.parse(), |it| it.to_string().parse())
    }

    fn parse(text: &str, zone: impl FnOnce() -> TimeZone) -> Option<Self> {
        let age = |(unit, millis): (&str, i64)| {
            let count: u32 = text.strip_suffix(unit)?.parse().ok()?;
            Some(Self::MillisAgo(millis.saturating_mul(count.into())))
        };
        let local = || {
            let time = zone().to_timestamp(text.parse::<DateTime>().ok()?).ok()?;
            Some(Timestamp::from_millis(time.as_millisecond()))
        };
        let date = || text.parse().ok().or_else(local).map(Self::At);
        UNITS.into_iter().find_map(age).or_else(date)
    }
}

impl FromStr for TimeArg {
    type Err = InvalidTimeArg;

    fn from_str(text: &str) -> Result<Self, InvalidTimeArg> {
        Self::parse(text.trim(), TimeZone::system).ok_or(InvalidTimeArg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_count_back_and_dates_are_local_unless_they_say_otherwise() {
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
        let resolve = |text| {
            let arg = TimeArg::parse(text, || TimeZone::fixed(jiff::tz::offset(2)))?;
            Some(arg.resolve(now).to_string())
        };
        for (text, expected) in [
            ("7d", "2026-03-03T12:00"),
            ("90m", "2026-03-10T10:30"),
            ("1mo", "2026-02-08T12:00"),
            ("4000000000y", "1970-01-01T00:00"),
            ("2026-03-01", "2026-02-28T22:00"),
            ("2026-03-01 09:30", "2026-03-01T07:30"),
            ("2026-03-01T09:30:00Z", "2026-03-01T09:30"),
        ] {
            assert_eq!(resolve(text), Some(format!("{expected}:00.000Z")));
        }
        for text in ["", "7", "d", "-7d", "01/02/2026", "2026-02-30"] {
            assert_eq!(resolve(text), None, "{text}");
        }
    }
}
