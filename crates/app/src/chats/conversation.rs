//! A session with the turns of its chats.

use std::collections::HashSet;

use chatalog_domain::{Chat, ChatId, ChatOrigin, SessionRow, Turn, TurnId, Usage};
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
    /// How many later turns of the first chat [`page`](Self::page) has removed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub later_turns: usize,
    /// The turns that were undone, if they were [asked for](crate::ReadOptions::rewound). Those of
    /// each chat are in the order in which they started.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewound_turns: Vec<RewoundTurn>,
    /// The other chats whose databases could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreadable_chats: Vec<UnreadableChat>,
}

/// A turn that was undone, and is no longer part of its chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RewoundTurn {
    /// The chat.
    pub chat: ChatId,
    /// The first of the chat's turns that started after it. `None` if there is none, or times are unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<TurnId>,
    /// The turn.
    pub turn: Turn,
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
    /// A conversation that has no chats yet.
    pub(crate) fn new(session: SessionRow) -> Self {
        Self {
            session,
            chats: Vec::new(),
            earlier_turns: 0,
            later_turns: 0,
            rewound_turns: Vec::new(),
            unreadable_chats: Vec::new(),
        }
    }

    /// Keeps one page of the first chat's turns, and the subagents that those turns started.
    #[must_use]
    pub fn page(mut self, TurnQuery { limit, before }: TurnQuery) -> Self {
        let mut others = self.chats.split_off(self.chats.len().min(1));
        if let Some(chat) = self.chats.first_mut() {
            self.later_turns += chat.all_turns().skip(before as usize).count();
            chat.active_turn
                .take_if(|_| chat.turns.len() >= before as usize);
            chat.turns.truncate(before as usize);
            let earlier = chat
                .all_turns()
                .count()
                .saturating_sub(limit.max(1) as usize);
            self.earlier_turns += chat.turns.drain(..earlier).count();
        }
        while let Some(at) = others
            .iter()
            .position(|it| self.started(it.origin.as_ref()))
        {
            self.chats.push(others.remove(at));
        }
        self
    }

    /// Whether one of the conversation's tool calls started the chat with this origin.
    pub(super) fn started(&self, origin: Option<&ChatOrigin>) -> bool {
        let Some(ChatOrigin::Tool {
            chat, tool_call_id, ..
        }) = origin
        else {
            return false;
        };
        let Some(parent) = self.chats.iter().find(|it| it.resource == *chat) else {
            return false;
        };
        let rewound = self.rewound_turns.iter().filter(|it| it.chat == parent.id);
        let turns = parent.all_turns().chain(rewound.map(|it| &it.turn));
        turns
            .flat_map(Turn::tool_calls)
            .any(|call| call.tool_call_id == *tool_call_id)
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

    /// Sums the token usage of all turns. A turn that forks have copied counts once. If this is the whole
    /// session, its rewound turns count too.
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
        let whole = self.session.usage.filter(|_| self.is_whole());
        match whole.filter(|it| it.output_tokens > usage.output_tokens) {
            Some(tokens) => Usage::of_call(tokens, usage.model),
            None => usage,
        }
    }

    fn is_whole(&self) -> bool {
        let has = |id: &ChatId| self.chats.iter().any(|it| it.id == *id);
        self.earlier_turns + self.later_turns == 0
            && has(&ChatId::default_chat())
            && self.session.chats.iter().all(|it| has(&it.id))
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

#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes a reference"
)]
fn is_zero(count: &usize) -> bool {
    *count == 0
}
