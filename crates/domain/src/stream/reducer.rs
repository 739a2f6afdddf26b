//! Applying actions to a chat. Actions that the protocol's own reducer ignores are errors here.

use super::Action;
use crate::{
    Activity, CancelReason, Chat, Confirmation, Meta, PartId, ResponsePart, ToolCall, ToolCallId,
    ToolContent, ToolStatus, Turn, TurnId, TurnState,
};

/// An action that is not valid in the chat's current state.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidAction {
    /// A turn cannot start while this turn is running.
    #[error("turn {0} is still running")]
    TurnRunning(TurnId),
    /// The new turn's id is already in use.
    #[error("the chat already has a turn {0}")]
    DuplicateTurn(TurnId),
    /// The action's turn is not the running turn.
    #[error("turn {0} is not running")]
    TurnNotRunning(TurnId),
    /// The new part's id is already in use.
    #[error("the turn already has a part {0}")]
    DuplicatePart(PartId),
    /// A delta refers to a part that is missing or of another kind.
    #[error("the turn has no part {0} of that kind")]
    UnknownPart(PartId),
    /// A call or an error cannot be added as a plain part.
    #[error("calls and errors have actions of their own")]
    WrongPartKind,
    /// The new call's id is already in use.
    #[error("the turn already has a call {0}")]
    DuplicateCall(ToolCallId),
    /// The action refers to a call that the turn does not have.
    #[error("the turn has no call {0}")]
    UnknownCall(ToolCallId),
    /// The action is not valid in the call's current state.
    #[error("call {0} is in no state for this action")]
    WrongCallState(ToolCallId),
}

impl Chat {
    /// Applies an action. On error, the chat is unchanged.
    pub fn apply(&mut self, action: &Action) -> Result<(), InvalidAction> {
        let id = action.turn_id();
        if let Action::TurnStarted {
            started_at,
            message,
            ..
        } = action
        {
            if let Some(running) = &self.active_turn {
                return Err(InvalidAction::TurnRunning(running.id.clone()));
            }
            if self.turns.iter().any(|turn| turn.id == *id) {
                return Err(InvalidAction::DuplicateTurn(id.clone()));
            }
            let mut turn = Turn::new(id.clone(), message.clone());
            turn.started_at = Some(*started_at);
            self.active_turn = Some(turn);
            self.queued_messages.retain(|queued| queued.id != *id);
            (self.activity, self.modified_at) = (Activity::InProgress, *started_at);
            return Ok(());
        }

        let turn = self.active_turn.as_mut().filter(|turn| turn.id == *id);
        let turn = turn.ok_or_else(|| InvalidAction::TurnNotRunning(id.clone()))?;
        apply_to_turn(turn, action)?;
        if action.ends_turn() {
            self.activity = Activity::after(Some(turn));
            self.modified_at = turn.ended_at().unwrap_or(self.modified_at);
            self.turns.extend(self.active_turn.take());
        } else if let Action::ToolCallReady { .. }
        | Action::ToolCallConfirmed { .. }
        | Action::ToolCallComplete { .. } = action
        {
            let waits = |call: &ToolCall| call.status == ToolStatus::PendingConfirmation;
            self.activity = if turn.tool_calls().any(waits) {
                Activity::InputNeeded
            } else {
                Activity::InProgress
            };
        }
        Ok(())
    }

    /// Replaces the output of a completed call in the running turn. Links to subagents are kept.
    #[doc(hidden)]
    pub fn replace_tool_output(&mut self, call: &ToolCallId, content: &[ToolContent]) {
        let mut calls = self.active_turn.iter_mut().flat_map(Turn::tool_calls_mut);
        if let Some(call) = calls.find(|it| it.tool_call_id == *call)
            && matches!(call.status, ToolStatus::Completed { .. })
        {
            (call.content).retain(|it| matches!(it, ToolContent::Subagent { .. }));
            call.content.splice(..0, content.iter().cloned());
        }
    }
}

pub(super) fn apply_to_turn(turn: &mut Turn, action: &Action) -> Result<(), InvalidAction> {
    match action {
        Action::TurnStarted { .. } => return Err(InvalidAction::TurnRunning(turn.id.clone())),
        Action::ResponsePart { part, .. } => add_part(turn, part)?,
        Action::Delta {
            part_id, content, ..
        }
        | Action::Reasoning {
            part_id, content, ..
        } => {
            // Search from the end: the part is almost always the last, even in a long turn.
            let mut parts = turn.response_parts.iter_mut().rev();
            let text = parts.find_map(|part| match (part, action) {
                (ResponsePart::Markdown { id, content, .. }, Action::Delta { .. })
                | (ResponsePart::Reasoning { id, content, .. }, Action::Reasoning { .. }) => {
                    (id == part_id).then_some(content)
                }
                _ => None,
            });
            let text = text.ok_or_else(|| InvalidAction::UnknownPart(part_id.clone()))?;
            text.push_str(content);
        }
        Action::ToolCallStart {
            tool_call_id,
            tool_name,
            display_name,
            ..
        } => {
            if turn.tool_calls().any(|it| it.tool_call_id == *tool_call_id) {
                return Err(InvalidAction::DuplicateCall(tool_call_id.clone()));
            }
            let partial_input = String::new();
            turn.push_tool_call(ToolCall {
                display_name: display_name.clone(),
                invocation_message: String::new(),
                status: ToolStatus::Streaming { partial_input },
                ..ToolCall::running(tool_call_id.clone(), tool_name)
            });
        }
        Action::ToolCallDelta { tool_call_id, .. }
        | Action::ToolCallReady { tool_call_id, .. }
        | Action::ToolCallConfirmed { tool_call_id, .. }
        | Action::ToolCallContentChanged { tool_call_id, .. }
        | Action::ToolCallComplete { tool_call_id, .. } => {
            let call = (turn.tool_calls_mut()).rfind(|it| it.tool_call_id == *tool_call_id);
            let call = call.ok_or_else(|| InvalidAction::UnknownCall(tool_call_id.clone()))?;
            apply_to_call(call, action)?;
        }
        Action::Meta {
            part_id,
            tool_call_id,
            meta,
            ..
        } => {
            meta_of(turn, part_id.as_ref(), tool_call_id.as_ref())?.merge(meta.clone());
        }
        Action::Usage { usage, .. } => turn.usage = Some(usage.clone()),
        Action::TurnComplete { duration, .. } => end(turn, TurnState::Complete, *duration),
        Action::TurnCancelled { duration, .. } => end(turn, TurnState::Cancelled, *duration),
        Action::Error { duration, part, .. } => {
            turn.fail(part.error.clone());
            end(turn, TurnState::Error, *duration);
        }
    }
    Ok(())
}

fn meta_of<'a>(
    turn: &'a mut Turn,
    part: Option<&PartId>,
    call: Option<&ToolCallId>,
) -> Result<&'a mut Meta, InvalidAction> {
    match (part, call) {
        (Some(id), _) => {
            let part = turn
                .response_parts
                .iter_mut()
                .rfind(|it| part_id(it) == Some(id));
            part.map(ResponsePart::meta_mut)
                .ok_or_else(|| InvalidAction::UnknownPart(id.clone()))
        }
        (None, Some(id)) => {
            let call = turn.tool_calls_mut().rfind(|it| it.tool_call_id == *id);
            call.map(|it| &mut it.meta)
                .ok_or_else(|| InvalidAction::UnknownCall(id.clone()))
        }
        (None, None) => Ok(&mut turn.meta),
    }
}

fn add_part(turn: &mut Turn, part: &ResponsePart) -> Result<(), InvalidAction> {
    if let ResponsePart::ToolCall { .. } | ResponsePart::Error { .. } = part {
        return Err(InvalidAction::WrongPartKind);
    }
    let mut ids = turn.response_parts.iter().filter_map(part_id);
    if let Some(id) = part_id(part).filter(|id| ids.any(|known| known == *id)) {
        return Err(InvalidAction::DuplicatePart(id.clone()));
    }
    turn.response_parts.push(part.clone());
    Ok(())
}

fn part_id(part: &ResponsePart) -> Option<&PartId> {
    match part {
        ResponsePart::Markdown { id, .. } | ResponsePart::Reasoning { id, .. } => Some(id),
        _ => None,
    }
}

fn apply_to_call(call: &mut ToolCall, action: &Action) -> Result<(), InvalidAction> {
    use ToolStatus::{Cancelled, Completed, PendingConfirmation, Running, Streaming};
    match (action, &mut call.status) {
        (Action::ToolCallDelta { content, .. }, Streaming { partial_input }) => {
            partial_input.push_str(content);
        }
        (
            Action::ToolCallReady {
                invocation_message,
                tool_input,
                confirmed,
                ..
            },
            Streaming { .. } | PendingConfirmation | Running { .. },
        ) => {
            call.invocation_message.clone_from(invocation_message);
            call.tool_input = tool_input.clone().or(call.tool_input.take());
            call.status = confirmed.map_or(PendingConfirmation, |confirmed| Running { confirmed });
            call.content.clear();
        }
        (
            Action::ToolCallConfirmed {
                approved: true,
                confirmed,
                ..
            },
            PendingConfirmation,
        ) => {
            let confirmed = confirmed.unwrap_or(Confirmation::NotNeeded);
            call.status = Running { confirmed };
        }
        (Action::ToolCallConfirmed { reason, .. }, PendingConfirmation) => {
            let reason = reason.unwrap_or(CancelReason::Denied);
            call.status = Cancelled { reason };
        }
        (Action::ToolCallContentChanged { content, .. }, Running { .. }) => {
            call.content.clone_from(content);
        }
        (
            Action::ToolCallComplete { result, .. },
            status @ (Running { .. } | PendingConfirmation),
        ) => {
            *status = Completed {
                success: result.success,
                past_tense_message: result.past_tense_message.clone(),
                confirmed: match status {
                    Running { confirmed } => *confirmed,
                    _ => Confirmation::NotNeeded,
                },
            };
            call.content.clone_from(&result.content);
        }
        _ => return Err(InvalidAction::WrongCallState(call.tool_call_id.clone())),
    }
    Ok(())
}

fn end(turn: &mut Turn, state: TurnState, duration: u64) {
    (turn.state, turn.duration) = (state, Some(duration));
    turn.close();
}
