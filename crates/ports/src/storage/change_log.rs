//! What changed in the list.

use async_trait::async_trait;
use chatalog_domain::SessionUri;

use crate::{CatalogEntry, StoreError};

/// The catalog's record of which rows changed, by whichever process.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait ChangeLog: Send + Sync {
    /// The position after the latest change.
    async fn latest(&self) -> Result<ChangePosition, StoreError>;

    /// Each session that changed after `position`, once and as it is now, with the new position.
    /// `None` if the position belongs to another catalog, as happens after a rebuild.
    async fn since(
        &self,
        position: &ChangePosition,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>, StoreError>;

    /// Like [`since`](Self::since), for at most `limit` sessions, and including writes that did not
    /// change the row. Such writes are returned as [`RowChange::Changed`].
    async fn written(
        &self,
        position: &ChangePosition,
        limit: usize,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>, StoreError>;
}

/// A place in the change log.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChangePosition {
    /// Distinguishes this catalog from one that replaces it.
    pub catalog: String,
    /// Rises with each change.
    pub sequence: i64,
}

/// What happened to a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RowChange {
    /// The session entered the list, perhaps not for the first time.
    Added(CatalogEntry),
    /// Its envelope or payload changed.
    Changed(CatalogEntry),
    /// The session was deleted or excluded.
    Removed(SessionUri),
}
