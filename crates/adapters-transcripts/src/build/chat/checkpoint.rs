//! Stopping and continuing a chat in the middle of a turn.

use chatalog_domain::{Message, ResponsePart, Turn, TurnState};
use serde::{Deserialize, Serialize};

use super::ChatBuilder;
use crate::digest::digest;

/// A call without a result is unlikely to get one once this many parts have followed it.
const ABANDONED_AFTER_PARTS: usize = if cfg!(test) { 2 } else { 64 };

/// A running turn without its content, from which a later read can continue.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) turn: Turn,
    /// The number of parts so far.
    pub(crate) parts: u32,
    /// Digests of the ids of the calls that have no result.
    #[serde(default)]
    open_calls: Vec<u64>,
}

impl ChatBuilder {
    /// The current turn so far, unless a later event is likely to change one of its parts.
    pub(crate) fn checkpoint(&self) -> Option<Checkpoint> {
        let turn = &self.tree.nodes.last()?.turn;
        let open_calls = |parts: &[ResponsePart]| -> Vec<_> {
            let open = parts.iter().filter_map(|part| match part {
                ResponsePart::ToolCall { tool_call, .. } if tool_call.is_running() => {
                    Some(&tool_call.tool_call_id)
                }
                _ => None,
            });
            open.map(|id| digest(id.as_str())).collect()
        };
        let (old, recent) = turn.response_parts.split_at(
            turn.response_parts
                .len()
                .saturating_sub(ABANDONED_AFTER_PARTS),
        );
        let is_settled = self.tree.current == Some(self.tree.nodes.len() - 1)
            && self.pending.is_none()
            && self.injected.is_none()
            && open_calls(recent).is_empty();
        let parts = self.parts_of(self.tree.nodes.len() - 1);
        (is_settled && parts > 0).then(|| {
            let mut outline = Turn::new(turn.id.clone(), Message::new(turn.message.origin, ""));
            (outline.state, outline.started_at) = (turn.state, turn.started_at);
            (outline.duration, outline.usage) = (turn.duration, turn.usage.clone());
            outline.aliases.clone_from(&turn.aliases);
            Checkpoint {
                turn: outline,
                parts,
                open_calls: [open_calls(old), self.earlier_open_calls.clone()].concat(),
            }
        })
    }

    /// Starts the chat in the middle of a turn.
    pub(crate) fn continue_turn(
        &mut self,
        Checkpoint {
            turn,
            parts,
            open_calls,
        }: Checkpoint,
    ) {
        self.tree.unique_id(Some(turn.id.to_string()), None);
        self.tree.push(turn, false);
        (self.earlier_parts, self.earlier_open_calls) = (parts, open_calls);
    }

    /// Whether the continued turn has ended with calls before its checkpoint, which must be closed now.
    pub(super) fn has_calls_to_close(&self) -> bool {
        !self.earlier_open_calls.is_empty()
            && (self.tree.nodes.len() > 1 || self.state() != Some(TurnState::InProgress))
    }

    /// Whether the current turn was [continued](Self::continue_turn).
    pub(crate) fn is_continued(&self) -> bool {
        self.earlier_parts > 0 && self.tree.current == Some(0)
    }

    /// The number of parts of the turn at index `at`.
    pub(crate) fn parts_of(&self, at: usize) -> u32 {
        self.tree.nodes[at].parts() + if at == 0 { self.earlier_parts } else { 0 }
    }
}
