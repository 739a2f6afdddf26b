//! Putting a record together again whose strings have raw line breaks or other control characters.

use std::fmt::Write;

use super::Place;

/// The lines so far of a record that has broken off inside a string.
pub(super) struct Broken {
    pub(super) start: Place,
    /// The numbers of its lines that are not blank.
    pub(super) lines: Vec<u64>,
    /// With the control characters in its strings escaped.
    pub(super) text: String,
    pub(super) in_string: bool,
    after_backslash: bool,
}

impl Broken {
    pub(super) fn new(start: Place) -> Self {
        Self {
            start,
            lines: Vec::new(),
            text: String::new(),
            in_string: false,
            after_backslash: false,
        }
    }

    /// Adds a line, with its line break.
    pub(super) fn push(&mut self, line: &str) {
        for c in line.chars() {
            let is_escaped = std::mem::take(&mut self.after_backslash);
            match c {
                '"' if !is_escaped => self.in_string = !self.in_string,
                '\\' => self.after_backslash = !is_escaped,
                // A NUL is a crash's padding, and no content.
                '\u{1}'..' ' if self.in_string && !is_escaped => {
                    let _infallible = write!(self.text, "\\u{:04x}", u32::from(c));
                    continue;
                }
                _ => {}
            }
            self.text.push(c);
        }
    }
}
