//! The full-text index.

use async_trait::async_trait;
use chatalog_domain::search::{Document, Term};
use chatalog_domain::{SessionUri, StorageId, Timestamp};

use crate::{ChangePosition, StoreError};

/// The full-text index. It is a cache that follows the catalog's change log.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait SearchIndex: Send + Sync {
    /// How far into the change log it has got. `None` if there is no usable index.
    async fn position(&self) -> Result<Option<ChangePosition>, StoreError>;

    /// Starts anew, empty and at this position, whatever state the old index is in.
    async fn reset(&self, position: ChangePosition) -> Result<(), StoreError>;

    /// Replaces the documents of these sessions and moves on to `to`, unless another process has
    /// moved on from `from`. This need not survive a power loss.
    async fn advance(
        &self,
        from: ChangePosition,
        to: ChangePosition,
        sessions: Vec<IndexedSession>,
    ) -> Result<bool, StoreError>;

    /// Removes the documents of these databases, so that no trace of their words is left.
    async fn purge(&self, databases: Vec<StorageId>) -> Result<(), StoreError>;

    /// The sessions that have every term, best first.
    async fn rank(&self, terms: Vec<Term>) -> Result<Vec<Ranked>, StoreError>;

    /// The documents of each group. One that has gone meanwhile is left out.
    async fn documents(
        &self,
        groups: Vec<Vec<DocumentId>>,
    ) -> Result<Vec<Vec<Document>>, StoreError>;

    /// Closes what the reads before have kept open for each other. An index that nobody has open can
    /// be made anew whatever happens to its files.
    async fn release(&self) -> Result<(), StoreError>;
}

/// All that is searched of a session. One that was deleted or excluded has no documents.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexedSession {
    /// The session.
    pub session: SessionUri,
    /// Its last activity, which decides between equal matches.
    pub modified_at: Timestamp,
    /// The documents of all its chats.
    pub documents: Vec<Document>,
}

/// A session that matched.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ranked {
    /// The session.
    pub session: SessionUri,
    /// Its best document for each term.
    pub documents: Vec<DocumentId>,
}

/// An index's own name for a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DocumentId(pub i64);
