//! Updating the index from the catalog's change log, so that no write waits for indexing.

use chatalog_ports::{ChangePosition, RowChange};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::update::Update;
use super::{NewDocuments, Search};
use crate::store::is_broken;
use crate::{DataProblem, Error, Result};

/// How many sessions one update covers: enough for one segment of the index.
const BATCH_SIZE: usize = 256;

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
        loop {
            let written = match self.index.position().await? {
                Some(from) => self
                    .changes
                    .written(&from, BATCH_SIZE)
                    .await?
                    .map(|it| (from, it)),
                None => None,
            };
            // Without a position in this catalog's log, the index must be built again.
            let Some((from, (changes, to))) = written else {
                self.reset_index().await?;
                continue;
            };
            if from == to {
                return Ok(problems);
            }
            let update = Update::new(self, from, new_documents);
            let unread = self.read_sessions(&update, changes).await?;
            if update.finish(to).await? {
                problems.extend(unread);
            }
        }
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
