//! Helpers that sanitize, truncate and format text.

use chatalog::{ProviderId, Timestamp};
pub(crate) use chatalog::{is_terminal_control, printable};
use jiff::tz::TimeZone;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::time_arg::UNITS;

/// From this age on, a date says more than an age.
const OLD_MILLIS: i64 = 30 * 24 * 60 * 60 * 1000;

/// The names of the built-in providers, separated by commas. `name` selects which name to use.
pub(crate) fn providers(name: fn(&ProviderId) -> &str) -> String {
    let all = ProviderId::built_in();
    all.iter().map(name).collect::<Vec<_>>().join(", ")
}

/// The columns that `text` takes once it is printable.
pub(crate) fn width(text: &str) -> usize {
    printable(text).width()
}

/// Makes `text` printable and truncates it to at most `columns`, with `…` at the cut.
pub(crate) fn truncate(text: &str, columns: usize) -> String {
    let text = printable(text);
    if text.width() <= columns {
        return text.into_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    let mut cut: String = text.chars().take_while(fits).collect();
    // A variation selector can make the character before it wider.
    while !cut.is_empty() && cut.width() >= columns {
        cut.pop();
    }
    if columns > 0 {
        format!("{}…", cut.trim_end())
    } else {
        cut
    }
}

/// The age of a recent time, and the local date of an old one.
pub(crate) fn ago(time: Timestamp, now: Timestamp) -> String {
    let age = now.as_millis() - time.as_millis();
    if age.abs() >= OLD_MILLIS {
        return in_zone(time, "%F", TimeZone::system());
    }
    match UNITS.into_iter().find(|(_, millis)| age.abs() >= *millis) {
        None | Some(("s", _)) => "just now".to_owned(),
        Some((unit, millis)) if age < 0 => format!("in {}{unit}", -age / millis),
        Some((unit, millis)) => format!("{}{unit} ago", age / millis),
    }
}

/// The local date and time, to the minute.
pub(crate) fn date_and_time(time: Timestamp) -> String {
    in_zone(time, "%F %R", TimeZone::system())
}

fn in_zone(time: Timestamp, format: &str, zone: TimeZone) -> String {
    let exact = jiff::Timestamp::from_millisecond(time.as_millis());
    exact.map_or_else(
        |_| time.to_string(),
        |it| it.to_zoned_datetime(zone).strftime(format).to_string(),
    )
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(number as u64))
}

pub(crate) fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_codes_are_dropped() {
        assert_eq!(printable("\u{1b}[1;31mred\u{1b}[m \u{1b}[2J"), "red ␛[2J");
    }

    #[test]
    fn escapes_are_shown_and_not_obeyed() {
        assert_eq!(
            printable("a\u{1b}[2J\u{9b}\u{202e}\r\tb"),
            "a␛[2J\u{fffd}\u{fffd}     b"
        );
    }

    #[test]
    fn text_is_cut_by_columns() {
        assert_eq!(truncate("レジに進む", 10), "レジに進む");
        assert_eq!(truncate("レジに進む", 6), "レジ…");
        for columns in 0..8 {
            assert!(width(&truncate("❤️❤️👩‍💻❤️❤️", columns)) <= columns);
        }
    }

    #[test]
    fn ages_use_their_largest_unit() {
        let now = Timestamp::from_millis(1 << 40);
        let ago = |seconds: i64| {
            ago(
                Timestamp::from_millis(now.as_millis() - seconds * 1000),
                now,
            )
        };
        assert_eq!([-5, 59, 60].map(ago), ["just now", "just now", "1m ago"]);
        assert_eq!([7200, 86_400 * 29].map(ago), ["2h ago", "4w ago"]);
        assert_eq!(ago(-86_400 * 3), "in 3d");
        assert!(ago(86_400 * 30).starts_with("2004-10-0"));
    }

    #[test]
    fn a_date_is_that_of_the_time_zone() {
        let time = "2026-03-01T23:30:00Z".parse().unwrap();
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        assert_eq!(in_zone(time, "%F %R", zone), "2026-03-02 01:30");
    }
}
