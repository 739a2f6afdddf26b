//! Full-text search.

mod indexing;
mod new_documents;
#[cfg(test)]
mod tests;
mod update;

use std::collections::HashMap;
use std::sync::Arc;

use chatalog_domain::SessionRow;
use chatalog_domain::search::{SearchMatch, SearchQuery, Term};
use chatalog_ports::{
    Catalog, ChangeLog, ChatStore, Ports, SearchIndex, SessionStore, StoreErrorKind,
};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub(crate) use self::new_documents::NewDocuments;
use crate::listing::Listing;
use crate::store::Store;
use crate::{DataProblem, Error, Result};

/// How many ranked sessions are filtered in each query after the first.
const FILTER_BATCH: usize = 1024;

/// What a search found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchResults {
    /// The sessions, best first.
    pub sessions: Vec<SearchHit>,
    /// The chats that this search had to index but could not read. They are missing from the
    /// results.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<DataProblem>,
}

/// A session that has all the words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchHit {
    /// The session, as lists show it.
    #[serde(flatten)]
    pub row: SessionRow,
    /// Up to three places where the words occur.
    pub matches: Vec<SearchMatch>,
}

/// Searches all chats, and keeps the index up to date.
pub struct Search {
    store: Arc<Store>,
    listing: Arc<Listing>,
    catalog: Arc<dyn Catalog>,
    changes: Arc<dyn ChangeLog>,
    session_store: Arc<dyn SessionStore>,
    chat_store: Arc<dyn ChatStore>,
    index: Arc<dyn SearchIndex>,
}

impl Search {
    pub(crate) fn new(ports: &Ports, store: Arc<Store>, listing: Arc<Listing>) -> Self {
        Self {
            store,
            listing,
            catalog: ports.storage.catalog.clone(),
            changes: ports.storage.changes.clone(),
            session_store: ports.storage.sessions.clone(),
            chat_store: ports.storage.chats.clone(),
            index: ports.storage.search.clone(),
        }
    }

    /// Searches all chats. The index is updated first, and rebuilt if it is damaged.
    pub fn search(&self, query: SearchQuery) -> BoxFuture<'_, Result<SearchResults>> {
        Box::pin(async move {
            let terms = query.terms()?;
            if terms.is_empty() {
                return Ok(SearchResults::default());
            }
            self.with_index(self.results(&query, &terms)).await
        })
    }

    /// Awaits work that uses the index, and then closes the index.
    pub(crate) async fn with_index<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let done = Box::pin(work).await;
        self.index.release().await?;
        done
    }

    async fn results(&self, query: &SearchQuery, terms: &[Term]) -> Result<SearchResults> {
        let mut problems = self.update_index(&NewDocuments::default()).await?;
        let sessions = match self.hits(query, terms).await {
            Err(Error::Store(error)) if error.kind() == StoreErrorKind::Damaged => {
                problems = self.rebuild_index().await?;
                self.hits(query, terms).await?
            }
            hits => hits?,
        };
        Ok(SearchResults { sessions, problems })
    }

    async fn hits(&self, query: &SearchQuery, terms: &[Term]) -> Result<Vec<SearchHit>> {
        let limit = query.limit.max(1);
        let mut filter = query.filter.clone();
        filter.include_archived = true;
        let ranked = self.index.rank(terms.to_vec()).await?;
        let (first, rest) = ranked.split_at(limit.min(ranked.len()));
        let mut passed = Vec::new();
        for batch in [first].into_iter().chain(rest.chunks(FILTER_BATCH)) {
            if passed.len() >= limit || batch.is_empty() {
                break;
            }
            let sessions = batch.iter().map(|it| it.session.clone()).collect();
            let entries = self.catalog.among(sessions, filter.clone()).await?;
            let mut entries: HashMap<_, _> = entries
                .into_iter()
                .map(|it| (it.envelope.session.clone(), it))
                .collect();
            passed.extend(
                batch
                    .iter()
                    .filter_map(|it| Some((entries.remove(&it.session)?, it.documents.clone()))),
            );
        }
        let (entries, groups): (Vec<_>, _) = passed.into_iter().take(limit).unzip();
        let mut hits = Vec::new();
        for (entry, documents) in entries.into_iter().zip(self.index.documents(groups).await?) {
            let matches = SearchMatch::best(&entry.envelope.session, &documents, terms);
            hits.push(SearchHit {
                row: self.listing.row(entry).await,
                matches,
            });
        }
        Ok(hits)
    }
}
