//! Excluding sessions, and restoring excluded or deleted sessions.

use std::collections::BTreeSet;

use chatalog_domain::{Exclusion, LedgerEntry, SessionUri, ensure, limits};
use chatalog_ports::LockWait;

use super::Deletion;
use crate::listing::only_match;
use crate::{Error, Result};

impl Deletion {
    /// Lifts a session's exclusion, and the tombstones of the session and its chats, so that an
    /// import can bring them back. If an import is running, this waits for it. `reference` is a
    /// URI, a link, or a unique prefix or suffix of the id.
    pub async fn restore(&self, reference: &str) -> Result<SessionUri> {
        self.store.apply_deletion_log().await?;
        let standing = self.store.standing(None).await?;
        let deleted: BTreeSet<_> = standing.iter().map(LedgerEntry::session).collect();
        let deleted = deleted.into_iter().cloned().collect();
        let session = only_match(reference, deleted)?.ok_or_else(|| Error::NotDeleted {
            reference: reference.to_owned(),
        })?;
        let own = standing.into_iter().filter(|it| *it.session() == session);
        let now = self.clock.now();
        let mut lifts: Vec<_> = own.filter_map(|it| it.lift(now)).collect();
        lifts.dedup();
        self.lift(lifts).await?;
        Ok(session)
    }

    /// Lifts tombstones and exclusions. It waits for a running import, which would otherwise mark
    /// the transcripts that it skipped as read.
    pub(crate) async fn lift(&self, lifts: Vec<LedgerEntry>) -> Result<()> {
        let _guard = self.import_cache.lock(LockWait::Full).await?;
        self.store.log_entries(lifts).await
    }

    /// Keeps a session out of the list and out of imports. The session need not exist, and its data
    /// is kept.
    pub async fn exclude(&self, session: &SessionUri, reason: &str) -> Result<()> {
        let fits = (1..=limits::NAME_CHARS).contains(&(reason.chars().count() as u64));
        ensure(fits, "a reason has 1 to 1,024 characters")?;
        let exclusion = Exclusion::new(session.clone(), reason.to_owned(), self.clock.now());
        let entry = LedgerEntry::Exclude(exclusion);
        self.store.log_entries(vec![entry]).await
    }

    /// Lifts an exclusion, if there is one. If an import is running, this waits for it.
    pub async fn include(&self, session: &SessionUri) -> Result<()> {
        let _guard = self.import_cache.lock(LockWait::Full).await?;
        self.include_without_lock(session).await
    }

    /// Like [`include`](Self::include), but without taking the import lock, which the caller may
    /// already hold.
    pub(crate) async fn include_without_lock(&self, session: &SessionUri) -> Result<()> {
        let session = session.clone();
        let at = self.clock.now();
        let entry = LedgerEntry::Include { session, at };
        self.store.log_entries(vec![entry]).await
    }

    /// Returns the active exclusions.
    pub async fn exclusions(&self) -> Result<Vec<Exclusion>> {
        let standing = self.store.standing(None).await?.into_iter();
        let exclusion = |entry| match entry {
            LedgerEntry::Exclude(exclusion) => Some(exclusion),
            _ => None,
        };
        Ok(standing.filter_map(exclusion).collect())
    }
}
