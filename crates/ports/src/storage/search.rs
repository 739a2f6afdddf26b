//! The index of the turns' words and tokens.

use std::collections::HashMap;
use std::ops::Range;

use async_trait::async_trait;
use chatalog_domain::search::{Document, Term};
use chatalog_domain::usage::{Spending, UsageSum};
use chatalog_domain::{ListFilter, SessionUri, StorageId, Timestamp, TurnOffset};

use crate::{ChangePosition, Fingerprint, StoreError};

/// The full-text index. It is a cache that follows the catalog's change log.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait SearchIndex: Send + Sync {
    /// The position in the change log up to which the index is current. `None` if there is no usable index.
    async fn position(&self) -> Result<Option<ChangePosition>, StoreError>;

    /// Replaces the index, even a damaged one, with an empty one at this position.
    async fn reset(&self, position: ChangePosition) -> Result<(), StoreError>;

    /// For each of these sessions, its indexed chats.
    async fn progress(
        &self,
        sessions: Vec<SessionUri>,
    ) -> Result<Vec<HashMap<StorageId, IndexProgress>>, StoreError>;

    /// The start of the chat's last document that starts at or before `offset`, or else of the chat.
    async fn document_start(
        &self,
        chat: IndexedChat,
        offset: TurnOffset,
    ) -> Result<TurnOffset, StoreError>;

    /// Applies the update and moves on to `to`. Does nothing and returns `false` if another process
    /// has moved on from `from`, or from a page's expected progress. This need not survive a power loss.
    async fn advance(
        &self,
        from: ChangePosition,
        to: ChangePosition,
        update: IndexUpdate,
    ) -> Result<bool, StoreError>;

    /// Removes the documents of these databases, so that no trace of their words is left. This is not
    /// atomic, and must not keep other processes from the index for long.
    async fn purge(&self, databases: Vec<StorageId>) -> Result<(), StoreError>;

    /// Those of the terms that some document has.
    async fn present(&self, terms: Vec<Term>) -> Result<Vec<Term>, StoreError>;

    /// The sessions that have every term, best first. An index may leave out those that are not `wanted`.
    async fn rank(
        &self,
        terms: Vec<Term>,
        wanted: Option<WantedHits>,
    ) -> Result<Vec<Ranked>, StoreError>;

    /// The documents of each group. A document that has been removed meanwhile is left out.
    async fn documents(
        &self,
        groups: Vec<Vec<DocumentId>>,
    ) -> Result<Vec<Vec<Document>>, StoreError>;

    /// The tokens of the selected calls. Of all the spendings with one key only one counts: the earliest, and
    /// of several the one whose chat was indexed first.
    async fn usage(&self, selection: UsageSelection) -> Result<Vec<UsageSum>, StoreError>;

    /// Closes the connection that consecutive reads share, so that a damaged index can be replaced.
    async fn release(&self) -> Result<(), StoreError>;
}

/// Changes to the index, applied in the order of the fields.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct IndexUpdate {
    /// New versions of documents, with at most one page for each chat.
    pub pages: Vec<IndexPage>,
    /// The chats to forget. Their words may stay in the index until a purge.
    pub removed: Vec<IndexedChat>,
    /// The last activity of sessions, for their documents that are not in `pages`.
    pub times: Vec<(SessionUri, Timestamp)>,
    /// The names of sessions' main folders.
    pub projects: Vec<(SessionUri, Option<String>)>,
    /// New [fingerprints](IndexProgress::fingerprint) of chats.
    pub fingerprints: Vec<(IndexedChat, Fingerprint)>,
}

/// Which calls to sum up, and how.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UsageSelection {
    /// The starts of the quarters of an hour, in milliseconds.
    pub quarters: Range<i64>,
    /// `None` means all.
    pub sessions: Option<Vec<SessionUri>>,
    /// Whether there is a sum for each session, rather than for each quarter in order.
    pub by_session: bool,
}

/// A chat, as the index knows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexedChat {
    /// The chat's session.
    pub session: SessionUri,
    /// The chat's database.
    pub storage: StorageId,
}

/// Replaces a chat's titles, and its documents from `start` to the `rest` of the new progress.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexPage {
    /// The chat.
    pub chat: IndexedChat,
    /// The session's last activity, which decides between equal matches.
    pub modified_at: Timestamp,
    /// The progress that the index must have for the chat.
    pub expected: Option<IndexProgress>,
    /// The new progress.
    pub progress: IndexProgress,
    /// Where the first document starts, or `None` to replace only the titles.
    pub start: Option<TurnOffset>,
    /// The new documents.
    pub documents: Vec<Document>,
    /// Replaces what the turns spent whose positions are from that of `start` to before that of `rest`.
    pub spent: Vec<Spending>,
    /// Replaces what the rewound turns spent.
    pub rewound: Option<Vec<Spending>>,
}

/// How much of a chat is indexed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IndexProgress {
    /// The [revision](chatalog_domain::TurnChanges::revision) of the turns.
    pub revision: u32,
    /// The fingerprint of the database. That of a default chat stands for its session's other chats.
    pub fingerprint: Option<Fingerprint>,
    /// Where the turns start that are still to be indexed, if there are any.
    pub rest: Option<TurnOffset>,
}

/// The best `limit` of the matching sessions that pass `filter`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WantedHits {
    /// The filter.
    pub filter: ListFilter,
    /// How many sessions.
    pub limit: usize,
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
