//! What earlier imports have read.

use async_trait::async_trait;
use chatalog_domain::{NativeId, ProviderId, SessionUri};

use crate::{Fingerprint, LockWait, StoreError};

/// What earlier imports have read. It is a cache: without it, transcripts are merely read again.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait ImportCache: Send + Sync {
    /// Takes the lock that lets one process import at a time. A dead holder's lock is free.
    /// With [`LockWait::Brief`] a held lock is a busy error; otherwise the wait has no end.
    async fn lock(&self, lock_wait: LockWait) -> Result<ImportGuard, StoreError>;

    /// Like [`lock`](Self::lock), but a store that machines share lets other machines import their own
    /// files meanwhile. Such a store also keeps each machine's records apart.
    async fn lock_own_files(&self, lock_wait: LockWait) -> Result<ImportGuard, StoreError> {
        self.lock(lock_wait).await
    }

    /// All records of a provider.
    async fn sources(&self, provider: &ProviderId) -> Result<Vec<SourceRecord>, StoreError>;

    /// The provider's conversations that back a chat other than a subagent's, and have no record.
    async fn unrecorded(&self, provider: &ProviderId) -> Result<Vec<NativeId>, StoreError>;

    /// Drops the records of a session's backings, so that they are read again.
    async fn forget(&self, session: &SessionUri) -> Result<(), StoreError>;

    /// Applies an update. Deleting or excluding a session drops the records of its backings.
    async fn record(&self, provider: &ProviderId, update: SourceUpdate) -> Result<(), StoreError>;
}

/// Holds the import lock until it is dropped.
pub type ImportGuard = Box<dyn Send + Sync>;

/// What an import has read, applied in the order of the fields.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SourceUpdate {
    /// Adds or replaces records.
    pub records: Vec<SourceRecord>,
    /// The keys of those conversations. They are stored apart, since few imports need them.
    pub keys: Vec<(NativeId, RecordKeys)>,
    /// Gives every conversation that has one of these keys the [`STALE`](SourceRecord::STALE) fingerprint.
    pub mentions: Vec<u32>,
}

/// Digests of the ids by which other conversations can mention a conversation's records.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RecordKeys {
    /// Where in the file the reading started. These keys replace those of all readings that started
    /// there or later.
    pub start: u64,
    /// The keys.
    pub digests: Vec<u32>,
}

impl From<Vec<SourceRecord>> for SourceUpdate {
    fn from(records: Vec<SourceRecord>) -> Self {
        Self {
            records,
            ..Self::default()
        }
    }
}

/// The state in which a conversation's files were last imported.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceRecord {
    /// The conversation.
    pub id: NativeId,
    /// The fingerprint of its files at that time.
    pub fingerprint: Fingerprint,
    /// The reader's own state, which only that reader interprets.
    pub reader_state: String,
    /// Whether it is a session, rather than a chat of another or a file without a conversation.
    pub is_session: bool,
}

impl SourceRecord {
    /// The fingerprint of a conversation that must be read in full, whatever its files' state.
    pub const STALE: Fingerprint = Fingerprint(i64::MIN);

    /// The fingerprint of a conversation whose files were gone when this version of its reader looked.
    pub fn missing(reader_version: u32) -> Fingerprint {
        Fingerprint(Self::STALE.0 + 1 + i64::from(reader_version))
    }

    /// A record without a reader's state, so that the conversation is next read in full.
    pub fn blank(id: NativeId, fingerprint: Fingerprint) -> Self {
        Self {
            id,
            fingerprint,
            reader_state: String::new(),
            is_session: false,
        }
    }
}
