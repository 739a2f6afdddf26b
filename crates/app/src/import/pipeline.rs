//! Building, committing and indexing batches concurrently, so that the CPU does not wait for the
//! disk.

use std::cmp::Reverse;

use chatalog_domain::ProviderId;
use futures_util::future;
use tokio::sync::mpsc;

use super::{Import, Job};
use crate::Result;

/// A batch is large enough to share the cost of one fsync, and small enough to be listed soon, indexed
/// beside the next, and redone cheaply.
const BATCH_BYTES: u64 = 256 * SESSION_BYTES;

/// Batches shrink to this size at the end, because no other work overlaps with storing the last
/// batch.
const LAST_BATCH_BYTES: u64 = BATCH_BYTES / 4;

/// The least that a conversation counts for in a batch, since each needs a database.
const SESSION_BYTES: u64 = 192 << 10;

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
    let weight = |job: &Job| job.candidate.bytes.max(SESSION_BYTES);
    let mut left: u64 = plans.iter().flat_map(|(_, jobs)| jobs).map(weight).sum();
    let (mut batches, mut large) = (Vec::new(), Vec::new());
    for (provider, mut jobs) in plans {
        let own = jobs.extract_if(.., |job| job.candidate.bytes >= LARGE_BYTES);
        large.extend(own.map(|job| (provider.clone(), vec![job])));
        let mut jobs = jobs.into_iter().peekable();
        while jobs.peek().is_some() {
            let end = left.saturating_sub((left / 2).clamp(LAST_BATCH_BYTES, BATCH_BYTES));
            let mut batch = Vec::new();
            while let Some(job) = jobs.next_if(|_| left > end) {
                left -= weight(&job);
                batch.push(job);
            }
            // A large conversation at the end of its batch would leave the other cores idle.
            batch.sort_by_key(|job| Reverse(weight(job)));
            batches.push((provider.clone(), batch));
        }
    }
    large.sort_by_key(|(_, jobs)| jobs[0].candidate.bytes);
    batches.append(&mut large);
    batches
}

#[cfg(test)]
mod tests {
    use chatalog_ports::testing::MockTranscriptReader;
    use chatalog_ports::{Candidate, Fingerprint};

    use super::*;

    fn plan(provider: ProviderId, sizes: &[u64]) -> (ProviderId, Vec<Job>) {
        let job = |bytes: &u64| Job {
            candidate: Candidate {
                id: "a".parse().unwrap(),
                path: "a".into(),
                fingerprint: Fingerprint(0),
                bytes: *bytes,
                reader: Box::new(MockTranscriptReader::new()),
            },
            target: None,
            is_stale: false,
        };
        (provider, sizes.iter().map(job).collect())
    }

    #[test]
    fn batches_of_small_conversations_shrink_towards_the_end() {
        let batches = batches(vec![plan(ProviderId::claude(), &[0; 800])]);
        let lengths: Vec<_> = batches.iter().map(|(_, jobs)| jobs.len()).collect();
        assert_eq!(lengths, [256, 256, 144, 72, 64, 8]);
    }

    #[test]
    fn a_batch_has_one_provider_and_starts_with_its_largest_but_large_conversations_come_last() {
        let in_bytes = |sizes: &[u64]| sizes.iter().map(|it| it << 20).collect::<Vec<_>>();
        let batches = batches(vec![
            plan(ProviderId::claude(), &in_bytes(&[1, 90, 30, 2, 31, 5])),
            plan(ProviderId::codex(), &in_bytes(&[32, 3])),
        ]);
        let describe = |(provider, jobs): &(ProviderId, Vec<Job>)| {
            let sizes: Vec<_> = jobs.iter().map(|it| it.candidate.bytes >> 20).collect();
            format!("{provider} {sizes:?}")
        };
        let expected = [
            "claude [31, 30, 2, 1]",
            "claude [5]",
            "codex [3]",
            "codex [32]",
            "claude [90]",
        ];
        assert_eq!(batches.iter().map(describe).collect::<Vec<_>>(), expected);
    }
}
