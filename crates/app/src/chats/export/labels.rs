//! The words that the formats for people have in common.

use chatalog_domain::{
    Chat, ChatKind, MessageOrigin, Title, ToolCall, ToolStatus, Turn, TurnState,
};

use crate::chats::Conversation;

pub(super) fn title(conversation: &Conversation) -> &str {
    let title = conversation.session.title.as_ref();
    title.map_or("Untitled", Title::as_str)
}

/// Which turns the conversation has, if it lacks any.
pub(super) fn excerpt(conversation: &Conversation) -> Option<String> {
    let (earlier, later) = (conversation.earlier_turns, conversation.later_turns);
    let last = earlier + conversation.chats.first()?.all_turns().count();
    (earlier + later > 0).then(|| format!("Turns {} to {last} of {}", earlier + 1, last + later))
}

/// `None` for the default chat, which needs no heading.
pub(super) fn chat_kind(chat: &Chat) -> Option<&'static str> {
    match chat.kind {
        ChatKind::Default => None,
        ChatKind::Subagent => Some("Subagent"),
        _ => Some("Chat"),
    }
}

pub(super) fn sender(origin: MessageOrigin) -> &'static str {
    match origin {
        MessageOrigin::User => "User",
        MessageOrigin::Agent => "From an agent",
        _ => "Automatic",
    }
}

pub(super) fn unfinished(turn: &Turn) -> Option<&'static str> {
    match turn.state {
        TurnState::Cancelled => Some("Interrupted."),
        TurnState::InProgress => Some("Still running."),
        _ => None,
    }
}

/// What became of a call that did not succeed.
pub(super) fn outcome(call: &ToolCall) -> Option<&'static str> {
    match call.status {
        _ if call.has_failed() => Some("failed"),
        _ if call.was_denied() => Some("denied"),
        ToolStatus::Cancelled { .. } => Some("no result"),
        _ => None,
    }
}

/// The call's command or path, or an empty text.
pub(super) fn subject(call: &ToolCall) -> &str {
    let subject = Some(&call.invocation_message).filter(|it| **it != call.display_name);
    subject.map_or("", String::as_str)
}
