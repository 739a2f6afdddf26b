//! The full-text index.

use async_trait::async_trait;
use chatalog_domain::search::{Document, Term};
use chatalog_domain::{SessionUri, StorageId, Timestamp};

use crate::{ChangePosition, StoreError};

/// The full-text index. It is a cache that follows the catalog's change log.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait SearchIndex: Send + Sync {
    /// The position in the change log up to which the index is current. `None` if there is no usable index.
    async fn position(&self) -> Result<Option<ChangePosition>, StoreError>;

    /// Replaces the index, even a damaged one, with an empty one at this position.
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

    /// The documents of each group. A document that has been removed meanwhile is left out.
    async fn documents(
        &self,
        groups: Vec<Vec<DocumentId>>,
    ) -> Result<Vec<Vec<Document>>, StoreError>;

    /// Closes the connection that consecutive reads share, so that a damaged index can be replaced.
    async fn release(&self) -> Result<(), StoreError>;
}

/// The searchable text of a session. A deleted or excluded session has no documents.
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
