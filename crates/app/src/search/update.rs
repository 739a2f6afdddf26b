//! One update of the index, which reads only the chats and turns that have changed.

use std::collections::HashMap;

use chatalog_domain::{
    FolderUri, Revision, SessionPayload, SessionUri, StorageId, Title, TurnOffset,
};
use chatalog_ports::{
    CatalogEntry, ChangePosition, Fingerprint, IndexPage, IndexProgress, IndexUpdate, IndexedChat,
    RowChange, StoreError, StoreErrorKind,
};
use tokio::sync::Mutex;

use super::chat_reader::{ChatReader, IndexingError};
use super::{NewDocuments, Search, new_documents, unsearched_chat};
use crate::{DataProblem, Result};

/// How much text is collected before it is written.
const PENDING_BYTES: usize = 8 << 20;

type Indexed = HashMap<StorageId, IndexProgress>;

/// Collects changes to the index, and writes them whenever they grow large.
pub(super) struct Update<'a> {
    search: &'a Search,
    from: ChangePosition,
    new_documents: &'a NewDocuments,
    pending: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    update: IndexUpdate,
    bytes: usize,
    /// Whether another process has changed the index, so that this update must start again.
    is_outdated: bool,
}

impl<'a> Update<'a> {
    pub(super) fn new(
        search: &'a Search,
        from: ChangePosition,
        new_documents: &'a NewDocuments,
    ) -> Self {
        Self {
            search,
            from,
            new_documents,
            pending: Mutex::default(),
        }
    }

    /// Updates a session, whose `indexed` chats the index has. Returns a problem for each unreadable chat.
    pub(super) async fn session(
        &self,
        change: RowChange,
        mut indexed: Indexed,
    ) -> Result<Vec<DataProblem>> {
        let (session, problems) = match change {
            RowChange::Removed(session) => (session, Vec::new()),
            RowChange::Added(entry) | RowChange::Changed(entry) => {
                if !indexed.is_empty() {
                    let time = (entry.envelope.session.clone(), entry.envelope.modified_at);
                    self.pending.lock().await.update.times.push(time);
                }
                let payload = entry.cached();
                let problems = self.chats(&entry, payload.as_ref(), &mut indexed).await?;
                let project =
                    payload.and_then(|it| it.working_directories.first().map(FolderUri::name));
                self.pending
                    .lock()
                    .await
                    .update
                    .projects
                    .push((entry.envelope.session.clone(), project));
                (entry.envelope.session, problems)
            }
        };
        let gone = indexed.into_keys().map(|storage| IndexedChat {
            session: session.clone(),
            storage,
        });
        self.pending.lock().await.update.removed.extend(gone);
        Ok(problems)
    }

    /// Writes the rest, and moves the index on. Returns `false` if another process got there first.
    pub(super) async fn finish(self, to: ChangePosition) -> Result<bool> {
        let pending = self.pending.into_inner();
        Ok(!pending.is_outdated
            && self
                .search
                .index
                .advance(self.from, to, in_order(pending.update))
                .await?)
    }

    /// Updates the session's chats, and takes those that stay in the index out of `indexed`.
    async fn chats(
        &self,
        entry: &CatalogEntry,
        payload: Option<&SessionPayload>,
        indexed: &mut Indexed,
    ) -> Result<Vec<DataProblem>> {
        let session = &entry.envelope.session;
        let others = payload
            .filter(|_| !entry.dirty)
            .map(|it| Fingerprint(it.other_writes.into()));
        let mut further = Vec::new();
        if others.is_some() && indexed.get(&entry.storage).and_then(|it| it.fingerprint) == others {
            indexed.retain(|storage, _| *storage == entry.storage);
        } else {
            further = self.further_chats(session).await?;
        }
        let has_others = !further.is_empty()
            || indexed
                .get(&entry.storage)
                .is_some_and(|it| it.fingerprint.is_some());
        let is_untouched = |it: &CatalogEntry| it.revision == Revision(0) && !it.dirty;
        // The fingerprints belong to the imported chats only if no write began before they were taken.
        let is_as_imported = is_untouched(entry)
            && (further.is_empty()
                || self
                    .search
                    .store
                    .find_entry(session)
                    .await?
                    .is_some_and(|it| is_untouched(&it)));

        let mut problems = Vec::new();
        for (storage, fingerprint) in [(entry.storage.clone(), None)].into_iter().chain(further) {
            let expected = indexed.get(&storage).copied();
            let progress = IndexProgress {
                revision: 0,
                fingerprint,
                rest: None,
            };
            let is_current = |it: IndexProgress| it.fingerprint == fingerprint && it.rest.is_none();
            let imported = self.new_documents.take(&storage).filter(|_| is_as_imported);
            let page = IndexPage {
                chat: IndexedChat {
                    session: session.clone(),
                    storage: storage.clone(),
                },
                modified_at: entry.envelope.modified_at,
                expected,
                progress,
                start: Some(TurnOffset::default()),
                documents: Vec::new(),
                spent: Vec::new(),
                rewound: None,
            };
            let read = match imported {
                Some((documents, all)) => {
                    let (spent, rewound) = all.into_iter().partition(|it| it.position.is_some());
                    self.add(IndexPage {
                        documents,
                        spent,
                        rewound: Some(rewound),
                        ..page
                    })
                    .await
                    .map(Ok)?
                }
                None if fingerprint.is_some() && expected.is_some_and(is_current) => Ok(()),
                None => {
                    let title = payload
                        .filter(|_| storage == entry.storage)
                        .and_then(|it| it.title.clone());
                    match self.read_chat(page, title).await {
                        Err(IndexingError::Chat(error)) => Err(error),
                        Err(IndexingError::Index(error)) => return Err(error),
                        Ok(()) => Ok(()),
                    }
                }
            };
            match read {
                Ok(()) => drop(indexed.remove(&storage)),
                Err(error) => problems.push(self.skip_chat(session, error).await?),
            }
        }
        if let Some(others) = others.filter(|_| has_others && problems.is_empty()) {
            let chat = IndexedChat {
                session: session.clone(),
                storage: entry.storage.clone(),
            };
            self.pending
                .lock()
                .await
                .update
                .fingerprints
                .push((chat, others));
        }
        Ok(problems)
    }

    /// The databases of the peers and subagents, with their fingerprints.
    async fn further_chats(
        &self,
        session: &SessionUri,
    ) -> Result<Vec<(StorageId, Option<Fingerprint>)>> {
        let chats = self
            .search
            .store
            .chat_list(session)
            .await?
            .into_visible(session);
        if chats.is_empty() {
            return Ok(Vec::new());
        }
        let groups = chats.iter().map(|it| vec![it.storage.clone()]).collect();
        let fingerprints = self.search.session_store.fingerprints(groups).await?;
        Ok(chats
            .into_iter()
            .map(|it| it.storage)
            .zip(fingerprints.into_iter().map(Some))
            .collect())
    }

    async fn read_chat(&self, page: IndexPage, title: Option<Title>) -> Result<(), IndexingError> {
        let mut reader = ChatReader::open(self.search, page, title).await?;
        while let Some(page) = reader.next_page().await? {
            self.add(page).await?;
        }
        Ok(())
    }

    /// Reports an unreadable chat. Repairing or deleting it is a write, which indexes the session again.
    async fn skip_chat(&self, session: &SessionUri, error: StoreError) -> Result<DataProblem> {
        match error.kind() {
            StoreErrorKind::Busy | StoreErrorKind::Unreachable => return Err(error.into()),
            // This failure may be transient. Mark the row dirty, so that its repair causes a retry.
            StoreErrorKind::Unavailable | StoreErrorKind::OutOfMemory => {
                self.search.catalog.raise_epoch(session).await?;
            }
            _ => {}
        }
        Ok(unsearched_chat(session, error))
    }

    async fn add(&self, page: IndexPage) -> Result<()> {
        let mut pending = self.pending.lock().await;
        pending.bytes += new_documents::size(&page.documents);
        // An update holds one page of a chat, so a page with a successor is written at once.
        let is_due = pending.bytes >= PENDING_BYTES || page.progress.rest.is_some();
        pending.update.pages.push(page);
        if is_due {
            let Pending {
                update,
                is_outdated,
                ..
            } = std::mem::take(&mut *pending);
            let (from, to) = (self.from.clone(), self.from.clone());
            pending.is_outdated = is_outdated
                || !self
                    .search
                    .index
                    .advance(from, to, in_order(update))
                    .await?;
        }
        Ok(())
    }
}

/// Sessions are read concurrently, but the order of their pages decides whose copy of a model call counts.
fn in_order(mut update: IndexUpdate) -> IndexUpdate {
    update
        .pages
        .sort_by_key(|it| (it.modified_at, it.chat.session.clone()));
    update
}
