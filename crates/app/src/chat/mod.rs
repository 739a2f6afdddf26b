//! One chat: its title, folders and backing. The modules add the rest of its methods.

mod backing;
mod items;
mod membership;
mod merge_session;
mod resume;
#[cfg(test)]
mod tests;
mod turns;

use chatalog_domain::{
    Chat, ChatId, ChatRecord, FolderUri, SessionLink, StorageId, Title, TitleSource, keys,
};
use chatalog_ports::{ChatEdit, LockWait, Ports, StoreError, StoreErrorKind, TurnScope};

pub use membership::NewChat;
pub use turns::{TurnPage, TurnQuery};

use crate::write::Locked;
use crate::{Error, Result, Session, WriteOutcome};

/// A handle on one chat. It holds no state and no file, so it is cheap to make and to keep.
#[derive(Debug, Clone)]
pub struct ChatHandle {
    pub(crate) session: Session,
    pub(crate) id: ChatId,
}

impl ChatHandle {
    /// Unique within the session.
    pub fn id(&self) -> &ChatId {
        &self.id
    }

    /// The session that it belongs to.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The link that opens it.
    pub fn link(&self) -> SessionLink {
        self.session.uri.link().with_chat(self.id.clone())
    }

    /// The chat with all its turns.
    pub async fn read(&self) -> Result<Chat> {
        self.session.app.chat(&self.storage().await?).await
    }

    /// Gives the chat a title. The default chat's is listed only while the session has none.
    pub async fn rename(&self, title: &str) -> Result<WriteOutcome> {
        let title: Title = title.parse()?;
        let rename = || async {
            let (locked, before) = self.lock().await?;
            let mut chat = before.clone();
            (chat.title, chat.title_source) = (Some(title.clone()), TitleSource::User);
            save_if_changed(locked, &before, chat).await
        };
        self.session.choose(rename).await
    }

    /// The folders that the chat works in: its own, or else its session's.
    pub async fn folders(&self) -> Result<Vec<FolderUri>> {
        let session = self.session.get(&keys::WORKING_DIRECTORIES).await?;
        let stored = self
            .ports()
            .chats
            .read(&self.storage().await?, TurnScope::None)
            .await?;
        Ok(stored.record.folders(&session.unwrap_or_default()))
    }

    /// Limits the chat to folders within its session's. With none, it works in all of those.
    pub async fn set_folders(&self, folders: Vec<FolderUri>) -> Result<WriteOutcome> {
        let (locked, before) = self.lock().await?;
        let mut chat = before.clone();
        chat.limit_to(folders, &session_folders(&locked))?;
        save_if_changed(locked, &before, chat).await
    }

    pub(crate) fn ports(&self) -> &Ports {
        &self.session.app.ports
    }

    fn missing(&self) -> Error {
        Error::no_chat(&self.session.uri, &self.id)
    }

    pub(crate) fn damaged(&self) -> Error {
        StoreError::new(StoreErrorKind::Damaged, self.link()).into()
    }

    pub(crate) fn busy(&self) -> Error {
        Error::ChatBusy {
            session: self.session.uri.clone(),
            chat: self.id.clone(),
        }
    }

    /// Like [`lock`](Self::lock), for a change to the turns of a chat that nobody is running.
    async fn lock_idle(&self) -> Result<(Locked<'_>, ChatRecord)> {
        let (locked, chat) = self.lock().await?;
        if self.session.app.is_leased(&chat.entry.storage).await? {
            return Err(self.busy());
        }
        Ok((locked, chat))
    }

    /// Locks the session, and reads the chat's record under that lock.
    pub(crate) async fn lock(&self) -> Result<(Locked<'_>, ChatRecord)> {
        let mut locked = self
            .session
            .app
            .lock(&self.session.uri, LockWait::Full)
            .await?;
        let chat = locked.chat(&self.id).await?;
        Ok((locked, chat))
    }

    /// Asks the catalog each time, so that a handle notices a deletion.
    pub(crate) async fn storage(&self) -> Result<StorageId> {
        let entry = self.session.app.entry(&self.session.uri).await?;
        if self.id.is_default() {
            return Ok(entry.storage);
        }
        let chats = self.ports().membership.chats(&self.session.uri).await?;
        Ok(chats
            .get(&self.id)
            .ok_or_else(|| self.missing())?
            .storage
            .clone())
    }
}

async fn save_if_changed(
    locked: Locked<'_>,
    before: &ChatRecord,
    chat: ChatRecord,
) -> Result<WriteOutcome> {
    if chat == *before {
        return locked.save().await;
    }
    locked.save_chat(chat, ChatEdit::default()).await
}

fn session_folders(locked: &Locked<'_>) -> Vec<FolderUri> {
    (locked.record.metadata.get(&keys::WORKING_DIRECTORIES)).unwrap_or_default()
}
