//! Distinguishing a turn that is recorded again from a new turn with the same id.
//!
//! A stream can be replayed, and a host may number its turns from 1 in each recording.

use super::{StoredTurn, interrupted};
use crate::{MessageOrigin, ResponsePart, ToolContent, Turn, TurnId, TurnState};

/// Removes the aliases of `turn` that belong to other turns. If its id belongs to another turn,
/// appends the start time to the id.
pub(super) fn drop_reused_ids(turn: &mut Turn, stored: &[StoredTurn]) {
    let is_reused = |id: &TurnId, turn: &Turn| {
        let mut holders = stored
            .iter()
            .filter(|it| it.turn.ids().any(|own| own == id));
        holders.any(|holder| is_different_turn(holder, turn))
    };
    let aliases = std::mem::take(&mut turn.aliases).into_iter();
    turn.aliases = aliases.filter(|alias| !is_reused(alias, turn)).collect();
    while is_reused(&turn.id, turn) {
        let start = turn.started_at.unwrap_or_default().as_millis();
        turn.id = TurnId::new(format!("{}.{start}", turn.id));
    }
}

fn is_different_turn(stored: &StoredTurn, new: &Turn) -> bool {
    let old = &stored.turn;
    let [old_prompt, new_prompt] = [old, new].map(|it| it.message.text.trim());
    // A stream may lack the prompt, and may word a notification differently.
    let has_prompts = [old, new]
        .iter()
        .all(|it| !it.message.is_empty() && it.message.origin != MessageOrigin::SystemNotification);
    if old.state == TurnState::InProgress {
        false
    } else if stored.recorded {
        has_prompts && old_prompt != new_prompt || !has_same_reply(old, new)
    } else {
        // A transcript's copy may extend the prompt, and may split the reply differently.
        has_prompts && !old_prompt.contains(new_prompt) && old.ended_at() < new.started_at
    }
}

fn has_same_reply(a: &Turn, b: &Turn) -> bool {
    if !is_partial(a) && !is_partial(b) {
        return a.state == b.state && reply(a, true) == reply(b, true);
    }
    let begins =
        |part, whole| is_partial(part) && reply(whole, false).starts_with(&reply(part, false));
    begins(a, b) || begins(b, a)
}

/// Whether the turn's end was not recorded. A turn cancelled for that reason has no duration.
fn is_partial(turn: &Turn) -> bool {
    let is_closed = turn.state == TurnState::Cancelled && turn.duration.is_none();
    turn.state == TurnState::InProgress || is_closed || interrupted::was_interrupted(turn)
}

/// The text and calls of a reply, without whitespace. Links to subagents are left out, because they
/// contain the session's URI, which can differ between recordings.
fn reply(turn: &Turn, with_details: bool) -> String {
    let mut pieces: Vec<&str> = Vec::new();
    for part in &turn.response_parts {
        match part {
            ResponsePart::Markdown { content, .. } => pieces.push(content),
            ResponsePart::Reasoning { content, .. } if with_details => pieces.push(content),
            ResponsePart::ToolCall { tool_call: call } => {
                pieces.push(call.tool_call_id.as_str());
                if with_details {
                    pieces.extend(call.tool_input.as_deref());
                    pieces.extend(call.content.iter().filter_map(|it| match it {
                        ToolContent::Text { text } => Some(text.as_str()),
                        _ => None,
                    }));
                }
            }
            _ => {}
        }
    }
    pieces.into_iter().flat_map(str::split_whitespace).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ErrorInfo, History, Timestamp};

    fn turn(id: &str, prompt: &str, reply: &str, start: i64) -> Turn {
        let mut turn = Turn::exchange(TurnId::new(id), prompt, reply);
        turn.started_at = Some(Timestamp::from_millis(start));
        turn
    }

    #[test]
    fn replies_that_differ_in_their_reasoning_are_different() {
        let mut other = turn("1", "Go", "Ok", 0);
        other.push_reasoning("Hm");
        assert!(!has_same_reply(&turn("1", "Go", "Ok", 0), &other));
    }

    #[test]
    fn a_new_turn_with_a_finished_turns_id_is_added() {
        let first = turn("t1", "Fix", "Done.", 1);
        let recorded = StoredTurn::record(vec![first.clone()], &[]);
        let read = History {
            turns: vec![first],
            ..History::default()
        };
        let imported = read.merge(&[]);
        let mut named = turn("other", "Test", "Done.", 9);
        named.add_alias(TurnId::new("t1"));
        let mut cut = turn("t1", "Fix", "Wait", 9);
        cut.fail(ErrorInfo::new(ErrorInfo::STREAM_ENDED, ""));
        for (stored, new, id) in [
            (&recorded, turn("t1", "Fix it", "Done.", 9), "t1.9"),
            (&recorded, turn("t1", "Fix", "Done. Again", 9), "t1.9"),
            (&recorded, cut, "t1.9"),
            (&recorded, named, "other"),
            (&imported, turn("t1", "Test", "Done.", 9), "t1.9"),
        ] {
            let both = StoredTurn::record(vec![new.clone()], stored);
            assert_eq!(both[..1], stored[..]);
            assert!(both[1].turn.ids().map(TurnId::as_str).eq([id]));
            assert_eq!(StoredTurn::record(vec![new], &both), both);
        }
    }
}
