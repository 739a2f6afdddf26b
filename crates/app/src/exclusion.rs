//! Keeping sessions out of the list, and letting excluded and deleted ones back in.

use chatalog_domain::{Exclusion, InvalidValue, LedgerEntry, SessionUri, limits};
use chatalog_ports::{CatalogEntry, LockWait};

use crate::lookup::only_match;
use crate::{App, Error, Result};

impl App {
    /// Lifts the tombstones of a session and of its chats, so that an import can bring them back,
    /// and its exclusion. If an import is running, this waits for it.
    /// `reference` is a URI, a link, or a unique prefix or suffix of the id.
    pub async fn restore(&self, reference: &str) -> Result<SessionUri> {
        self.apply_deletion_log().await?;
        let standing = self.ports.tombstones.standing(None).await?;
        let mut deleted: Vec<_> = standing
            .iter()
            .map(|entry| entry.session().clone())
            .collect();
        deleted.sort();
        deleted.dedup();
        let session = only_match(reference, deleted)?.ok_or_else(|| Error::NotDeleted {
            reference: reference.to_owned(),
        })?;
        let own = standing.into_iter().filter(|it| *it.session() == session);
        let now = self.ports.clock.now();
        let mut lifts: Vec<_> = own.filter_map(|it| it.lift(now)).collect();
        lifts.dedup();
        self.lift(lifts).await?;
        Ok(session)
    }

    /// Lifts tombstones and exclusions. It waits for a running import, which would otherwise
    /// record as read what it has left out because of them.
    pub(crate) async fn lift(&self, lifts: Vec<LedgerEntry>) -> Result<()> {
        let _guard = self.ports.import_cache.lock(LockWait::Full).await?;
        self.log(lifts).await
    }

    /// Keeps a session, known or not, out of the list and out of imports. Its data stays.
    pub async fn exclude(&self, session: &SessionUri, reason: &str) -> Result<()> {
        if !(1..=limits::NAME_CHARS).contains(&(reason.chars().count() as u64)) {
            return Err(InvalidValue::new("a reason has 1 to 1,024 characters").into());
        }
        let exclusion = Exclusion::new(session.clone(), reason.to_owned(), self.ports.clock.now());
        self.log(vec![LedgerEntry::Exclude(exclusion)]).await
    }

    /// Lifts an exclusion, if there is one. If an import is running, this waits for it.
    pub async fn include(&self, session: &SessionUri) -> Result<()> {
        let _guard = self.ports.import_cache.lock(LockWait::Full).await?;
        self.include_at_once(session).await
    }

    /// Like [`include`](Self::include), for a caller that may be the running import.
    pub(crate) async fn include_at_once(&self, session: &SessionUri) -> Result<()> {
        let (session, at) = (session.clone(), self.ports.clock.now());
        self.log(vec![LedgerEntry::Include { session, at }]).await
    }

    pub(crate) async fn entry_even_if_excluded(
        &self,
        session: &SessionUri,
    ) -> Result<Option<CatalogEntry>> {
        match self.ports.catalog.entry(session).await? {
            None => Ok(self.ports.catalog.excluded(session).await?),
            listed => Ok(listed),
        }
    }

    /// The exclusions in force.
    pub async fn exclusions(&self) -> Result<Vec<Exclusion>> {
        let standing = self.ports.tombstones.standing(None).await?.into_iter();
        let exclusion = |entry| match entry {
            LedgerEntry::Exclude(exclusion) => Some(exclusion),
            _ => None,
        };
        Ok(standing.filter_map(exclusion).collect())
    }
}

#[cfg(test)]
mod tests {
    use chatalog_ports::testing::Mocks;
    use mockall::Sequence;

    use super::*;

    #[tokio::test]
    async fn including_waits_for_a_running_import() {
        let (mut mocks, mut order) = (Mocks::default(), Sequence::new());
        mocks.expect_nothing_pending();
        (mocks
            .import_cache
            .expect_lock()
            .once()
            .in_sequence(&mut order))
        .withf(|lock_wait| *lock_wait == LockWait::Full)
        .returning(|_| Ok(Box::new(())));
        (mocks.ledger.expect_append().once().in_sequence(&mut order)).returning(|_| Ok(()));
        let session = "claude:/a".parse().unwrap();
        App::new(mocks.into_ports())
            .include(&session)
            .await
            .unwrap();
    }
}
