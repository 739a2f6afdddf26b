//! Signals, processes and files on Windows.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{self, Command};

use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

/// Catches Ctrl-C and Ctrl-Break, which then no longer end the process. Also catches the closing of
/// the console, after which Windows allows the process a few seconds.
pub(crate) struct Interrupts {
    interrupt: CtrlC,
    terminate: CtrlBreak,
    close: CtrlClose,
}

impl Interrupts {
    pub(crate) fn catch() -> io::Result<Self> {
        Ok(Self {
            interrupt: ctrl_c()?,
            terminate: ctrl_break()?,
            close: ctrl_close()?,
        })
    }

    pub(crate) async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            _ = self.close.recv() => {}
        }
    }
}

/// Runs the program, and exits with its status. Returns only if it could not be started.
pub(crate) fn exec(mut command: Command) -> io::Error {
    // Ctrl-C is meant for the program. If it ended this process, the shell would share the console.
    let _caught = Interrupts::catch();
    match command.status() {
        Ok(status) => process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Creates or truncates a file. A new file inherits its folder's permissions.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    File::create(path)
}
