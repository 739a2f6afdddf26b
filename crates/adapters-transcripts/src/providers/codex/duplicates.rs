//! Distinguishes a record that was written twice from a new record with the same content.

use std::collections::HashSet;

use chatalog_domain::Timestamp;

use crate::digest::digest;
use crate::parse::lines::Record;

/// Detects duplicate records. An identical record with an ordinal is always a duplicate. Without an
/// ordinal, even an equal timestamp proves nothing, because a fork gives all copied records the
/// same time. Such a record is a duplicate only if it is also out of order, or directly follows its
/// twin in a file with reliable timestamps.
#[derive(Default)]
pub(super) struct DuplicateFilter {
    pub(super) has_rewritten_times: bool,
    seen: HashSet<u64>,
    previous: u64,
    /// The earliest and the latest time so far.
    times: Option<(Timestamp, Timestamp)>,
    /// Whether a record went back in time, and all records since then have been duplicates.
    is_replaying: bool,
    /// During a review, a digest of the latest payload. The reviewer's events are written twice.
    review: Option<u64>,
}

impl DuplicateFilter {
    pub(super) fn is_duplicate(&mut self, record: &Record<'_>, time: Option<Timestamp>) -> bool {
        let digest = digest(record.text);
        let is_known = !self.seen.insert(digest);
        let follows_itself = std::mem::replace(&mut self.previous, digest) == digest;
        let is_out_of_order = time.is_some_and(|time| {
            let (earliest, latest) = self.times.unwrap_or((time, time));
            self.times = Some((earliest, latest.max(time)));
            self.is_replaying = is_known && (self.is_replaying || time < latest);
            self.is_replaying || follows_itself && earliest < latest && !self.has_rewritten_times
        });
        is_known && (is_out_of_order || record.fields.has("ordinal"))
    }

    /// Whether the event is the second copy of a reviewer's event.
    pub(super) fn is_duplicate_event(&mut self, kind: &str, payload: &str) -> bool {
        self.review = match kind {
            "entered_review_mode" => Some(0),
            "exited_review_mode" | "task_complete" | "turn_aborted" => None,
            _ => self.review,
        };
        self.review.as_mut().is_some_and(|latest| {
            let digest = digest(payload);
            std::mem::replace(latest, digest) == digest
        })
    }
}
