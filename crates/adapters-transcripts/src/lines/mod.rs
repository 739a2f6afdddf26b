//! The one reader of JSON Lines. It streams, and recovers what it can from damage.

mod salvage;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use chatalog_domain::{Problem, limits};

use crate::files::SourceFile;
use crate::json::Object;
use crate::losses::Losses;

const BUFFER_BYTES: usize = 64 << 10;
/// How far into a file its header may lie, behind damage or bookkeeping.
const HEADER_RECORDS: usize = 16;

/// One JSON object of a file.
pub(crate) struct Record<'a> {
    pub(crate) fields: Object<'a>,
    pub(crate) text: &'a str,
    /// Where its line starts, in uncompressed bytes.
    pub(crate) offset: u64,
}

/// What a format made of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// It was used, or is known to hold no conversation.
    Understood,
    /// Its type is not known.
    Unknown,
    /// It should hold conversation, but lacks what this says.
    Malformed(&'static str),
    /// Neither it nor anything after it is wanted.
    Stop,
}

/// Hands each record of `file` to `visit`. It fails only if the file cannot be opened.
pub(crate) fn read(
    file: &SourceFile,
    losses: &mut Losses,
    mut visit: impl FnMut(&Record<'_>, &mut Losses) -> Verdict,
) -> Result<(), Problem> {
    let mut lines = Lines {
        path: &file.path,
        losses,
        visit: &mut visit,
        number: 0,
        offset: 0,
    };
    let mut input = open(file).map_err(|error| Problem::new(&file.path, error))?;
    if let Err(error) = lines.read(&mut input, limits::RECORD_BYTES) {
        losses.unreadable(&file.path, error);
    }
    Ok(())
}

/// The first answer that `find` gives for one of the first records. Damage is left for [`read`]
/// to report.
pub(crate) fn header<T>(
    file: &SourceFile,
    mut find: impl FnMut(&Object<'_>) -> Option<T>,
) -> Result<Option<T>, Problem> {
    let (mut found, mut left) = (None, HEADER_RECORDS);
    read(file, &mut Losses::default(), |record, _| {
        (found, left) = (find(&record.fields), left - 1);
        if found.is_some() || left == 0 {
            return Verdict::Stop;
        }
        Verdict::Understood
    })?;
    Ok(found)
}

fn open(source: &SourceFile) -> io::Result<BufReader<Box<dyn Read>>> {
    let file = File::open(&source.path)?;
    let bytes: Box<dyn Read> = if source.is_compressed() {
        Box::new(zstd::Decoder::new(file)?)
    } else {
        Box::new(file)
    };
    Ok(BufReader::with_capacity(BUFFER_BYTES, bytes))
}

struct Lines<'a> {
    path: &'a Path,
    losses: &'a mut Losses,
    visit: &'a mut dyn FnMut(&Record<'_>, &mut Losses) -> Verdict,
    number: u64,
    offset: u64,
}

impl Lines<'_> {
    fn read(&mut self, input: &mut impl BufRead, limit: usize) -> io::Result<()> {
        let mut line = Vec::new();
        loop {
            line.clear();
            let mut length = (input.take(limit as u64 + 1)).read_until(b'\n', &mut line)?;
            if length == 0 {
                return Ok(());
            }
            self.number += 1;
            let ended = line.ends_with(b"\n");
            if !ended && length > limit {
                length += input.skip_until(b'\n')?;
                self.damaged("the record is over 64 MiB, and was left out");
            } else if self.line(&line, ended) == Verdict::Stop {
                return Ok(());
            }
            self.offset += length as u64;
        }
    }

    fn line(&mut self, bytes: &[u8], ended: bool) -> Verdict {
        // The lossy conversion is several times slower, even on valid text.
        let decoded =
            str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
        let text = decoded.trim_matches(salvage::is_padding);
        if let Some(fields) = Object::parse(text) {
            if matches!(decoded, Cow::Owned(_)) {
                self.damaged("bytes that are not UTF-8 were replaced");
            }
            return self.record(text, fields);
        }

        let salvaged = salvage::records(text);
        // The writer may be in the middle of the last line. The next import gets the whole of it.
        if salvaged.lost && !ended && text.starts_with('{') {
            return Verdict::Understood;
        }
        if salvaged.lost {
            self.damaged(match salvaged.records.len() {
                0 => "the line is not a JSON record, and was left out",
                _ => "a cut-off record was left out; the rest of the line was read",
            });
        }
        for (text, fields) in salvaged.records {
            if self.record(text, fields) == Verdict::Stop {
                return Verdict::Stop;
            }
        }
        Verdict::Understood
    }

    fn record(&mut self, text: &str, fields: Object<'_>) -> Verdict {
        let record = Record {
            fields,
            text,
            offset: self.offset,
        };
        let verdict = (self.visit)(&record, self.losses);
        match verdict {
            Verdict::Unknown => self.losses.unknown_record(),
            Verdict::Malformed(cause) => self.damaged(cause),
            Verdict::Understood | Verdict::Stop => {}
        }
        verdict
    }

    fn damaged(&mut self, cause: &str) {
        self.losses.damaged_line(self.path, self.number, cause);
    }
}
