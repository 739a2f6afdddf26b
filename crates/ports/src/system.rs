//! Time and randomness.

use chatalog_domain::{Generation, Timestamp};

/// The time of day.
#[cfg_attr(feature = "testing", mockall::automock)]
pub trait Clock: Send + Sync {
    /// The current time.
    fn now(&self) -> Timestamp;
}

/// Ids that are unique across processes.
#[cfg_attr(feature = "testing", mockall::automock)]
pub trait Ids: Send + Sync {
    /// The name of a new lifetime of a session.
    fn generation(&self) -> Generation;
}
