//! The records that a forked subagent copies from its parent's transcript.

use std::collections::HashSet;

use crate::digest::digest;
use crate::json::Object;

/// Digests of the messages in a session's main transcript.
#[derive(Default)]
pub(super) struct ParentRecords(HashSet<u64>);

impl ParentRecords {
    pub(super) fn add(&mut self, record: &Object<'_>) {
        self.0.extend(keys(record).chain(prompt_key(record)));
    }

    /// Whether the record is a copy. Until the subagent `has_responded`, a prompt also matches by
    /// its text alone.
    pub(super) fn includes(&self, record: &Object<'_>, has_responded: bool) -> bool {
        let by_words = (!has_responded).then(|| prompt_key(record)).flatten();
        (keys(record).chain(by_words)).any(|key| self.0.contains(&key))
    }
}

/// The digests that identify a copy. A copy keeps the record's uuid, or at least the response's id.
/// A gateway can give all responses the same id, so the digests include other fields too.
fn keys(record: &Object<'_>) -> impl Iterator<Item = u64> {
    let message = record.object("message");
    let content = message.get("content");
    let response = message.text("id");
    let by_uuid = record.text("uuid").and_then(|uuid| match &response {
        Some(response) => Some(digest(&(uuid, response, record.get("timestamp").raw()))),
        None => (record.str("type") == "user").then(|| digest(&(uuid, content.raw()))),
    });
    let input = message.object("usage").count("input_tokens");
    let by_response = response.map(|id| digest(&(id, input, content.raw())));
    by_uuid.into_iter().chain(by_response)
}

fn prompt_key(record: &Object<'_>) -> Option<u64> {
    let is_prompt = record.str("type") == "user" && !record.has("toolUseResult");
    is_prompt.then(|| digest(record.object("message").get("content").raw()))
}
