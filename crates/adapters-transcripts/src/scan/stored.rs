//! Reading a file whose bytes are in the store, and not on disk.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use chatalog_ports::Content;
use tokio::runtime::Handle;

/// An open file of either kind.
pub(crate) trait ReadSeek: Read + Seek {}

impl<T: Read + Seek> ReadSeek for T {}

/// A range of some content. It fetches only what is read, and blocks meanwhile.
#[derive(Debug, Clone)]
pub(crate) struct StoredFile {
    content: Arc<dyn Content>,
    bytes: Range<u64>,
    position: u64,
}

impl StoredFile {
    pub(crate) fn new(content: Arc<dyn Content>, bytes: Range<u64>) -> Self {
        Self {
            content,
            bytes,
            position: 0,
        }
    }
}

impl Read for StoredFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.bytes.start.saturating_add(self.position);
        let wanted = start
            ..self
                .bytes
                .end
                .min(start.saturating_add(buffer.len() as u64));
        if wanted.is_empty() {
            return Ok(0);
        }
        let runtime = Handle::try_current().map_err(io::Error::other)?;
        let bytes = runtime.block_on(self.content.read(wanted));
        let bytes = bytes.map_err(|problem| io::Error::other(problem.to_string()))?;
        let count = bytes.as_slice().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for StoredFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(by) => self.position.checked_add_signed(by),
            SeekFrom::End(by) => (self.bytes.end - self.bytes.start).checked_add_signed(by),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
