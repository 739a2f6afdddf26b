//! Signals, processes and files on Windows.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{self, Command};

use tokio::signal::windows::{CtrlC, ctrl_c};

/// Catches Ctrl-C. Once this is created, Ctrl-C no longer ends the process.
pub(crate) struct Interrupts(CtrlC);

impl Interrupts {
    pub(crate) fn catch() -> io::Result<Self> {
        ctrl_c().map(Self)
    }

    pub(crate) async fn next(&mut self) {
        self.0.recv().await;
    }
}

/// Runs the program, and exits with its status. Returns only if it could not be started.
pub(crate) fn exec(mut command: Command) -> io::Error {
    match command.status() {
        Ok(status) => process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Creates or truncates a file. A new file inherits its folder's permissions.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::create(path)
}
