//! Support for a host's tests: a store in memory, a clock to set, faults, and sample values.
//!
//! ```
//! use chatalog::testing::{MemoryStore, Operation, TestClock};
//! use chatalog::{NewSession, StoreErrorKind};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (memory, clock) = (MemoryStore::new(), TestClock::new("2026-03-10T12:00:00Z".parse()?));
//! let store = memory.builder().clock(&clock).open().await?;
//! let session = store.create_session(NewSession::new("mine".parse()?)).await?.value;
//! assert_eq!(session.row().await?.created_at, clock.now());
//!
//! memory.fail_once(Operation::Write, StoreErrorKind::Unavailable);
//! assert!(session.rename("Basket").await.is_err());
//! assert!(session.rename("Basket").await.is_ok());
//! # Ok(())
//! # }
//! ```

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
pub use chatalog_app::testing::{chat, conversation, errors, row};
pub use chatalog_ports::testing::Operation;
use chatalog_ports::{Clock, Ids};

use crate::system::System;
use crate::{Builder, Chatalog, StoreErrorKind, Timestamp};

/// A store that keeps everything in memory, and passes the same contract tests as the real one. It has
/// no files, so `rebuild` and `backup` fail. Clones share the content.
#[derive(Clone, Default)]
pub struct MemoryStore(chatalog_ports::testing::MemoryStore);

/// A clock that stands still until it is set. Clones share the time. Waits still take real time, or
/// Tokio's paused time.
#[derive(Debug, Clone)]
pub struct TestClock(Arc<AtomicI64>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts to open the store. Two handles from two builders behave like two processes.
    pub fn builder(&self) -> Builder {
        // Nothing is stored in this folder. It only has to lack a `config.toml`.
        let unused = std::env::temp_dir().join(format!("chatalog-{}", System.unique()));
        Chatalog::builder(unused).storage(self.0.storage())
    }

    /// Makes every call of a kind fail, until the store is [healed](Self::heal).
    pub fn fail(&self, operation: Operation, kind: StoreErrorKind) {
        self.0.fail(operation, kind, usize::MAX);
    }

    /// Makes the next call of a kind fail.
    pub fn fail_once(&self, operation: Operation, kind: StoreErrorKind) {
        self.0.fail(operation, kind, 1);
    }

    /// Drops all faults.
    pub fn heal(&self) {
        self.0.heal();
    }
}

impl TestClock {
    /// A clock that stands at `time`.
    pub fn new(time: Timestamp) -> Self {
        Self(Arc::new(AtomicI64::new(time.as_millis())))
    }

    /// The clock's time.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_millis(self.0.load(Ordering::Relaxed))
    }

    /// Sets the time, which may go backwards.
    pub fn set(&self, time: Timestamp) {
        self.0.store(time.as_millis(), Ordering::Relaxed);
    }

    /// Moves the time forwards.
    pub fn advance(&self, by: Duration) {
        let by = i64::try_from(by.as_millis()).unwrap_or(i64::MAX);
        self.set(Timestamp::from_millis(
            self.now().as_millis().saturating_add(by),
        ));
    }
}

#[doc(hidden)]
#[async_trait]
impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        Self::now(self)
    }

    async fn sleep(&self, duration: Duration) {
        System.sleep(duration).await;
    }
}

impl Builder {
    /// Takes the time from this clock, with the memory store or a real one. A recorded subagent's turn
    /// ends only once the clock has passed its quiet period of 250 ms, or the recording is finished.
    pub fn clock(mut self, clock: &TestClock) -> Self {
        self.clock = Arc::new(clock.clone());
        self
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}
