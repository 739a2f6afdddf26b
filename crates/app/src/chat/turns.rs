//! Appending, paging and truncating turns.

use chatalog_domain::{
    Activity, ChatRecord, FileEditSummary, InvalidValue, ItemValue, Layer, QueuedMessage,
    StorageId, StoredTurn, TitleSource, Turn, TurnId, TurnState, keys,
};
use chatalog_ports::{ChatEdit, TurnScope};

use super::ChatHandle;
use super::items::change_totals;
use crate::write::Locked;
use crate::{Error, Result, WriteOutcome};

/// Which turns to read. Pages go backwards from the end of the chat.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct TurnQuery {
    pub(crate) limit: u32,
    pub(crate) before: u32,
}

/// Consecutive turns of a chat.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TurnPage {
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
    /// The position of the first of them in the chat, counted from 0.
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

impl ChatHandle {
    /// Reads a page of turns, and no others.
    pub async fn turns(&self, TurnQuery { limit, before }: TurnQuery) -> Result<TurnPage> {
        let (storage, scope) = (self.storage().await?, TurnScope::Last { limit, before });
        let stored = self.session.app.read_chat(&storage, scope).await?.turns;
        Ok(TurnPage {
            start: stored.first().and_then(|first| first.position).unwrap_or(0),
            turns: stored.into_iter().map(|it| it.turn).collect(),
        })
    }

    /// The turn whose number, counted from 1, is `reference`, or else the one with that id.
    pub async fn find_turn(&self, reference: &str) -> Result<TurnId> {
        if let Ok(number) = reference.parse() {
            let mut page = self.turns(TurnQuery::last(1).before(number)).await?;
            if let Some(turn) = page.turns.pop().filter(|_| page.start + 1 == number) {
                return Ok(turn.id);
            }
        }
        let id = TurnId::new(reference);
        self.position(&self.storage().await?, &id).await?;
        Ok(id)
    }

    /// Adds a finished turn at the end, which makes the session unread.
    pub async fn append_turn(&self, mut turn: Turn) -> Result<WriteOutcome> {
        turn.id.check()?;
        if turn.state == TurnState::InProgress {
            return Err(InvalidValue::new("only a turn that has ended can be appended").into());
        }
        turn.close();
        let (mut locked, mut chat) = self.lock_to_append(&turn.id).await?;
        if !self.id.is_default() && locked.is_changed() {
            // The flag is in another file. It goes first, so that no crash leaves a turn unnoticed.
            locked.save().await?;
            (locked, chat) = self.lock_to_append(&turn.id).await?;
        }

        let last = self.last_turn(&chat.entry.storage, u32::MAX).await?;
        let position = last
            .as_ref()
            .and_then(|it| it.position)
            .map_or(0, |at| at + 1);
        let mut turns = Vec::new();
        if let Some(mut unfinished) = last.filter(|it| it.turn.state == TurnState::InProgress) {
            unfinished.turn.close();
            turns.push(unfinished);
        }

        chat.note_turn(&turn, self.ports().clock.now());
        turns.push(StoredTurn {
            position: Some(position),
            recorded: true,
            turn,
        });
        let outcome = locked.save_chat(chat, ChatEdit::turns(turns)).await?;
        Ok(self.session.mirrored(outcome).await)
    }

    /// Locks a chat that lacks this turn. The session becomes unread once that is saved.
    async fn lock_to_append(&self, turn: &TurnId) -> Result<(Locked<'_>, ChatRecord)> {
        let (mut locked, chat) = self.lock_idle().await?;
        let chats = &self.ports().chats;
        if chats.position(&chat.entry.storage, turn).await?.is_some() {
            return Err(Error::DuplicateTurn {
                chat: self.id.clone(),
                turn: turn.clone(),
            });
        }
        (locked.record.metadata).set(Layer::Stored, &keys::READ, &false)?;
        Ok((locked, chat))
    }

    /// Erases the turns after `keep`, or all of them, together with their file edits.
    ///
    /// An imported turn comes back if its transcript changes and still has it.
    pub async fn truncate(&self, keep: Option<&TurnId>) -> Result<WriteOutcome> {
        let (locked, mut chat) = self.lock_idle().await?;
        let (chats, storage) = (&self.ports().chats, &chat.entry.storage.clone());
        let from = match keep {
            Some(turn) => self.position(storage, turn).await? + 1,
            None => 0,
        };
        let end = self
            .last_turn(storage, u32::MAX)
            .await?
            .and_then(|it| it.position);
        if end.is_none_or(|end| end < from) {
            return locked.save().await;
        }

        let (mut kept, mut remove) = (Vec::new(), Vec::new());
        for edit in self.list::<FileEditSummary>(storage).await? {
            match chats.position(storage, &edit.turn).await? {
                Some(position) if position >= from => {
                    remove.push(FileEditSummary::key(&edit.name()));
                }
                _ => kept.push(edit),
            }
        }
        // A message that is still queued after a crash would run again without its turn.
        for QueuedMessage { id, .. } in self.queue_in(storage).await? {
            if (chats.position(storage, &id).await?).is_some_and(|position| position >= from) {
                remove.push(QueuedMessage::key(id.as_str()));
            }
        }
        chat.changes = change_totals(&kept);
        chat.activity = Activity::after(
            self.last_turn(storage, from)
                .await?
                .as_ref()
                .map(|it| &it.turn),
        );
        if from == 0 && chat.title_source == TitleSource::Auto {
            chat.title = None;
        }
        let edit = ChatEdit {
            truncate: Some(from),
            remove,
            ..ChatEdit::default()
        };
        locked.save_chat(chat, edit).await
    }

    pub(crate) async fn position(&self, storage: &StorageId, turn: &TurnId) -> Result<u32> {
        let position = self.ports().chats.position(storage, turn).await?;
        position.ok_or_else(|| Error::TurnNotFound {
            chat: self.id.clone(),
            turn: turn.clone(),
        })
    }

    pub(crate) async fn last_turn(
        &self,
        storage: &StorageId,
        before: u32,
    ) -> Result<Option<StoredTurn>> {
        let scope = TurnScope::Last { limit: 1, before };
        Ok(self.ports().chats.read(storage, scope).await?.turns.pop())
    }
}
