//! Listing sessions from the catalog.

mod feed;
mod lookup;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use chatalog_domain::{
    Cursor, Envelope, ListQuery, RowHealth, SessionPage, SessionPayload, SessionRow,
};
use chatalog_ports::{Catalog, CatalogEntry, ChangeLog, Clock, Ports};
use futures_util::future::{OptionFuture, join};

pub use self::feed::{ChangeFeed, SessionEvent};
pub(crate) use self::lookup::{only_chat, only_match};
use crate::Result;
use crate::store::Store;

/// A longer page is read in chunks, so that all its entries and rows are never in memory together.
const CHUNK: usize = 512;

/// The capacity reserved for a chunked page. Unused capacity costs no memory, but growing copies
/// rows.
const RESERVED_ROWS: usize = 32 * CHUNK;

/// How many dirty rows a list repairs before it reads its page.
const DIRTY_ROWS: usize = 16;

/// Lists sessions, resolves references to them, and follows changes.
pub struct Listing {
    store: Arc<Store>,
    catalog: Arc<dyn Catalog>,
    changes: Arc<dyn ChangeLog>,
    clock: Arc<dyn Clock>,
}

impl Listing {
    pub(crate) fn new(ports: &Ports, store: Arc<Store>) -> Self {
        Self {
            store,
            catalog: ports.storage.catalog.clone(),
            changes: ports.storage.changes.clone(),
            clock: ports.clock.clone(),
        }
    }

    /// Returns a page of the list. Clean rows are read from the catalog alone.
    pub async fn list(&self, mut query: ListQuery) -> Result<SessionPage> {
        query.latest_plausible = Some(self.clock.now().latest_plausible());
        // The outdated values of a dirty row could fail the filters, so it is repaired first.
        for session in self.catalog.dirty(None, DIRTY_ROWS).await? {
            if let Err(error) = Box::pin(self.store.repaired_row(&session)).await {
                tracing::debug!(%session, %error, "the row stays dirty");
            }
        }
        if query.limit.is_none_or(|limit| limit > CHUNK) {
            let before = self.changes.latest().await?;
            let (page, _) = self.page(&query, CHUNK).await?;
            // If the catalog changed between chunks, a row could be missing or repeated. The page
            // is then read again in a single query.
            if self.changes.latest().await? == before {
                return Ok(page);
            }
        }
        match self.page(&query, usize::MAX).await? {
            (page, false) => Ok(page),
            // A repaired row may no longer pass the filters, or belong elsewhere in the order.
            (_, true) => Ok(self.page(&query, usize::MAX).await?.0),
        }
    }

    /// Reads a page, `chunk` rows at a time. Also returns whether any row had to be repaired.
    async fn page(&self, query: &ListQuery, chunk: usize) -> Result<(SessionPage, bool)> {
        let limit = query.limit.map_or(usize::MAX, |limit| limit.max(1));
        let mut page = SessionPage::default();
        let mut any_repaired = false;
        let (mut entries, mut next) = self.entries(query.clone(), limit.min(chunk)).await?;
        loop {
            let wanted = chunk.min(limit - page.sessions.len() - entries.len());
            let rest = next.clone().filter(|_| wanted > 0);
            let fetching = rest.map(|cursor| self.entries(query.clone().after(cursor), wanted));
            let decoding = async {
                for entry in entries {
                    let (row, repaired) = self.build_row(entry).await;
                    page.sessions.push(row);
                    any_repaired |= repaired;
                }
            };
            let (Some(fetched), ()) = join(OptionFuture::from(fetching), decoding).await else {
                page.next_cursor = next;
                return Ok((page, any_repaired));
            };
            (entries, next) = fetched?;
            page.sessions
                .reserve_exact(limit.min(RESERVED_ROWS).saturating_sub(page.sessions.len()));
        }
    }

    /// Reads at most `limit` entries, with a cursor if more follow.
    async fn entries(
        &self,
        mut query: ListQuery,
        limit: usize,
    ) -> Result<(Vec<CatalogEntry>, Option<Cursor>)> {
        query.limit = limit.checked_add(1);
        let mut entries = self.catalog.page(&query).await?;
        let has_more = entries.len() > limit;
        entries.truncate(limit);
        let last = entries.last().filter(|_| has_more).map(|it| &it.envelope);
        let next = last.map(|it| Cursor::new(it.modified_at, it.session.clone()));
        Ok((entries, next))
    }

    /// Builds the row of a catalog entry. If a needed repair fails, the row's health shows that.
    pub(crate) async fn row(&self, entry: CatalogEntry) -> SessionRow {
        self.build_row(entry).await.0
    }

    /// Like [`row`](Self::row), and also returns whether the row was repaired.
    async fn build_row(&self, entry: CatalogEntry) -> (SessionRow, bool) {
        let (envelope, mut payload, health, repaired) = self.row_parts(entry).await;
        let session = &envelope.session;
        let was_abandoned = self.store.check_running(session, &mut payload).await;
        let row = SessionRow::new(envelope, payload, health);
        (row, repaired || was_abandoned)
    }

    pub(crate) async fn row_parts(
        &self,
        entry: CatalogEntry,
    ) -> (Envelope, SessionPayload, RowHealth, bool) {
        let (payload, health) = match entry.cached() {
            Some(payload) if !entry.dirty => {
                return (entry.envelope, payload, RowHealth::Current, false);
            }
            Some(payload) => (payload, RowHealth::Stale),
            None => (SessionPayload::default(), RowHealth::IdentityOnly),
        };
        match Box::pin(self.store.repaired_row(&entry.envelope.session)).await {
            Ok((envelope, payload)) => (envelope, payload, RowHealth::Current, true),
            Err(error) => {
                let session = &entry.envelope.session;
                tracing::warn!(%session, %error, "the row could not be repaired");
                (entry.envelope, payload, health, false)
            }
        }
    }
}
