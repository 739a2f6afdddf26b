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
        let mut problems = Vec::new();
        while self
            .index_batch(new_documents, BATCH_SIZE, &mut problems)
            .await?
            > 0
        {}
        Ok(problems)
    }

    /// Indexes a few of the sessions that were written. Returns whether that was all of them.
    pub(super) async fn update_briefly(&self, problems: &mut Vec<DataProblem>) -> Result<bool> {
        Ok(self
            .index_batch(&NewDocuments::default(), BRIEF_BATCH_SIZE, problems)
            .await?
            < BRIEF_BATCH_SIZE)
    }

    /// Returns 0 if the index was current, and otherwise the number of sessions or at least 1.
    async fn index_batch(
        &self,
        new_documents: &NewDocuments,
        limit: usize,
        problems: &mut Vec<DataProblem>,
    ) -> Result<usize> {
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
            return Box::pin(self.index_batch(new_documents, limit, problems)).await;
        };
        if from == to {
            return Ok(0);
        }
        let (update, count) = (Update::new(self, from, new_documents), changes.len());
        let unread = self.read_sessions(&update, changes).await?;
        if update.finish(to).await? {
            problems.extend(unread);
        }
        Ok(count.max(1))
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
