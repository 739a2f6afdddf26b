//! Building, committing and indexing batches concurrently, so that the CPU does not wait for the
//! disk.

use chatalog_domain::ProviderId;
use futures_util::future;
use tokio::sync::mpsc;

use super::{Import, Job};
use crate::Result;

/// A batch is large enough to share the cost of one fsync, and small enough to be listed soon and
/// redone cheaply.
const BATCH_SIZE: usize = 256;

/// Batches shrink to this size at the end, because no other work overlaps with storing the last
/// batch.
const LAST_BATCH_SIZE: usize = 64;

/// The size from which a conversation is imported alone.
const LARGE_BYTES: u64 = 32 << 20;

impl Import<'_> {
    /// Runs the three stages. If a stage fails, the earlier stages stop, and the later stages
    /// finish the batches that they already have.
    pub(super) async fn store(&self, plans: Vec<(ProviderId, Vec<Job>)>) -> Result<()> {
        // No stage gets far ahead of the next, which bounds the memory.
        let (built, mut to_commit) = mpsc::channel(1);
        let (committed, mut to_index) = mpsc::channel(1);

        let building = async move {
            for (provider, jobs) in batches(plans) {
                let Ok(place) = built.reserve().await else {
                    break;
                };
                place.send(self.build(&provider, jobs).await?);
            }
            Ok(())
        };
        let committing = async move {
            while let Some(batch) = to_commit.recv().await {
                self.commit(batch).await?;
                let _indexing_never_stops = committed.send(()).await;
            }
            Ok(())
        };
        let indexing = async move {
            while to_index.recv().await.is_some() {
                self.index().await;
            }
        };
        let (built, committed, ()): (Result<()>, Result<()>, ()) =
            Box::pin(future::join3(building, committing, indexing)).await;
        committed.and(built)
    }
}

/// Divides the jobs into batches. Large conversations come last, the smallest first and each on its
/// own, so that the others are stored even if the system kills the process for its memory.
fn batches(plans: Vec<(ProviderId, Vec<Job>)>) -> Vec<(ProviderId, Vec<Job>)> {
    let mut left: usize = plans.iter().map(|(_, jobs)| jobs.len()).sum();
    let (mut batches, mut large) = (Vec::new(), Vec::new());
    for (provider, mut jobs) in plans {
        let own = jobs.extract_if(.., |job| job.candidate.bytes >= LARGE_BYTES);
        large.extend(own.map(|job| (provider.clone(), vec![job])));
        while !jobs.is_empty() {
            let size = (left / 2)
                .clamp(LAST_BATCH_SIZE, BATCH_SIZE)
                .min(jobs.len());
            left -= size;
            batches.push((provider.clone(), jobs.drain(..size).collect()));
        }
    }
    large.sort_by_key(|(_, jobs)| jobs[0].candidate.bytes);
    batches.append(&mut large);
    batches
}
