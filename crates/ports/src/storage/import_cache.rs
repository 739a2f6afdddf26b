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

    /// All records of a provider.
    async fn sources(&self, provider: &ProviderId) -> Result<Vec<SourceRecord>, StoreError>;

    /// Drops the records of a session's backings, so that they are read again.
    async fn forget(&self, session: &SessionUri) -> Result<(), StoreError>;

    /// Adds or replaces records. Deleting or excluding a session drops those of its backings.
    async fn record(
        &self,
        provider: &ProviderId,
        records: Vec<SourceRecord>,
    ) -> Result<(), StoreError>;
}

/// Holds the import lock until it is dropped.
pub type ImportGuard = Box<dyn Send + Sync>;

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
