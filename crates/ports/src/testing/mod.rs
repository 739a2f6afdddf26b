//! Test support: a memory store, a mock of every port, and sample values.

#![expect(
    clippy::unwrap_used,
    clippy::missing_panics_doc,
    reason = "test support"
)]

mod memory;
mod mocks;
mod samples;

pub use self::memory::{MemoryStore, TestSystem};
pub use self::mocks::{Mocks, batch, locked};
pub use self::samples::{entry, failure, generation, history, now, receipt, record, turns, update};
pub use crate::agents::approval::MockApproval;
pub use crate::agents::runtime::{MockAgent, MockAgentRuntime, MockWorkers};
pub use crate::sources::transcripts::{MockTranscriptReader, MockTranscriptSource};
pub use crate::storage::catalog::MockCatalog;
pub use crate::storage::change_log::MockChangeLog;
pub use crate::storage::chat_store::MockChatStore;
pub use crate::storage::deletion::{MockDeletionLedger, MockTombstones};
pub use crate::storage::import_cache::MockImportCache;
pub use crate::storage::leases::MockLeases;
pub use crate::storage::maintenance::{MockBackupWriter, MockCatalogMaintenance, MockDatabases};
pub use crate::storage::membership::MockMembership;
pub use crate::storage::quotas::MockQuotas;
pub use crate::storage::search::MockSearchIndex;
pub use crate::storage::session_store::{MockSessionStore, MockSessionWriter};
pub use crate::storage::staging::{MockBatch, MockStaging};
pub use crate::system::{MockClock, MockIds, MockRepositories, MockTasks};
