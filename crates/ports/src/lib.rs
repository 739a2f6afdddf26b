//! The traits through which Chatalog's use cases reach the outside world.
//!
//! No type here names a storage technology. Unless a method says otherwise, it is atomic, and what
//! it wrote survives a power loss once it has returned.

mod agents;
mod approval;
mod catalog;
mod change_log;
mod chat_store;
#[cfg(feature = "testing")]
pub mod contract;
mod deletion;
mod error;
mod import_cache;
mod leases;
#[cfg(feature = "legacy")]
pub mod legacy;
mod maintenance;
mod membership;
mod quotas;
mod search;
mod session_store;
mod staging;
mod system;
#[cfg(feature = "testing")]
pub mod testing;
mod transcripts;

use std::sync::Arc;

pub use agents::{
    Agent, AgentError, AgentErrorKind, AgentOutput, AgentRuntime, Launch, Opening, Workers,
};
pub use approval::{Approval, ApprovalRequest};
pub use catalog::{
    Catalog, CatalogEntry, Epoch, NewEntry, PayloadOutcome, PayloadUpdate, RegisterOutcome,
    ScannedEntry,
};
pub use change_log::{ChangeLog, ChangePosition, RowChange};
pub use chat_store::{ChatEdit, ChatStore, StoredChat, TurnScope};
pub use deletion::{DeletionLedger, LedgerPosition, LedgerTail, Tombstones};
pub use error::{BoxError, StoreError, StoreErrorKind};
pub use import_cache::{ImportCache, ImportGuard, SourceRecord};
pub use leases::{Claim, Lease, Leases};
pub use maintenance::{BackupWriter, CatalogMaintenance, Databases, Inspection, OldCatalog};
pub use membership::{BackedChat, Membership, MembershipOutcome};
pub use quotas::{Quota, Quotas};
pub use search::{DocumentId, IndexedSession, Ranked, SearchIndex};
pub use session_store::{LockWait, LockedSession, SessionChange, SessionStore, SessionWriter};
pub use staging::{Batch, NewDatabase, Staging};
pub use system::{Clock, Ids, Repositories, Task, Tasks};
pub use transcripts::{
    Candidate, Discovery, Fingerprint, LeftOut, Location, Reading, TranscriptReader,
    TranscriptSource, WatchGuard,
};

/// One implementation of each port.
#[derive(Clone)]
#[expect(missing_docs, reason = "each field is documented by its trait")]
pub struct Ports {
    pub catalog: Arc<dyn Catalog>,
    pub membership: Arc<dyn Membership>,
    pub tombstones: Arc<dyn Tombstones>,
    pub changes: Arc<dyn ChangeLog>,
    pub catalog_maintenance: Arc<dyn CatalogMaintenance>,
    pub ledger: Arc<dyn DeletionLedger>,
    pub databases: Arc<dyn Databases>,
    pub sessions: Arc<dyn SessionStore>,
    pub chats: Arc<dyn ChatStore>,
    pub leases: Arc<dyn Leases>,
    pub quotas: Arc<dyn Quotas>,
    pub staging: Arc<dyn Staging>,
    pub import_cache: Arc<dyn ImportCache>,
    pub search: Arc<dyn SearchIndex>,
    pub sources: Vec<Arc<dyn TranscriptSource>>,
    pub clock: Arc<dyn Clock>,
    pub ids: Arc<dyn Ids>,
    pub tasks: Arc<dyn Tasks>,
    pub agents: Option<Arc<dyn AgentRuntime>>,
    pub approval: Option<Arc<dyn Approval>>,
    pub workers: Option<Arc<dyn Workers>>,
    pub repositories: Option<Arc<dyn Repositories>>,
}
