//! One update of the index, which reads only the chats and turns that have changed.

use std::collections::HashMap;

use chatalog_domain::search::{Document, DocumentBuilder};
use chatalog_domain::{Revision, SessionUri, StorageId, Title, TurnOffset};
use chatalog_ports::{
    CatalogEntry, ChangePosition, Fingerprint, IndexPage, IndexProgress, IndexUpdate, IndexedChat,
    RowChange, StoreError, StoreErrorKind, TurnScope,
};
use tokio::sync::Mutex;

use super::{NewDocuments, Search, new_documents};
use crate::store::PAGE_BYTES;
use crate::{DataProblem, Error, Result};

/// How much of a chat is read to find the prompt that its title came from.
const TITLE_BYTES: usize = 256 << 10;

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
                let problems = self.chats(&entry, &mut indexed).await?;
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
                .advance(self.from, to, pending.update)
                .await?)
    }

    /// Updates the session's chats, and takes those that stay in the index out of `indexed`.
    async fn chats(&self, entry: &CatalogEntry, indexed: &mut Indexed) -> Result<Vec<DataProblem>> {
        let session = &entry.envelope.session;
        let further = self.further_chats(session).await?;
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
            };
            let read = match imported {
                Some(documents) => self.add(IndexPage { documents, ..page }).await.map(Ok)?,
                None if fingerprint.is_some() && expected.is_some_and(is_current) => Ok(()),
                None => {
                    let title = entry
                        .cached()
                        .filter(|_| storage == entry.storage)
                        .and_then(|it| it.title);
                    self.read_chat(page, title).await?
                }
            };
            match read {
                Ok(()) => drop(indexed.remove(&storage)),
                Err(error) => problems.push(self.skip_chat(session, error).await?),
            }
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

    /// Fills `page` and its successors from the chat's database. The inner error is that database's.
    async fn read_chat(
        &self,
        mut page: IndexPage,
        title: Option<Title>,
    ) -> Result<Result<(), StoreError>> {
        let (chats, storage) = (&self.search.chat_store, page.chat.storage.clone());
        let read = async {
            let (mut record, changes) = chats.changes(&storage).await?;
            if record.lacks_title_basis() {
                let first = TurnScope::From {
                    start: TurnOffset::default(),
                    bytes: TITLE_BYTES,
                    may_split: true,
                };
                record.recover_title_basis(&chats.read(&storage, first).await?.turns);
            }
            Ok((record, changes))
        };
        let (record, changes) = match read.await {
            Ok(read) => read,
            Err(error) => return Ok(Err(error)),
        };
        let titles = Vec::from_iter(Document::of_titles(&record, title.as_ref()));
        page.progress.revision = changes.revision();
        if let Some(old) = page.expected {
            page.start = match changes
                .since(old.revision)
                .into_iter()
                .chain(old.rest)
                .min()
            {
                Some(first) => Some(
                    self.search
                        .index
                        .document_start(page.chat.clone(), first)
                        .await?,
                ),
                None => None,
            };
        }
        let Some(mut start) = page.start else {
            return self
                .add(IndexPage {
                    documents: titles,
                    ..page
                })
                .await
                .map(Ok);
        };
        let mut builder = DocumentBuilder::new(record.entry.id, start);
        loop {
            let scope = TurnScope::From {
                start,
                bytes: PAGE_BYTES,
                may_split: true,
            };
            let read = match chats.read(&storage, scope).await {
                Ok(read) => read,
                Err(error) => return Ok(Err(error)),
            };
            let next = read.next_page(scope);
            builder.add(start, &read.turns);
            drop(read);
            let Some(next) = next else {
                let documents = [titles, builder.finish()].concat();
                return self.add(IndexPage { documents, ..page }).await.map(Ok);
            };
            let (mut documents, rest) = builder.take_finished();
            documents.extend_from_slice(&titles);
            let progress = IndexProgress {
                rest: Some(rest),
                ..page.progress
            };
            self.add(IndexPage {
                progress,
                documents,
                ..page.clone()
            })
            .await?;
            (page.expected, page.start) = (Some(progress), Some(rest));
            start = next;
        }
    }

    /// Reports an unreadable chat. Repairing or deleting it is a write, which indexes the session again.
    async fn skip_chat(&self, session: &SessionUri, error: StoreError) -> Result<DataProblem> {
        match error.kind() {
            StoreErrorKind::Busy => return Err(error.into()),
            // This failure may be transient. Mark the row dirty, so that its repair causes a retry.
            StoreErrorKind::Unavailable | StoreErrorKind::OutOfMemory => {
                self.search.catalog.raise_epoch(session).await?;
            }
            _ => {}
        }
        let cause = Error::from(error).with_cause();
        Ok(DataProblem::of(
            session,
            format!("a chat is not searched: {cause}"),
        ))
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
            pending.is_outdated =
                is_outdated || !self.search.index.advance(from, to, update).await?;
        }
        Ok(())
    }
}
