//! The extension point for code that keeps a copy of the sessions elsewhere.

use async_trait::async_trait;
use chatalog_domain::SessionUri;

use crate::Result;

/// Keeps a copy of the sessions in another program, and pulls in the changes that are made there.
///
/// No session's lock is held during a call, but a chat's lease may be. An observer must write
/// through a store that has no observer, or it would be called recursively.
#[cfg_attr(test, mockall::automock)]
#[async_trait]
pub(crate) trait Observer: Send + Sync {
    /// Called after a session was created, written or deleted. A failure does not undo the write.
    /// Returns whether the observer itself changed the session.
    async fn after_write(&self, session: &SessionUri) -> Result<bool>;

    /// Called before a session is shown.
    async fn before_read(&self, session: &SessionUri) -> Result<()>;

    /// Called regularly in a long-lived host, to redo the work of calls that failed.
    async fn catch_up(&self) -> Result<()>;
}
