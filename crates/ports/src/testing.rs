//! Mocks of every port, and sample values for them to return.

#![expect(
    clippy::unwrap_used,
    clippy::missing_panics_doc,
    reason = "test support"
)]

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chatalog_domain::{
    ChatEntry, ChatId, ChatKind, ChatRecord, Envelope, Generation, History, Layer, Metadata,
    Receipt, Registration, Revision, SessionRecord, StorageId, StoredTurn, Timestamp, Title, Turn,
    TurnId, keys,
};

pub use crate::agents::{MockAgent, MockAgentRuntime, MockWorkers};
pub use crate::approval::MockApproval;
pub use crate::catalog::MockCatalog;
pub use crate::change_log::MockChangeLog;
pub use crate::chat_store::MockChatStore;
pub use crate::deletion::{MockDeletionLedger, MockTombstones};
pub use crate::import_cache::MockImportCache;
pub use crate::leases::MockLeases;
pub use crate::maintenance::{MockBackupWriter, MockCatalogMaintenance, MockDatabases};
pub use crate::membership::MockMembership;
pub use crate::quotas::MockQuotas;
pub use crate::search::MockSearchIndex;
pub use crate::session_store::{MockSessionStore, MockSessionWriter};
pub use crate::staging::{MockBatch, MockStaging};
pub use crate::system::{MockClock, MockIds, MockRepositories, MockTasks};
pub use crate::transcripts::{MockTranscriptReader, MockTranscriptSource};
use crate::{
    CatalogEntry, Epoch, Fingerprint, LedgerPosition, LedgerTail, LockedSession, PayloadOutcome,
    PayloadUpdate, Ports, SessionChange, StoreError, StoreErrorKind, TranscriptSource,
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

    /// Lets `record` be found and locked once, with `writer` holding the lock.
    pub fn expect_lock(&mut self, record: &SessionRecord, writer: MockSessionWriter) {
        let (entry, chats, locked) = (
            entry(record),
            record.chats.clone(),
            locked(record.clone(), writer),
        );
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
        let mut writer = MockSessionWriter::new();
        writer
            .expect_commit()
            .once()
            .withf(check)
            .returning(|_| Ok(()));
        writer.expect_acknowledge().returning(|| Ok(()));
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
        self.search.expect_release().returning(|| Ok(()));
        self.leases.expect_take_ended().returning(|| Ok(Vec::new()));
        let (mut clock, mut ids) = (self.clock, MockIds::new());
        clock.expect_now().returning(now);
        ids.expect_unique().returning(|| generation().to_string());
        let share = |source| Arc::new(source) as Arc<dyn TranscriptSource>;
        Ports {
            catalog: Arc::new(self.catalog),
            membership: Arc::new(self.membership),
            tombstones: Arc::new(self.tombstones),
            changes: Arc::new(self.changes),
            catalog_maintenance: Arc::new(self.catalog_maintenance),
            ledger: Arc::new(self.ledger),
            databases: Arc::new(self.databases),
            sessions: Arc::new(self.sessions),
            chats: Arc::new(self.chats),
            leases: Arc::new(self.leases),
            quotas: Arc::new(self.quotas),
            staging: Arc::new(self.staging),
            import_cache: Arc::new(self.import_cache),
            search: Arc::new(self.search),
            sources: self.sources.into_iter().map(share).collect(),
            clock: Arc::new(clock),
            ids: Arc::new(ids),
            tasks: Arc::new(self.tasks),
            agents: self.agents.map(|it| Arc::new(it) as _),
            approval: self.approval.map(|it| Arc::new(it) as _),
            workers: self.workers.map(|it| Arc::new(it) as _),
            repositories: self.repositories.map(|it| Arc::new(it) as _),
        }
    }
}

/// A batch that accepts any database, and names them `0`, `1` and so on.
pub fn batch() -> MockBatch {
    let (mut batch, next) = (MockBatch::new(), AtomicUsize::new(0));
    let name = move || StorageId::new(next.fetch_add(1, Ordering::Relaxed).to_string());
    batch.expect_allocate().returning(name);
    batch.expect_create().returning(|_| Ok(()));
    batch
}

/// A failure of a store.
pub fn failure() -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, "the store")
}

/// The time at which the mock clock stands.
pub fn now() -> Timestamp {
    "2026-03-10T12:00:00Z".parse().unwrap()
}

/// The generation of every sample session.
pub fn generation() -> Generation {
    Generation::new("generation")
}

/// An imported, read session whose last activity was two hours before [`now`].
pub fn record(uri: &str, title: &str) -> SessionRecord {
    let envelope = Envelope {
        session: uri.parse().unwrap(),
        started_at: "2026-03-10T09:00:00Z".parse().unwrap(),
        modified_at: "2026-03-10T10:00:00Z".parse().unwrap(),
        external: true,
        registration: Registration::Discovery,
    };
    let storage = StorageId::new(envelope.session.id().as_str());
    let entry = ChatEntry::new(ChatId::default_chat(), ChatKind::Default, storage);
    let mut default_chat = ChatRecord::new(envelope.session.clone(), entry, envelope.modified_at);
    default_chat.title = Title::shortened(title);
    let mut metadata = Metadata::default();
    metadata.set(Layer::Imported, &keys::READ, &true).unwrap();
    SessionRecord::new(envelope, metadata, default_chat)
}

/// The payload of `record`, at `revision`.
pub fn update(record: &SessionRecord, revision: i64) -> PayloadUpdate {
    PayloadUpdate {
        envelope: record.envelope.clone(),
        generation: generation(),
        revision: Revision(revision),
        payload: record.project().0.seal().unwrap(),
    }
}

/// The clean catalog entry of `record`, at revision 0.
pub fn entry(record: &SessionRecord) -> CatalogEntry {
    CatalogEntry {
        envelope: record.envelope.clone(),
        storage: record.default_chat.entry.storage.clone(),
        generation: generation(),
        revision: Revision(0),
        payload: Some(update(record, 0).payload.text().to_owned()),
        hash: Some(update(record, 0).payload.hash().clone()),
        dirty: false,
    }
}

/// The acknowledged receipt of `record`, at revision 0.
pub fn receipt(record: &SessionRecord) -> Receipt {
    Receipt::acknowledged(generation(), Revision(0), &update(record, 0).payload)
}

/// `record` under a lock that `writer` holds.
pub fn locked(record: SessionRecord, writer: MockSessionWriter) -> LockedSession {
    LockedSession {
        receipt: receipt(&record),
        record,
        writer: Box::new(writer),
    }
}

/// A complete turn for each prompt, with the prompt as its id.
pub fn history(prompts: &[&str]) -> History {
    let turn =
        |prompt: &&str| Turn::exchange(TurnId::new(*prompt), *prompt, format!("About {prompt}"));
    History {
        turns: prompts.iter().map(turn).collect(),
        ..History::default()
    }
}

/// The turns of [`history`], as a store holds them.
pub fn turns(prompts: &[&str]) -> Vec<StoredTurn> {
    history(prompts).merge(&[])
}
