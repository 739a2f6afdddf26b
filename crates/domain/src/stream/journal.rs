//! The saved form of a running turn: an occasional snapshot, plus the actions since.

use super::reducer::apply_to_turn;
use super::{Action, InvalidAction};
use crate::Turn;

/// The last snapshot of a running turn, and later actions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Journal {
    /// The snapshot.
    pub base: Turn,
    /// The actions to apply to the snapshot.
    pub actions: Vec<Action>,
    /// The offset for the next read, valid until the snapshot changes. The first read is at 0.
    pub end: i64,
}

impl Journal {
    /// Applies the actions to the snapshot. The journal must have been read from offset 0.
    pub fn replay(&self) -> Result<Turn, InvalidAction> {
        let mut turn = self.base.clone();
        (self.actions.iter()).try_for_each(|action| apply_to_turn(&mut turn, action))?;
        Ok(turn)
    }

    /// Appends an action to unsaved `actions`. Consecutive deltas of one part are concatenated.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Message, PartId, TurnId};

    #[test]
    fn only_adjacent_deltas_of_one_part_are_joined() {
        let turn = |texts: [&str; 2]| {
            let mut turn = Turn::new(TurnId::new("t"), Message::user("Count"));
            for text in texts {
                turn.push_markdown(text);
            }
            turn
        };
        let mut journal = Journal {
            base: turn(["", ""]),
            actions: Vec::new(),
            end: 0,
        };
        for (part, content) in [("p0", "a"), ("p0", "b"), ("p1", "c"), ("p0", "d")] {
            let delta = Action::delta(TurnId::new("t"), PartId::new(part), content.into());
            Journal::push(&mut journal.actions, &delta);
        }
        assert_eq!(
            (journal.actions.len(), journal.replay()),
            (3, Ok(turn(["abd", "c"])))
        );
    }
}
