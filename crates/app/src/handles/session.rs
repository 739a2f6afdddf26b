//! The methods of a session's handle.

use chatalog_domain::{
    ChatId, ChatInfo, Key, Metadata, MetadataEntry, Precedence, SessionRow, SessionUri, keys,
};

use super::{ChatHandle, Session};
use crate::chats::{ChatOutline, Conversation, NewChat};
use crate::listing::only_chat;
use crate::live::SessionSubscription;
use crate::sessions::SessionUpdate;
use crate::store::ChatRef;
use crate::{DeleteOutcome, Result, Saved, WriteOutcome};

impl Session {
    /// The session's identity.
    pub fn uri(&self) -> &SessionUri {
        &self.uri
    }

    /// The session as lists show it.
    pub async fn row(&self) -> Result<SessionRow> {
        let entry = self.services.store.entry(&self.uri).await?;
        Ok(self.services.listing.row(entry).await)
    }

    /// The session with the turns of all its chats.
    pub async fn conversation(&self) -> Result<Conversation> {
        self.services.conversation(&self.uri.link()).await
    }

    /// The value of a key, if it has one. It fails if a host's key has a value of another type.
    pub async fn get<T>(&self, key: &Key<T>) -> Result<Option<T>> {
        Ok(self
            .services
            .sessions
            .metadata(&self.uri)
            .await?
            .try_get(key)?)
    }

    /// Returns the value of every key that has one as text, including the host's own keys.
    pub async fn metadata(&self) -> Result<Vec<MetadataEntry>> {
        Ok(self.services.sessions.metadata(&self.uri).await?.entries())
    }

    /// Sets one key.
    pub async fn set<T>(&self, key: &Key<T>, value: &T) -> Result<WriteOutcome> {
        self.update(SessionUpdate::new().set(key, value)).await
    }

    /// Replaces a key's value with what `change` makes of it, and returns the new value. No other
    /// task or process can write in between, so `change` should be quick. `None` unsets the key, so that
    /// an imported value shows again.
    pub async fn modify<T>(
        &self,
        key: &Key<T>,
        change: impl FnOnce(Option<T>) -> Option<T>,
    ) -> Result<Saved<Option<T>>> {
        let change = |metadata: &Metadata| {
            let value = change(metadata.try_get(key)?);
            let update = SessionUpdate::new();
            let update = match (&value, key.descriptor().precedence()) {
                (None, _) => update.unset(key.name()),
                (Some(value), Precedence::Live) => update.observe(key, value),
                (Some(value), _) => update.set(key, value),
            };
            Ok((update, value))
        };
        self.services.sessions.modify(&self.uri, change).await
    }

    /// Like [`modify`](Self::modify), for a key that is [set as text](SessionUpdate::set_text).
    pub async fn modify_text(
        &self,
        key: &str,
        change: impl FnOnce(Option<String>) -> Option<String>,
    ) -> Result<Saved<Option<String>>> {
        let change = |metadata: &Metadata| {
            let text = change(metadata.entry(key).map(|it| it.value));
            let update = SessionUpdate::new().unset(key);
            Ok((
                text.iter()
                    .fold(update, |update, text| update.set_text(key, text)),
                text,
            ))
        };
        self.services.sessions.modify(&self.uri, change).await
    }

    /// Starts to follow the session's row and all its chats, whichever process changes them.
    pub async fn subscribe(&self) -> Result<SessionSubscription> {
        self.services
            .subscriptions
            .subscribe_to_session(&self.uri)
            .await
    }

    /// Gives the session a title, which no import replaces.
    pub async fn rename(&self, title: &str) -> Result<WriteOutcome> {
        self.set(&keys::TITLE, &title.parse()?).await
    }

    /// Changes several keys at once. If one value is invalid, none is changed.
    pub async fn update(&self, update: SessionUpdate) -> Result<WriteOutcome> {
        self.services.sessions.update(&self.uri, &update).await
    }

    /// The default chat, the peers in order, then the subagents. Only the catalog is read.
    pub async fn chats(&self) -> Result<Vec<ChatInfo>> {
        self.services.chats.list(&self.uri).await
    }

    /// Like [`chats`](Self::chats), but it opens each subagent's database for its title. A subagent
    /// that cannot be read is listed without one.
    pub async fn chats_with_titles(&self) -> Result<Vec<ChatInfo>> {
        self.services.chats.list_with_titles(&self.uri).await
    }

    /// The chats without their turns. Idle subagents are taken from `known`, and not read again.
    #[doc(hidden)]
    pub async fn outlines(&self, known: &[ChatOutline]) -> Result<Vec<ChatOutline>> {
        self.services.chats.outlines(&self.uri, known).await
    }

    /// The chat that every session has.
    pub fn default_chat(&self) -> ChatHandle {
        self.chat(ChatId::default_chat())
    }

    /// Returns a handle on a chat. If the chat does not exist, using the handle fails.
    pub fn chat(&self, id: ChatId) -> ChatHandle {
        let session = self.uri.clone();
        ChatHandle {
            session: self.clone(),
            chat: ChatRef { session, id },
        }
    }

    /// The chat whose id is `fragment`, or the only one whose id starts or ends with it.
    pub async fn find_chat(&self, fragment: &str) -> Result<ChatHandle> {
        let ids = self.chats().await?.into_iter().map(|chat| chat.id);
        Ok(self.chat(only_chat(&self.uri, fragment, ids)?))
    }

    /// Adds a peer chat after the others.
    pub async fn add_chat(&self, chat: NewChat) -> Result<Saved<ChatHandle>> {
        Ok(self
            .services
            .chats
            .add(&self.uri, chat)
            .await?
            .map(|id| self.chat(id)))
    }

    /// Deletes the session with all its chats. No import brings it back, and the agent's own files
    /// are left as they are. An excluded session can be deleted too.
    pub async fn delete(&self) -> Result<DeleteOutcome> {
        self.services.deletion.delete_session(&self.uri).await
    }
}
