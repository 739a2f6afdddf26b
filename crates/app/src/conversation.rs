//! Reading a session's chats.

use std::collections::HashSet;

use chatalog_domain::{
    Chat, ChatId, ChatKind, ChatOrigin, SessionLink, SessionRow, StorageId, Turn, Usage,
};
use chatalog_ports::TurnScope;
use serde::Serialize;

use crate::{App, Error, Result, TurnQuery};

/// A session with the turns of its chats.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Conversation {
    /// The session, as lists show it.
    pub session: SessionRow,
    /// The default chat, the peers in order, then the subagents.
    pub chats: Vec<Chat>,
    /// How many turns of the first chat come before those that [`page`](Self::page) has left.
    #[serde(skip_serializing_if = "is_zero")]
    pub earlier_turns: usize,
    /// Further chats whose databases could not be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreadable_chats: Vec<UnreadableChat>,
}

/// A chat whose database could not be read. The session's other chats are not affected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnreadableChat {
    /// The chat.
    pub id: ChatId,
    /// The cause.
    pub message: String,
}

impl Conversation {
    /// Keeps a page of the first chat's turns, and the subagents that those started.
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
        while let Some(at) = others
            .iter()
            .position(|it| self.chats.iter().any(|parent| started(parent, it)))
        {
            self.chats.push(others.remove(at));
        }
        self
    }

    /// The tokens of all its turns. A turn that forks have copied counts once.
    pub fn usage(&self) -> Usage {
        let (mut counted, mut copies) = (Vec::new(), Vec::new());
        for chat in &self.chats {
            let inherited = inherited_turns(chat);
            copies.extend(chat.all_turns().take(inherited));
            counted.extend(chat.all_turns().skip(inherited));
        }
        // The original may have been erased, or may be in a chat that was not read.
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

fn started(parent: &Chat, child: &Chat) -> bool {
    let mut calls = parent.all_turns().flat_map(Turn::tool_calls);
    matches!(&child.origin, Some(ChatOrigin::Tool { chat, tool_call_id, .. })
        if *chat == parent.resource && calls.any(|call| call.tool_call_id == *tool_call_id))
}

#[expect(
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes a reference"
)]
fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl App {
    /// Reads all chats of the linked session, or just the one that the link names.
    pub async fn conversation(&self, link: &SessionLink) -> Result<Conversation> {
        self.opening(link.session()).await;
        let entry = self.entry(link.session()).await?;
        let list = self.ports.membership.chats(link.session()).await?;
        let (first, further) = match link.chat() {
            None => (entry.storage.clone(), list.into_visible(link.session())),
            Some(chat) => {
                let found = list
                    .get(chat)
                    .ok_or_else(|| Error::no_chat(link.session(), chat))?;
                (found.storage.clone(), Vec::new())
            }
        };

        let mut chats = vec![self.chat(&first).await?];
        let mut unreadable_chats = Vec::new();
        for entry in further {
            match self.chat(&entry.storage).await {
                Ok(chat) => chats.push(chat),
                Err(error) => unreadable_chats.push(UnreadableChat {
                    id: entry.id,
                    message: error.with_cause(),
                }),
            }
        }
        Ok(Conversation {
            session: self.row_of(entry).await.0,
            chats,
            earlier_turns: 0,
            unreadable_chats,
        })
    }

    pub(crate) async fn chat(&self, storage: &StorageId) -> Result<Chat> {
        let stored = self.read_chat(storage, TurnScope::Current).await?;
        let session = self.session(stored.record.session.clone());
        let turns = stored.turns.into_iter().map(|it| it.turn).collect();
        let mut chat = Chat::at(self.ports.clock.now(), stored.record, turns);
        if chat.kind != ChatKind::Subagent {
            let mut queue = session.chat(chat.id.clone()).queue_in(storage).await?;
            queue.retain(|waiting| chat.all_turns().all(|turn| turn.id != waiting.id));
            chat.queued_messages = queue;
        }
        Ok(chat)
    }
}

#[cfg(test)]
mod tests {
    use chatalog_domain::{ChatEntry, ChatKind, ChatList};
    use chatalog_ports::StoredChat;
    use chatalog_ports::testing::{self, Mocks, failure};

    use super::*;

    /// Reads a session that has the subagents `good` and `broken`.
    async fn read(query: &str) -> Result<Conversation> {
        let record = testing::record("claude:/main", "Basket");
        let subagent = |name: &str| {
            let (id, storage) = (name.parse().unwrap(), StorageId::new(name));
            ChatEntry::new(id, ChatKind::Subagent, storage)
        };
        let chats = ChatList {
            entries: vec![subagent("broken"), subagent("good")],
            ..ChatList::default()
        };
        let (mut mocks, entry) = (Mocks::default(), testing::entry(&record));
        (mocks.catalog.expect_entry()).return_once(|_| Ok(Some(entry)));
        mocks.membership.expect_chats().return_once(|_| Ok(chats));
        mocks.chats.expect_read().returning(move |storage, _| {
            let mut record = record.default_chat.clone();
            match storage.as_str() {
                "broken" => return Err(failure()),
                "good" => record.entry = subagent("good"),
                _ => {}
            }
            let turns = testing::turns(&[storage.as_str()]);
            Ok(StoredChat { record, turns })
        });
        let link = format!("agent-host-session://claude/main{query}");
        let app = App::new(mocks.into_ports());
        app.conversation(&link.parse().unwrap()).await
    }

    fn prompts(conversation: &Conversation) -> Vec<&str> {
        let chats = conversation.chats.iter();
        chats.map(|it| it.turns[0].message.text.as_str()).collect()
    }

    #[tokio::test]
    async fn a_damaged_chat_is_reported_and_costs_only_itself() {
        let conversation = read("").await.unwrap();
        assert_eq!(prompts(&conversation), ["main", "good"]);
        assert_eq!(conversation.unreadable_chats[0].id.as_str(), "broken");
    }

    #[tokio::test]
    async fn a_chat_link_reads_that_chat_alone() {
        let conversation = read("?chat=good").await.unwrap();
        assert_eq!(prompts(&conversation), ["good"]);
        assert_eq!(conversation.unreadable_chats, []);
        assert!(matches!(read("?chat=broken").await, Err(Error::Store(_))));
        let unknown = read("?chat=other").await;
        assert!(matches!(unknown, Err(Error::ChatNotFound { .. })));
    }
}
