//! Output whose reader may go away, as `head` does.

use std::io::{self, ErrorKind, Write};

/// Discards writes once the pipe is closed, so that a command still does all its work and exits
/// with its own status. Only `flush` reports the closed pipe, so that `import --watch` can stop.
pub(crate) struct Pipe<W>(Option<W>);

impl<W> Pipe<W> {
    pub(crate) fn new(out: W) -> Self {
        Self(Some(out))
    }
}

impl<W: Write> Write for Pipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.as_mut().map(|out| out.write(bytes)) {
            Some(Err(error)) if error.kind() == ErrorKind::BrokenPipe => self.0 = None,
            Some(written) => return written,
            None => {}
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.as_mut().ok_or(ErrorKind::BrokenPipe)?.flush()
    }
}
