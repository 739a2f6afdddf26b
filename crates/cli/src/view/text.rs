//! Helpers that sanitize, truncate and format text.

use std::borrow::Cow;

use chatalog::{ProviderId, Timestamp, without_colours};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::time_arg::UNITS;

/// Whether a terminal would interpret `c` instead of showing it. That includes bidirectional
/// overrides, which can make one command look like another.
pub(super) fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one line, with colour codes dropped and other control characters replaced.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in without_colours(text).chars() {
        match c {
            '\t' => safe.push_str("    "),
            '\n' | '\r' => safe.push(' '),
            '\u{1b}' => safe.push('␛'),
            c if is_terminal_control(c) => safe.push(char::REPLACEMENT_CHARACTER),
            c => safe.push(c),
        }
    }
    safe.into()
}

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

pub(crate) fn ago(time: Timestamp, now: Timestamp) -> String {
    let age = now.as_millis() - time.as_millis();
    match UNITS.into_iter().find(|(_, millis)| age.abs() >= *millis) {
        None | Some(("s", _)) => "just now".to_owned(),
        Some((unit, millis)) if age < 0 => format!("in {}{unit}", -age / millis),
        Some((unit, millis)) => format!("{}{unit} ago", age / millis),
    }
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
        assert_eq!([7200, 86_400 * 70].map(ago), ["2h ago", "2mo ago"]);
        assert_eq!(ago(-86_400 * 400), "in 1y");
    }
}
