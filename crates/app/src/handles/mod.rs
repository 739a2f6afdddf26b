//! The handles that hosts hold. Each names a session or a chat, and forwards calls to the services.

mod chat;
mod handoff;
mod items;
mod live;
mod recording;
mod revival;
mod session;

use std::fmt;
use std::sync::Arc;

use chatalog_domain::{ChatId, SessionLink, SessionUri};

pub use self::live::Sent;
pub use self::recording::{Recorded, Recording};
use crate::chats::{Chats, Conversation, Export, ExportOptions, ReadOptions};
use crate::deletion::Deletion;
use crate::listing::Listing;
use crate::live::{Queue, Recorder, Subscriptions, Transcripts};
use crate::sessions::{NewSession, Sessions};
use crate::store::{ChatRef, Store};
use crate::{Result, Saved};

/// Makes handles, and holds the services that they share.
pub struct Handles {
    pub(crate) store: Arc<Store>,
    pub(crate) listing: Arc<Listing>,
    pub(crate) deletion: Arc<Deletion>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) chats: Arc<Chats>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) subscriptions: Arc<Subscriptions>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) transcripts: Arc<Transcripts>,
}

/// A handle on one session. It holds no state and no file, so it is cheap to make and to keep.
#[derive(Clone)]
pub struct Session {
    services: Arc<Handles>,
    uri: SessionUri,
}

/// A handle on one chat. It holds no state and no file, so it is cheap to make and to keep.
#[derive(Debug, Clone)]
pub struct ChatHandle {
    session: Session,
    pub(crate) chat: ChatRef,
}

impl Handles {
    /// A handle on a session, which need not exist.
    pub fn session(self: &Arc<Self>, uri: SessionUri) -> Session {
        let services = Arc::clone(self);
        Session { services, uri }
    }

    /// A handle on the chat that a link opens.
    pub fn chat(self: &Arc<Self>, link: &SessionLink) -> ChatHandle {
        let id = link.chat().cloned().unwrap_or_else(ChatId::default_chat);
        self.session(link.session().clone()).chat(id)
    }

    /// Creates a session. An existing session gets the given metadata and keeps its start time.
    pub async fn create_session(self: &Arc<Self>, new: NewSession) -> Result<Saved<Session>> {
        let Saved { value, outcome } = self.sessions.register(new).await?;
        Ok(outcome.with(self.session(value)))
    }

    /// Reads all chats of the linked session, or just the one that the link names.
    pub async fn conversation(&self, link: &SessionLink) -> Result<Conversation> {
        self.chats.conversation(link, ReadOptions::new()).await
    }

    /// Starts rendering what [`conversation`](Self::conversation) would read.
    pub async fn export(&self, link: &SessionLink, options: ExportOptions) -> Result<Export> {
        self.chats.export(link, options).await
    }

    /// Reads the turns that the options choose.
    pub async fn conversation_with(
        &self,
        link: &SessionLink,
        options: ReadOptions,
    ) -> Result<Conversation> {
        self.chats.conversation(link, options).await
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Session({})", self.uri)
    }
}
