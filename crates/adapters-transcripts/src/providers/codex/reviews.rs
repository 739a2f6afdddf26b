//! Finding the thread that requested a review, since the reviewer's rollout may not name it.

use chatalog_domain::Timestamp;

use super::source_files::RolloutFile;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::Verdict;

/// The longest gap between a thread entering review mode and its reviewer starting.
const MAX_GAP_MS: u64 = 5_000;
/// How many of the threads that were open at that time are searched, latest first.
const MAX_THREADS: usize = 16;

/// The id of the thread among `all` that entered review mode at about `start`.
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
    let mut latest = open.into_iter().rev().take(MAX_THREADS);
    let found = latest.find(|it| enters_review(it, start))?;
    Some(found.header.thread.clone())
}

fn enters_review(rollout: &RolloutFile, start: Timestamp) -> bool {
    let mut found = false;
    // Errors are ignored here, because they are reported when the thread itself is read.
    let _reported = lines::read(&rollout.file, &mut ReadProblems::default(), |record, _| {
        let gap = |time: Timestamp| time.as_millis().abs_diff(start.as_millis());
        let is_near = (record.fields.time("timestamp")).is_some_and(|it| gap(it) <= MAX_GAP_MS);
        found = is_near && record.fields.object("payload").str("type") == "entered_review_mode";
        if found { Verdict::Stop } else { Verdict::Used }
    });
    found
}
