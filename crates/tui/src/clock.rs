//! Times as the picker shows them.

use std::time::SystemTime;

use chatalog::Timestamp;
use jiff::tz::TimeZone;

pub(crate) struct Clock {
    pub(crate) now: Timestamp,
    pub(crate) zone: TimeZone,
}

impl Clock {
    pub(crate) fn system() -> Self {
        Self {
            now: SystemTime::now().into(),
            zone: TimeZone::system(),
        }
    }

    /// An age within the last week, and otherwise a date.
    pub(crate) fn short(&self, time: Timestamp) -> String {
        match (self.now.as_millis() - time.as_millis()) / 60_000 {
            0 => "just now".to_owned(),
            minutes @ 1..60 => format!("{minutes}m ago"),
            minutes @ 60..1440 => format!("{}h ago", minutes / 60),
            minutes @ 1440..10_080 => format!("{}d ago", minutes / 1440),
            _ => self.format(time, "%F"),
        }
    }

    pub(crate) fn long(&self, time: Timestamp) -> String {
        self.format(time, "%F %R")
    }

    fn format(&self, time: Timestamp, format: &str) -> String {
        match jiff::Timestamp::from_millisecond(time.as_millis()) {
            // The epoch stands for an unknown time.
            Ok(time) if !time.is_zero() => {
                let local = time.to_zoned_datetime(self.zone.clone());
                local.strftime(format).to_string()
            }
            _ => "-".to_owned(),
        }
    }
}
