//! Telling a running chat from one whose process died.

use chatalog_domain::StorageId;
use chatalog_ports::Claim;

use crate::{App, Result};

impl App {
    /// Whether a process is running or recording the chat. A holder takes the session's lock before
    /// it writes a turn, so under that lock a `false` can be acted on.
    pub(crate) async fn is_leased(&self, chat: &StorageId) -> Result<bool> {
        Ok(self.ports.leases.is_held(chat, Claim::Holder).await?)
    }
}
