//! Stripping terminal colour codes, which are common in the output of commands.

use std::borrow::Cow;

/// Removes the escape codes that set colours or switch terminal modes. Other escapes are kept.
pub fn without_colours(text: &str) -> Cow<'_, str> {
    let Some((first, rest)) = text.split_once('\u{1b}') else {
        return text.into();
    };
    let mut plain = first.to_owned();
    for piece in rest.split('\u{1b}') {
        match after_colour(piece) {
            Some(rest) => plain.push_str(rest),
            None => plain.extend(["\u{1b}", piece]),
        }
    }
    plain.into()
}

fn after_colour(escaped: &str) -> Option<&str> {
    // Programs often surround colours with "erase to end of line" and "select ASCII charset".
    if let Some(rest) = escaped.strip_prefix("[K").or(escaped.strip_prefix("(B")) {
        return Some(rest);
    }
    let is_parameter = |c: char| c.is_ascii_digit() || c == ';' || c == ':';
    let code = escaped.strip_prefix('[')?;
    match code.strip_prefix('?') {
        Some(mode) => (mode.trim_start_matches(is_parameter)).strip_prefix(['h', 'l']),
        None => code.trim_start_matches(is_parameter).strip_prefix('m'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_colours_and_modes_are_removed() {
        let text = "\u{1b}[?2026h\u{1b}[1;31m\u{1b}[Kred\u{1b}(B\u{1b}[m \u{1b}[2J\u{1b}";
        assert_eq!(without_colours(text), "red \u{1b}[2J\u{1b}");
    }
}
