//! A search index that scans every document. A title counts for more than the turns, and equal
//! matches are ranked by recency.

use std::cmp::Reverse;

use async_trait::async_trait;
use chatalog_domain::StorageId;
use chatalog_domain::search::{Document, Term};

use super::state::Shared;
use crate::{ChangePosition, DocumentId, IndexedSession, Ranked, SearchIndex, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

#[async_trait]
impl SearchIndex for Shared {
    async fn position(&self) -> Result<Option<ChangePosition>> {
        Ok(self.lock().index_position.clone())
    }

    async fn reset(&self, position: ChangePosition) -> Result<()> {
        let mut state = self.lock();
        state.index.clear();
        state.index_position = Some(position);
        Ok(())
    }

    async fn advance(
        &self,
        from: ChangePosition,
        to: ChangePosition,
        sessions: Vec<IndexedSession>,
    ) -> Result<bool> {
        let mut state = self.lock();
        if state.index_position != Some(from) {
            return Ok(false);
        }
        state.index_position = Some(to);
        for new in sessions {
            let first_id = i64::try_from(state.next_id()).unwrap() << 32;
            state.index.retain(|(_, old)| old.session != new.session);
            state.index.push((first_id, new));
        }
        Ok(true)
    }

    async fn purge(&self, databases: Vec<StorageId>) -> Result<()> {
        let mut state = self.lock();
        let documents = state.index.iter_mut().flat_map(|(_, it)| &mut it.documents);
        // Emptied instead of removed, so that the other documents keep their ids.
        for document in documents.filter(|it| databases.contains(&it.storage)) {
            document.passages.clear();
        }
        Ok(())
    }

    async fn rank(&self, terms: Vec<Term>) -> Result<Vec<Ranked>> {
        let rank = |indexed: &(i64, IndexedSession)| {
            let best = |term: &Term| {
                let has_term = |it: &Document| it.passages.iter().any(|it| term.is_in(&it.text));
                let matching = documents(indexed).filter(|(_, it)| has_term(it));
                matching.min_by_key(|(_, it)| it.part != 0)
            };
            let best: Vec<_> = terms.iter().map(best).collect::<Option<_>>()?;
            let titles = best.iter().filter(|(_, it)| it.part == 0).count();
            let mut documents: Vec<_> = best.into_iter().map(|(id, _)| id).collect();
            documents.sort_by_key(|id| id.0);
            documents.dedup();
            let session = indexed.1.session.clone();
            let key = (titles, indexed.1.modified_at, session.to_string());
            Some((Reverse(key), Ranked { session, documents }))
        };
        let mut ranked: Vec<_> = self.lock().index.iter().filter_map(rank).collect();
        ranked.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(ranked.into_iter().map(|(_, it)| it).collect())
    }

    async fn documents(&self, groups: Vec<Vec<DocumentId>>) -> Result<Vec<Vec<Document>>> {
        let state = self.lock();
        let group = |ids: Vec<DocumentId>| {
            let all = state.index.iter().flat_map(documents);
            let wanted = all.filter(|(id, it)| ids.contains(id) && !it.passages.is_empty());
            wanted.map(|(_, it)| it.clone()).collect()
        };
        Ok(groups.into_iter().map(group).collect())
    }

    async fn release(&self) -> Result<()> {
        Ok(())
    }
}

fn documents(
    (first_id, session): &(i64, IndexedSession),
) -> impl Iterator<Item = (DocumentId, &Document)> {
    (*first_id..).map(DocumentId).zip(&session.documents)
}
