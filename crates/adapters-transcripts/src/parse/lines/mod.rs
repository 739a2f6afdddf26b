//! The JSON Lines reader for all providers. It streams, and recovers what it can from damage.

mod input;
mod salvage;
mod split_record;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use chatalog_domain::{Problem, limits};

use crate::json::Object;
use crate::problems::verdict::Verdict;
use crate::problems::{Position, ReadProblems, Within, out_of_memory};
use crate::scan::files::SourceFile;
pub(crate) use input::LineStart;
use input::{Input, Line};
use salvage::Salvaged;
use split_record::SplitRecord;

const NOT_A_RECORD: &str = "the line is not a JSON record, and was left out";
const NOT_UTF8: &str = "bytes that are not UTF-8 were replaced";
/// How many records are searched for a header, which can follow damaged or bookkeeping records.
const HEADER_RECORDS: usize = 16;

/// One JSON object of a file.
pub(crate) struct Record<'a> {
    pub(crate) fields: Object<'a>,
    pub(crate) text: &'a str,
    /// The offset of the record's line, in uncompressed bytes.
    pub(crate) offset: u64,
    /// Where a read can resume with this record. `None` unless the record is exactly one line.
    pub(crate) line_start: Option<LineStart>,
    pub(crate) position: Position,
}

/// Calls `visit` for each record of `file`. Fails only if the file cannot be opened.
pub(crate) fn read(
    file: &SourceFile,
    problems: &mut ReadProblems,
    visit: impl FnMut(&Record<'_>, &mut ReadProblems) -> Verdict,
) -> Result<(), Problem> {
    read_from(file, LineStart::default(), problems, visit)
}

/// Like [`read`], but starts at the line of a [`Record`] from an earlier read.
pub(crate) fn read_from(
    file: &SourceFile,
    line_start: LineStart,
    problems: &mut ReadProblems,
    mut visit: impl FnMut(&Record<'_>, &mut ReadProblems) -> Verdict,
) -> Result<(), Problem> {
    let mut lines = Lines {
        path: file.path.as_path().into(),
        problems,
        visit: &mut visit,
        limit: limits::RECORD_BYTES,
        line_start,
        split_record: None,
    };
    lines.read(file)
}

/// Returns the first `Some` that `find` gives for the file's first records. Damage is not reported
/// here, because [`read`] reports it later.
pub(crate) fn header<T>(
    file: &SourceFile,
    mut find: impl FnMut(&Object<'_>) -> Option<T>,
) -> Result<Option<T>, Problem> {
    let mut found = None;
    let mut left = HEADER_RECORDS;
    read(file, &mut ReadProblems::default(), |record, _| {
        (found, left) = (find(&record.fields), left - 1);
        if found.is_some() || left == 0 {
            return Verdict::Stop;
        }
        Verdict::Used
    })?;
    Ok(found)
}

struct Lines<'a> {
    path: Arc<Path>,
    problems: &'a mut ReadProblems,
    visit: &'a mut dyn FnMut(&Record<'_>, &mut ReadProblems) -> Verdict,
    limit: usize,
    /// Where the current line starts.
    line_start: LineStart,
    split_record: Option<SplitRecord>,
}

impl Lines<'_> {
    fn read(&mut self, file: &SourceFile) -> Result<(), Problem> {
        let opened = Input::open(file, self.line_start, self.limit);
        let mut input = opened.map_err(|error| Problem::new(&file.path, error))?;
        loop {
            self.line_start = input.next;
            match input.line() {
                Ok(Some(Line::Whole(bytes))) => {
                    self.problems.check_memory(&file.path, bytes.len())?;
                    if self.line(bytes) == Verdict::Stop {
                        return Ok(());
                    }
                }
                Ok(Some(Line::TooLong)) => {
                    self.discard_split_record();
                    self.damaged("the record is over 64 MiB, and was left out");
                }
                Ok(None) => break,
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                    return Err(out_of_memory(&file.path));
                }
                Err(error) => {
                    let problem = Problem::new(&file.path, error).at_line(self.number());
                    self.problems.transient(problem);
                    break;
                }
            }
        }
        self.discard_split_record();
        Ok(())
    }

    fn line(&mut self, bytes: &[u8]) -> Verdict {
        // The lossy conversion is several times slower, even on valid text.
        let decoded = simdutf8::basic::from_utf8(bytes)
            .map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
        let is_lossy = matches!(decoded, Cow::Owned(_));
        let text = decoded.trim_matches(salvage::is_padding);
        let Some(fields) = Object::parse(text) else {
            return self.damaged_line(&decoded, is_lossy);
        };
        self.discard_split_record();
        if is_lossy {
            self.damaged(NOT_UTF8);
        }
        self.record(text, fields, true)
    }

    fn damaged_line(&mut self, line: &str, is_lossy: bool) -> Verdict {
        let has_break = line.ends_with('\n');
        let line = if has_break { line } else { finished_part(line) };
        let salvaged = salvage::records(line);
        if let Some(verdict) = self.rejoin(line, &salvaged) {
            return verdict;
        }
        if salvaged.lost {
            self.damaged(match salvaged.records.len() {
                0 => NOT_A_RECORD,
                _ => "a cut-off record was left out; the rest of the line was read",
            });
        } else if is_lossy && !salvaged.records.is_empty() {
            self.damaged(NOT_UTF8);
        }
        for (text, fields) in salvaged.records {
            if self.record(text, fields, false) == Verdict::Stop {
                return Verdict::Stop;
            }
        }
        Verdict::Used
    }

    /// Treats the line as part of a split record. Returns `None` if it cannot be one.
    fn rejoin(&mut self, line: &str, salvaged: &Salvaged<'_>) -> Option<Verdict> {
        let start = line.trim_start_matches(salvage::is_padding);
        // Inside a string the quote would be escaped, so this line starts another record.
        if start.starts_with("{\"") {
            self.discard_split_record();
            self.split_record = salvaged.lost.then(|| SplitRecord::new(self.line_start));
        }
        let number = self.number();
        let is_blank = start.is_empty();
        let split_record = self.split_record.as_mut()?;
        split_record.push(line);
        if split_record.in_string
            && salvaged.records.is_empty()
            && split_record.text.len() <= self.limit
        {
            split_record.lines.extend((!is_blank).then_some(number));
            return Some(Verdict::Used);
        }

        let text = std::mem::take(&mut split_record.text);
        let start = split_record.start;
        let text = text.trim_matches(salvage::is_padding);
        let Some(fields) = Object::parse(text) else {
            self.discard_split_record();
            return None;
        };
        (self.split_record, self.line_start) = (None, start);
        self.damaged("raw line breaks or control characters in the record were mended");
        Some(self.record(text, fields, false))
    }

    fn discard_split_record(&mut self) {
        for line in self.split_record.take().into_iter().flat_map(|it| it.lines) {
            self.problems.damaged_line(&self.path, line, NOT_A_RECORD);
        }
    }

    fn record(&mut self, text: &str, fields: Object<'_>, is_alone: bool) -> Verdict {
        let record = Record {
            fields,
            text,
            offset: self.line_start.offset,
            line_start: is_alone.then_some(self.line_start),
            position: Position {
                path: Arc::clone(&self.path),
                within: Within::Line(self.number()),
            },
        };
        let verdict = (self.visit)(&record, self.problems);
        (self.problems).add_verdict(&record.position, &record.fields, verdict);
        verdict
    }

    fn damaged(&mut self, cause: &str) {
        self.problems.damaged_line(&self.path, self.number(), cause);
    }

    fn number(&self) -> u64 {
        self.line_start.lines_before + 1
    }
}

/// Trims a final line's incomplete record, which the agent may still be writing and the next import
/// reads. A record followed by NULs was cut by a crash, and is kept so that it is reported.
fn finished_part(line: &str) -> &str {
    let latest = line.rsplit('\0').next().unwrap_or_default();
    let unfinished = salvage::after_records(latest);
    if unfinished.starts_with('{') {
        &line[..line.len() - unfinished.len()]
    } else {
        line
    }
}
