//! Writing to the deletion ledger, and applying it to the catalog.

use chatalog_domain::{Backing, ChatId, LedgerEntry, SessionUri};
use chatalog_ports::LedgerPosition;

use super::Store;
use crate::{Error, Result};

impl Store {
    /// Appends entries to the ledger, and applies them.
    pub(crate) async fn log_entries(&self, entries: Vec<LedgerEntry>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        // Apply the ledger first: if it was lost, the catalog must notice that before the new
        // ledger grows.
        self.apply_deletion_log().await?;
        self.ledger.append(entries).await?;
        self.apply_deletion_log().await
    }

    /// Applies the entries of the ledger that the catalog has not seen.
    pub(crate) async fn apply_deletion_log(&self) -> Result<()> {
        loop {
            let from = self.tombstones.position().await?;
            let tail = self.ledger.read(from).await?;
            if tail.end == from || self.tombstones.apply(from, tail).await? {
                return Ok(());
            }
        }
    }

    /// Appends deletions without applying them. The row is marked dirty first, so that after a
    /// crash the next writer or list reads the ledger and stops using the deleted session.
    pub(crate) async fn log_deletions(
        &self,
        session: &SessionUri,
        entries: Vec<LedgerEntry>,
    ) -> Result<()> {
        self.catalog.raise_epoch(session).await?;
        Ok(self.ledger.append(entries).await?)
    }

    /// The session's chats that were deleted.
    pub(crate) async fn deleted_chats(&self, session: &SessionUri) -> Result<Vec<ChatId>> {
        Ok(self.tombstones.deleted_chats(session).await?)
    }

    /// Returns the active tombstones and exclusions of one session, or of all sessions.
    pub(crate) async fn standing(&self, of: Option<&SessionUri>) -> Result<Vec<LedgerEntry>> {
        Ok(self.tombstones.standing(of.cloned()).await?)
    }

    /// Whether an exclusion of the session was ever lifted.
    pub(crate) async fn was_included(&self, session: &SessionUri) -> Result<bool> {
        let entries = self.ledger.read(LedgerPosition::default()).await?.entries;
        let mut own = entries.iter().filter(|it| it.session() == session);
        Ok(own.any(|it| matches!(it, LedgerEntry::Include { .. })))
    }

    /// Whether an agent's conversation was deleted or excluded.
    pub(crate) async fn is_blocked(&self, Backing { provider, id }: &Backing) -> Result<bool> {
        let blocked = self.tombstones.blocked_ids(provider, vec![id.clone()]);
        Ok(!blocked.await?.is_empty())
    }

    /// Returns the error that explains why the catalog has no entry for a session.
    pub(super) async fn missing_session_error(&self, session: &SessionUri) -> Error {
        match self.standing(Some(session)).await {
            Ok(standing) => (standing.into_iter().find_map(Error::blocked_by))
                .unwrap_or_else(|| Error::not_found(session)),
            Err(error) => error,
        }
    }
}
