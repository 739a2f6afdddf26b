//! Building, committing and indexing batches concurrently, so that the CPU does not wait for the
//! disk.

use chatalog_domain::ProviderId;
use futures_util::future;
use tokio::sync::mpsc;

use super::{Import, Job};
use crate::Result;
use crate::search::NewDocuments;

/// A batch is large enough to share the cost of one fsync, and small enough to be listed soon and
/// redone cheaply.
const BATCH_SIZE: usize = 256;

/// Batches shrink to this size at the end, because no other work overlaps with storing the last
/// batch.
const LAST_BATCH_SIZE: usize = 64;

impl Import<'_> {
    /// Runs the three stages. If a stage fails, the earlier stages stop, and the later stages
    /// finish the batches that they already have.
    pub(super) async fn store(&self, plans: Vec<(ProviderId, Vec<Job>)>) -> Result<()> {
        // No stage gets far ahead of the next, which bounds the memory.
        let (built, mut to_commit) = mpsc::channel(1);
        let (committed, mut to_index) = mpsc::channel(1);
        let documents = &NewDocuments::default();

        let building = async move {
            let mut left: usize = plans.iter().map(|(_, jobs)| jobs.len()).sum();
            for (provider, mut jobs) in plans {
                while !jobs.is_empty() {
                    let Ok(place) = built.reserve().await else {
                        return Ok(());
                    };
                    let size = (left / 2)
                        .clamp(LAST_BATCH_SIZE, BATCH_SIZE)
                        .min(jobs.len());
                    left -= size;
                    let next = jobs.drain(..size).collect();
                    place.send(self.build(&provider, next).await?);
                }
            }
            Ok(())
        };
        let committing = async move {
            while let Some(batch) = to_commit.recv().await {
                self.commit(batch, documents).await?;
                let _indexing_never_stops = committed.send(()).await;
            }
            Ok(())
        };
        let indexing = async move {
            while to_index.recv().await.is_some() {
                self.index(documents).await;
            }
        };
        let (built, committed, ()): (Result<()>, Result<()>, ()) =
            Box::pin(future::join3(building, committing, indexing)).await;
        committed.and(built)
    }
}
