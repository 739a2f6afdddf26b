//! Finding the thread that asked for a review, which the reviewer's own rollout may not name.

use chatalog_domain::Timestamp;

use super::source_files::RolloutFile;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::Verdict;

/// How far apart a thread enters its review mode and the reviewer starts.
const LONGEST_GAP_MS: u64 = 5_000;
/// How many of the threads that were open at that time are looked into, latest first.
const MOST_THREADS: usize = 16;

/// The id of the thread among `all` that entered its review mode at `start`.
pub(super) fn requester<'a>(
    start: Timestamp,
    all: impl Iterator<Item = &'a RolloutFile>,
) -> Option<String> {
    let was_open = |it: &&RolloutFile| {
        !it.header.is_subagent
            && it.header.started_at <= Some(start)
            && start <= it.file.modified_at()
    };
    let mut open: Vec<_> = all.filter(was_open).collect();
    open.sort_by_key(|it| it.header.started_at);
    let mut latest = open.into_iter().rev().take(MOST_THREADS);
    let found = latest.find(|it| enters_review(it, start))?;
    Some(found.header.thread.clone())
}

fn enters_review(rollout: &RolloutFile, start: Timestamp) -> bool {
    let mut found = false;
    // The thread's own reading reports a file that is damaged or cannot be opened.
    let _reported = lines::read(&rollout.file, &mut ReadProblems::default(), |record, _| {
        let gap = |time: Timestamp| time.as_millis().abs_diff(start.as_millis());
        let is_near = (record.fields.time("timestamp")).is_some_and(|it| gap(it) <= LONGEST_GAP_MS);
        found = is_near && record.fields.object("payload").str("type") == "entered_review_mode";
        if found { Verdict::Stop } else { Verdict::Used }
    });
    found
}
