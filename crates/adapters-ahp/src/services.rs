//! What all connections and channels of a server share.

use std::sync::Arc;
use std::time::SystemTime;

use ahp_types::errors::ahp_error_codes::PERMISSION_DENIED;
use chatalog_app::{App, ChatHandle, Session, Writes};
use chatalog_domain::{SessionLink, Timestamp};

use crate::error::{Result, RpcError, require};
use crate::hub::Hub;
use crate::turns::Turns;

pub(crate) struct Services {
    pub(crate) app: Arc<App>,
    pub(crate) hub: Hub,
    pub(crate) turns: Turns,
    pub(crate) is_read_only: bool,
}

impl Services {
    pub(crate) fn new(app: Arc<App>, is_read_only: bool) -> Self {
        // Numbering from the time keeps the numbers rising across restarts, as some clients need.
        let hub = Hub::new(now().as_millis().unsigned_abs() * 1000);
        Self {
            app,
            hub,
            turns: Turns::default(),
            is_read_only,
        }
    }

    pub(crate) fn require_writable(&self) -> Result {
        if self.is_read_only {
            return Err(RpcError::new(PERMISSION_DENIED, "the server is read-only"));
        }
        Ok(())
    }

    /// The chat that a URI, a link or a short id names, or else that session's default chat.
    pub(crate) async fn chat(&self, reference: &str) -> Result<ChatHandle> {
        Ok(self
            .app
            .handles
            .chat(&self.app.listing.resolve(reference).await?))
    }

    /// Like [`chat`](Self::chat), for a call that concerns a whole session.
    pub(crate) async fn session(&self, reference: &str) -> Result<Session> {
        let link = self.app.listing.resolve(reference).await?;
        let is_session = link.chat().is_none() && !SessionLink::mentions_a_chat(reference);
        require(is_session, "this names a chat, and a session is needed")?;
        Ok(self.app.handles.session(link.session().clone()))
    }

    pub(crate) fn tool_writes(&self) -> Writes {
        if self.is_read_only {
            Writes::Off
        } else {
            Writes::Approved
        }
    }
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}
