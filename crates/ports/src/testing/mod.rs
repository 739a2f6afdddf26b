//! Test support: a memory store, a mock of every port, and sample values.

#![expect(
    clippy::unwrap_used,
    clippy::missing_panics_doc,
    reason = "test support"
)]

mod memory;
#[cfg(feature = "testing")]
mod mocks;
mod samples;

pub use self::memory::{MemoryStore, Operation};
#[cfg(feature = "testing")]
pub use self::mocks::*;
pub use self::samples::{entry, failure, generation, history, now, receipt, record, turns, update};
