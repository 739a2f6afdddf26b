//! Adding, forking, moving and removing chats.

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatList, ChatOrigin, ChatRecord, FolderUri,
    InvalidValue, StoredTurn, TitleSource, TurnId,
};
use chatalog_ports::{LockWait, NewDatabase, StoredChat, TurnScope};

use super::{ChatHandle, session_folders};
use crate::write::Locked;
use crate::{DeleteOutcome, Error, Result, Saved, Session, WriteOutcome, upkeep};

/// A peer chat to add.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct NewChat {
    title: Option<String>,
    origin: Option<ChatOrigin>,
    backing: Option<Backing>,
    folders: Vec<FolderUri>,
}

impl NewChat {
    /// A chat that a person starts. Its first prompt will be its title.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives it a title.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }

    /// Says how it came to be.
    pub fn origin(mut self, origin: ChatOrigin) -> Self {
        self.origin = Some(origin);
        self
    }

    /// Says which of a provider's conversations is behind it. That is never imported as a session.
    pub fn backing(mut self, backing: Backing) -> Self {
        self.backing = Some(backing);
        self
    }

    /// Limits it to folders within its session's.
    pub fn folders(mut self, folders: Vec<FolderUri>) -> Self {
        self.folders = folders;
        self
    }
}

impl Session {
    pub(crate) async fn add_peer(
        &self,
        locked: Locked<'_>,
        new: NewChat,
        turns: Vec<StoredTurn>,
    ) -> Result<Saved<ChatHandle>> {
        let id: ChatId = self.app.ports.ids.unique().parse()?;
        locked.record.chats.check_room()?;
        let mut entry = ChatEntry::new(id, ChatKind::Peer, locked.entry.storage.clone());
        entry.origin = new.origin.or(Some(ChatOrigin::User));
        entry.inherited_turn = turns.last().map(|last| last.turn.id.clone());
        entry.backing = new.backing;
        // Adding a chat is no conversation activity, so the session's time stays.
        let mut record =
            ChatRecord::new(self.uri.clone(), entry, locked.record.envelope.modified_at);
        record.limit_to(new.folders, &session_folders(&locked))?;
        record.title = StoredTurn::automatic_title(&turns);
        if let Some(title) = new.title {
            (record.title, record.title_source) = (Some(title.parse()?), TitleSource::User);
        }

        Box::pin(self.add_stored(locked, record, turns)).await
    }

    /// Gives a chat a database, which is durable before the list names it.
    pub(crate) async fn add_stored(
        &self,
        locked: Locked<'_>,
        mut record: ChatRecord,
        turns: Vec<StoredTurn>,
    ) -> Result<Saved<ChatHandle>> {
        let (id, batch) = (
            record.entry.id.clone(),
            self.app.ports.staging.begin().await?,
        );
        record.entry.storage = batch.allocate();
        let chat = StoredChat {
            record: record.clone(),
            turns,
        };
        batch
            .create(vec![NewDatabase::Chat(Box::new(chat))])
            .await?;
        batch.publish().await?;

        let named = async {
            let mut dirty = locked.mark_dirty().await?;
            let add = |list: &mut ChatList| {
                list.put(record.entry.clone());
                Ok(())
            };
            dirty.change_chats(add).await?;
            dirty.record().note_chat(&record);
            dirty.commit().await
        };
        let named = named.await;
        match &named {
            Ok(_) => upkeep::settle_quietly(&*batch, Vec::new()).await,
            // Whether the list names the database is not known, so reconciliation has to decide.
            Err(Error::Store(_)) => {}
            // It does if the session was excluded only after the list had changed.
            Err(_) => {
                if let Err(error) = self.app.settle(&*batch).await {
                    tracing::warn!(%error, "a batch stays unsettled");
                }
            }
        }
        Ok(self.mirrored(named?).await.with(self.chat(id)))
    }
}

impl ChatHandle {
    /// Adds a peer that starts with copies of this chat's turns, up to and including `at`, or else
    /// the last. The fork keeps them whatever happens to this chat.
    pub async fn fork(&self, at: Option<&TurnId>, mut new: NewChat) -> Result<Saved<ChatHandle>> {
        let (locked, source) = self.lock().await?;
        let (storage, limit) = (&source.entry.storage, u32::MAX);
        let before = match at {
            Some(turn) => self.position(storage, turn).await? + 1,
            None => u32::MAX,
        };
        let mut turns = self
            .ports()
            .chats
            .read(storage, TurnScope::Last { limit, before })
            .await?
            .turns;
        let last = turns
            .last_mut()
            .ok_or(InvalidValue::new("a chat without turns cannot be forked"))?;
        last.turn.close();

        new.origin.get_or_insert(ChatOrigin::fork(
            self.session.uri.chat(&self.id),
            last.turn.id.clone(),
        ));
        if new.folders.is_empty() && !source.working_directories.is_empty() {
            new.folders = source.folders(&session_folders(&locked));
        }
        self.session.add_peer(locked, new, turns).await
    }

    /// Moves a peer to `position` among the peers, counted from 0. Past the end means last.
    pub async fn move_to(&self, position: usize) -> Result<WriteOutcome> {
        self.session.choose(|| self.reorder(position)).await
    }

    async fn reorder(&self, position: usize) -> Result<WriteOutcome> {
        let locked = self
            .session
            .app
            .lock(&self.session.uri, LockWait::Full)
            .await?;
        let reorder = |list: &mut ChatList| {
            if !self.id.is_default() {
                list.get(&self.id).ok_or_else(|| self.missing())?;
            }
            list.move_peer(&self.id, position).map_err(Error::from)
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

    /// Deletes a peer or subagent chat, with the subagents that it started. No import brings them
    /// back. The default chat goes only with its session.
    pub async fn remove(&self) -> Result<DeleteOutcome> {
        if self.id.is_default() {
            return Err(
                InvalidValue::new("the default chat is deleted only with its session").into(),
            );
        }
        let Session { app, uri } = &self.session;
        let outcome = app.delete_chat(uri, &self.id).await?;
        Ok(self.session.mirrored_deletion(outcome).await)
    }
}
