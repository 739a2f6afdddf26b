//! Splitting JSON that the scanner has already validated.
//!
//! A record's text is nested several levels deep. Validating it again at each level would cost
//! a tenth of an import's time.

use super::strings::string_end;

/// The items of a well-formed array, or the keys and values of a well-formed object, as raw text.
pub(super) struct Parts<'a>(&'a str);

impl<'a> Parts<'a> {
    /// The iterator is empty unless `json` starts with `bracket`.
    pub(super) fn within(bracket: char, json: &'a str) -> Self {
        Self(json.strip_prefix(bracket).unwrap_or_default())
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let start = self.0.bytes().position(|byte| !is_separator(byte))?;
        let rest = self.0.get(start..)?;
        let (part, rest) = rest.split_at_checked(value_length(rest.as_bytes())?)?;
        self.0 = rest;
        Some(part)
    }
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b',' | b':') || byte.is_ascii_whitespace()
}

/// The length of the value at the start of `json`, or `None` at the container's closing bracket.
fn value_length(json: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match json.get(at)? {
            b'"' => at = string_end::<false>(json, at)? - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            _ if depth == 0 => {
                let is_end = |&byte: &u8| is_separator(byte) || b"]}".contains(&byte);
                return json.iter().position(is_end);
            }
            _ => {}
        }
        at += 1;
        if depth == 0 {
            return Some(at);
        }
    }
}
