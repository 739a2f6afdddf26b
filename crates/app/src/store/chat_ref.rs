//! The address of a chat.

use chatalog_domain::{ChatId, SessionLink, SessionUri};
use chatalog_ports::{BackedChat, StoreError, StoreErrorKind};

use crate::Error;

/// Names a chat, which need not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ChatRef {
    pub(crate) session: SessionUri,
    pub(crate) id: ChatId,
}

impl ChatRef {
    pub(crate) fn new(session: &SessionUri, id: &ChatId) -> Self {
        Self {
            session: session.clone(),
            id: id.clone(),
        }
    }

    pub(crate) fn link(&self) -> SessionLink {
        self.session.link().with_chat(self.id.clone())
    }

    pub(crate) fn not_found(&self) -> Error {
        Error::no_chat(&self.session, &self.id)
    }

    pub(crate) fn damaged(&self) -> Error {
        StoreError::new(StoreErrorKind::Damaged, self.link()).into()
    }

    pub(crate) fn busy(&self) -> Error {
        Error::ChatBusy {
            session: self.session.clone(),
            chat: self.id.clone(),
        }
    }
}

impl From<BackedChat> for ChatRef {
    fn from(BackedChat { session, chat: id }: BackedChat) -> Self {
        Self { session, id }
    }
}
