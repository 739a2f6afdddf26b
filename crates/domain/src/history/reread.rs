//! Merging a turn that was read again with its stored copy.

use std::collections::{HashMap, VecDeque};

use crate::{ResponsePart, ToolCall, ToolCallId, ToolStatus, Turn, TurnState};

/// Adds to `read` the content that only `stored` has. `next_is_new` says whether a new turn follows
/// `read`.
pub(super) fn join(read: &mut Turn, stored: &Turn, next_is_new: bool) {
    if read.message.is_empty() {
        read.message.clone_from(&stored.message);
    }
    keep_results(read, stored);
    if !is_less_complete(read, stored, next_is_new) {
        return;
    }
    let mut joined = stored.clone();
    if read.ended_at() > stored.ended_at() {
        continue_with(&mut joined, read.clone());
        // The next import will merge `read` with `joined`, and must get the same result. Both now
        // end at the same time, so the recursion stops after this call.
        join(read, &joined, false);
    } else {
        *read = joined;
    }
}

/// Restores tool results that have shrunk or vanished, as when the file that held a result was
/// removed.
pub(super) fn keep_results(read: &mut Turn, stored: &Turn) {
    StoredResults::of([stored]).restore(read);
}

/// Stored tool calls by id. Calls that share an id are kept in order.
pub(super) struct StoredResults<'a>(HashMap<&'a ToolCallId, VecDeque<&'a ToolCall>>);

impl<'a> StoredResults<'a> {
    pub(super) fn of(turns: impl IntoIterator<Item = &'a Turn>) -> Self {
        let mut known = HashMap::<_, VecDeque<_>>::new();
        for call in turns.into_iter().flat_map(Turn::tool_calls) {
            known.entry(&call.tool_call_id).or_default().push_back(call);
        }
        Self(known)
    }

    /// Gives each call of `read` its stored result, if the stored result is longer.
    pub(super) fn restore(&mut self, read: &mut Turn) {
        for call in read.tool_calls_mut() {
            let Some(old) = (self.0.get_mut(&call.tool_call_id)).and_then(VecDeque::pop_front)
            else {
                continue;
            };
            let has_returned = |status: &ToolStatus| matches!(status, ToolStatus::Completed { .. });
            if has_returned(&old.status) && !has_returned(&call.status) {
                call.status = old.status.clone();
            }
            let new = std::mem::replace(&mut call.content, old.content.clone());
            call.keep_longer_result(new);
        }
    }
}

/// Appends the new end of `later`, a copy that has lost earlier content but ends later.
fn continue_with(turn: &mut Turn, mut later: Turn) {
    let is_known = |part: &_| {
        turn.response_parts
            .iter()
            .any(|old| is_same_part(old, part))
    };
    let known = later.response_parts.iter().rposition(is_known);
    for part in later.response_parts.drain(known.map_or(0, |at| at + 1)..) {
        push_part(turn, part);
    }
    (turn.state, turn.started_at) = (later.state, later.started_at);
    turn.duration = later.duration;
    if input_tokens(&later) > input_tokens(turn) {
        turn.usage = later.usage;
    }
    if turn.state != TurnState::InProgress {
        turn.close();
    }
}

/// Appends a part of another turn, with an id that is unique in `turn`.
pub(super) fn push_part(turn: &mut Turn, part: ResponsePart) {
    match part {
        ResponsePart::Markdown { content, .. } => turn.push_markdown(content),
        ResponsePart::Reasoning { content, .. } => turn.push_reasoning(content),
        other => turn.response_parts.push(other),
    }
}

/// Compares two parts without their ids, which are positional and shift when a part is lost.
pub(super) fn is_same_part(a: &ResponsePart, b: &ResponsePart) -> bool {
    use ResponsePart::{Markdown, Reasoning, ToolCall};
    match (a, b) {
        (Markdown { content: a, .. }, Markdown { content: b, .. })
        | (Reasoning { content: a, .. }, Reasoning { content: b, .. }) => a == b,
        (ToolCall { tool_call: a }, ToolCall { tool_call: b }) => a.tool_call_id == b.tool_call_id,
        _ => a == b,
    }
}

/// A notice at the end of a turn can turn out to be the next turn's message, so notices count only
/// if no new turn follows.
fn is_less_complete(read: &Turn, stored: &Turn, next_is_new: bool) -> bool {
    let notice = |part: &ResponsePart| match part {
        ResponsePart::SystemNotification { content, .. } if !next_is_new => content.len(),
        _ => 0,
    };
    let completeness = |turn: &Turn| {
        let ended = turn.state != TurnState::InProgress;
        let notices: usize = turn.response_parts.iter().map(notice).sum();
        (content_size(turn), ended, input_tokens(turn), notices)
    };
    completeness(read) < completeness(stored)
}

/// The size of the turn's text, reasoning and tool results.
fn content_size(turn: &Turn) -> usize {
    let part = |part: &ResponsePart| match part {
        ResponsePart::Markdown { content, .. } | ResponsePart::Reasoning { content, .. } => {
            non_whitespace(content).count()
        }
        ResponsePart::ToolCall { tool_call } => 1 + tool_call.result_size(),
        ResponsePart::Error { .. } => 1,
        ResponsePart::SystemNotification { .. } => 0,
    };
    turn.response_parts.iter().map(part).sum()
}

/// Used to compare texts, because whitespace can differ between two copies.
pub(super) fn non_whitespace(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|it| !it.is_ascii_whitespace())
}

fn input_tokens(turn: &Turn) -> Option<u64> {
    turn.usage.as_ref().map(|usage| usage.input_tokens)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Message, Timestamp, ToolCall, ToolCallId, ToolContent, TurnId};

    /// Parts that start with `=` are the results of calls, and the others are text.
    fn turn(parts: &[&str], duration: u64, state: TurnState) -> Turn {
        let mut turn = Turn::new(TurnId::new("t"), Message::user("Go"));
        for part in parts {
            if let Some(text) = part.strip_prefix('=').map(str::to_owned) {
                let mut call = ToolCall::running(ToolCallId::new("call"), "shell");
                call.content = vec![ToolContent::Text { text }];
                call.complete(true);
                turn.push_tool_call(call);
            } else {
                turn.push_markdown(*part);
            }
        }
        turn.started_at = Some(Timestamp::from_millis(0));
        (turn.duration, turn.state) = (Some(duration), state);
        turn
    }

    #[test]
    fn the_same_text_in_other_pieces_is_no_loss() {
        let whole = turn(&["One", "Two"], 2, TurnState::Complete);
        let mut read = whole.clone();
        join(
            &mut read,
            &turn(&["One\n\nTwo"], 1, TurnState::InProgress),
            false,
        );
        assert_eq!(read, whole);
    }

    #[test]
    fn a_turn_that_lost_something_still_gains_its_end() {
        let result = "=A long result";
        let remark = "A long remark";
        let stored = turn(&[remark, result], 1, TurnState::InProgress);
        let whole = turn(&[remark, result, "Done"], 2, TurnState::Complete);
        for parts in [&[remark, "=Cut", "Done"][..], &[result, "Done"], &["Done"]] {
            for stored in [&stored, &whole] {
                let mut read = turn(parts, 2, TurnState::Complete);
                join(&mut read, stored, false);
                assert_eq!(read, whole, "{parts:?}");
            }
        }
    }
}
