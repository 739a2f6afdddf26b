//! The temporary file that holds spilled turns and texts.
//!
//! A text is its length and its bytes. A turn is its JSON without the long texts, followed by those,
//! which saves escaping and parsing them.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use chatalog_domain::{Spilled, Turn};
use chatalog_sqlite_support::platform;

const BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct SpillFile {
    folder: PathBuf,
    file: Option<File>,
}

impl SpillFile {
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            file: None,
        }
    }

    /// Returns the offset of the turn.
    pub(super) fn write_turn(&mut self, mut turn: Turn) -> io::Result<u64> {
        let texts: Vec<_> = turn.texts_mut().into_iter().map(std::mem::take).collect();
        let json = serde_json::to_string(&turn)?;
        self.append([&json].into_iter().chain(&texts).map(String::as_str))
    }

    /// Returns the offset of the text.
    pub(super) fn write_text(&mut self, text: &str) -> io::Result<u64> {
        self.append([text].into_iter())
    }

    pub(super) fn read_turn(&mut self, place: Spilled) -> io::Result<Turn> {
        let mut input = self.reader(place)?;
        let mut turn: Turn = serde_json::from_str(&next_text(&mut input)?)?;
        for text in turn.texts_mut() {
            *text = next_text(&mut input)?;
        }
        Ok(turn)
    }

    pub(super) fn read_text(&mut self, place: Spilled) -> io::Result<String> {
        next_text(&mut self.reader(place)?)
    }

    fn append<'a>(&mut self, texts: impl Iterator<Item = &'a str>) -> io::Result<u64> {
        let mut file = self.open()?;
        let offset = file.seek(SeekFrom::End(0))?;
        let mut output = BufWriter::with_capacity(BUFFER_BYTES, file);
        for text in texts {
            output.write_all(&text.len().to_ne_bytes())?;
            output.write_all(text.as_bytes())?;
        }
        output.flush().map(|()| offset)
    }

    fn reader(&mut self, place: Spilled) -> io::Result<BufReader<&File>> {
        let mut file = self.open()?;
        file.seek(SeekFrom::Start(place.offset))?;
        Ok(BufReader::with_capacity(
            BUFFER_BYTES.min(2 * place.bytes),
            file,
        ))
    }

    fn open(&mut self) -> io::Result<&File> {
        let file = match self.file.take() {
            Some(file) => file,
            None => platform::create_private_dir(&self.folder)
                .and_then(|()| tempfile::tempfile_in(&self.folder))?,
        };
        Ok(self.file.insert(file))
    }
}

fn next_text(input: &mut impl Read) -> io::Result<String> {
    let mut length = [0; size_of::<usize>()];
    input.read_exact(&mut length)?;
    let mut bytes = vec![0; usize::from_ne_bytes(length)];
    input.read_exact(&mut bytes)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}
