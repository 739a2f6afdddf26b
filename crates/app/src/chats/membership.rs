//! Adding, forking, moving and removing chats.

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatList, ChatOrigin, ChatRecord, FolderUri,
    InvalidValue, Item, SessionUri, StoredTurn, TitleSource, TurnId, ensure,
};
use chatalog_ports::{LockWait, TurnScope};

use super::{Chats, session_folders};
use crate::store::{ChatRef, Locked};
use crate::{DeleteOutcome, Error, Result, Saved, WriteOutcome};

/// A peer chat to add.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct NewChat {
    id: Option<ChatId>,
    title: Option<String>,
    origin: Option<ChatOrigin>,
    backing: Option<Backing>,
    folders: Vec<FolderUri>,
}

impl NewChat {
    /// Describes a chat that a person starts. Its first prompt will be its title.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the id, in place of a generated one. It must not start with `subagent/`. If the session
    /// has a chat with this id, adding fails with [`Error::DuplicateChat`].
    pub fn id(mut self, id: ChatId) -> Self {
        self.id = Some(id);
        self
    }

    /// Sets the title.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }

    /// Sets how the chat was created.
    pub fn origin(mut self, origin: ChatOrigin) -> Self {
        self.origin = Some(origin);
        self
    }

    /// Sets the provider's conversation that backs the chat. That conversation is never imported as
    /// a separate session.
    pub fn backing(mut self, backing: Backing) -> Self {
        self.backing = Some(backing);
        self
    }

    /// Limits the chat to these folders, which must be within the session's folders.
    pub fn folders(mut self, folders: Vec<FolderUri>) -> Self {
        self.folders = folders;
        self
    }
}

impl Chats {
    pub(crate) async fn add(&self, session: &SessionUri, new: NewChat) -> Result<Saved<ChatId>> {
        let locked = self.store.lock(session, LockWait::Full).await?;
        self.add_peer(locked, new, Vec::new(), Vec::new()).await
    }

    pub(crate) async fn fork(
        &self,
        chat: &ChatRef,
        at: Option<&TurnId>,
        mut new: NewChat,
    ) -> Result<Saved<ChatId>> {
        let (locked, source) = self.store.lock_chat(chat).await?;
        let storage = &source.entry.storage;
        let limit = u32::MAX;
        let before = match at {
            Some(turn) => self.position(chat, storage, turn).await? + 1,
            None => u32::MAX,
        };
        let scope = TurnScope::Last { limit, before };
        let mut turns = self.chat_store.read(storage, scope).await?.turns;
        let empty = InvalidValue::new("a chat without turns cannot be forked");
        let last = turns.last_mut().ok_or(empty)?;
        last.turn.close();

        let origin = ChatOrigin::fork(chat.session.chat(&chat.id), last.turn.id.clone());
        new.origin.get_or_insert(origin);
        if new.folders.is_empty() && !source.working_directories.is_empty() {
            new.folders = source.folders(&session_folders(&locked));
        }
        let log = self.log_of(chat, storage, &turns).await?;
        self.add_peer(locked, new, turns, log).await
    }

    pub(crate) async fn move_to(&self, chat: &ChatRef, position: usize) -> Result<WriteOutcome> {
        let write = |locked| reorder(locked, chat, position);
        self.store.overwrite(&chat.session, write).await
    }

    pub(crate) async fn remove(&self, chat: &ChatRef) -> Result<DeleteOutcome> {
        let rule = "the default chat is deleted only with its session";
        ensure(!chat.id.is_default(), rule)?;
        self.deletion.delete_chat(&chat.session, &chat.id).await
    }

    async fn add_peer(
        &self,
        locked: Locked<'_>,
        new: NewChat,
        turns: Vec<StoredTurn>,
        items: Vec<Item>,
    ) -> Result<Saved<ChatId>> {
        let id = new.id.map_or_else(|| self.ids.unique().parse(), Ok)?;
        ensure(
            !id.is_subagent(),
            "only a subagent's id starts with `subagent/`",
        )?;
        if id.is_default() || locked.record.chats.get(&id).is_some() {
            let session = locked.record.envelope.session.clone();
            return Err(Error::DuplicateChat { session, chat: id });
        }
        locked.record.chats.check_room()?;
        let mut entry = ChatEntry::new(id.clone(), ChatKind::Peer, locked.entry.storage.clone());
        entry.origin = new.origin.or(Some(ChatOrigin::User));
        entry.inherited_turn = turns.last().map(|last| last.turn.id.clone());
        entry.backing = new.backing;
        // Adding a chat does not count as activity, so the session's modification time is kept.
        let envelope = &locked.record.envelope;
        let mut record = ChatRecord::new(envelope.session.clone(), entry, envelope.modified_at);
        record.limit_to(new.folders, &session_folders(&locked))?;
        record.note_automatic_title(&turns);
        if let Some(title) = new.title {
            (record.title, record.title_source) = (Some(title.parse()?), TitleSource::User);
        }

        let outcome = Box::pin(self.store.create_chat(locked, record, turns, items)).await?;
        Ok(outcome.with(id))
    }
}

async fn reorder(locked: Locked<'_>, chat: &ChatRef, position: usize) -> Result<WriteOutcome> {
    let reorder = |list: &mut ChatList| {
        if !chat.id.is_default() {
            list.get(&chat.id).ok_or_else(|| chat.not_found())?;
        }
        list.move_peer(&chat.id, position).map_err(Error::from)
    };
    let mut moved = locked.record.chats.clone();
    reorder(&mut moved)?;
    if moved == locked.record.chats {
        return locked.save().await;
    }
    let mut dirty = locked.mark_dirty().await?;
    dirty.change_chats(reorder).await?;
    dirty.commit().await
}
