//! A running turn as it is saved: written whole now and then, with only its actions in between.

use crate::stream::{Action, InvalidAction};
use crate::{Activity, Chat, ChatRecord, StoredTurn, Turn, TurnState};

/// A running turn as it was last written whole, and actions that came after that.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Journal {
    /// The turn.
    pub base: Turn,
    /// The actions.
    pub actions: Vec<Action>,
    /// Where to go on reading, for as long as the base stays the same. Reading starts at 0.
    pub end: i64,
}

impl Journal {
    /// The turn after the actions, which must have been read from the start.
    pub fn replay(&self, chat: &ChatRecord) -> Result<Turn, InvalidAction> {
        let mut chat = Chat::at(chat.modified_at, chat.clone(), vec![self.base.clone()]);
        self.actions
            .iter()
            .try_for_each(|action| chat.apply(action))?;
        (chat.active_turn).ok_or_else(|| InvalidAction::TurnNotRunning(self.base.id.clone()))
    }

    /// Adds an action to some that are still to be saved. A delta joins the one before it.
    pub fn push(actions: &mut Vec<Action>, action: &Action) {
        use Action::{Delta, Reasoning};
        match (actions.last_mut(), action) {
            (
                Some(Delta {
                    part_id, content, ..
                }),
                Delta {
                    part_id: part,
                    content: more,
                    ..
                },
            )
            | (
                Some(Reasoning {
                    part_id, content, ..
                }),
                Reasoning {
                    part_id: part,
                    content: more,
                    ..
                },
            ) if part_id == part => content.push_str(more),
            _ => actions.push(action.clone()),
        }
    }
}

impl StoredTurn {
    /// Whether a process was recording the turn when it was last saved.
    pub fn is_live(&self) -> bool {
        self.recorded && self.turn.state == TurnState::InProgress
    }
}

impl Activity {
    /// Whether a turn is running, even if it waits for an answer.
    pub fn is_running(self) -> bool {
        matches!(self, Self::InProgress | Self::InputNeeded)
    }
}
