//! Deleting sessions and chats.
//!
//! The ledger is written first. One catalog transaction then turns its entry into a tombstone and a
//! list of databases to remove. Whatever a crash leaves undone, any process can finish from there.

use chatalog_domain::{ChatEntry, ChatId, DeletedResources, LedgerEntry, SessionUri};
use chatalog_ports::{CatalogEntry, LockWait, StoreErrorKind};

use crate::write::Locked;
use crate::{App, Error, Result};

/// What became of a deletion that succeeded. In each case it is final.
#[derive(Debug)]
#[non_exhaustive]
pub enum DeleteOutcome {
    /// Nothing is left.
    Removed,
    /// It is in the ledger, but the work stopped for this reason, perhaps before it left the list.
    /// The next import, deletion or reconciliation carries on.
    Unfinished(Box<Error>),
}

impl App {
    pub(crate) async fn delete_session(&self, session: &SessionUri) -> Result<DeleteOutcome> {
        let held = match self.lock_unless_broken(session).await {
            Err(Error::SessionExcluded { .. }) => None,
            held => held?,
        };
        // An earlier try may be in the ledger. Once that is applied, the URI can get a successor.
        self.apply_deletion_log().await?;
        let entry = self.entry_even_if_excluded(session).await?;
        let is_held = |entry: &CatalogEntry| {
            (held.as_ref()).is_none_or(|it| it.entry.generation == entry.generation)
        };
        if let Some(entry) = entry.filter(is_held) {
            let deletion = self.deletion_of(entry).await?;
            self.log_deletions(session, vec![deletion]).await?;
        }
        let applied = self.apply_deletion_log().await;
        drop(held);
        Ok(self.clean_up(applied).await)
    }

    pub(crate) async fn deletion_of(&self, entry: CatalogEntry) -> Result<LedgerEntry> {
        let (session, membership) = (&entry.envelope.session, &self.ports.membership);
        let mut remains = self.remains(&membership.chats(session).await?.entries);
        remains.databases.push(entry.storage);
        remains
            .backings
            .extend(membership.default_backing(session).await?);
        Ok(LedgerEntry::DeleteSession {
            session: session.clone(),
            generation: Some(entry.generation),
            remains,
        })
    }

    pub(crate) async fn delete_chat(
        &self,
        session: &SessionUri,
        chat: &ChatId,
    ) -> Result<DeleteOutcome> {
        let locked = self.lock(session, LockWait::Full).await?;
        let delete = |entry: &ChatEntry| LedgerEntry::DeleteChat {
            session: session.clone(),
            chat: entry.id.clone(),
            remains: self.remains(std::slice::from_ref(entry)),
        };
        if locked.record.chats.get(chat).is_none() {
            return Err(Error::no_chat(session, chat));
        }
        // An earlier try may be in the ledger, and must not be logged again after a restoration.
        self.apply_deletion_log().await?;
        let chats = self.ports.membership.chats(session).await?;
        let family = chats.with_subagents(session, chat);
        if !family.is_empty() {
            let deletions = family.into_iter().map(delete).collect();
            self.log_deletions(session, deletions).await?;
        }
        let applied = async move {
            self.apply_deletion_log().await?;
            locked.repair().await.map(drop)
        };
        Ok(self.clean_up(applied.await).await)
    }

    /// The row is made dirty first, which sends the next writer or list to the ledger. Otherwise they
    /// would go on with a session that a crash here has doomed.
    async fn log_deletions(&self, session: &SessionUri, entries: Vec<LedgerEntry>) -> Result<()> {
        self.ports.catalog.raise_epoch(session).await?;
        Ok(self.ports.ledger.append(entries).await?)
    }

    /// Why the catalog has no entry for a session.
    pub(crate) async fn missing_session_error(&self, session: &SessionUri) -> Error {
        match self.ports.tombstones.standing(Some(session.clone())).await {
            Ok(standing) => (standing.into_iter().find_map(Error::blocked_by))
                .unwrap_or_else(|| Error::not_found(session)),
            Err(error) => error.into(),
        }
    }

    /// Keeps writers out if there can be any. Nobody can write to a database that is broken.
    pub(crate) async fn lock_unless_broken(
        &self,
        session: &SessionUri,
    ) -> Result<Option<Locked<'_>>> {
        match self.lock(session, LockWait::Full).await {
            Err(Error::Store(error)) if is_broken(error.kind()) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) async fn finish_removals(&self) -> Result<()> {
        let pending = self.ports.tombstones.pending_removals().await?;
        if !pending.is_empty() {
            self.ports.databases.remove(pending.clone()).await?;
            self.ports.search.purge(pending.clone()).await?;
            self.ports.tombstones.removed(pending).await?;
        }
        Ok(())
    }

    async fn clean_up(&self, so_far: Result<()>) -> DeleteOutcome {
        match self.finish_removals().await.and(so_far) {
            Ok(()) => DeleteOutcome::Removed,
            Err(error) => DeleteOutcome::Unfinished(error.into()),
        }
    }

    fn remains(&self, chats: &[ChatEntry]) -> DeletedResources {
        DeletedResources {
            at: self.ports.clock.now(),
            databases: chats.iter().map(|chat| chat.storage.clone()).collect(),
            backings: chats
                .iter()
                .filter_map(|chat| chat.backing.clone())
                .collect(),
        }
    }
}

/// Whether a database is beyond use, as opposed to busy, out of reach or too new.
pub(crate) fn is_broken(kind: StoreErrorKind) -> bool {
    matches!(
        kind,
        StoreErrorKind::Missing | StoreErrorKind::Damaged | StoreErrorKind::Foreign
    )
}

#[cfg(test)]
mod tests {
    use chatalog_ports::contract::samples::{backing, peer};
    use chatalog_ports::testing::{self, MockSessionWriter, Mocks, failure};
    use chatalog_ports::{LedgerPosition, LedgerTail, StoreError};
    use mockall::Sequence;

    use super::*;

    /// A session with one peer, and a ledger that has one entry more each time it is read.
    fn mocks() -> Mocks {
        let (mut mocks, mut record) = (Mocks::default(), testing::record("claude:/a", "Title"));
        record.chats.entries.push(peer("x"));
        let (entry, chats) = (testing::entry(&record), record.chats.clone());
        (mocks.catalog.expect_entry()).returning(move |_| Ok(Some(entry.clone())));
        (mocks.membership.expect_chats()).returning(move |_| Ok(chats.clone()));
        mocks.expect_raise(&record);
        let locked = testing::locked(record, MockSessionWriter::new());
        mocks.sessions.expect_lock().return_once(|_, _| Ok(locked));
        (mocks.membership.expect_default_backing()).returning(|_| Ok(Some(backing("a"))));
        (mocks.tombstones.expect_position()).returning(|| Ok(LedgerPosition(0)));
        let mut ends = 0..;
        mocks.ledger.expect_read().returning(move |_| {
            let end = LedgerPosition(ends.next().unwrap());
            Ok(LedgerTail {
                end,
                ..LedgerTail::default()
            })
        });
        (mocks.tombstones.expect_pending_removals()).returning(|| Ok(vec![peer("x").storage]));
        mocks
    }

    async fn delete(mocks: Mocks) -> Result<DeleteOutcome> {
        App::new(mocks.into_ports())
            .delete_session(&"claude:/a".parse().unwrap())
            .await
    }

    #[tokio::test]
    async fn the_ledger_comes_first_then_the_tombstone_then_the_files() {
        let (mut mocks, mut order) = (mocks(), Sequence::new());
        (mocks.ledger.expect_append().once().in_sequence(&mut order))
            .withf(|entries| {
                matches!(&entries[..], [LedgerEntry::DeleteSession { remains, .. }]
                    if remains.databases.len() == 2 && remains.backings == [backing("x"), backing("a")])
            })
            .returning(|_| Ok(()));
        (mocks
            .tombstones
            .expect_apply()
            .once()
            .in_sequence(&mut order))
        .returning(|_, _| Ok(true));
        (mocks
            .databases
            .expect_remove()
            .once()
            .in_sequence(&mut order))
        .returning(|_| Ok(()));
        (mocks.search.expect_purge().once().in_sequence(&mut order)).returning(|_| Ok(()));
        (mocks
            .tombstones
            .expect_removed()
            .once()
            .in_sequence(&mut order))
        .returning(|_| Ok(()));
        assert!(matches!(delete(mocks).await, Ok(DeleteOutcome::Removed)));
    }

    #[tokio::test]
    async fn if_the_tombstone_cannot_be_written_the_data_stays_and_the_deletion_stands() {
        let mut mocks = mocks();
        mocks.tombstones.checkpoint();
        (mocks.tombstones.expect_position()).returning(|| Ok(LedgerPosition(0)));
        (mocks.tombstones.expect_pending_removals()).returning(|| Ok(Vec::new()));
        mocks.ledger.expect_append().returning(|_| Ok(()));
        mocks
            .tombstones
            .expect_apply()
            .returning(|_, _| Err(failure()));
        (mocks.databases.expect_remove()).never();
        let outcome = delete(mocks).await;
        assert!(matches!(outcome, Ok(DeleteOutcome::Unfinished(_))));
    }

    #[tokio::test]
    async fn a_damaged_session_can_be_deleted_and_a_failed_removal_stays_pending() {
        let mut mocks = mocks();
        mocks.sessions.checkpoint();
        let damaged = || StoreError::new(StoreErrorKind::Damaged, "a");
        mocks
            .sessions
            .expect_lock()
            .returning(move |_, _| Err(damaged()));
        mocks.ledger.expect_append().returning(|_| Ok(()));
        mocks.tombstones.expect_apply().returning(|_, _| Ok(true));
        mocks
            .databases
            .expect_remove()
            .returning(|_| Err(failure()));
        mocks.tombstones.expect_removed().never();
        assert!(matches!(
            delete(mocks).await,
            Ok(DeleteOutcome::Unfinished(_))
        ));
    }
}
