//! Recovering the intact records from a line that does not parse as one record.

use crate::json::{Json, Object};

/// The intact records of a damaged line.
#[derive(Default)]
pub(super) struct Salvaged<'a> {
    pub(super) records: Vec<(&'a str, Object<'a>)>,
    /// Whether the line also contained anything other than records and padding.
    pub(super) lost: bool,
}

/// White space, a byte order mark, or the NULs that a crash leaves.
pub(super) fn is_padding(c: char) -> bool {
    matches!(c, '\0' | '\u{feff}') || c.is_ascii_whitespace()
}

/// Splits the line at NULs and takes intact records from both ends of each segment, in linear time.
pub(super) fn records(line: &str) -> Salvaged<'_> {
    let mut salvaged = Salvaged::default();
    for segment in line.split('\0') {
        let mut rest = segment.trim_matches(is_padding);
        while let Some((record, after)) = first_record(rest) {
            salvaged.records.push(record);
            rest = after.trim_start_matches(is_padding);
        }
        let from_the_end = salvaged.records.len();
        while let Some((before, record)) = last_record(rest) {
            salvaged.records.push(record);
            rest = before.trim_end_matches(is_padding);
        }
        salvaged.records[from_the_end..].reverse();
        salvaged.lost |= !rest.is_empty();
    }
    salvaged
}

/// The text after the intact records at the start of `text`.
pub(super) fn after_records(text: &str) -> &str {
    let mut rest = text.trim_start_matches(is_padding);
    while let Some((_, after)) = Json::first_object(rest) {
        rest = after.trim_start_matches(is_padding);
    }
    rest
}

fn first_record(text: &str) -> Option<((&str, Object<'_>), &str)> {
    let (record, after) = Json::first_object(text)?;
    Some(((record.raw(), record.object()), after))
}

/// Finds the last record by matching its closing brace backwards. A forward scan cannot tell what
/// is inside a string, because the truncated record before it may end in the middle of one.
fn last_record(text: &str) -> Option<(&str, (&str, Object<'_>))> {
    let bytes = text.ends_with('}').then_some(text.as_bytes())?;
    let is_escaped = |at: usize| {
        let backslashes = bytes[..at].iter().rev().take_while(|byte| **byte == b'\\');
        backslashes.count() % 2 == 1
    };
    let (mut depth, mut in_string) = (0_usize, false);
    let start = (0..bytes.len()).rev().find(|&at| {
        match bytes[at] {
            b'"' if !is_escaped(at) => in_string = !in_string,
            b'}' if !in_string => depth += 1,
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    let (before, record) = text.split_at(start);
    Some((before, (record, Object::parse(record)?)))
}
