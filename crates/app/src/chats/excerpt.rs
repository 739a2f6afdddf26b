//! Reading a conversation, or the part of it that a reader asks for.

use std::ops::Range;

use chatalog_domain::reading::TurnRange;
use chatalog_domain::{Chat, SessionLink, StorageId, Timestamp, Turn, TurnId};
use chatalog_ports::TurnScope;

use super::{Chats, Conversation, RewoundTurn, TurnQuery};
use crate::{Error, Result};

/// Which turns of a conversation to read. With a choice of turns, only the linked chat is read, with
/// the subagents that those turns started.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct ReadOptions {
    choice: Option<Choice>,
    rewound: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Choice {
    Page(TurnQuery),
    Range(TurnRange),
    Turn(TurnId),
}

impl ReadOptions {
    /// All turns, except those that were undone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the turns with these numbers. Reading fails if the chat has none of them.
    pub fn turns(mut self, turns: TurnRange) -> Self {
        self.choice = Some(Choice::Range(turns));
        self
    }

    /// Only this turn, such as the one that a [link](SessionLink::turn) points at. If it was undone, it
    /// is the only one of the [rewound turns](Conversation::rewound_turns), and the chat has no turns.
    pub fn turn(mut self, turn: TurnId) -> Self {
        self.choice = Some(Choice::Turn(turn));
        self
    }

    /// Only what [`Conversation::page`] would keep.
    pub fn page(mut self, page: TurnQuery) -> Self {
        self.choice = Some(Choice::Page(page));
        self
    }

    /// Also the turns that were undone, as far as they lie among the chosen turns.
    pub fn rewound(mut self) -> Self {
        self.rewound = true;
        self
    }
}

/// A chat with only its last turn.
pub(super) struct ChatEnd {
    pub(super) chat: Chat,
    pub(super) turn_count: u32,
}

impl ChatEnd {
    /// The positions of those of the turns that the chat has.
    pub(super) fn positions(&self, turns: TurnRange) -> Result<Range<u32>> {
        let Range { start, end } = turns.positions();
        if start >= self.turn_count {
            return Err(self.no_turn(TurnId::new((start + 1).to_string())));
        }
        Ok(start..end.min(self.turn_count))
    }

    fn no_turn(&self, turn: TurnId) -> Error {
        let chat = self.chat.id.clone();
        Error::TurnNotFound { chat, turn }
    }
}

impl Chats {
    /// Reads the chats of the linked session, or just the one that the link names.
    pub(crate) async fn conversation(
        &self,
        link: &SessionLink,
        options: ReadOptions,
    ) -> Result<Conversation> {
        let (entry, first, mut further) = self.linked_chats(link).await?;
        let mut conversation = Conversation::new(self.listing.row(entry).await);
        match &options.choice {
            None => conversation.chats.push(self.read(&first).await?),
            Some(Choice::Page(page)) => self.add_page(&mut conversation, &first, page).await?,
            Some(Choice::Range(turns)) => {
                let Range { start, end } = self.chat_end(&first).await?.positions(*turns)?;
                let page = TurnQuery::last(end - start).before(end);
                self.add_page(&mut conversation, &first, &page).await?;
            }
            Some(Choice::Turn(turn)) => self.add_turn(&mut conversation, &first, turn).await?,
        }
        if options.rewound && conversation.rewound_turns.is_empty() {
            conversation.rewound_turns = self.rewound_among(&conversation, &first).await?;
        }

        let is_whole = options.choice.is_none();
        while let Some(at) =
            (further.iter()).position(|it| is_whole || conversation.started(it.origin.as_ref()))
        {
            let entry = further.remove(at);
            let read = async {
                let chat = self.read(&entry.storage).await?;
                if options.rewound {
                    conversation
                        .rewound_turns
                        .extend(self.rewound(&chat, &entry.storage).await?);
                }
                Ok(chat)
            };
            let read = read.await;
            conversation.add(entry.id, read);
        }
        Ok(conversation)
    }

    pub(super) async fn chat_end(&self, storage: &StorageId) -> Result<ChatEnd> {
        let chat = self.read_last(storage, 1).await?;
        let turn_count = chat.omitted_turns + u32::from(chat.all_turns().next().is_some());
        Ok(ChatEnd { chat, turn_count })
    }

    /// Adds the first chat, with one page of its turns.
    async fn add_page(
        &self,
        to: &mut Conversation,
        storage: &StorageId,
        page: &TurnQuery,
    ) -> Result<()> {
        let (limit, before) = (page.limit.max(1), page.before);
        let scope = TurnScope::Last { limit, before };
        let stored = self.store.read_chat(storage, scope).await?;
        let earlier = stored.turns.first().and_then(|it| it.position).unwrap_or(0);
        let mut chat = self.with_queue(storage, stored).await?;
        if before < u32::MAX {
            // Only the last turn tells whether the chat is running, and only that turn can be.
            let end = self.chat_end(storage).await?;
            chat.activity = end.chat.activity;
            to.later_turns = end.turn_count.saturating_sub(before) as usize;
            chat.turns
                .extend(chat.active_turn.take_if(|_| to.later_turns > 0).map(closed));
        }
        to.earlier_turns = earlier as usize;
        to.chats.push(chat);
        Ok(())
    }

    /// Adds the first chat, with one turn.
    async fn add_turn(
        &self,
        to: &mut Conversation,
        storage: &StorageId,
        id: &TurnId,
    ) -> Result<()> {
        if let Some(position) = self.chat_store.position(storage, id).await? {
            let page = TurnQuery::last(1).before(position + 1);
            return self.add_page(to, storage, &page).await;
        }
        let mut end = self.chat_end(storage).await?;
        let found = self
            .chat_store
            .turns(storage, vec![id.clone()])
            .await?
            .pop();
        to.rewound_turns.push(RewoundTurn {
            chat: end.chat.id.clone(),
            before: None,
            turn: closed(found.ok_or_else(|| end.no_turn(id.clone()))?.turn),
        });
        end.chat.turns.clear();
        end.chat.active_turn = None;
        end.chat.omitted_turns = 0;
        to.chats.push(end.chat);
        Ok(())
    }

    /// The rewound turns of the first chat, without those among the turns that it leaves out.
    async fn rewound_among(
        &self,
        conversation: &Conversation,
        storage: &StorageId,
    ) -> Result<Vec<RewoundTurn>> {
        let Some(chat) = conversation.chats.first() else {
            return Ok(Vec::new());
        };
        let earlier = u32::try_from(conversation.earlier_turns).unwrap_or(u32::MAX);
        let previous = self.store.turn_before(storage, earlier).await?;
        let start = previous.and_then(|it| it.turn.started_at);
        let mut turns = self.rewound(chat, storage).await?;
        turns.retain(|it| it.before.is_some() || conversation.later_turns == 0);
        turns.retain(|it| it.turn.started_at.is_none() || it.turn.started_at >= start);
        Ok(turns)
    }

    /// All rewound turns of a chat. They have no position, so their times place them.
    async fn rewound(&self, chat: &Chat, storage: &StorageId) -> Result<Vec<RewoundTurn>> {
        let entries = self.chat_store.entries(storage, None).await?.into_iter();
        let ids = entries.filter(|it| it.position.is_none()).map(|it| it.id);
        let mut turns = self.chat_store.turns(storage, ids.collect()).await?;
        turns.sort_by_key(|it| (it.turn.started_at.is_none(), it.turn.started_at));
        let first_after = |time: Timestamp| chat.all_turns().find(|it| it.started_at > Some(time));
        let placed = |turn: Turn| RewoundTurn {
            chat: chat.id.clone(),
            before: turn
                .started_at
                .and_then(first_after)
                .map(|it| it.id.clone()),
            turn: closed(turn),
        };
        Ok(turns.into_iter().map(|it| placed(it.turn)).collect())
    }
}

fn closed(mut turn: Turn) -> Turn {
    turn.close();
    turn
}

#[cfg(test)]
mod tests {
    use chatalog_ports::testing::{self, MemoryStore};

    use super::*;
    use crate::App;

    /// The turns are `a`, `b` and `c`. `x` was undone before `b`, and `y` after `c`. Gives the ids of
    /// the turns, then those of the rewound turns with the turn after each.
    async fn read(options: ReadOptions) -> Result<String> {
        let mut turns = testing::turns(&["a", "b", "c", "y", "x"]);
        for (stored, time) in turns.iter_mut().zip([1, 3, 4, 5, 2]) {
            stored.turn.started_at = Some(Timestamp::from_millis(time));
            stored.position.take_if(|it| *it > 2);
        }
        let store = MemoryStore::with(&[testing::record("claude:/s", "Title")]);
        store.put_turns("s", turns);
        let (app, link) = (
            App::new(&store.ports()),
            "agent-host-session://claude/s".parse()?,
        );
        let read = app.handles.conversation_with(&link, options).await?;
        let mut ids: Vec<_> = read.chats[0]
            .all_turns()
            .map(|it| it.id.to_string())
            .collect();
        for RewoundTurn { turn, before, .. } in &read.rewound_turns {
            ids.push(format!(
                "{}<{}",
                turn.id,
                before.as_ref().map_or("", TurnId::as_str)
            ));
        }
        Ok(ids.join(" "))
    }

    #[tokio::test]
    async fn rewound_turns_are_placed_by_time_among_the_chosen_turns() {
        let all = ReadOptions::new;
        assert_eq!(read(all()).await.unwrap(), "a b c");
        assert_eq!(read(all().rewound()).await.unwrap(), "a b c x<b y<");
        for (range, expected) in [("1", "a"), ("2", "b x<b"), ("3..9", "c y<")] {
            let options = all().rewound().turns(range.parse().unwrap());
            assert_eq!(read(options).await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn a_turn_is_found_by_its_id_even_if_it_was_undone() {
        let turn = |id| read(ReadOptions::new().turn(TurnId::new(id)));
        assert_eq!(turn("b").await.unwrap(), "b");
        assert_eq!(turn("x").await.unwrap(), "x<");
        assert!(matches!(turn("z").await, Err(Error::TurnNotFound { .. })));
    }
}
