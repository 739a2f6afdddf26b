//! What all connections and channels of a server share.

use std::sync::Arc;
use std::time::SystemTime;

use ahp_types::errors::ahp_error_codes::PERMISSION_DENIED;
use chatalog_app::{App, Writes};
use chatalog_domain::Timestamp;

use crate::error::{Result, RpcError};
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
