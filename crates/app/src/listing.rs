//! Listing sessions from the catalog.

use chatalog_domain::{
    Cursor, Envelope, ListQuery, RowHealth, SessionPage, SessionPayload, SessionRow, SessionUri,
};
use chatalog_ports::{CatalogEntry, LockWait};
use futures_util::future::{OptionFuture, join};

use crate::{App, Result};

/// A longer page is read in pieces, so that its entries and its rows are never all held at once.
const PIECE: usize = 512;

/// The rows that such a page makes room for. Unused room costs no memory, but growing copies them.
const ROOM: usize = 32 * PIECE;

/// The most dirty rows that a list repairs although its page may not have them.
const DIRTY_ROWS: usize = 16;

impl App {
    /// A page of the list. Clean rows cost nothing but the catalog's queries.
    pub async fn list(&self, query: ListQuery) -> Result<SessionPage> {
        // What a dirty row last said could keep it out of the page, and so from being repaired.
        for session in self.ports.catalog.dirty(None, DIRTY_ROWS).await? {
            if let Err(error) = Box::pin(self.repaired(&session)).await {
                tracing::debug!(%session, %error, "the row stays dirty");
            }
        }
        if query.limit.is_none_or(|limit| limit > PIECE) {
            let before = self.ports.changes.latest().await?;
            let (page, _) = self.page(&query, PIECE).await?;
            // A row that moved between two pieces would be missing, or there twice.
            if self.ports.changes.latest().await? == before {
                return Ok(page);
            }
        }
        match self.page(&query, usize::MAX).await? {
            (page, false) => Ok(page),
            // A repaired row may no longer pass the filters, or belong elsewhere in the order.
            (_, true) => Ok(self.page(&query, usize::MAX).await?.0),
        }
    }

    /// A page, read `piece` rows at a time, and whether any of its rows had to be repaired.
    async fn page(&self, query: &ListQuery, piece: usize) -> Result<(SessionPage, bool)> {
        let limit = query.limit.map_or(usize::MAX, |limit| limit.max(1));
        let (mut page, mut any_repaired) = (SessionPage::default(), false);
        let (mut entries, mut next) = self.entries(query.clone(), limit.min(piece)).await?;
        loop {
            let wanted = piece.min(limit - page.sessions.len() - entries.len());
            let rest = next.clone().filter(|_| wanted > 0);
            let fetching = rest.map(|cursor| self.entries(query.clone().after(cursor), wanted));
            let decoding = async {
                for entry in entries {
                    let (row, repaired) = self.row_of(entry).await;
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
                .reserve_exact(limit.min(ROOM).saturating_sub(page.sessions.len()));
        }
    }

    /// At most `limit` entries, and where they end if more follow.
    async fn entries(
        &self,
        mut query: ListQuery,
        limit: usize,
    ) -> Result<(Vec<CatalogEntry>, Option<Cursor>)> {
        query.limit = limit.checked_add(1);
        let mut entries = self.ports.catalog.page(&query).await?;
        let has_more = entries.len() > limit;
        entries.truncate(limit);
        let last = entries.last().filter(|_| has_more).map(|it| &it.envelope);
        let next = last.map(|it| Cursor::new(it.modified_at, it.session.clone()));
        Ok((entries, next))
    }

    pub(crate) async fn entry(&self, session: &SessionUri) -> Result<CatalogEntry> {
        match self.ports.catalog.entry(session).await? {
            Some(entry) => Ok(entry),
            None => Err(self.missing_session_error(session).await),
        }
    }

    /// The row, and whether it was repaired. One that cannot be is given as well as possible, and
    /// flagged.
    pub(crate) async fn row_of(&self, entry: CatalogEntry) -> (SessionRow, bool) {
        let (envelope, mut payload, health, repaired) = self.parts_of(entry).await;
        let was_abandoned = self.check_running(&envelope.session, &mut payload).await;
        (
            SessionRow::new(envelope, payload, health),
            repaired || was_abandoned,
        )
    }

    pub(crate) async fn parts_of(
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
        match Box::pin(self.repaired(&entry.envelope.session)).await {
            Ok((envelope, payload)) => (envelope, payload, RowHealth::Current, true),
            Err(error) => {
                let session = &entry.envelope.session;
                tracing::warn!(%session, %error, "the row could not be repaired");
                (entry.envelope, payload, health, false)
            }
        }
    }

    async fn repaired(&self, session: &SessionUri) -> Result<(Envelope, SessionPayload)> {
        let mut locked = self.lock(session, LockWait::Brief).await?;
        // The writer that made it dirty may have finished while we waited.
        let entry = self.entry(session).await?;
        if let Some(payload) = entry.cached().filter(|_| !entry.dirty) {
            return Ok((entry.envelope, payload));
        }
        let update = match locked.replay().await? {
            Some(update) => update,
            None => locked.repair().await?,
        };
        Ok((update.envelope, update.payload.data().clone()))
    }
}

#[cfg(test)]
mod tests {
    use chatalog_ports::ChangePosition;
    use chatalog_ports::testing::{self, MockTranscriptSource, Mocks, failure};

    use super::*;

    fn entry(id: &str) -> CatalogEntry {
        testing::entry(&testing::record(&format!("claude:/{id}"), "Cached"))
    }

    async fn list(mut mocks: Mocks, entries: Vec<CatalogEntry>, limit: usize) -> SessionPage {
        (mocks.catalog.expect_page().once())
            .withf(move |query| query.limit == Some(limit + 1))
            .return_once(|_| Ok(entries));
        let repaired = vec![
            entry("a"),
            testing::entry(&testing::record("claude:/b", "Fresh")),
        ];
        mocks.catalog.expect_page().return_once(|_| Ok(repaired));
        mocks.expect_no_dirty_rows();
        let app = App::new(mocks.into_ports());
        app.list(ListQuery::new().limit(limit)).await.unwrap()
    }

    fn titles(page: &SessionPage) -> Vec<(Option<&str>, RowHealth)> {
        let rows = page.sessions.iter();
        rows.map(|row| {
            (
                row.title.as_ref().map(chatalog_domain::Title::as_str),
                row.health,
            )
        })
        .collect()
    }

    #[tokio::test]
    async fn listing_clean_rows_touches_no_session_store_and_no_provider() {
        let (mut mocks, mut source) = (Mocks::default(), MockTranscriptSource::new());
        mocks.sessions.expect_lock().never();
        mocks.chats.expect_read().never();
        mocks.membership.expect_chats().never();
        source.expect_provider().never();
        source.expect_discover().never();
        mocks.sources.push(source);

        let page = list(mocks, vec![entry("a"), entry("b")], 2).await;
        assert_eq!(titles(&page), [(Some("Cached"), RowHealth::Current); 2]);
        assert_eq!(page.next_cursor, None);
    }

    #[tokio::test]
    async fn the_cursor_points_at_the_last_row_when_more_follow() {
        let page = list(Mocks::default(), vec![entry("b"), entry("a")], 1).await;
        let last = entry("b").envelope;
        let cursor = Cursor::new(last.modified_at, last.session);
        assert_eq!((page.sessions.len(), page.next_cursor), (1, Some(cursor)));
    }

    #[tokio::test]
    async fn a_long_page_is_read_in_pieces_or_again_at_once_if_the_list_changed_meanwhile() {
        let all: Vec<_> = (0..PIECE + 9).map(|n| entry(&n.to_string())).collect();
        for (writes, queries) in [(0, 2), (1, 3)] {
            let (mut mocks, stored, mut sequence) = (Mocks::default(), all.clone(), 0);
            mocks.expect_no_dirty_rows();
            mocks.changes.expect_latest().returning(move || {
                sequence += writes;
                Ok(ChangePosition {
                    catalog: String::new(),
                    sequence,
                })
            });
            (mocks.catalog.expect_page().times(queries)).returning(move |query| {
                let last = query.after.as_ref().map(|it| it.position().1);
                let passed = stored
                    .iter()
                    .position(|it| Some(&it.envelope.session) == last);
                let rest = stored.iter().skip(passed.map_or(0, |at| at + 1));
                Ok(rest.take(query.limit.unwrap()).cloned().collect())
            });
            let app = App::new(mocks.into_ports());
            let page = app.list(ListQuery::new().limit(PIECE + 8)).await.unwrap();
            let expected = all[..PIECE + 8].iter().map(|it| &it.envelope.session);
            assert!(page.sessions.iter().map(|it| &it.session).eq(expected));
            assert_eq!(
                page.next_cursor.unwrap().position().1,
                &all[PIECE + 7].envelope.session
            );
        }
    }

    #[tokio::test]
    async fn only_the_unusable_row_is_repaired() {
        let spoilers: [fn(&mut CatalogEntry); 4] = [
            |entry| entry.dirty = true,
            |entry| entry.payload = None,
            |entry| entry.payload = Some("{".into()),
            |entry| entry.payload = Some(r#"{"payloadVersion":9}"#.into()),
        ];
        for spoil in spoilers {
            let (mut mocks, mut spoilt) = (Mocks::default(), entry("b"));
            spoil(&mut spoilt);
            let found = spoilt.clone();
            (mocks.catalog.expect_entry()).returning(move |_| Ok(Some(found.clone())));
            mocks.expect_write(&testing::record("claude:/b", "Fresh"), |_| true);
            let page = list(mocks, vec![entry("a"), spoilt], 9).await;
            let expected = ["Cached", "Fresh"].map(|title| (Some(title), RowHealth::Current));
            assert_eq!(titles(&page), expected);
        }
    }

    #[tokio::test]
    async fn a_dirty_row_is_repaired_even_if_what_it_last_said_fails_the_filters() {
        let (mut mocks, mut dirty) = (Mocks::default(), entry("b"));
        dirty.dirty = true;
        let session = dirty.envelope.session.clone();
        (mocks.catalog.expect_dirty().once()).return_once(|_, _| Ok(vec![session]));
        (mocks.catalog.expect_entry()).returning(move |_| Ok(Some(dirty.clone())));
        mocks.expect_write(&testing::record("claude:/b", "Fresh"), |_| true);
        assert_eq!(list(mocks, vec![entry("a")], 9).await.sessions.len(), 1);
    }

    #[tokio::test]
    async fn a_row_that_cannot_be_repaired_is_listed_and_flagged() {
        let (mut mocks, mut dirty, mut bare) = (Mocks::default(), entry("a"), entry("b"));
        (dirty.dirty, bare.payload) = (true, None);
        mocks
            .catalog
            .expect_entry()
            .returning(|_| Ok(Some(entry("a"))));
        mocks
            .sessions
            .expect_lock()
            .returning(|_, _| Err(failure()));

        let page = list(mocks, vec![dirty, bare], 9).await;
        let expected = [
            (Some("Cached"), RowHealth::Stale),
            (None, RowHealth::IdentityOnly),
        ];
        assert_eq!(titles(&page), expected);
    }
}
