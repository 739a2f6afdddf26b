//! Signals, processes and files on Unix.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Catches SIGINT, SIGTERM and SIGHUP. Once this is created, they no longer end the process.
pub(crate) struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
    /// SIGHUP is caught only on a terminal, so that `nohup` keeps working.
    hangup: Option<Signal>,
}

impl Interrupts {
    pub(crate) fn catch() -> io::Result<Self> {
        let hangup = || signal(SignalKind::hangup());
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: io::stderr().is_terminal().then(hangup).transpose()?,
        })
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            Some(()) = async { self.hangup.as_mut()?.recv().await } => {}
        }
    }
}

/// Replaces this process with the command. Returns only if the command could not be started.
pub(crate) fn exec(mut command: Command) -> io::Error {
    command.exec()
}

/// Creates or truncates a file. A new file is private to its owner.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create(true).truncate(true);
    options.mode(0o600).open(path)
}
