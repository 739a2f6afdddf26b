//! Searching by reading the stored turns.

use chatalog_domain::search::{Scan, SearchQuery};
use chatalog_domain::{ChatEntry, Cursor, ListQuery};
use chatalog_ports::CatalogEntry;
use futures_util::{StreamExt, stream};

use super::{Search, SearchHit, SearchResults, unsearched_chat};
use crate::Result;

/// How many sessions are taken from the catalog at once.
const BATCH_SIZE: usize = 512;

/// How many sessions are read at once for each core. The results come in order, so the others must have
/// work while one is large.
const SESSIONS_PER_CORE: usize = 3;

impl Search {
    /// Adds the sessions that match and are not among `found`, last modified first, up to the query's limit.
    pub(super) async fn scan(
        &self,
        query: &SearchQuery,
        scan: &Scan,
        found: &mut SearchResults,
    ) -> Result<()> {
        let mut list = ListQuery::new().limit(BATCH_SIZE);
        list.filter = query.filter.clone();
        let limit = query.limit.max(1);
        while found.sessions.len() < limit {
            let mut entries = self.catalog.page(&list).await?;
            let Some(end) = entries.last().map(|it| &it.envelope) else {
                break;
            };
            list.after = Some(Cursor::new(end.modified_at, end.session.clone()));
            entries.retain(|entry| {
                found
                    .sessions
                    .iter()
                    .all(|it| it.row.session != entry.envelope.session)
            });
            let jobs: Vec<_> = entries
                .into_iter()
                .map(|it| self.scan_session(it, scan.clone()))
                .collect();
            let mut jobs = stream::iter(jobs).buffered((self.cores)() * SESSIONS_PER_CORE);
            while found.sessions.len() < limit
                && let Some(one) = jobs.next().await
            {
                let one = one?;
                found.sessions.extend(one.sessions);
                found.problems.extend(one.problems);
            }
        }
        Ok(())
    }

    async fn scan_session(&self, entry: CatalogEntry, mut scan: Scan) -> Result<SearchResults> {
        let session = &entry.envelope.session;
        let default_chat = ChatEntry::default_chat(entry.storage.clone());
        let title = entry.cached().and_then(|it| it.title);
        let mut found = SearchResults::default();
        let further = self.store.chat_list(session).await?.into_visible(session);
        for chat in [&default_chat].into_iter().chain(&further) {
            if scan.is_done() {
                break;
            }
            match self
                .chat_store
                .scan(&chat.storage, chat.id.clone(), scan.clone())
                .await
            {
                Ok(continued) => scan = continued,
                // The session has been deleted meanwhile.
                Err(_) if self.store.find_entry(session).await?.is_none() => return Ok(found),
                Err(error) => found.problems.push(unsearched_chat(session, error)),
            }
        }
        if let Some(title) = title {
            scan.add_title(&default_chat.id, title.as_str());
        }
        if let Some(matches) = scan.finish(session) {
            found.sessions.push(SearchHit {
                row: self.listing.row(entry).await,
                matches,
            });
        }
        Ok(found)
    }
}
