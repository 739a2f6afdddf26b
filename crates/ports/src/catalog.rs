//! The central list of sessions.

use async_trait::async_trait;
use chatalog_domain::{
    Backing, ChatList, Envelope, Generation, ListQuery, Revision, SealedPayload, SessionUri,
    StorageId,
};

use crate::StoreError;

/// The central list of sessions: their envelopes, and their cached payloads.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Catalog: Send + Sync {
    /// Adds sessions with their chats and backings, and returns those that it refused because
    /// their URI or one of their backings is taken.
    async fn register(&self, entries: Vec<NewEntry>) -> Result<Vec<SessionUri>, StoreError>;

    /// The entries that match, by modified time and then by URI, both descending.
    async fn page(&self, query: &ListQuery) -> Result<Vec<CatalogEntry>, StoreError>;

    /// One session's entry.
    async fn entry(&self, session: &SessionUri) -> Result<Option<CatalogEntry>, StoreError>;

    /// At most `limit` sessions whose id starts or ends with `fragment`, exact matches first.
    async fn find(&self, fragment: &str, limit: usize) -> Result<Vec<SessionUri>, StoreError>;

    /// Marks the session dirty with an epoch that it never had before, and returns that with the
    /// entry as it then stands. `None` if there is no such session.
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

    /// Those of `databases` that belong to no session or chat.
    async fn unnamed(&self, databases: Vec<StorageId>) -> Result<Vec<StorageId>, StoreError>;
}

/// A session's row in the catalog.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogEntry {
    /// Its identity and times.
    pub envelope: Envelope,
    /// Its database.
    pub storage: StorageId,
    /// Its lifetime.
    pub generation: Generation,
    /// The revision of the cached payload.
    pub revision: Revision,
    /// The cached payload as it is stored, valid or not.
    pub payload: Option<String>,
    /// Whether a write began that the payload may not reflect.
    pub dirty: bool,
}

/// Counts the writes that have begun on a session. It never goes down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Epoch(pub i64);

/// A payload on its way to the catalog.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PayloadUpdate {
    /// The session. Of an existing envelope only the modified time changes, and only forwards.
    pub envelope: Envelope,
    /// The session's lifetime.
    pub generation: Generation,
    /// The payload's number within that lifetime.
    pub revision: Revision,
    /// The payload.
    pub payload: SealedPayload,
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
}

/// What the catalog did with a payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PayloadOutcome {
    /// It stored the payload.
    Applied,
    /// It had this very payload at this revision already.
    Replayed,
    /// It has a later revision.
    Stale,
    /// It has another payload at this revision.
    Conflict,
    /// The URI now belongs to another lifetime.
    GenerationMismatch,
    /// There is no such session.
    MissingSession,
}
