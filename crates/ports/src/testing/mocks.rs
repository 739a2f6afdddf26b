//! A mock of every port, for tests of failures and of calls that must or must not happen.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use chatalog_domain::{SessionRecord, StorageId, Totals};

use super::{entry, generation, now, receipt};
pub use crate::agents::approval::MockApproval;
pub use crate::agents::runtime::{MockAgent, MockAgentRuntime, MockWorkers};
pub use crate::sources::entries::MockEntryReader;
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
use crate::{
    Epoch, Fingerprint, LedgerPosition, LedgerTail, LockedSession, Maintenance, PayloadOutcome,
    Ports, SessionChange, Storage, StoreError, TranscriptSource,
};

/// A mock of each port. Any call that a test has not allowed fails it.
#[derive(Default)]
#[expect(missing_docs, reason = "the fields are those of `Ports`")]
pub struct Mocks {
    pub catalog: MockCatalog,
    pub membership: MockMembership,
    pub tombstones: MockTombstones,
    pub changes: MockChangeLog,
    pub catalog_maintenance: MockCatalogMaintenance,
    pub ledger: MockDeletionLedger,
    pub databases: MockDatabases,
    pub clock: MockClock,
    pub sessions: MockSessionStore,
    pub chats: MockChatStore,
    pub leases: MockLeases,
    pub quotas: MockQuotas,
    pub staging: MockStaging,
    pub import_cache: MockImportCache,
    pub search: MockSearchIndex,
    pub sources: Vec<MockTranscriptSource>,
    pub tasks: MockTasks,
    pub agents: Option<MockAgentRuntime>,
    pub approval: Option<MockApproval>,
    pub workers: Option<MockWorkers>,
    pub repositories: Option<MockRepositories>,
}

impl Mocks {
    /// Says that nothing was ever deleted, excluded or left unfinished.
    pub fn expect_nothing_pending(&mut self) {
        (self.tombstones.expect_position()).returning(|| Ok(LedgerPosition::default()));
        (self.ledger.expect_read()).returning(|_| Ok(LedgerTail::default()));
        (self.tombstones.expect_pending_removals()).returning(|| Ok(Vec::new()));
        (self.tombstones.expect_standing()).returning(|_| Ok(Vec::new()));
        (self.tombstones.expect_blocked_ids()).returning(|_, _| Ok(HashSet::new()));
        (self.tombstones.expect_deleted_chats()).returning(|_| Ok(Vec::new()));
        (self.search.expect_position()).returning(|| Ok(Some(crate::ChangePosition::default())));
        (self.changes.expect_written()).returning(|from, _| Ok(Some((Vec::new(), from.clone()))));
        (self.staging.expect_abandoned()).returning(|| Ok(Vec::new()));
        (self.catalog.expect_scan()).returning(|_, _| Ok(Vec::new()));
        self.expect_no_dirty_rows();
    }

    /// Says that every row of the catalog is clean.
    pub fn expect_no_dirty_rows(&mut self) {
        (self.catalog.expect_dirty()).returning(|_, _| Ok(Vec::new()));
    }

    /// Says that no session has a chat besides its default one.
    pub fn expect_no_further_chats(&mut self) {
        (self.membership.expect_chats()).returning(|_| Ok(chatalog_domain::ChatList::default()));
    }

    /// Lets the import lock be taken any number of times.
    pub fn allow_import_lock(&mut self) {
        (self.import_cache.expect_lock()).returning(|_| Ok(Box::new(())));
        (self.import_cache.expect_lock_own_files()).returning(|_| Ok(Box::new(())));
    }

    /// Lets `record` be found and locked once, with `writer` holding the lock.
    pub fn expect_lock(&mut self, record: &SessionRecord, writer: MockSessionWriter) {
        let entry = entry(record);
        let chats = record.chats.clone();
        let locked = locked(record.clone(), writer);
        (self.catalog.expect_entry()).returning(move |_| Ok(Some(entry.clone())));
        (self.membership.expect_chats()).returning(move |_| Ok(chats.clone()));
        (self.sessions.expect_lock().once()).return_once(|_, _| Ok(locked));
    }

    /// Lets the epoch of `record`, whose row is clean, be raised once.
    pub fn expect_raise(&mut self, record: &SessionRecord) {
        let entry = entry(record);
        (self.catalog.expect_raise_epoch().once()).return_once(|_| Ok(Some((Epoch(1), entry))));
    }

    /// Expects one whole write to `record`, whose change `check` accepts.
    pub fn expect_write(
        &mut self,
        record: &SessionRecord,
        check: impl Fn(&SessionChange) -> bool + Send + 'static,
    ) {
        let writer = writer(move |change| {
            assert!(check(&change), "{change:?}");
            Ok(())
        });
        self.expect_lock(record, writer);
        self.expect_raise(record);
        (self.catalog.expect_store_payload().once()).returning(|_, _| Ok(PayloadOutcome::Applied));
    }

    /// Allows any number of batches, each of which must be settled.
    pub fn expect_batches(&mut self) {
        self.staging.expect_begin().returning(|| {
            let mut batch = batch();
            batch.expect_publish().returning(|| Ok(()));
            batch.expect_settle().once().returning(|_| Ok(()));
            Ok(Box::new(batch))
        });
        (self.sessions.expect_fingerprints()).returning(|all| Ok(vec![Fingerprint(0); all.len()]));
    }

    /// The ports, with a clock that stands at [`now`] and ids that are all [`generation`]. No lease
    /// is held, no message is queued and no default chat has a backing, unless the test has said
    /// otherwise.
    pub fn into_ports(mut self) -> Ports {
        self.leases.expect_is_held().returning(|_, _| Ok(false));
        (self.chats.expect_items())
            .withf(|_, kind| *kind == chatalog_domain::ItemKind::QueuedMessage)
            .returning(|_, _| Ok(Vec::new()));
        (self.membership.expect_default_backing()).returning(|_| Ok(None));
        self.chats.expect_totals().returning(|_| Ok(None));
        self.search.expect_release().returning(|| Ok(()));
        self.leases.expect_take_ended().returning(|| Ok(Vec::new()));
        let (mut clock, mut ids) = (self.clock, MockIds::new());
        clock.expect_now().returning(now);
        ids.expect_unique().returning(|| generation().to_string());
        let share = |source| Arc::new(source) as Arc<dyn TranscriptSource>;
        let storage = Storage {
            catalog: Arc::new(self.catalog),
            membership: Arc::new(self.membership),
            tombstones: Arc::new(self.tombstones),
            changes: Arc::new(self.changes),
            ledger: Arc::new(self.ledger),
            sessions: Arc::new(self.sessions),
            chats: Arc::new(self.chats),
            leases: Arc::new(self.leases),
            quotas: Arc::new(self.quotas),
            staging: Arc::new(self.staging),
            import_cache: Arc::new(self.import_cache),
            search: Arc::new(self.search),
            shared: None,
            maintenance: Some(Maintenance {
                catalog: Arc::new(self.catalog_maintenance),
                databases: Arc::new(self.databases),
            }),
        };
        Ports {
            storage,
            profiles: None,
            machine: None,
            cores: || 1,
            utc_offset: |_| 0,
            prices: Ok([].into()),
            sources: self.sources.into_iter().map(share).collect(),
            entry_reader: None,
            clock: Arc::new(clock),
            ids: Arc::new(ids),
            tasks: Arc::new(self.tasks),
            agents: self.agents.map(|it| Arc::new(it) as _),
            host_agents: None,
            approval: self.approval.map(|it| Arc::new(it) as _),
            workers: self.workers.map(|it| Arc::new(it) as _),
            repositories: self.repositories.map(|it| Arc::new(it) as _),
        }
    }
}

/// A writer that must commit once. `commit` gets the change, with the edit that was prepared for it.
pub fn writer(
    commit: impl FnOnce(SessionChange) -> Result<(), StoreError> + Send + 'static,
) -> MockSessionWriter {
    let (mut writer, (sender, prepared)) = (MockSessionWriter::new(), mpsc::channel());
    writer.expect_prepare().returning(move |edit| {
        sender.send(edit).unwrap();
        Ok(Totals::default())
    });
    writer.expect_commit().once().return_once(move |change| {
        let edit = prepared.try_recv().unwrap_or(change.edit);
        commit(SessionChange { edit, ..change })
    });
    writer.expect_acknowledge().returning(|| Ok(()));
    writer
}

/// A batch that accepts any database, and names them `0`, `1` and so on.
pub fn batch() -> MockBatch {
    let (mut batch, next) = (MockBatch::new(), AtomicUsize::new(0));
    let name = move || StorageId::new(next.fetch_add(1, Ordering::Relaxed).to_string());
    batch.expect_allocate().returning(name);
    batch.expect_create().returning(|_| Ok(()));
    batch
}

/// `record` under a lock that `writer` holds.
pub fn locked(record: SessionRecord, writer: MockSessionWriter) -> LockedSession {
    LockedSession {
        receipt: receipt(&record),
        record,
        writer: Box::new(writer),
    }
}
