//! A search index that scans every document. A title counts for more than the turns, and equal
//! matches are ranked by recency.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use chatalog_domain::search::{Document, Term};
use chatalog_domain::usage::{Spending, UsageSum};
use chatalog_domain::{SessionUri, StorageId, TurnOffset};

use super::faults::Operation;
use super::state::{IndexEntry, Shared};
use crate::{
    ChangePosition, DocumentId, IndexPage, IndexProgress, IndexUpdate, IndexedChat, Ranked,
    SearchIndex, StoreError, UsageSelection, WantedHits,
};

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

    async fn progress(
        &self,
        sessions: Vec<SessionUri>,
    ) -> Result<Vec<HashMap<StorageId, IndexProgress>>> {
        let state = self.lock();
        let chats = |session| {
            let own = state.index.iter().filter(|it| it.chat.session == session);
            own.map(|it| (it.chat.storage.clone(), it.progress))
                .collect()
        };
        Ok(sessions.into_iter().map(chats).collect())
    }

    async fn document_start(&self, chat: IndexedChat, offset: TurnOffset) -> Result<TurnOffset> {
        let state = self.lock();
        let documents = state
            .index
            .iter()
            .filter(|it| it.chat == chat)
            .flat_map(|it| &it.documents);
        let starts = documents.filter_map(|(_, it)| it.start);
        Ok(starts.filter(|it| *it <= offset).max().unwrap_or_default())
    }

    async fn advance(
        &self,
        from: ChangePosition,
        to: ChangePosition,
        update: IndexUpdate,
    ) -> Result<bool> {
        let mut state = self.lock();
        let is_expected = |page: &IndexPage| {
            let stored = state.index.iter().find(|it| it.chat == page.chat);
            stored.map(|it| it.progress) == page.expected
        };
        if state.index_position != Some(from) || !update.pages.iter().all(is_expected) {
            return Ok(false);
        }
        state.index_position = Some(to);
        for page in update.pages {
            let at = state.index.iter().position(|it| it.chat == page.chat);
            let old = at.map(|at| state.index.remove(at));
            let (mut documents, mut spent) =
                old.map(|it| (it.documents, it.spent)).unwrap_or_default();
            let end = page.progress.rest.map_or(u32::MAX, |it| it.position);
            spent.retain(|it| match it.position {
                Some(at) => page
                    .start
                    .is_none_or(|start| !(start.position..end).contains(&at)),
                None => page.rewound.is_none(),
            });
            spent.extend(
                page.spent
                    .into_iter()
                    .chain(page.rewound.unwrap_or_default()),
            );
            documents.retain(|(_, old)| {
                old.start.is_some_and(|at| {
                    page.start.is_none_or(|start| at < start)
                        || page.progress.rest.is_some_and(|rest| at >= rest)
                })
            });
            for document in page.documents {
                documents.push((DocumentId(state.next_id().try_into().unwrap()), document));
            }
            let at = at.unwrap_or(state.index.len());
            state.index.insert(
                at,
                IndexEntry {
                    project: None,
                    spent,
                    chat: page.chat,
                    modified_at: page.modified_at,
                    progress: page.progress,
                    documents,
                },
            );
        }
        state.index.retain(|it| !update.removed.contains(&it.chat));
        for (session, project) in update.projects {
            let own = state
                .index
                .iter_mut()
                .filter(|it| it.chat.session == session);
            own.for_each(|it| it.project.clone_from(&project));
        }
        for (chat, fingerprint) in update.fingerprints {
            let own = state.index.iter_mut().filter(|it| it.chat == chat);
            own.for_each(|it| it.progress.fingerprint = Some(fingerprint));
        }
        for (session, time) in update.times {
            let own = state
                .index
                .iter_mut()
                .filter(|it| it.chat.session == session);
            own.for_each(|it| it.modified_at = time);
        }
        Ok(true)
    }

    async fn purge(&self, databases: Vec<StorageId>) -> Result<()> {
        self.lock()
            .index
            .retain(|it| !databases.contains(&it.chat.storage));
        Ok(())
    }

    async fn present(&self, mut terms: Vec<Term>) -> Result<Vec<Term>> {
        let state = self.lock();
        let passages = || {
            state
                .index
                .iter()
                .flat_map(|it| &it.documents)
                .flat_map(|(_, it)| &it.passages)
        };
        terms.retain(|term| passages().any(|it| it.has(term)));
        Ok(terms)
    }

    async fn rank(&self, terms: Vec<Term>, _: Option<WantedHits>) -> Result<Vec<Ranked>> {
        let state = self.begin(Operation::List)?;
        let times: HashMap<_, _> = state
            .index
            .iter()
            .map(|it| (&it.chat.session, it.modified_at))
            .collect();
        let rank = |(session, modified_at): (&SessionUri, _)| {
            let best = |term: &Term| {
                let has_term = |it: &Document| it.passages.iter().any(|it| it.has(term));
                let chats = state.index.iter().filter(|it| it.chat.session == *session);
                let matching = chats
                    .flat_map(|it| &it.documents)
                    .filter(|(_, it)| has_term(it));
                matching.min_by_key(|(id, it)| (it.start.is_some(), id.0))
            };
            let best: Vec<_> = terms.iter().map(best).collect::<Option<_>>()?;
            let titles = best.iter().filter(|(_, it)| it.start.is_none()).count();
            let mut documents: Vec<_> = best.into_iter().map(|(id, _)| *id).collect();
            documents.sort_by_key(|id| id.0);
            documents.dedup();
            let session = session.clone();
            let key = (titles, modified_at, session.to_string());
            Some((Reverse(key), Ranked { session, documents }))
        };
        let mut ranked: Vec<_> = times.into_iter().filter_map(rank).collect();
        ranked.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(ranked.into_iter().map(|(_, it)| it).collect())
    }

    async fn documents(&self, groups: Vec<Vec<DocumentId>>) -> Result<Vec<Vec<Document>>> {
        let state = self.lock();
        let group = |ids: Vec<DocumentId>| {
            let all = state.index.iter().flat_map(|it| &it.documents);
            all.filter(|(id, _)| ids.contains(id))
                .map(|(_, it)| it.clone())
                .collect()
        };
        Ok(groups.into_iter().map(group).collect())
    }

    async fn usage(&self, selection: UsageSelection) -> Result<Vec<UsageSum>> {
        let state = self.lock();
        let mut all: Vec<_> = state
            .index
            .iter()
            .flat_map(|it| it.spent.iter().map(|spent| (&it.chat.session, spent)))
            .collect();
        all.sort_by_key(|(_, it)| it.quarter);
        let mut seen = HashSet::new();
        all.retain(|(session, it)| {
            seen.insert(it.key)
                && selection.quarters.contains(&it.quarter.as_millis())
                && selection
                    .sessions
                    .as_ref()
                    .is_none_or(|wanted| wanted.contains(session))
        });
        let sum = |(session, it): (&SessionUri, &Spending)| UsageSum {
            session: selection.by_session.then(|| session.clone()),
            project: state
                .index
                .iter()
                .find(|it| it.chat.session == *session)
                .and_then(|it| it.project.clone()),
            quarter: (!selection.by_session).then_some(it.quarter),
            model: it.model.clone(),
            tokens: it.tokens,
        };
        Ok(all.into_iter().map(sum).collect())
    }

    async fn release(&self) -> Result<()> {
        Ok(())
    }
}
