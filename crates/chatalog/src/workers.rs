//! Processes that run a queue after their sender has exited.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

use chatalog_ports::Workers;

use crate::{AgentError, AgentErrorKind, SessionLink};

pub(crate) struct Detached {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<OsString>,
}

impl Workers for Detached {
    fn start(&self, chat: &SessionLink) -> Result<(), AgentError> {
        let mut command = Command::new(&self.program);
        command.args(&self.args).arg(chat.to_string());
        // It holds none of our pipes open, and gets no signal that is meant for our group.
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, 0x8 | 0x200);
        let mut worker = command.spawn().map_err(|cause| {
            let program = self.program.display();
            let message =
                format!("the message is queued, but {program} could not be started: {cause}");
            AgentError::new(AgentErrorKind::Failed, message)
        })?;
        // Otherwise a long-lived sender would collect zombies.
        let _ = thread::Builder::new().spawn(move || worker.wait());
        Ok(())
    }
}
