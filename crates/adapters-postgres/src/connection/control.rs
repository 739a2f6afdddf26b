//! The control connection, of which a store has one at a time.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::client::Connection;
use super::notifications::Notifications;

/// The connection that holds this process's leases, and that listens for notifications.
pub(crate) struct Control {
    pub(crate) connection: Connection,
    /// The advisory lock that it holds until it closes. No later connection has the same.
    pub(crate) holder: i64,
    pub(crate) listening: OnceCell<()>,
    pub(super) notifications: Arc<Notifications>,
}

impl Control {
    pub(crate) async fn closed(&self) {
        self.notifications
            .closed(|| self.connection.is_closed())
            .await;
    }
}
