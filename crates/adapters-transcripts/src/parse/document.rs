//! Reading files that hold one JSON value. Like the line reader, this recovers what it can from
//! damage.

use std::borrow::Cow;
use std::fs;

use chatalog_domain::Problem;
use serde::de::IgnoredAny;

use crate::json::{Json, Object};
use crate::problems::ReadProblems;
use crate::scan::files::SourceFile;

/// The longest string that JavaScript can write.
const MAX_BYTES: u64 = 512 << 20;
/// Limits recovery to this many passes over a damaged text. Each object left open at the damage
/// costs one pass.
const MAX_SCANS: usize = 16;

/// A text that should be one JSON object or array.
#[derive(Default)]
pub(crate) struct Document {
    text: String,
    is_damaged: bool,
}

impl Document {
    /// Fails only if the file cannot be read.
    pub(crate) fn read(file: &SourceFile, problems: &mut ReadProblems) -> Result<Self, Problem> {
        Self::read_value(file, '{', problems)
    }

    /// Like [`read`](Self::read), for a file that should be one array.
    pub(crate) fn read_array(
        file: &SourceFile,
        problems: &mut ReadProblems,
    ) -> Result<Self, Problem> {
        Self::read_value(file, '[', problems)
    }

    fn read_value(
        file: &SourceFile,
        bracket: char,
        problems: &mut ReadProblems,
    ) -> Result<Self, Problem> {
        if file.size > MAX_BYTES {
            problems.damaged(&file.path, "the file is over 512 MiB, and was left out");
            return Ok(Self::default());
        }
        problems.check_memory(&file.path, file.size.try_into().unwrap_or_default())?;
        let bytes = fs::read(&file.path).map_err(|error| Problem::new(&file.path, error))?;
        let report = |line, cause: &str| problems.damaged_line(&file.path, line, cause);
        Ok(Self::of_value(&bytes, bracket, report))
    }

    /// Calls `report` with the line number and cause of each problem.
    pub(crate) fn new(bytes: &[u8], report: impl FnMut(u64, &str)) -> Self {
        Self::of_value(bytes, '{', report)
    }

    /// Like [`new`](Self::new), for a value that should start with `bracket`.
    pub(crate) fn of_value(bytes: &[u8], bracket: char, mut report: impl FnMut(u64, &str)) -> Self {
        let text = str::from_utf8(bytes).map_or_else(
            |error| {
                let breaks = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
                report(breaks as u64 + 1, "bytes that are not UTF-8 were replaced");
                String::from_utf8_lossy(bytes)
            },
            Cow::from,
        );
        if let Some((before, _)) = text.trim_matches(['\0', '\n', '\r']).split_once('\0') {
            report(
                before.matches('\n').count() as u64 + 1,
                "NUL bytes were left out, and may have replaced text",
            );
        }
        let text = text.trim_start_matches('\u{feff}').replace('\0', "");
        let damage = match serde_json::from_str::<IgnoredAny>(&text) {
            // The agent has created the file but not written to it yet.
            Err(_) if bytes.is_empty() => None,
            Err(error) => Some(error.line()),
            Ok(_) => (!text.trim_start().starts_with(bracket)).then_some(1),
        };
        if let Some(line) = damage {
            report(line as u64, "the JSON is damaged; what is whole was read");
        }
        let is_damaged = damage.is_some();
        Self { text, is_damaged }
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    pub(crate) fn is_whole(&self) -> bool {
        !self.is_damaged
    }

    /// The members, up to any damage.
    pub(crate) fn fields(&self) -> Object<'_> {
        Object::leading(&self.text)
    }

    /// The items of the array that is the member `key`, or else the whole document. A damaged document
    /// gives its intact objects that have the member `mark`.
    pub(crate) fn items(&self, key: Option<&str>, mark: &str) -> Vec<Json<'_>> {
        let mut items = self.intact_objects();
        items.retain(|it| it.object().has(mark));
        if self.is_whole() {
            let array = key.map_or_else(
                || Json::parse(&self.text),
                |key| Some(self.fields().get(key)),
            );
            items.extend(array.into_iter().flat_map(Json::items));
        }
        items
    }

    /// Pairs each of `values` with the line on which it starts. The values must borrow from this
    /// document.
    pub(crate) fn lines_of<'a>(
        &'a self,
        values: Vec<Json<'a>>,
    ) -> impl Iterator<Item = (Json<'a>, u64)> {
        let breaks: Vec<_> = memchr::memchr_iter(b'\n', self.text.as_bytes()).collect();
        values.into_iter().map(move |value| {
            let offset = (value.raw().as_ptr().addr()).saturating_sub(self.text.as_ptr().addr());
            (value, breaks.partition_point(|at| *at < offset) as u64 + 1)
        })
    }

    /// The outermost objects that are intact in a damaged document. Empty if the document is
    /// undamaged.
    pub(crate) fn intact_objects(&self) -> Vec<Json<'_>> {
        let mut rest = if self.is_damaged { &*self.text } else { "" };
        let mut intact_objects = Vec::new();
        let mut budget = rest.len() * MAX_SCANS;
        while let Some(start) = rest.find('{').filter(|_| budget > 0) {
            rest = &rest[start..];
            if let Some((object, after)) = Json::first_object(rest) {
                intact_objects.push(object);
                rest = after;
            } else {
                // A brace inside a string is never followed by a bare quote, so it fails at once
                // and costs nothing.
                let is_object = rest[1..].trim_start().starts_with('"');
                budget = budget.saturating_sub(if is_object { rest.len() } else { 0 });
                rest = &rest[1..];
            }
        }
        intact_objects
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The `v` of the document and of its intact objects, and the lines that were reported.
    fn values(bytes: &[u8]) -> (String, Vec<u64>) {
        let mut lines = Vec::new();
        let document = Document::new(bytes, |line, _| lines.push(line));
        let intact_objects = document.intact_objects().into_iter().map(Json::object);
        let objects = [document.fields()].into_iter().chain(intact_objects);
        (objects.map(|it| it.str("v").into_owned()).collect(), lines)
    }

    #[test]
    fn only_damaged_records_are_lost_and_each_is_reported() {
        for (text, expected, reported) in [
            (&b""[..], "", &[][..]),
            (b"\xef\xbb\xbf{\"v\":\"a\"}\r\n\0\0", "a", &[]),
            (b"{\n\"v\":\"w\xe9ek\"}", "w\u{fffd}ek", &[2]),
            (
                b"{\"v\":\"a\",\"all\":[{\"v\":\"b\"},\n{\"v\":\"cu",
                "ab",
                &[2],
            ),
            (
                b"{\"all\":[{\"v\":\"{\"},\nkilled\n{\"v\":\"c\"}]}",
                "{c",
                &[2],
            ),
            (b"[1]", "", &[1]),
            (b"\0\0\0", "", &[1]),
        ] {
            assert_eq!(values(text), (expected.to_owned(), reported.to_vec()));
        }
    }

    #[test]
    fn recovery_stops_on_endless_nesting() {
        let (found, reported) = values(r#"{"a":"#.repeat(100_000).as_bytes());
        assert_eq!((&*found, reported), ("", vec![1]));
    }
}
