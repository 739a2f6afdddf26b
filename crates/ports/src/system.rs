//! Time, randomness, background work and Git.

use std::pin::Pin;
use std::time::Duration;

use async_trait::async_trait;
use chatalog_domain::{FolderUri, GitState, Timestamp};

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

/// A background task.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Runs work in the background.
#[cfg_attr(feature = "testing", mockall::automock)]
pub trait Tasks: Send + Sync {
    /// Runs the task to its end, unless the process ends first.
    fn spawn(&self, task: Task);
}

/// The Git repositories that sessions work in.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Repositories: Send + Sync {
    /// The state of the repository around a folder. `None` if there is none, or on a timeout.
    async fn state(&self, folder: &FolderUri) -> Option<GitState>;
}

/// Whether the process can allocate `bytes` more, with room to spare. Rust aborts when an allocation
/// fails, so work that may be too large asks first.
pub fn has_memory_for(bytes: usize) -> bool {
    /// For the rest of the process, and for what the caller allocates before it asks again.
    const SPARE_BYTES: usize = 24 << 20;
    let mut probe = Vec::<u8>::new();
    let is_reserved = probe
        .try_reserve_exact(bytes.saturating_add(SPARE_BYTES))
        .is_ok();
    // Otherwise the compiler may remove the allocation.
    std::hint::black_box(probe);
    is_reserved
}
