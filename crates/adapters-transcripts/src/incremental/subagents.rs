//! The subagents that started before a bookmark. A tail reads only those whose files have changed.

use std::collections::BTreeMap;
use std::hash::Hash;

use chatalog_domain::ChatId;
use serde::{Deserialize, Serialize};

use crate::build::{Facts, LineCounts};
use crate::digest::digest;

/// The subagents, by the digests of their chats' ids.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct EarlierSubagents(BTreeMap<u64, Earlier>);

/// A digest of the subagent's files, whether it can be read without the parent's earlier records, and
/// the lines that it added and removed. A tuple, because a session can have thousands.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Earlier(u64, bool, u64, u64);

pub(super) enum Status {
    New,
    Unchanged,
    Changed,
    ChangedAndDependent,
}

impl EarlierSubagents {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn has_chat(&self, chat: &ChatId) -> bool {
        self.0.contains_key(&digest(&Some(chat)))
    }

    pub(super) fn status(&self, id: &str, files: &impl Hash) -> Status {
        match self.0.get(&key(id)) {
            None => Status::New,
            Some(Earlier(known, ..)) if *known == digest(files) => Status::Unchanged,
            Some(Earlier(_, true, ..)) => Status::Changed,
            Some(_) => Status::ChangedAndDependent,
        }
    }

    /// The lines that the subagent had changed at the bookmark, or `None` if it is new.
    pub(super) fn lines(&self, id: &str) -> Option<LineCounts> {
        let Earlier(.., added, removed) = *self.0.get(&key(id))?;
        Some(LineCounts { added, removed })
    }

    pub(super) fn make_dependent(&mut self, id: &str) {
        self.0.entry(key(id)).and_modify(|it| it.1 = false);
    }

    pub(super) fn insert(
        &mut self,
        id: &str,
        files: &impl Hash,
        is_independent: bool,
        facts: &Facts,
    ) {
        let LineCounts { added, removed } = facts.changes.lines();
        self.0.insert(
            key(id),
            Earlier(digest(files), is_independent, added, removed),
        );
    }
}

fn key(id: &str) -> u64 {
    digest(&id.parse().and_then(|id| ChatId::subagent(&id)).ok())
}
