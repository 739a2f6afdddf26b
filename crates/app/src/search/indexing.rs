//! Updating the index from the catalog's change log, so that no write waits for indexing.

use chatalog_domain::search::Document;
use chatalog_domain::{Revision, StorageId, Timestamp, Title};
use chatalog_ports::{
    CatalogEntry, ChangePosition, IndexedSession, RowChange, StoreErrorKind, TurnScope,
};
use futures_util::{StreamExt, TryStreamExt, future, stream};

use super::{NewDocuments, Search};
use crate::store::is_broken;
use crate::{DataProblem, Error, Result};

/// A batch is large enough for one segment of the index, and small enough to hold its documents in
/// memory.
const BATCH_SIZE: usize = 256;

/// How many sessions are read at once.
const CONCURRENT_READS: usize = 2;

/// What was written between two positions of the change log.
struct Delta {
    from: ChangePosition,
    to: ChangePosition,
    sessions: Vec<IndexedSession>,
    problems: Vec<DataProblem>,
}

impl Search {
    /// Indexes what was written since the last update. Returns a problem for each unreadable chat.
    pub(crate) async fn update_index(
        &self,
        new_documents: &NewDocuments,
    ) -> Result<Vec<DataProblem>> {
        match self.follow_change_log(new_documents).await {
            Err(Error::Store(error)) if is_broken(error.kind()) => self.rebuild_index().await,
            followed => followed,
        }
    }

    pub(crate) async fn rebuild_index(&self) -> Result<Vec<DataProblem>> {
        self.reset_index().await?;
        self.follow_change_log(&NewDocuments::default()).await
    }

    async fn reset_index(&self) -> Result<()> {
        let start = ChangePosition {
            sequence: 0,
            ..self.changes.latest().await?
        };
        Ok(self.index.reset(start).await?)
    }

    async fn follow_change_log(&self, new_documents: &NewDocuments) -> Result<Vec<DataProblem>> {
        let index = &self.index;
        let mut problems = Vec::new();
        let mut next = None;
        loop {
            // The position is read again at the end, because a deletion may have moved it back.
            let delta = match (next.take(), index.position().await?) {
                (Some(delta), _) => Some(delta),
                (None, Some(position)) => self.read_delta(position, new_documents).await?,
                (None, None) => None,
            };
            let Some(Delta {
                from,
                to,
                sessions,
                problems: unread,
            }) = delta
            else {
                self.reset_index().await?;
                continue;
            };
            if from == to {
                return Ok(problems);
            }
            problems.extend(unread);
            // Read the next batch while this one is written to the index.
            let (written, ahead) = future::try_join(
                async { Ok(index.advance(from, to.clone(), sessions).await?) },
                self.read_delta(to.clone(), new_documents),
            )
            .await?;
            next = ahead.filter(|it| written && it.from != it.to);
        }
    }

    /// Returns `None` if the position belongs to another catalog.
    async fn read_delta(
        &self,
        from: ChangePosition,
        new_documents: &NewDocuments,
    ) -> Result<Option<Delta>> {
        let Some((changes, to)) = self.changes.written(&from, BATCH_SIZE).await? else {
            return Ok(None);
        };
        let reads: Vec<_> = changes
            .into_iter()
            .map(|change| {
                let known = match &change {
                    RowChange::Added(entry) => {
                        let added = new_documents.take(&entry.storage);
                        added.filter(|_| entry.revision == Revision(0))
                    }
                    _ => None,
                };
                self.indexed(change, known)
            })
            .collect();
        let read: Vec<_> = stream::iter(reads)
            .buffered(CONCURRENT_READS)
            .try_collect()
            .await?;
        let (sessions, problems): (_, Vec<_>) = read.into_iter().unzip();
        Ok(Some(Delta {
            from,
            to,
            sessions,
            problems: problems.concat(),
        }))
    }

    async fn indexed(
        &self,
        change: RowChange,
        known: Option<Vec<Document>>,
    ) -> Result<(IndexedSession, Vec<DataProblem>)> {
        let (session, modified_at, (documents, problems)) = match change {
            RowChange::Removed(session) => (session, Timestamp::default(), Default::default()),
            RowChange::Added(entry) | RowChange::Changed(entry) => {
                let read = match known {
                    Some(documents) => (documents, Vec::new()),
                    None => self.read_session(&entry).await?,
                };
                (entry.envelope.session, entry.envelope.modified_at, read)
            }
        };
        let indexed = IndexedSession {
            session,
            modified_at,
            documents,
        };
        Ok((indexed, problems))
    }

    /// Reads the documents of all chats of a session, with a problem for each unreadable chat.
    async fn read_session(
        &self,
        entry: &CatalogEntry,
    ) -> Result<(Vec<Document>, Vec<DataProblem>)> {
        let mut documents = Vec::new();
        let mut problems = Vec::new();
        let title = entry.cached().and_then(|payload| payload.title);
        let session = &entry.envelope.session;
        let further = self.store.chat_list(session).await?.into_visible(session);
        let further = further.into_iter().map(|chat| (chat.storage, None));
        for (storage, title) in [(entry.storage.clone(), title)].into_iter().chain(further) {
            match self.documents(storage, title).await {
                Ok(read) => documents.extend(read),
                Err(Error::Store(error)) if error.kind() == StoreErrorKind::Busy => {
                    return Err(error.into());
                }
                // Skip the chat. Repairing or deleting it is a write, which indexes the session
                // again.
                Err(error) => {
                    // This failure may be transient. Mark the row dirty, so that its repair causes
                    // a retry.
                    if matches!(&error, Error::Store(it) if it.kind() == StoreErrorKind::Unavailable)
                    {
                        self.catalog.raise_epoch(session).await?;
                    }
                    let cause = error.with_cause();
                    problems.push(DataProblem::of(
                        session,
                        format!("a chat is not searched: {cause}"),
                    ));
                }
            }
        }
        Ok((documents, problems))
    }

    async fn documents(&self, storage: StorageId, title: Option<Title>) -> Result<Vec<Document>> {
        let mut chat = self.chat_store.read(&storage, TurnScope::Current).await?;
        chat.record.entry.storage = storage;
        Ok(Document::of_chat(&chat.record, &chat.turns, title.as_ref()))
    }
}
