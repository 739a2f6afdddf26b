//! The write that keeps a session's database and its row in the catalog in step.
//!
//! No transaction spans both, so a write has four steps, and a crash after any of them leaves the
//! row either right or marked dirty:
//!
//! 1. Holding the session's lock, raise its dirty epoch in the catalog.
//! 2. Commit the change and a pending receipt in the session's database.
//! 3. Store the payload in the catalog, which cleans the row unless a later write has begun.
//! 4. Acknowledge the receipt.

use chatalog_domain::{Receipt, Revision, SessionRecord, StoredTurn};
use chatalog_ports::{
    CatalogEntry, Epoch, LockedSession, Patience, PayloadOutcome, PayloadUpdate, Ports,
    SessionChange, SessionWriter,
};

use crate::{Error, Result};

/// A session whose lock is held. Dropping it changes nothing.
pub(crate) struct Locked<'a> {
    ports: &'a Ports,
    session: LockedSession,
}

/// A locked session whose row is dirty, so that its other databases may now be written too.
pub(crate) struct Dirty<'a> {
    ports: &'a Ports,
    writer: Box<dyn SessionWriter>,
    epoch: Epoch,
    entry: CatalogEntry,
    revision: Revision,
}

/// A change that is committed, whether or not the list shows it yet.
pub(crate) struct Written {
    pub(crate) update: PayloadUpdate,
    /// Why the catalog lacks the payload. Its row stays dirty, and the next list repairs it.
    pub(crate) behind: Option<Error>,
}

impl<'a> Locked<'a> {
    pub(crate) async fn take(
        ports: &'a Ports,
        entry: &CatalogEntry,
        patience: Patience,
    ) -> Result<Self> {
        let mut session = ports.sessions.lock(&entry.storage, patience).await?;
        // The database holds only a copy of the list, which a crash can leave behind.
        session.record.chats = ports.membership.chats(&entry.envelope.session).await?;
        Ok(Self { ports, session })
    }

    pub(crate) fn record(&self) -> &SessionRecord {
        &self.session.record
    }

    /// Step 1.
    pub(crate) async fn mark_dirty(self) -> Result<Dirty<'a>> {
        let Self { ports, session } = self;
        let uri = &session.record.envelope.session;
        let raised = ports.catalog.raise_epoch(uri).await?;
        let (epoch, entry) = raised.ok_or_else(|| Error::not_found(uri))?;
        Ok(Dirty {
            ports,
            writer: session.writer,
            epoch,
            revision: entry.revision.max(session.receipt.revision).next(),
            entry,
        })
    }
}

impl Dirty<'_> {
    /// Steps 2 to 4.
    pub(crate) async fn commit(
        mut self,
        mut record: SessionRecord,
        turns: Vec<StoredTurn>,
    ) -> Result<Written> {
        let modified_at = &mut record.envelope.modified_at;
        *modified_at = self.entry.envelope.modified_at.max(*modified_at);
        let update = project(&record, self.entry.generation, self.revision)?;
        let receipt = Receipt::pending(update.generation.clone(), self.revision, &update.payload);
        let change = SessionChange {
            record,
            receipt,
            turns,
        };
        self.writer.commit(change).await?;

        let session = &update.envelope.session;
        let stored = self.ports.catalog.store_payload(update.clone(), self.epoch);
        let behind = match stored.await {
            Ok(PayloadOutcome::Applied | PayloadOutcome::Replayed) => {
                if let Err(error) = self.writer.acknowledge().await {
                    tracing::debug!(%session, %error, "the receipt stays pending");
                }
                None
            }
            // A later write started from ours, so its payload includes our change.
            Ok(PayloadOutcome::Stale) => None,
            Ok(PayloadOutcome::Conflict) => Some(Error::Conflict {
                session: session.clone(),
            }),
            Ok(PayloadOutcome::GenerationMismatch | PayloadOutcome::MissingSession) => {
                Some(Error::not_found(session))
            }
            Err(error) => Some(error.into()),
        };
        Ok(Written { update, behind })
    }
}

/// Rebuilds a session's row from its database. A repair is a write that changes nothing.
pub(crate) async fn repair(ports: &Ports, entry: &CatalogEntry) -> Result<Written> {
    let locked = Locked::take(ports, entry, Patience::Brief).await?;
    let record = locked.record().clone();
    locked.mark_dirty().await?.commit(record, Vec::new()).await
}

pub(crate) fn project(
    record: &SessionRecord,
    generation: chatalog_domain::Generation,
    revision: Revision,
) -> Result<PayloadUpdate> {
    let (payload, rejected) = record.project();
    for value in rejected {
        let session = &record.envelope.session;
        tracing::warn!(%session, key = value.key, "a bad value was left out of the list");
    }
    Ok(PayloadUpdate {
        envelope: record.envelope.clone(),
        generation,
        revision,
        payload: payload.seal()?,
    })
}

#[cfg(test)]
pub(crate) mod tests {
    use chatalog_domain::ChatList;
    use chatalog_ports::testing::{self, MockSessionWriter, Mocks};
    use chatalog_ports::{StoreError, StoreErrorKind};
    use mockall::Sequence;

    use super::*;

    pub(crate) fn failure() -> StoreError {
        StoreError::new(StoreErrorKind::Unavailable, "the store")
    }

    /// Lets `record` be locked once, with `writer` holding the lock.
    pub(crate) fn allow_lock(mocks: &mut Mocks, record: &SessionRecord, writer: MockSessionWriter) {
        let (chats, locked) = (
            record.chats.clone(),
            testing::locked(record.clone(), writer),
        );
        let lock = mocks.sessions.expect_lock();
        lock.once().return_once(|_, _| Ok(locked));
        mocks.membership.expect_chats().return_once(|_| Ok(chats));
    }

    /// Lets one write to `record` through, if `check` accepts its change.
    pub(crate) fn allow_write(
        mocks: &mut Mocks,
        record: &SessionRecord,
        check: impl Fn(&SessionChange) -> bool + Send + 'static,
    ) {
        let mut writer = MockSessionWriter::new();
        let commit = writer.expect_commit();
        commit.once().withf(check).returning(|_| Ok(()));
        writer.expect_acknowledge().returning(|| Ok(()));
        allow_lock(mocks, record, writer);
        allow_raise(mocks, record);
        let store = mocks.catalog.expect_store_payload();
        store.once().returning(|_, _| Ok(PayloadOutcome::Applied));
    }

    fn allow_raise(mocks: &mut Mocks, record: &SessionRecord) {
        let entry = testing::entry(record);
        let raise = mocks.catalog.expect_raise_epoch();
        raise.once().return_once(|_| Ok(Some((Epoch(1), entry))));
    }

    fn record() -> SessionRecord {
        testing::record("claude:/a", "Basket")
    }

    async fn run(mocks: Mocks) -> Result<Written> {
        repair(&mocks.into_ports(), &testing::entry(&record())).await
    }

    #[tokio::test]
    async fn the_four_steps_run_in_order_under_the_lock() {
        let (mut mocks, mut writer) = (Mocks::default(), MockSessionWriter::new());
        let mut order = Sequence::new();
        let mut ahead = testing::entry(&record());
        ahead.revision = Revision(4);

        let lock = mocks.sessions.expect_lock().once().in_sequence(&mut order);
        (mocks.membership.expect_chats()).returning(|_| Ok(ChatList::default()));
        (mocks.catalog.expect_raise_epoch().once())
            .in_sequence(&mut order)
            .return_once(|_| Ok(Some((Epoch(7), ahead))));
        (writer.expect_commit().once().in_sequence(&mut order))
            .withf(|it| it.receipt.revision == Revision(5) && it.receipt.pending.is_some())
            .returning(|_| Ok(()));
        (mocks.catalog.expect_store_payload().once())
            .in_sequence(&mut order)
            .withf(|update, epoch| (update, *epoch) == (&testing::update(&record(), 5), Epoch(7)))
            .returning(|_, _| Ok(PayloadOutcome::Applied));
        (writer.expect_acknowledge().once().in_sequence(&mut order)).returning(|| Ok(()));
        lock.return_once(|_, _| Ok(testing::locked(record(), writer)));

        assert!(run(mocks).await.unwrap().behind.is_none());
    }

    #[tokio::test]
    async fn nothing_is_written_if_the_epoch_cannot_be_raised() {
        let mut mocks = Mocks::default();
        allow_lock(&mut mocks, &record(), MockSessionWriter::new());
        (mocks.catalog.expect_raise_epoch()).returning(|_| Err(failure()));
        assert!(matches!(run(mocks).await, Err(Error::Store(_))));
    }

    #[tokio::test]
    async fn a_failed_commit_never_reaches_the_catalog() {
        let (mut mocks, mut writer) = (Mocks::default(), MockSessionWriter::new());
        writer.expect_commit().returning(|_| Err(failure()));
        allow_lock(&mut mocks, &record(), writer);
        allow_raise(&mut mocks, &record());
        assert!(matches!(run(mocks).await, Err(Error::Store(_))));
    }

    #[tokio::test]
    async fn if_the_catalog_fails_the_change_stands_and_its_receipt_stays_pending() {
        let (mut mocks, mut writer) = (Mocks::default(), MockSessionWriter::new());
        writer.expect_commit().once().returning(|_| Ok(()));
        writer.expect_acknowledge().never();
        allow_lock(&mut mocks, &record(), writer);
        allow_raise(&mut mocks, &record());
        (mocks.catalog.expect_store_payload()).returning(|_, _| Err(failure()));
        assert!(run(mocks).await.unwrap().behind.is_some());
    }
}
