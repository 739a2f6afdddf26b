//! Grouping items into turns.

use super::item::Item;
use crate::{Message, MessageOrigin, ResponsePart, Timestamp, ToolCall, Turn, TurnId, TurnState};

/// Each item comes with the id of a turn that starts with it, and with the time when it was stored.
pub(super) fn build(items: impl Iterator<Item = (TurnId, Timestamp, Item)>) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for (id, at, item) in items {
        let message = match &item {
            Item::Prompt(message) => Some(message.clone()),
            _ if turns.is_empty() => Some(Message::new(MessageOrigin::SystemNotification, "")),
            _ => None,
        };
        if let Some(message) = message {
            turns.last_mut().into_iter().for_each(end);
            let mut turn = Turn::new(id, message);
            turn.started_at = Some(at);
            turns.push(turn);
        }
        if let Some(turn) = turns.last_mut() {
            add(turn, at, item);
        }
    }
    turns
}

fn add(turn: &mut Turn, at: Timestamp, item: Item) {
    let is_answer = matches!(item, Item::Answer { .. });
    match item {
        Item::Prompt(_) => {}
        Item::Answer { text, .. } => turn.push_markdown(text),
        Item::Reasoning { text, .. } if text.is_empty() => {}
        Item::Reasoning { text, .. } => turn.push_reasoning(text),
        Item::Call(call) => turn.push_tool_call(*call),
        Item::Output(output) => finish_call(turn, *output),
        // These can come long after the answer, and do not reopen the turn.
        Item::Compaction { .. } => {
            return notify(turn, "The conversation was compacted".to_owned());
        }
        Item::Notice(text) => return notify(turn, text),
    }
    turn.duration = turn
        .started_at
        .and_then(|it| at.since(it).as_millis().try_into().ok());
    turn.state = if is_answer && !has_open_call(turn) {
        TurnState::Complete
    } else {
        TurnState::InProgress
    };
}

fn notify(turn: &mut Turn, text: String) {
    turn.response_parts.push(ResponsePart::notice(text));
}

fn finish_call(turn: &mut Turn, output: ToolCall) {
    let is_open = |it: &&mut ToolCall| it.tool_call_id == output.tool_call_id && it.is_running();
    let Some(call) = turn.tool_calls_mut().rfind(is_open) else {
        return turn.push_tool_call(output);
    };
    call.complete(!output.has_failed());
    call.content = output.content;
}

/// A run can also end with a tool's output, which shows only when the next prompt comes.
fn end(turn: &mut Turn) {
    if !turn.response_parts.is_empty() && !has_open_call(turn) {
        turn.state = TurnState::Complete;
    }
    turn.close();
}

fn has_open_call(turn: &Turn) -> bool {
    turn.tool_calls().any(ToolCall::is_running)
}
