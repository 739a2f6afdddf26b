//! Putting a conversation's messages in order, whichever tables or files they came from.

use super::stored::{Entity, Message, Stored};
use crate::json::Object;
use crate::problems::ReadProblems;
use crate::problems::verdict::Rule;

/// Returns the messages in order, with their ids and types. Some versions write a turn to both
/// `message` and `session_message`, so the latter is used only from its first prompt that is newer
/// than all of the former.
pub(super) fn in_order(
    stored: Stored,
    problems: &mut ReadProblems,
) -> Vec<(String, String, Message)> {
    let latest = stored.messages.values().filter_map(|it| it.created).max();
    let mut entries = stored.entries;
    if !stored.messages.is_empty() {
        let is_new = |(id, kind, entry): &(String, String, Message)| {
            kind == "user" && entry.created > latest && !stored.messages.contains_key(id)
        };
        let copies = entries.drain(..entries.iter().position(is_new).unwrap_or(entries.len()));
        for copy in copies.filter_map(|(.., entry)| entry.own) {
            problems.leave_out(&copy.position, Rule::Duplicate);
        }
    }
    let typed = |(id, message)| (id, role(&message), message);
    let mut messages: Vec<_> = stored.messages.into_iter().map(typed).collect();
    // A message without a time stays after the message that precedes it by id.
    let mut previous = None;
    for (.., message) in &mut messages {
        previous = message.created.or(previous);
        message.created = previous;
    }
    messages.sort_by_key(|(.., message)| message.created);
    messages.extend(entries);
    messages
}

/// The message's role, inferred from its parts if the message is damaged.
fn role(message: &Message) -> String {
    Object::leading(&message.json())
        .text("role")
        .unwrap_or_else(|| {
            let is_answer = |part: &Entity| {
                let json = part.data.get();
                let kind = Object::leading(&json).str("type");
                matches!(&*kind, "step-start" | "step-finish" | "tool" | "reasoning")
            };
            let is_answer = message.parts().any(is_answer);
            if is_answer { "assistant" } else { "user" }.to_owned()
        })
}
