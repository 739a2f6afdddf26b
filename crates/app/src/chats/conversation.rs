//! A session with the turns of its chats.

use std::collections::HashSet;

use chatalog_domain::{Chat, ChatId, ChatOrigin, SessionRow, Turn, Usage};
use serde::{Deserialize, Serialize};

use super::TurnQuery;

/// A session with the turns of its chats.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Conversation {
    /// The session, as lists show it.
    pub session: SessionRow,
    /// The default chat, the peers in order, then the subagents.
    pub chats: Vec<Chat>,
    /// How many earlier turns of the first chat [`page`](Self::page) has removed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub earlier_turns: usize,
    /// The other chats whose databases could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreadable_chats: Vec<UnreadableChat>,
}

/// A chat whose database could not be read. The session's other chats are not affected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnreadableChat {
    /// The chat.
    pub id: ChatId,
    /// The cause.
    pub message: String,
}

impl Conversation {
    /// Keeps one page of the first chat's turns, and the subagents that those turns started.
    #[must_use]
    pub fn page(mut self, TurnQuery { limit, before }: TurnQuery) -> Self {
        let mut others = self.chats.split_off(self.chats.len().min(1));
        if let Some(chat) = self.chats.first_mut() {
            chat.active_turn
                .take_if(|_| chat.turns.len() >= before as usize);
            chat.turns.truncate(before as usize);
            let earlier = chat
                .all_turns()
                .count()
                .saturating_sub(limit.max(1) as usize);
            self.earlier_turns += chat.turns.drain(..earlier).count();
        }
        while let Some(at) = others.iter().position(|it| {
            self.chats
                .iter()
                .any(|parent| started(parent, it.origin.as_ref()))
        }) {
            self.chats.push(others.remove(at));
        }
        self
    }

    /// Adds a further chat, or the reason why it could not be read.
    pub(super) fn add(&mut self, id: ChatId, read: crate::Result<Chat>) {
        match read {
            Ok(chat) => self.chats.push(chat),
            Err(error) => self.unreadable_chats.push(UnreadableChat {
                id,
                message: error.with_cause(),
            }),
        }
    }

    /// Sums the token usage of all turns. A turn that forks have copied counts once.
    pub fn usage(&self) -> Usage {
        let (mut counted, mut copies) = (Vec::new(), Vec::new());
        for chat in &self.chats {
            let inherited = inherited_turns(chat);
            copies.extend(chat.all_turns().take(inherited));
            counted.extend(chat.all_turns().skip(inherited));
        }
        // Count a copy if its original was erased, or is in a chat that was not read.
        let mut known: HashSet<_> = counted.iter().map(|it| (&it.id, it.started_at)).collect();
        copies.retain(|it| known.insert((&it.id, it.started_at)));
        let mut usage = Usage::default();
        for turn in copies.into_iter().chain(counted) {
            usage += turn.usage.clone().unwrap_or_default();
        }
        usage
    }
}

/// How many of a chat's first turns are copies from another chat.
fn inherited_turns(chat: &Chat) -> usize {
    let Some(ChatOrigin::Fork { turn_id, .. } | ChatOrigin::SideChat { turn_id, .. }) =
        &chat.origin
    else {
        return 0;
    };
    let last = chat.all_turns().position(|turn| turn.id == *turn_id);
    last.map_or(0, |at| at + 1)
}

/// Whether a tool call in `parent` started the chat with this origin.
pub(super) fn started(parent: &Chat, origin: Option<&ChatOrigin>) -> bool {
    let mut calls = parent.all_turns().flat_map(Turn::tool_calls);
    matches!(origin, Some(ChatOrigin::Tool { chat, tool_call_id, .. })
        if *chat == parent.resource && calls.any(|call| call.tool_call_id == *tool_call_id))
}

#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes a reference"
)]
fn is_zero(count: &usize) -> bool {
    *count == 0
}
