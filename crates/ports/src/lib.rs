//! The traits through which Chatalog's use cases reach the outside world.
//!
//! No type here names a storage technology. Unless its documentation says otherwise, a method is
//! atomic, and what it wrote survives a power loss once it has returned.

mod agents;
#[cfg(feature = "testing")]
pub mod contract;
mod sources;
mod storage;
mod system;
#[cfg(feature = "memory")]
pub mod testing;

use std::collections::BTreeMap;
use std::sync::Arc;

use chatalog_domain::usage::Price;
use chatalog_domain::{InvalidValue, Timestamp, Title};

pub use agents::approval::{Approval, ApprovalRequest};
pub use agents::runtime::{
    Agent, AgentError, AgentErrorKind, AgentOutput, AgentRuntime, HostAgents, Launch, Opening,
    Workers,
};
pub use sources::entries::{EntryFile, EntryReader};
pub use sources::legacy;
pub use sources::originals::{Content, Destination, Growth, Original, Reviver};
pub use sources::transcripts::{
    Candidate, Discovery, LeftOut, Location, Reading, SpilledTurns, TranscriptArchive,
    TranscriptReader, TranscriptSource, WatchGuard,
};
pub use storage::Storage;
pub use storage::catalog::{
    Catalog, CatalogEntry, Epoch, NewEntry, PayloadOutcome, PayloadUpdate, RegisterOutcome,
    ScannedEntry,
};
pub use storage::change_log::{ChangeLog, ChangePosition, RowChange};
pub use storage::chat_store::{ChatEdit, ChatStore, StoredChat, TurnScope};
pub use storage::deletion::{DeletionLedger, LedgerPosition, LedgerTail, Tombstones};
pub use storage::error::{BoxError, StoreError, StoreErrorKind};
pub use storage::import_cache::{ImportCache, ImportGuard, RecordKeys, SourceRecord, SourceUpdate};
pub use storage::leases::{Claim, HeldLease, Lease, Leases};
pub use storage::maintenance::{
    BackupSource, BackupWriter, CatalogMaintenance, DataDirectories, Databases, Inspection,
    Maintenance, OldCatalog, OtherStore,
};
pub use storage::membership::{BackedChat, Membership, MembershipOutcome};
pub use storage::quotas::{Quota, Quotas};
pub use storage::search::{
    DocumentId, IndexPage, IndexProgress, IndexUpdate, IndexedChat, Ranked, SearchIndex,
    UsageSelection, WantedHits,
};
pub use storage::session_store::{
    Fingerprint, LockWait, LockedSession, SessionChange, SessionStore, SessionWriter,
};
pub use storage::shared::{Seen, SharedStorage, Topic};
pub use storage::staging::{Batch, NewDatabase, Staging};
pub use system::{Clock, Ids, Repositories, Task, Tasks, has_memory_for};

/// One implementation of each port.
#[derive(Clone)]
#[expect(missing_docs, reason = "each field is documented by its type")]
pub struct Ports {
    pub storage: Storage,
    pub sources: Vec<Arc<dyn TranscriptSource>>,
    pub entry_reader: Option<Arc<dyn EntryReader>>,
    pub clock: Arc<dyn Clock>,
    pub ids: Arc<dyn Ids>,
    pub tasks: Arc<dyn Tasks>,
    pub agents: Option<Arc<dyn AgentRuntime>>,
    pub host_agents: Option<Arc<dyn HostAgents>>,
    pub approval: Option<Arc<dyn Approval>>,
    pub workers: Option<Arc<dyn Workers>>,
    pub repositories: Option<Arc<dyn Repositories>>,
    pub profiles: Option<Arc<dyn legacy::LegacyStore>>,
    /// The name that new sessions get as their machine.
    pub machine: Option<Title>,
    /// Counts the cores. It is called only when needed, because that takes a while.
    pub cores: fn() -> usize,
    /// How many seconds the system's time zone is ahead of UTC at a time.
    pub utc_offset: fn(Timestamp) -> i32,
    /// The user's own prices of models.
    pub prices: Result<BTreeMap<String, Price>, InvalidValue>,
}

impl Ports {
    /// The required ports. There is no transcript source, and every optional port is absent.
    pub fn new(storage: Storage, system: Arc<impl Clock + Ids + Tasks + 'static>) -> Self {
        Self {
            storage,
            sources: Vec::new(),
            entry_reader: None,
            machine: None,
            clock: system.clone(),
            ids: system.clone(),
            tasks: system,
            agents: None,
            host_agents: None,
            approval: None,
            workers: None,
            repositories: None,
            profiles: None,
            cores: || 1,
            utc_offset: |_| 0,
            prices: Ok(BTreeMap::new()),
        }
    }
}
