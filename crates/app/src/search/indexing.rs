//! Updating the index from the catalog's change log, so that no write waits for indexing.

use chatalog_ports::{ChangePosition, RowChange};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::update::Update;
use super::{NewDocuments, Search};
use crate::store::is_broken;
use crate::{DataProblem, Error, Result};

/// How many sessions one update covers: enough for one segment of the index.
const BATCH_SIZE: usize = 256;

/// How many sessions a search as typed waits for.
const BRIEF_BATCH_SIZE: usize = 16;

/// How many sessions are read at once.
const CONCURRENT_READS: usize = 2;

/// The sessions that were written between two positions.
struct Batch {
    from: ChangePosition,
    changes: Vec<RowChange>,
    to: ChangePosition,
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

    /// Keeps machines that start together from each emptying the index that another is about to read.
    async fn create_shared_index(&self) -> Result<()> {
        if let Some(shared) = &self.shared
            && self.index.position().await?.is_none()
        {
            let _turn = shared.take_indexing_turn().await;
            if self.index.position().await?.is_none() {
                self.reset_index().await?;
            }
        }
        Ok(())
    }

    async fn follow_change_log(&self, new_documents: &NewDocuments) -> Result<Vec<DataProblem>> {
        self.create_shared_index().await?;
        let (mut problems, mut goal) = (Vec::new(), None);
        while let Some(mut batch) = self.next_batch(BATCH_SIZE, &mut goal).await? {
            let _turn;
            if let Some(shared) = &self.shared {
                // Otherwise every machine would read the same chats, and all but one in vain.
                _turn = shared.take_indexing_turn().await;
                match self.next_batch(BATCH_SIZE, &mut goal).await? {
                    Some(left) => batch = left,
                    None => break,
                }
            }
            problems.extend(self.index_batch(batch, new_documents).await?);
        }
        Ok(problems)
    }

    /// Indexes a few of the sessions that were written. Returns whether that was all of them.
    pub(super) async fn update_briefly(&self, problems: &mut Vec<DataProblem>) -> Result<bool> {
        self.create_shared_index().await?;
        let Some(batch) = self.next_batch(BRIEF_BATCH_SIZE, &mut None).await? else {
            return Ok(true);
        };
        let is_all = batch.changes.len() < BRIEF_BATCH_SIZE;
        problems.extend(self.index_batch(batch, &NewDocuments::default()).await?);
        Ok(is_all)
    }

    /// The next sessions to index, or `None` if the index is current.
    ///
    /// `goal` becomes the end of the log when that is first seen. The index counts as current there, since
    /// the writers of a busy store may never pause.
    async fn next_batch(
        &self,
        limit: usize,
        goal: &mut Option<ChangePosition>,
    ) -> Result<Option<Batch>> {
        let written = match self.index.position().await? {
            Some(from) => self
                .changes
                .written(&from, limit)
                .await?
                .map(|it| (from, it)),
            None => None,
        };
        // Without a position in this catalog's log, the index must be built again.
        let Some((from, (changes, to))) = written else {
            self.reset_index().await?;
            return Box::pin(self.next_batch(limit, goal)).await;
        };
        let is_reached =
            |goal: &ChangePosition| goal.catalog == from.catalog && goal.sequence <= from.sequence;
        if from == to || goal.as_ref().is_some_and(is_reached) {
            return Ok(None);
        }
        if changes.len() < limit {
            goal.get_or_insert_with(|| to.clone());
        }
        Ok(Some(Batch { from, changes, to }))
    }

    async fn index_batch(
        &self,
        batch: Batch,
        new_documents: &NewDocuments,
    ) -> Result<Vec<DataProblem>> {
        let update = Update::new(self, batch.from, new_documents);
        let unread = self.read_sessions(&update, batch.changes).await?;
        Ok(if update.finish(batch.to).await? {
            unread
        } else {
            Vec::new()
        })
    }

    async fn read_sessions(
        &self,
        update: &Update<'_>,
        changes: Vec<RowChange>,
    ) -> Result<Vec<DataProblem>> {
        let session = |change: &RowChange| match change {
            RowChange::Removed(session) => session.clone(),
            RowChange::Added(entry) | RowChange::Changed(entry) => entry.envelope.session.clone(),
        };
        let indexed = self
            .index
            .progress(changes.iter().map(session).collect())
            .await?;
        let reads = changes
            .into_iter()
            .zip(indexed)
            .map(|(change, chats)| update.session(change, chats));
        let reads = stream::iter(reads.collect::<Vec<_>>());
        reads.buffered(CONCURRENT_READS).try_concat().await
    }
}
