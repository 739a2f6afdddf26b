//! Chats: their titles, folders, turns and items.

mod backing;
mod conversation;
mod excerpt;
mod export;
mod handoff;
mod history;
mod items;
mod log;
mod membership;
mod merge_session;
pub(crate) mod merging;
pub(crate) mod originals;
mod outline;
mod reading;
#[cfg(test)]
mod tests;
mod truncation;
mod turns;
pub(crate) mod writer;

use std::sync::Arc;

use chatalog_domain::{
    ChatRecord, FolderUri, InvalidValue, ResumeCommand, Title, TitleSource, keys,
};
use chatalog_ports::{ChatEdit, ChatStore, Clock, Ids, LockWait, Ports, TurnScope};

pub use self::conversation::{Conversation, RewoundTurn, UnreadableChat};
pub use self::excerpt::ReadOptions;
pub use self::export::{Export, ExportFormat, ExportOptions};
pub use self::membership::NewChat;
pub(crate) use self::merge_session::UriMap;
pub use self::outline::ChatOutline;
pub(crate) use self::truncation::Subagents;
pub use self::turns::{TurnPage, TurnQuery};
use crate::deletion::Deletion;
use crate::listing::Listing;
use crate::sessions::Sessions;
use crate::store::{ChatRef, Locked, Store};
use crate::{Result, WriteOutcome};

/// Adds, reads and changes the chats of sessions.
pub(crate) struct Chats {
    store: Arc<Store>,
    listing: Arc<Listing>,
    deletion: Arc<Deletion>,
    sessions: Arc<Sessions>,
    chat_store: Arc<dyn ChatStore>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
}

impl Chats {
    pub(crate) fn new(
        ports: &Ports,
        store: Arc<Store>,
        listing: Arc<Listing>,
        deletion: Arc<Deletion>,
        sessions: Arc<Sessions>,
    ) -> Self {
        Self {
            store,
            listing,
            deletion,
            sessions,
            chat_store: ports.storage.chats.clone(),
            clock: ports.clock.clone(),
            ids: ports.ids.clone(),
        }
    }

    pub(crate) async fn rename(&self, chat: &ChatRef, title: &Title) -> Result<WriteOutcome> {
        let rename = |record: &mut ChatRecord, _: &[FolderUri]| {
            (record.title, record.title_source) = (Some(title.clone()), TitleSource::User);
            Ok(())
        };
        let write = |locked| change_record(locked, chat, rename);
        self.store.overwrite(&chat.session, write).await
    }

    /// Returns the chat's own folders, or the session's folders if the chat has none.
    pub(crate) async fn folders(&self, chat: &ChatRef) -> Result<Vec<FolderUri>> {
        let metadata = self.sessions.metadata(&chat.session).await?;
        let all = metadata.get(&keys::WORKING_DIRECTORIES);
        let storage = self.store.storage(chat).await?;
        let stored = self.chat_store.read(&storage, TurnScope::None).await?;
        Ok(stored.record.folders(&all.unwrap_or_default()))
    }

    pub(crate) async fn set_folders(
        &self,
        chat: &ChatRef,
        folders: Vec<FolderUri>,
    ) -> Result<WriteOutcome> {
        let locked = self.store.lock(&chat.session, LockWait::Full).await?;
        change_record(locked, chat, |record, all| record.limit_to(folders, all)).await
    }

    pub(crate) async fn resume_command(&self, chat: &ChatRef) -> Result<ResumeCommand> {
        let storage = self.store.storage(chat).await?;
        if self.store.is_leased(&storage).await? {
            return Err(chat.busy());
        }
        let stored = self.chat_store.read(&storage, TurnScope::None).await?;
        let rule = "this chat has no conversation of its own in an agent to resume";
        let backing = stored.record.entry.backing.ok_or(InvalidValue::new(rule))?;
        let folders = self.folders(chat).await?;
        if self.is_editor_only(chat).await?
            && let Some(editor) = ResumeCommand::editor(&backing.provider, folders.first())
        {
            return Ok(editor);
        }
        Ok(ResumeCommand::new(&backing, folders.first())?)
    }

    pub(crate) async fn is_editor_only(&self, chat: &ChatRef) -> Result<bool> {
        let metadata = self.sessions.metadata(&chat.session).await?;
        Ok(metadata.get(&keys::EDITOR_ONLY) == Some(true))
    }
}

/// Changes a chat's record, and saves it if it differs. `change` also gets the session's folders.
async fn change_record(
    mut locked: Locked<'_>,
    chat: &ChatRef,
    change: impl FnOnce(&mut ChatRecord, &[FolderUri]) -> Result<(), InvalidValue>,
) -> Result<WriteOutcome> {
    let before = locked.chat(&chat.id).await?;
    let mut record = before.clone();
    change(&mut record, &session_folders(&locked))?;
    if record == before {
        return locked.save().await;
    }
    locked.save_chat(record, ChatEdit::default()).await
}

fn session_folders(locked: &Locked<'_>) -> Vec<FolderUri> {
    (locked.record.metadata.get(&keys::WORKING_DIRECTORIES)).unwrap_or_default()
}
