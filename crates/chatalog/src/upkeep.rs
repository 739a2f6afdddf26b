//! The background task of a long-lived host.

use std::convert::Infallible;
use std::sync::Arc;

use chatalog_app::{App, Schedule};
use tokio::task::JoinHandle;

/// The running task that reconciles and verifies. Dropping this stops it too, without waiting.
#[derive(Debug)]
#[must_use = "the task stops when this is dropped"]
pub struct Upkeep(JoinHandle<Infallible>);

impl Upkeep {
    pub(crate) fn start(app: Arc<App>, schedule: Schedule) -> Self {
        Self(tokio::spawn(async move { app.maintain(schedule).await }))
    }

    /// Stops the task. Stopping is safe at any point, because interrupted work is redone next time.
    pub async fn stop(mut self) {
        self.0.abort();
        let _cancelled = (&mut self.0).await;
    }
}

impl Drop for Upkeep {
    fn drop(&mut self) {
        self.0.abort();
    }
}
