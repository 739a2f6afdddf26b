//! The central list of sessions.

use async_trait::async_trait;
use chatalog_domain::{
    Backing, ChatList, Envelope, Generation, ListFilter, ListQuery, PayloadHash, ProviderId,
    Revision, SealedPayload, SessionPayload, SessionRecord, SessionUri, StorageId, Timestamp,
};

use crate::{Fingerprint, StoreError};

/// The central list of sessions: their envelopes, and their cached payloads.
///
/// Unless its documentation says otherwise, a method treats an excluded session as missing.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Catalog: Send + Sync {
    /// Adds sessions with their chats and backings, and returns an outcome for each.
    async fn register(&self, entries: Vec<NewEntry>) -> Result<Vec<RegisterOutcome>, StoreError>;

    /// The entries that match, by modified time and then by URI, both descending.
    async fn page(&self, query: &ListQuery) -> Result<Vec<CatalogEntry>, StoreError>;

    /// The entries of those of `sessions` that pass the filter, in the same order.
    async fn among(
        &self,
        sessions: Vec<SessionUri>,
        filter: ListFilter,
    ) -> Result<Vec<CatalogEntry>, StoreError>;

    /// One session's entry.
    async fn entry(&self, session: &SessionUri) -> Result<Option<CatalogEntry>, StoreError>;

    /// The entry of a session that is excluded.
    async fn excluded(&self, session: &SessionUri) -> Result<Option<CatalogEntry>, StoreError>;

    /// At most `limit` sessions whose id starts or ends with `fragment`, exact matches first.
    async fn find(&self, fragment: &str, limit: usize) -> Result<Vec<SessionUri>, StoreError>;

    /// The providers that have a session, even an excluded one, in any order.
    async fn providers(&self) -> Result<Vec<ProviderId>, StoreError>;

    /// Marks the session dirty with a new epoch. Returns the epoch, and the entry as it was before
    /// this call. `None` if there is no such session.
    async fn raise_epoch(
        &self,
        session: &SessionUri,
    ) -> Result<Option<(Epoch, CatalogEntry)>, StoreError>;

    /// Stores a payload of a later revision, and marks the session clean if `epoch` is its latest.
    async fn store_payload(
        &self,
        update: PayloadUpdate,
        epoch: Epoch,
    ) -> Result<PayloadOutcome, StoreError>;

    /// At most `limit` dirty sessions, in the order of their URIs.
    async fn dirty(
        &self,
        after: Option<SessionUri>,
        limit: usize,
    ) -> Result<Vec<SessionUri>, StoreError>;

    /// At most `limit` sessions of any kind, in the order of their URIs.
    async fn scan(
        &self,
        after: Option<SessionUri>,
        limit: usize,
    ) -> Result<Vec<ScannedEntry>, StoreError>;

    /// Records that each session's row matches its databases while they keep the given fingerprint.
    async fn mark_verified(
        &self,
        sessions: Vec<(SessionUri, Fingerprint)>,
    ) -> Result<(), StoreError>;

    /// Gives a session another database. Its row becomes dirty.
    async fn relocate(&self, session: &SessionUri, storage: StorageId) -> Result<(), StoreError>;

    /// Those of `databases` that belong to no session or chat, and await no removal.
    async fn unnamed(&self, databases: Vec<StorageId>) -> Result<Vec<StorageId>, StoreError>;
}

/// A session's row in the catalog.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogEntry {
    /// Its identity and times.
    pub envelope: Envelope,
    /// Its database.
    pub storage: StorageId,
    /// Distinguishes this session from an earlier, deleted one with the same URI.
    pub generation: Generation,
    /// The revision of the cached payload.
    pub revision: Revision,
    /// The cached payload as it is stored, valid or not.
    pub payload: Option<String>,
    /// The hash that was stored with the payload.
    pub hash: Option<PayloadHash>,
    /// Whether a write began that the payload may not reflect.
    pub dirty: bool,
}

impl CatalogEntry {
    /// The cached payload, if it is valid and of the current version.
    pub fn cached(&self) -> Option<SessionPayload> {
        SessionPayload::decode(self.payload.as_deref()?).ok()
    }
}

/// A session's row with what is needed to verify it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScannedEntry {
    /// The row.
    pub entry: CatalogEntry,
    /// The databases of its peers.
    pub peers: Vec<StorageId>,
    /// The fingerprint at which it was last verified.
    pub verified: Option<Fingerprint>,
    /// Whether it is excluded.
    pub excluded: bool,
}

/// Counts the writes that have begun on a session. It never goes down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Epoch(pub i64);

impl Epoch {
    /// An epoch that no session has. A payload that is stored with it leaves the row dirty.
    pub const NONE: Self = Self(-1);
}

/// A payload on its way to the catalog.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PayloadUpdate {
    /// The session. The stored start time is kept, and the modified time only moves forwards.
    pub envelope: Envelope,
    /// Whether the envelope's times replace the stored ones instead, which came from a wrong clock.
    pub corrects_times: bool,
    /// The session's generation.
    pub generation: Generation,
    /// The payload's number within that generation.
    pub revision: Revision,
    /// The payload.
    pub payload: SealedPayload,
}

impl PayloadUpdate {
    /// The start and modification times to store in place of those in `stored`.
    pub fn times(&self, stored: &Envelope) -> (Timestamp, Timestamp) {
        let new = &self.envelope;
        if self.corrects_times {
            (new.started_at, new.modified_at)
        } else {
            (stored.started_at, stored.modified_at.max(new.modified_at))
        }
    }
}

/// A session to add to the catalog. Its databases are already durable.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewEntry {
    /// Its envelope and first payload.
    pub first: PayloadUpdate,
    /// Its database.
    pub storage: StorageId,
    /// The conversation behind its default chat.
    pub backing: Option<Backing>,
    /// Its further chats.
    pub chats: ChatList,
    /// The fingerprint of its databases, if the payload is known to match them.
    pub verified: Option<Fingerprint>,
}

impl NewEntry {
    /// The entry for `record`, with `first` as its payload.
    pub fn of(record: &SessionRecord, first: PayloadUpdate) -> Self {
        Self {
            first,
            storage: record.default_chat.entry.storage.clone(),
            backing: record.default_chat.entry.backing.clone(),
            chats: record.chats.clone(),
            verified: None,
        }
    }
}

/// What the catalog did with a new session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RegisterOutcome {
    /// It added the session.
    Registered,
    /// It has a session with this URI.
    Exists,
    /// One of the backings belongs to another chat.
    BackingTaken,
    /// The URI or one of the backings has a tombstone.
    Deleted,
}

/// What the catalog did with a payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PayloadOutcome {
    /// It stored the payload.
    Applied,
    /// It already had the same payload at this revision.
    Replayed,
    /// It has a later revision.
    Stale,
    /// It has another payload at this revision.
    Conflict,
    /// The URI now belongs to a session of another generation.
    GenerationMismatch,
    /// There is no such session.
    MissingSession,
}
