//! The events that subscribers get.

use chatalog_domain::stream::{Action, InvalidAction};
use chatalog_domain::{Chat, ChatId, ChatInfo, Message, QueuedMessage, SessionRow};
use serde::{Deserialize, Serialize};

/// An update to a chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "camelCase")]
#[non_exhaustive]
pub enum ChatEvent {
    /// The chat, which replaces all earlier events but the draft.
    Snapshot(Box<Chat>),
    /// The next change, for [`Chat::apply`].
    Action(Action),
    /// The chat has this title now. The session's own title is in its row.
    Title(String),
    /// The chat has this draft now. A draft that exists at the start is announced too.
    Draft(Option<Message>),
    /// These messages wait now. A message whose turn starts leaves the queue without this event.
    Queue(Vec<QueuedMessage>),
}

/// An update to a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "camelCase")]
#[non_exhaustive]
pub enum SubscriptionEvent {
    /// The session's row, at the start and after each change.
    Row(Box<SessionRow>),
    /// The session's chats, at the start and after each change.
    Chats(Vec<ChatInfo>),
    /// An update to one of the chats.
    #[non_exhaustive]
    Chat {
        /// The chat.
        chat: ChatId,
        /// The update.
        event: ChatEvent,
    },
    /// The session was deleted or excluded. Every later call gives this event too.
    Removed,
}

impl ChatEvent {
    /// Brings a copy of the chat up to date. A draft is no part of a chat, and changes nothing.
    pub fn apply_to(self, chat: &mut Chat) -> Result<(), InvalidAction> {
        match self {
            Self::Snapshot(snapshot) => *chat = *snapshot,
            Self::Action(action) => chat.apply(&action)?,
            Self::Title(title) => chat.title = title,
            Self::Draft(_) => {}
            Self::Queue(queue) => chat.queued_messages = queue,
        }
        Ok(())
    }
}
