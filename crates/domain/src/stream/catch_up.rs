//! Expressing the difference between two versions of a chat's turns as actions.

use super::reducer::apply_to_turn;
use super::{Action, ErrorPart, ToolResult};
use crate::{
    CancelReason, Confirmation, ErrorInfo, ResponsePart, Timestamp, ToolCall, ToolStatus, Turn,
    TurnId, TurnState,
};

/// How to get from one list of turns to another.
#[derive(Debug, PartialEq, Eq)]
pub struct CatchUp {
    /// How many of the old turns stay. The others must be removed first.
    pub kept: usize,
    /// The actions to apply after that.
    pub actions: Vec<Action>,
}

/// Finds the actions that turn `old` into `new`. A turn without a start time gets `fallback`.
///
/// Actions cannot say everything that a stored turn can. They leave out the `meta` of turns and calls
/// and the output of cancelled calls, and give an error that did not end its turn as a notice.
pub fn catch_up(old: &[&Turn], new: &[&Turn], fallback: Timestamp) -> CatchUp {
    let pairs = old.iter().zip(new);
    let mut kept = pairs.take_while(|(old, new)| look_alike(old, new)).count();
    let mut actions = Vec::new();
    if let (Some(old), Some(new)) = (old.get(kept), new.get(kept))
        && let Some(continued) = continuation(old, new)
    {
        (actions, kept) = (continued, kept + 1);
    }
    for turn in new.iter().skip(kept) {
        actions.push(Action::TurnStarted {
            turn_id: turn.id.clone(),
            started_at: turn.started_at.unwrap_or(fallback),
            message: turn.message.clone(),
        });
        actions.extend(changes(
            &Turn::new(turn.id.clone(), turn.message.clone()),
            turn,
        ));
    }
    CatchUp { kept, actions }
}

fn look_alike(one: &Turn, other: &Turn) -> bool {
    (
        &one.id,
        one.state,
        &one.message,
        &one.usage,
        &one.response_parts,
    ) == (
        &other.id,
        other.state,
        &other.message,
        &other.usage,
        &other.response_parts,
    )
}

/// The actions that take a running turn to its later version, if there are any that do so exactly.
fn continuation(old: &Turn, new: &Turn) -> Option<Vec<Action>> {
    if old.state != TurnState::InProgress || old.id != new.id {
        return None;
    }
    let actions = changes(old, new);
    let mut result = old.clone();
    actions
        .iter()
        .try_for_each(|it| apply_to_turn(&mut result, it))
        .ok()?;
    look_alike(&result, new).then_some(actions)
}

fn changes(old: &Turn, new: &Turn) -> Vec<Action> {
    let turn_id = || new.id.clone();
    let (parts, error) = match new.response_parts.split_last() {
        Some((ResponsePart::Error { error, .. }, parts)) if new.state == TurnState::Error => {
            (parts, Some(error.clone()))
        }
        _ => (&new.response_parts[..], None),
    };
    let mut actions = Vec::new();
    for (position, part) in parts.iter().enumerate() {
        let before = old.response_parts.get(position);
        if before != Some(part) {
            actions.extend(part_changes(&new.id, before, part));
        }
    }
    if let Some(usage) = new.usage.clone().filter(|_| new.usage != old.usage) {
        actions.push(Action::Usage {
            turn_id: turn_id(),
            usage,
        });
    }
    let duration = new.duration.unwrap_or(0);
    actions.extend(match new.state {
        TurnState::InProgress => None,
        TurnState::Complete => Some(Action::TurnComplete {
            turn_id: turn_id(),
            duration,
        }),
        TurnState::Cancelled => Some(Action::TurnCancelled {
            turn_id: turn_id(),
            duration,
        }),
        TurnState::Error => {
            let error = error.unwrap_or_else(|| ErrorInfo::new("error", "The turn failed."));
            Some(Action::Error {
                turn_id: turn_id(),
                duration,
                part: ErrorPart { error },
            })
        }
    });
    actions
}

fn part_changes(turn: &TurnId, old: Option<&ResponsePart>, new: &ResponsePart) -> Vec<Action> {
    use ResponsePart::{Error, Markdown, Reasoning, ToolCall};
    let turn_id = turn.clone();
    let added = |old: &str, new: &str| new.strip_prefix(old).unwrap_or_default().to_owned();
    vec![match (old, new) {
        (Some(ToolCall { tool_call: old }), ToolCall { tool_call }) => {
            return call_changes(turn, Some(old), tool_call);
        }
        (_, ToolCall { tool_call }) => return call_changes(turn, None, tool_call),
        (Some(Markdown { content: old, .. }), Markdown { id, content, .. }) => Action::Delta {
            turn_id,
            part_id: id.clone(),
            content: added(old, content),
        },
        (Some(Reasoning { content: old, .. }), Reasoning { id, content, .. }) => {
            Action::Reasoning {
                turn_id,
                part_id: id.clone(),
                content: added(old, content),
            }
        }
        (_, Error { error, .. }) => Action::ResponsePart {
            turn_id,
            part: ResponsePart::notice(&error.message),
        },
        (_, part) => Action::ResponsePart {
            turn_id,
            part: part.clone(),
        },
    }]
}

fn call_changes(turn: &TurnId, old: Option<&ToolCall>, new: &ToolCall) -> Vec<Action> {
    use ToolStatus::{Cancelled, Completed, PendingConfirmation, Running, Streaming};
    let ids = || (turn.clone(), new.tool_call_id.clone());
    let (turn_id, tool_call_id) = ids();
    let mut actions = Vec::new();
    if old.is_none() {
        let (tool_name, display_name) = (new.tool_name.clone(), new.display_name.clone());
        actions.push(Action::ToolCallStart {
            turn_id,
            tool_call_id,
            tool_name,
            display_name,
        });
    }

    let (turn_id, tool_call_id) = ids();
    let confirmed = match new.status {
        Running { confirmed } | Completed { confirmed, .. } => Some(confirmed),
        Cancelled {
            reason: CancelReason::Skipped,
        } => Some(Confirmation::NotNeeded),
        _ => None,
    };
    let old_status = old.map(|it| &it.status);
    if let Streaming { partial_input } = &new.status {
        let known = match old_status {
            Some(Streaming { partial_input }) => partial_input.as_str(),
            _ => "",
        };
        let content = partial_input
            .strip_prefix(known)
            .unwrap_or_default()
            .to_owned();
        actions.push(Action::ToolCallDelta {
            turn_id,
            tool_call_id,
            content,
        });
    } else if matches!(old_status, None | Some(Streaming { .. })) {
        let (invocation_message, tool_input) =
            (new.invocation_message.clone(), new.tool_input.clone());
        actions.push(Action::ToolCallReady {
            turn_id,
            tool_call_id,
            invocation_message,
            tool_input,
            confirmed,
        });
    } else if old_status == Some(&PendingConfirmation)
        && matches!(new.status, Running { .. } | Completed { .. })
    {
        actions.push(Action::ToolCallConfirmed {
            turn_id,
            tool_call_id,
            approved: true,
            confirmed,
            reason: None,
        });
    }

    let ((turn_id, tool_call_id), content) = (ids(), new.content.clone());
    actions.extend(match &new.status {
        Running { .. } if !content.is_empty() => Some(Action::ToolCallContentChanged {
            turn_id,
            tool_call_id,
            content,
        }),
        Completed {
            success,
            past_tense_message,
            ..
        } => {
            let result = ToolResult {
                success: *success,
                past_tense_message: past_tense_message.clone(),
                content,
            };
            Some(Action::ToolCallComplete {
                turn_id,
                tool_call_id,
                result,
            })
        }
        Cancelled {
            reason: reason @ CancelReason::Denied,
        } => {
            let reason = Some(*reason);
            Some(Action::ToolCallConfirmed {
                turn_id,
                tool_call_id,
                approved: false,
                confirmed: None,
                reason,
            })
        }
        _ => None,
    });
    actions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Message, ToolCallId, ToolContent};

    fn call(id: &str, change: impl FnOnce(&mut ToolCall)) -> ToolCall {
        let mut call = ToolCall::running(ToolCallId::new(id), "shell");
        change(&mut call);
        call
    }

    /// Applies the result to `old`, checks that it gives `new`, and returns how many turns stayed.
    fn kept(old: &[&Turn], new: &[&Turn]) -> usize {
        let CatchUp { kept, actions } = catch_up(old, new, Timestamp::default());
        let mut turns: Vec<Turn> = old[..kept].iter().copied().cloned().collect();
        for action in actions {
            match action {
                Action::TurnStarted {
                    turn_id, message, ..
                } => turns.push(Turn::new(turn_id, message)),
                action => apply_to_turn(turns.last_mut().unwrap(), &action).unwrap(),
            }
        }
        assert_eq!(turns.len(), new.len());
        for (got, wanted) in turns.iter().zip(new) {
            assert!(look_alike(got, wanted), "{got:#?} is not {wanted:#?}");
        }
        kept
    }

    #[test]
    fn a_running_turn_is_continued_and_later_turns_are_played() {
        let mut old = Turn::new(TurnId::new("1"), Message::user("Go"));
        let mut new = old.clone();
        old.push_tool_call(call("asked", |it| {
            it.status = ToolStatus::PendingConfirmation;
        }));
        old.push_markdown("Hal");
        new.push_tool_call(call("asked", |it| {
            it.complete(true);
            it.content.push(ToolContent::text("out"));
        }));
        new.push_markdown("Half");
        new.push_reasoning("Hm");
        new.push_tool_call(call("denied", |it| it.cancel(CancelReason::Denied)));
        new.push_tool_call(call("skipped", |it| it.cancel(CancelReason::Skipped)));
        new.fail(ErrorInfo::new("limit", "No more"));
        let next = Turn::exchange(TurnId::new("2"), "Again", "Done");

        assert_eq!(kept(&[&old], &[&new, &next]), 1);
        assert_eq!(kept(&[], &[&new, &next]), 0);
    }

    #[test]
    fn a_turn_that_actions_cannot_change_is_played_again() {
        let first = Turn::exchange(TurnId::new("1"), "Go", "Done");
        let ended = Turn::exchange(TurnId::new("2"), "More", "Done");
        let mut running = ended.clone();
        running.state = TurnState::InProgress;
        let rewritten = Turn::exchange(TurnId::new("2"), "More", "Undone");

        assert_eq!(kept(&[&first, &ended], &[&first, &running]), 1);
        assert_eq!(kept(&[&first, &running], &[&first, &rewritten]), 1);
        assert_eq!(kept(&[&first, &ended], &[&first]), 1);
    }
}
