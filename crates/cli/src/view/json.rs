//! JSON that is safe to show.

use std::io::{self, Write};

use super::text::is_terminal_control;

/// Forwards encoded JSON, and escapes the characters that JSON allows in a string but a terminal
/// interprets: DEL, the C1 controls and the bidirectional overrides. The value stays the same.
///
/// Each write must be whole characters, as those of `serde_json` are.
pub(crate) struct Escaping<W>(pub(crate) W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        let mut written = 0;
        // In UTF-8, each such character starts with one of these bytes. C0 controls are skipped:
        // in encoded JSON they occur only as white space between values.
        let candidates = memchr::memchr3_iter(0x7f, 0xc2, 0xe2, bytes);
        let candidates = candidates.filter_map(|at| Some((at, text[at..].chars().next()?)));
        for (at, control) in candidates.filter(|&(_, c)| is_terminal_control(c)) {
            self.0.write_all(&bytes[written..at])?;
            write!(self.0, "\\u{:04x}", u32::from(control))?;
            written = at + control.len_utf8();
        }
        self.0.write_all(&bytes[written..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn every_character_keeps_its_value_and_controls_are_escaped() {
        let all: String = ('\0'..=char::MAX).collect();
        let (value, mut out) = (json!({&all: [all, "\u{7f}"]}), Vec::new());
        serde_json::to_writer_pretty(Escaping(&mut out), &value).unwrap();
        let text = String::from_utf8(out).unwrap();
        assert!(!text.replace('\n', "").contains(is_terminal_control) && text.contains("é"));
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
