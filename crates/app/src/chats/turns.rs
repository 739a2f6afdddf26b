//! Appending and paging turns.

use chatalog_domain::{
    ChatRecord, Layer, StorageId, StoredTurn, Turn, TurnId, TurnState, ensure, keys,
};
use chatalog_ports::{ChatEdit, TurnScope};
use serde::{Deserialize, Serialize};

use super::Chats;
use crate::store::{ChatRef, Locked};
use crate::{Error, Result, WriteOutcome};

/// Which turns to read. Pages go backwards from the end of the chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct TurnQuery {
    pub(crate) limit: u32,
    #[serde(default = "end")]
    pub(crate) before: u32,
}

fn end() -> u32 {
    u32::MAX
}

/// Consecutive turns of a chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnPage {
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
    /// The position of the page's first turn in the chat, counted from 0.
    pub start: u32,
}

impl TurnQuery {
    /// The last `limit` turns.
    pub fn last(limit: u32) -> Self {
        Self {
            limit,
            before: u32::MAX,
        }
    }

    /// Looks only at the turns before this position, such as the `start` of the previous page.
    pub fn before(mut self, position: u32) -> Self {
        self.before = position;
        self
    }
}

impl TurnPage {
    /// Whether the chat has older turns.
    pub fn has_earlier(&self) -> bool {
        self.start > 0
    }
}

impl Chats {
    pub(crate) async fn turns(&self, chat: &ChatRef, query: TurnQuery) -> Result<TurnPage> {
        let TurnQuery { limit, before } = query;
        let storage = self.store.storage(chat).await?;
        let scope = TurnScope::Last { limit, before };
        let stored = self.store.read_chat(&storage, scope).await?.turns;
        Ok(TurnPage {
            start: stored.first().and_then(|first| first.position).unwrap_or(0),
            turns: stored.into_iter().map(|it| it.turn).collect(),
        })
    }

    pub(crate) async fn find_turn(&self, chat: &ChatRef, reference: &str) -> Result<TurnId> {
        if let Ok(number) = reference.parse() {
            let mut page = self.turns(chat, TurnQuery::last(1).before(number)).await?;
            if let Some(turn) = page.turns.pop().filter(|_| page.start + 1 == number) {
                return Ok(turn.id);
            }
        }
        let id = TurnId::new(reference);
        self.position(chat, &self.store.storage(chat).await?, &id)
            .await?;
        Ok(id)
    }

    pub(crate) async fn append_turn(&self, chat: &ChatRef, mut turn: Turn) -> Result<WriteOutcome> {
        turn.id.check()?;
        let has_ended = turn.state != TurnState::InProgress;
        ensure(has_ended, "only a turn that has ended can be appended")?;
        turn.close();
        let (mut locked, mut record) = self.lock_to_append(chat, &turn.id).await?;
        if !chat.id.is_default() && locked.is_changed() {
            // The unread flag is in the session's database. It is saved first, so that a crash
            // cannot leave a new turn in a session that is marked as read.
            locked.unobserved().save().await?;
            (locked, record) = self.lock_to_append(chat, &turn.id).await?;
        }

        let last = self.store.last_turn(&record.entry.storage).await?;
        let end = last.as_ref().and_then(|it| it.position);
        let position = end.map_or(0, |at| at + 1);
        let mut turns = Vec::new();
        if let Some(mut unfinished) = last.filter(|it| it.turn.state == TurnState::InProgress) {
            unfinished.turn.close();
            turns.push(unfinished);
        }

        record.note_turn(&turn, self.clock.now());
        turns.push(StoredTurn {
            position: Some(position),
            recorded: true,
            turn,
        });
        locked.save_chat(record, ChatEdit::turns(turns)).await
    }

    /// Locks a chat, and fails if it already has this turn. The session is marked as unread in the
    /// returned record.
    async fn lock_to_append(
        &self,
        chat: &ChatRef,
        turn: &TurnId,
    ) -> Result<(Locked<'_>, ChatRecord)> {
        let (mut locked, record) = self.lock_idle(chat).await?;
        let chats = &self.chat_store;
        if chats.position(&record.entry.storage, turn).await?.is_some() {
            return Err(Error::DuplicateTurn {
                chat: chat.id.clone(),
                turn: turn.clone(),
            });
        }
        (locked.record.metadata).set(Layer::Stored, &keys::READ, &false)?;
        Ok((locked, record))
    }

    pub(crate) async fn position(
        &self,
        chat: &ChatRef,
        storage: &StorageId,
        turn: &TurnId,
    ) -> Result<u32> {
        let position = self.chat_store.position(storage, turn).await?;
        position.ok_or_else(|| Error::TurnNotFound {
            chat: chat.id.clone(),
            turn: turn.clone(),
        })
    }

    /// Locks a chat in order to change its turns. It fails if the chat is running.
    pub(super) async fn lock_idle(&self, chat: &ChatRef) -> Result<(Locked<'_>, ChatRecord)> {
        let (locked, record) = self.store.lock_chat(chat).await?;
        if self.store.is_leased(&record.entry.storage).await? {
            return Err(chat.busy());
        }
        Ok((locked, record))
    }
}
