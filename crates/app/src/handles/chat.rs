//! The methods of a chat's handle for its title, folders, turns and place in the session.

use chatalog_domain::{
    Backing, Chat, ChatId, ChatUri, FolderUri, ResumeCommand, SessionLink, Turn, TurnId,
};

use super::{ChatHandle, Session};
use crate::chats::{Chats, NewChat, Subagents, TurnPage, TurnQuery};
use crate::{DeleteOutcome, Result, Saved, WriteOutcome};

impl ChatHandle {
    /// The chat's id, which is unique within the session.
    pub fn id(&self) -> &ChatId {
        &self.chat.id
    }

    /// The session that the chat belongs to.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The link that opens the chat.
    pub fn link(&self) -> SessionLink {
        self.chat.link()
    }

    /// The chat's URI, by which other chats refer to it.
    pub fn uri(&self) -> ChatUri {
        self.chat.session.chat(&self.chat.id)
    }

    /// The chat with all its turns.
    pub async fn read(&self) -> Result<Chat> {
        let storage = self.session.services.store.storage(&self.chat).await?;
        self.chats().read(&storage).await
    }

    /// Sets the chat's title. The default chat's title is listed only while the session has no
    /// title.
    pub async fn rename(&self, title: &str) -> Result<WriteOutcome> {
        self.chats().rename(&self.chat, &title.parse()?).await
    }

    /// Returns the chat's own folders, or the session's folders if the chat has none.
    pub async fn folders(&self) -> Result<Vec<FolderUri>> {
        self.chats().folders(&self.chat).await
    }

    /// Limits the chat to folders within the session's folders. An empty list removes the limit.
    pub async fn set_folders(&self, folders: Vec<FolderUri>) -> Result<WriteOutcome> {
        self.chats().set_folders(&self.chat, folders).await
    }

    /// Sets the provider's conversation that backs the chat. If an import has already listed that
    /// conversation as a session, that session is merged into this one, with all the values that
    /// were set on it. This chat keeps its own draft, and its own item wherever both have an item
    /// with the same name. While the imported session is running or has messages waiting, the call
    /// fails with [`Error::ChatBusy`](crate::Error::ChatBusy).
    pub async fn set_backing(&self, backing: Backing) -> Result<WriteOutcome> {
        self.chats().set_backing(&self.chat, backing).await
    }

    /// The command that reopens the chat in its agent's own interface, in its folder. It is refused
    /// while Chatalog is running the chat.
    pub async fn resume_command(&self) -> Result<ResumeCommand> {
        self.chats().resume_command(&self.chat).await
    }

    /// Reads a page of turns, and no others.
    pub async fn turns(&self, query: TurnQuery) -> Result<TurnPage> {
        self.chats().turns(&self.chat, query).await
    }

    /// Finds a turn by its number, counted from 1, or else by its id.
    pub async fn find_turn(&self, reference: &str) -> Result<TurnId> {
        self.chats().find_turn(&self.chat, reference).await
    }

    /// Adds a finished turn at the end, which makes the session unread.
    pub async fn append_turn(&self, turn: Turn) -> Result<WriteOutcome> {
        self.chats().append_turn(&self.chat, turn).await
    }

    /// Erases the turns after `keep`, or all of them, together with their file edits and
    /// their part of the [log](Self::log).
    ///
    /// An imported turn comes back if its transcript changes and still has it.
    pub async fn truncate(&self, keep: Option<&TurnId>) -> Result<WriteOutcome> {
        self.chats()
            .truncate(&self.chat, keep, Subagents::Keep)
            .await
    }

    /// Like [`truncate`](Self::truncate), and [removes](Self::remove) the subagents that only the
    /// erased turns used. A fork of those turns then links to chats that no longer exist.
    pub async fn truncate_with_subagents(&self, keep: Option<&TurnId>) -> Result<WriteOutcome> {
        self.chats()
            .truncate(&self.chat, keep, Subagents::Remove)
            .await
    }

    /// Adds a peer that starts with copies of this chat's turns and [log](Self::log), up to and
    /// including `at`. Without `at`, all turns are copied. File edits are not, since they count in the
    /// session's totals. Later changes to this chat do not affect the copies.
    pub async fn fork(&self, at: Option<&TurnId>, new: NewChat) -> Result<Saved<ChatHandle>> {
        let Saved { value, outcome } = self.chats().fork(&self.chat, at, new).await?;
        Ok(outcome.with(self.session.chat(value)))
    }

    /// Moves a peer to `position` among the peers, counted from 0. Past the end means last.
    pub async fn move_to(&self, position: usize) -> Result<WriteOutcome> {
        self.chats().move_to(&self.chat, position).await
    }

    /// Deletes a peer or subagent chat, with the subagents that it started. No import brings them
    /// back. The default chat can be deleted only with its session.
    pub async fn remove(&self) -> Result<DeleteOutcome> {
        self.chats().remove(&self.chat).await
    }

    pub(super) fn chats(&self) -> &Chats {
        &self.session.services.chats
    }
}
