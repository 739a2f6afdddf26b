//! Splitting a file into lines, without buffering a line that is over the limit.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};

use crate::scan::files::SourceFile;
use crate::scan::stored::ReadSeek;

const BUFFER_BYTES: usize = 64 << 10;
/// Once a line exceeds the limit divided by this number, its length is measured before the rest is
/// buffered.
const MEASURED_FROM: usize = 16;

/// The start of a line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LineStart {
    /// In uncompressed bytes.
    pub(crate) offset: u64,
    pub(super) lines_before: u64,
}

pub(super) struct Input {
    bytes: Bytes,
    limit: usize,
    /// The latest line that had to be copied.
    pub(super) line: Vec<u8>,
    /// The length of the latest line if it was lent from the reader's buffer, and so is still to be
    /// consumed. Otherwise 0.
    borrowed: usize,
    pub(super) next: LineStart,
}

enum Bytes {
    Plain(BufReader<Box<dyn ReadSeek>>),
    Compressed(BufReader<zstd::Decoder<'static, BufReader<Box<dyn ReadSeek>>>>),
}

pub(super) enum Line<'a> {
    /// Includes the line break, if it has been written yet.
    Whole(&'a [u8]),
    TooLong,
}

impl Input {
    /// A compressed file can only be read from its start.
    pub(super) fn open(source: &SourceFile, from: LineStart, limit: usize) -> io::Result<Self> {
        let mut file = source.open()?;
        if from.offset > 0 {
            file.seek(SeekFrom::Start(from.offset))?;
        }
        let bytes = if source.is_compressed() {
            let decoder = zstd::Decoder::new(file)?;
            Bytes::Compressed(BufReader::with_capacity(BUFFER_BYTES, decoder))
        } else {
            Bytes::Plain(BufReader::with_capacity(BUFFER_BYTES, file))
        };
        Ok(Self {
            bytes,
            limit,
            line: Vec::new(),
            borrowed: 0,
            next: from,
        })
    }

    pub(super) fn line(&mut self) -> io::Result<Option<Line<'_>>> {
        self.bytes
            .reader()
            .consume(std::mem::take(&mut self.borrowed));
        let padding = skip_nuls(self.bytes.reader())?;
        let end = memchr::memchr(b'\n', self.bytes.reader().fill_buf()?);
        let Some(end) = end.filter(|end| *end <= self.limit) else {
            return self.copied_line(padding);
        };
        self.borrowed = end + 1;
        self.advance(padding + self.borrowed);
        Ok(Some(Line::Whole(&self.bytes.reader().fill_buf()?[..=end])))
    }

    fn advance(&mut self, bytes: usize) {
        self.next.offset += bytes as u64;
        self.next.lines_before += 1;
    }

    /// Reads a line that does not end within the reader's buffer.
    fn copied_line(&mut self, padding: usize) -> io::Result<Option<Line<'_>>> {
        self.line.clear();
        let at_once = match self.bytes {
            Bytes::Plain(_) => self.limit / MEASURED_FROM,
            Bytes::Compressed(_) => self.limit + 1,
        };
        let mut length = self.read_at_most(at_once)?;
        if length == 0 {
            return Ok(None);
        }
        if length == at_once && !self.line.ends_with(b"\n") {
            let rest = self.bytes.reader().skip_until(b'\n')?;
            length += rest;
            if let Bytes::Plain(file) = &mut self.bytes
                && length <= self.limit + 1
            {
                file.seek_relative(-i64::try_from(rest).map_err(io::Error::other)?)?;
                self.line.try_reserve_exact(rest)?;
                self.read_at_most(rest)?;
            }
        }
        self.advance(padding + length);
        Ok(Some(if length > self.limit + 1 {
            Line::TooLong
        } else {
            Line::Whole(&self.line)
        }))
    }

    fn read_at_most(&mut self, max_bytes: usize) -> io::Result<usize> {
        (self.bytes.reader().take(max_bytes as u64)).read_until(b'\n', &mut self.line)
    }
}

impl Bytes {
    fn reader(&mut self) -> &mut dyn BufRead {
        match self {
            Self::Plain(reader) => reader,
            Self::Compressed(reader) => reader,
        }
    }
}

/// Skips the NULs that a crash leaves. The run can exceed the record limit, and a record can follow
/// it.
fn skip_nuls(input: &mut dyn BufRead) -> io::Result<usize> {
    let mut skipped = 0;
    loop {
        let run = input.fill_buf()?.iter().take_while(|it| **it == 0).count();
        if run == 0 {
            return Ok(skipped);
        }
        input.consume(run);
        skipped += run;
    }
}
