//! Time and randomness.

use std::time::Duration;

use async_trait::async_trait;
use chatalog_domain::Timestamp;

/// The time of day.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Clock: Send + Sync {
    /// The current time.
    fn now(&self) -> Timestamp;

    /// Waits.
    async fn sleep(&self, duration: Duration);
}

/// Ids that are unique across processes.
#[cfg_attr(feature = "testing", mockall::automock)]
pub trait Ids: Send + Sync {
    /// A new id, fit for a session, a chat or a generation.
    fn unique(&self) -> String;
}
