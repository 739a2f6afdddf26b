//! The state that a read of a rollout needs to resume at a turn or at a checkpoint.

use std::collections::VecDeque;

use chatalog_domain::ToolContent;
use serde::{Deserialize, Serialize};

use super::entry::{BestChannels, Entry};
use crate::digest::digest;

/// What the output of a command says if the command goes on running.
const STILL_RUNNING: &str = "Process running with session ID";

/// A command that was killed is never reported as finished, so only this many are remembered.
const MAX_UNFINISHED: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ResumeState {
    pub(super) model: Option<String>,
    pub(super) total_tokens: Option<(u64, u64)>,
    /// A digest of the goal, which is written again whenever its status changes.
    pub(super) goal: Option<u64>,
    /// At a checkpoint, the best channels of its turn.
    pub(super) channels: Option<BestChannels>,
    /// Digests of the calls whose outcome is still to come, possibly in a later turn.
    unfinished: VecDeque<u64>,
}

impl ResumeState {
    /// Tracks the start or the end of a call.
    pub(super) fn note(&mut self, entry: &Entry) {
        let is_running = |it: &ToolContent| matches!(it, ToolContent::Text { text, .. } if text.contains(STILL_RUNNING));
        match entry {
            Entry::Call { id, .. } => {
                self.unfinished.push_front(digest(id));
                self.unfinished.truncate(MAX_UNFINISHED);
            }
            Entry::Output { content, .. } if content.iter().any(is_running) => {}
            Entry::Output { id, .. } | Entry::Outcome { id, .. } => {
                let finished = digest(id);
                self.unfinished.retain(|it| *it != finished);
            }
            _ => {}
        }
    }

    /// Whether the entry is the outcome of a call that was unfinished in this state.
    pub(super) fn is_finished_by(&self, entry: &Entry) -> bool {
        matches!(entry, Entry::Outcome { id, .. } if self.unfinished.contains(&digest(id)))
    }
}
