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
