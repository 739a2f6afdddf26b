//! Reassembling a record whose strings contain raw line breaks or other control characters.

use std::fmt::Write;

use super::LineStart;

/// The lines read so far of a record whose first line ended inside a string.
#[derive(Default)]
pub(super) struct SplitRecord {
    pub(super) start: LineStart,
    /// The numbers of the non-blank lines.
    pub(super) lines: Vec<u64>,
    /// The joined lines, with control characters inside strings escaped.
    pub(super) text: String,
    pub(super) in_string: bool,
    after_backslash: bool,
}

impl SplitRecord {
    pub(super) fn new(start: LineStart) -> Self {
        Self {
            start,
            ..Self::default()
        }
    }

    /// Adds a line, with its line break.
    pub(super) fn push(&mut self, line: &str) {
        for c in line.chars() {
            let is_escaped = std::mem::take(&mut self.after_backslash);
            match c {
                '"' if !is_escaped => self.in_string = !self.in_string,
                '\\' => self.after_backslash = !is_escaped,
                // NUL is not escaped: it is padding left by a crash, not content.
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
