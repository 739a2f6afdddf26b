//! The state that every command's handler receives.

use std::path::PathBuf;

use chatalog::{ChatHandle, Chatalog, Session, SessionLink, Timestamp};

use crate::error::{Failure, Result};

pub(crate) struct Context {
    pub(crate) store: Chatalog,
    pub(crate) data_dir: PathBuf,
    /// The URL of the database that has the sessions. It may hold a password.
    pub(crate) database: Option<String>,
    pub(crate) now: Timestamp,
}

impl Context {
    /// The chat that a link names, or else the session's default chat.
    pub(crate) async fn chat(&self, reference: &str) -> Result<ChatHandle> {
        Ok(self.store.chat(&self.store.resolve(reference).await?))
    }

    /// Resolves a session, for a command that changes a whole session. A link to a chat is refused.
    pub(crate) async fn session(&self, reference: &str) -> Result<Session> {
        if SessionLink::mentions_a_chat(reference) {
            return Err(Failure::ChatLink);
        }
        let link = self.store.resolve(reference).await?;
        match link.chat() {
            Some(_) => Err(Failure::ChatLink),
            None => Ok(self.store.session(link.session())),
        }
    }
}
