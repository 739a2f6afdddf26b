//! Telling a record that was written twice from one that says the same again.

use std::collections::HashSet;

use chatalog_domain::Timestamp;

use crate::digest::digest;
use crate::parse::lines::Record;

/// With an ordinal, an equal record is a repeat. Without one, even its time proves nothing, since a
/// fork stamps all that it copies at once. It is then a repeat only if it is also out of order, or
/// follows itself in a file whose times can be trusted.
#[derive(Default)]
pub(super) struct Repeats {
    pub(super) is_restamped: bool,
    seen: HashSet<u64>,
    previous: u64,
    /// The earliest and the latest time so far.
    times: Option<(Timestamp, Timestamp)>,
    /// Whether the records since one from the past have all been repeats.
    is_replaying: bool,
    /// During a review, a digest of the latest payload. The reviewer's events are written twice.
    review: Option<u64>,
}

impl Repeats {
    pub(super) fn includes(&mut self, record: &Record<'_>, time: Option<Timestamp>) -> bool {
        let digest = digest(record.text);
        let is_known = !self.seen.insert(digest);
        let follows_itself = std::mem::replace(&mut self.previous, digest) == digest;
        let is_out_of_order = time.is_some_and(|time| {
            let (earliest, latest) = self.times.unwrap_or((time, time));
            self.times = Some((earliest, latest.max(time)));
            self.is_replaying = is_known && (self.is_replaying || time < latest);
            self.is_replaying || follows_itself && earliest < latest && !self.is_restamped
        });
        is_known && (is_out_of_order || record.fields.has("ordinal"))
    }

    /// Whether an event of this kind is the second copy of a reviewer's.
    pub(super) fn includes_event(&mut self, kind: &str, payload: &str) -> bool {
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
