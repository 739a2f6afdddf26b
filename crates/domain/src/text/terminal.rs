//! Making text safe to print.

use std::borrow::Cow;

use super::colour::without_colours;

/// Whether a terminal would interpret `c` instead of showing it. That includes bidirectional
/// overrides, which can make one command look like another.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one line for a terminal, with colour codes dropped and other control characters replaced.
pub fn printable(text: &str) -> Cow<'_, str> {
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
