//! Searching, and the index that serves it.

mod chat_reader;
mod filters;
mod indexing;
mod new_documents;
mod scanning;
#[cfg(test)]
mod tests;
mod update;

use std::collections::HashMap;
use std::sync::Arc;

use chatalog_domain::search::{SearchMatch, SearchQuery, Term};
use chatalog_domain::{SessionRow, SessionUri};
use chatalog_ports::{
    Catalog, ChangeLog, ChatStore, Ports, SearchIndex, SessionStore, SharedStorage, StoreError,
    StoreErrorKind, WantedHits,
};
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub(crate) use self::new_documents::NewDocuments;
use crate::listing::Listing;
use crate::store::{Store, is_broken};
use crate::{DataProblem, Error, Result};

/// How many ranked sessions are filtered in each query after the first.
const FILTER_BATCH: usize = 1024;

/// What a search found.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchResults {
    /// The sessions, best first.
    pub sessions: Vec<SearchHit>,
    /// The chats that this search could not read. They are missing from the results.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<DataProblem>,
    /// Whether a search [as typed](SearchQuery::as_typed) left sessions for a later search or import to index.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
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
    shared: Option<Arc<dyn SharedStorage>>,
    cores: fn() -> usize,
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
            shared: ports.storage.shared.clone(),
            cores: ports.cores,
        }
    }

    /// Searches all chats. The index is updated first, and rebuilt if it is damaged.
    pub fn search(&self, mut query: SearchQuery) -> BoxFuture<'_, Result<SearchResults>> {
        Box::pin(async move {
            let (terms, scan) = (query.terms()?, query.scan()?);
            query.filter.include_archived = true;
            let mut found = SearchResults {
                problems: self.resolve_filter(&mut query.filter).await?,
                ..SearchResults::default()
            };
            if !terms.is_empty() {
                self.look_up(&query, &terms, &mut found).await?;
            }
            if let Some(scan) = scan {
                self.scan(&query, &scan, &mut found).await?;
            }
            Ok(found)
        })
    }

    async fn look_up(
        &self,
        query: &SearchQuery,
        terms: &[Term],
        found: &mut SearchResults,
    ) -> Result<()> {
        if query.as_typed {
            let quick = self.with_index(async {
                let is_current = self.update_briefly(&mut found.problems).await?;
                Ok((self.hits(query, terms).await?, !is_current))
            });
            match quick.await {
                Err(Error::Store(error)) if is_broken(error.kind()) => {}
                quick => return quick.map(|it| (found.sessions, found.partial) = it),
            }
        }
        found.sessions = self
            .read_index(|| self.hits(query, terms), &mut found.problems)
            .await?;
        Ok(())
    }

    /// Updates the index and then reads it. If it is damaged, it is rebuilt and read again.
    pub(crate) async fn read_index<T, F: Future<Output = Result<T>>>(
        &self,
        read: impl Fn() -> F,
        problems: &mut Vec<DataProblem>,
    ) -> Result<T> {
        self.with_index(async {
            let mut unread = self.update_index(&NewDocuments::default()).await?;
            let result = match read().await {
                Err(Error::Store(error)) if error.kind() == StoreErrorKind::Damaged => {
                    unread = self.rebuild_index().await?;
                    read().await
                }
                result => result,
            };
            problems.extend(unread);
            result
        })
        .await
    }

    /// Awaits work that uses the index, and then closes the index.
    pub(crate) async fn with_index<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let done = Box::pin(work).await;
        self.index.release().await?;
        done
    }

    /// Lets each word that no session has match its corrections instead.
    async fn correct_typos(&self, terms: &mut [Term]) -> Result<()> {
        let present = self.index.present(terms.to_vec()).await?;
        for term in terms.iter_mut().filter(|it| !present.contains(it)) {
            let corrections = self.index.present(term.corrections()).await?;
            term.phrases
                .extend(corrections.into_iter().flat_map(|it| it.phrases));
        }
        Ok(())
    }

    async fn hits(&self, query: &SearchQuery, terms: &[Term]) -> Result<Vec<SearchHit>> {
        let mut terms = terms.to_vec();
        if query.as_typed {
            self.correct_typos(&mut terms).await?;
        }
        let limit = query.limit.max(1);
        let wanted = WantedHits {
            filter: query.filter.clone(),
            limit,
        };
        let ranked = self.index.rank(terms.clone(), Some(wanted)).await?;
        let (first, rest) = ranked.split_at(limit.min(ranked.len()));
        let mut passed = Vec::new();
        for batch in [first].into_iter().chain(rest.chunks(FILTER_BATCH)) {
            if passed.len() >= limit || batch.is_empty() {
                break;
            }
            let sessions = batch.iter().map(|it| it.session.clone()).collect();
            let entries = self.catalog.among(sessions, query.filter.clone()).await?;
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
            let matches = SearchMatch::best(&entry.envelope.session, &documents, &terms);
            hits.push(SearchHit {
                row: self.listing.row(entry).await,
                matches,
            });
        }
        Ok(hits)
    }
}

fn unsearched_chat(session: &SessionUri, error: StoreError) -> DataProblem {
    let cause = Error::from(error).with_cause();
    DataProblem::of(session, format!("a chat is not searched: {cause}"))
}
