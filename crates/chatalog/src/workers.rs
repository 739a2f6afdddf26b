//! Processes that run a queue after their sender has exited.

use std::ffi::OsString;
use std::path::PathBuf;

use chatalog_ports::Workers;

use crate::{AgentError, AgentErrorKind, Chatalog, SessionLink, platform};

pub(crate) struct Detached {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<OsString>,
    /// The URL may hold a password, so it is never an argument.
    pub(crate) database: Option<String>,
}

impl Workers for Detached {
    fn start(&self, chat: &SessionLink) -> Result<(), AgentError> {
        let args = [&self.args[..], &[chat.to_string().into()]].concat();
        platform::detach(
            &self.program,
            &args,
            (Chatalog::DATABASE_VARIABLE, self.database.as_deref()),
        )
        .map_err(|cause| {
            let program = self.program.display();
            let message =
                format!("the message is queued, but {program} could not be started: {cause}");
            AgentError::new(AgentErrorKind::Failed, message)
        })
    }
}
