//! Keeping the index in step with the catalog's change log, so that no write waits for it.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chatalog_domain::search::Document;
use chatalog_domain::{Revision, StorageId, Timestamp, Title};
use chatalog_ports::{ChangePosition, IndexedSession, RowChange, StoreErrorKind, TurnScope};
use futures_util::{StreamExt, TryStreamExt, future, stream};

use crate::deletion::is_broken;
use crate::{App, DataProblem, Error, Result};

/// Enough sessions for one segment of the index, and few enough to hold their words in memory.
const BATCH_SIZE: usize = 256;

/// Chats in work at once.
const CONCURRENT_READS: usize = 2;

/// The documents of sessions that were just created, by their databases, which saves reading those.
#[derive(Default)]
pub(crate) struct Fresh(Mutex<HashMap<StorageId, Vec<Document>>>);

impl Fresh {
    pub(crate) fn offer(&self, documents: impl Iterator<Item = (StorageId, Vec<Document>)>) {
        self.lock().extend(documents);
    }

    pub(crate) fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<StorageId, Vec<Document>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What was written between two positions of the change log.
struct Stretch {
    from: ChangePosition,
    to: ChangePosition,
    sessions: Vec<IndexedSession>,
    problems: Vec<DataProblem>,
}

impl App {
    /// Indexes what was written since the last time. Returns why some chats could not be read.
    pub(crate) async fn update_index(&self, fresh: &Fresh) -> Result<Vec<DataProblem>> {
        match self.follow_change_log(fresh).await {
            Err(Error::Store(error)) if is_broken(error.kind()) => self.rebuild_index().await,
            followed => followed,
        }
    }

    pub(crate) async fn rebuild_index(&self) -> Result<Vec<DataProblem>> {
        self.reset_index().await?;
        self.follow_change_log(&Fresh::default()).await
    }

    async fn reset_index(&self) -> Result<()> {
        let start = ChangePosition {
            sequence: 0,
            ..self.ports.changes.latest().await?
        };
        Ok(self.ports.search.reset(start).await?)
    }

    async fn follow_change_log(&self, fresh: &Fresh) -> Result<Vec<DataProblem>> {
        let (index, mut problems, mut next) = (&self.ports.search, Vec::new(), None);
        loop {
            // Asked anew at the end too: a deletion may have overtaken what was just written.
            let stretch = match (next.take(), index.position().await?) {
                (Some(stretch), _) => Some(stretch),
                (None, Some(position)) => self.stretch(position, fresh).await?,
                (None, None) => None,
            };
            let Some(Stretch {
                from,
                to,
                sessions,
                problems: unread,
            }) = stretch
            else {
                self.reset_index().await?;
                continue;
            };
            if from == to {
                return Ok(problems);
            }
            problems.extend(unread);
            // While one core writes the index, the other reads on.
            let (written, ahead) = future::try_join(
                async { Ok(index.advance(from, to.clone(), sessions).await?) },
                self.stretch(to.clone(), fresh),
            )
            .await?;
            next = ahead.filter(|it| written && it.from != it.to);
        }
    }

    /// `None` if the position is of another catalog.
    async fn stretch(&self, from: ChangePosition, fresh: &Fresh) -> Result<Option<Stretch>> {
        let Some((changes, to)) = self.ports.changes.written(&from, BATCH_SIZE).await? else {
            return Ok(None);
        };
        let reads: Vec<_> = changes
            .into_iter()
            .map(|change| {
                let known = match &change {
                    RowChange::Added(entry) => {
                        let offered = fresh.lock().remove(&entry.storage);
                        offered.filter(|_| entry.revision == Revision(0))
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
        Ok(Some(Stretch {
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
        let (mut documents, mut problems) = (Vec::new(), Vec::new());
        let entry = match change {
            RowChange::Added(entry) | RowChange::Changed(entry) => entry,
            RowChange::Removed(session) => {
                return Ok((
                    IndexedSession {
                        session,
                        modified_at: Timestamp::default(),
                        documents,
                    },
                    problems,
                ));
            }
        };
        if let Some(documents) = known {
            let (session, modified_at) = (entry.envelope.session, entry.envelope.modified_at);
            return Ok((
                IndexedSession {
                    session,
                    modified_at,
                    documents,
                },
                problems,
            ));
        }
        let title = entry.cached().and_then(|payload| payload.title);
        let (session, modified_at) = (entry.envelope.session, entry.envelope.modified_at);
        let further = self
            .ports
            .membership
            .chats(&session)
            .await?
            .into_visible(&session);
        let further = further.into_iter().map(|chat| (chat.storage, None));
        for (storage, title) in [(entry.storage, title)].into_iter().chain(further) {
            match self.documents(storage, title).await {
                Ok(read) => documents.extend(read),
                Err(Error::Store(error)) if error.kind() == StoreErrorKind::Busy => {
                    return Err(error.into());
                }
                // A repair or a deletion is a write, after which the session is read again.
                Err(error) => {
                    // This can pass by itself, and then the repair of a dirty row is that write.
                    if matches!(&error, Error::Store(it) if it.kind() == StoreErrorKind::Unavailable)
                    {
                        self.ports.catalog.raise_epoch(&session).await?;
                    }
                    let cause = error.with_cause();
                    problems.push(DataProblem::of(
                        &session,
                        format!("a chat is not searched: {cause}"),
                    ));
                }
            }
        }
        Ok((
            IndexedSession {
                session,
                modified_at,
                documents,
            },
            problems,
        ))
    }

    async fn documents(&self, storage: StorageId, title: Option<Title>) -> Result<Vec<Document>> {
        let mut chat = self.ports.chats.read(&storage, TurnScope::Current).await?;
        chat.record.entry.storage = storage;
        Ok(Document::of_chat(&chat.record, &chat.turns, title.as_ref()))
    }
}
