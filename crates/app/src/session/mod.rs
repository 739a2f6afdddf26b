//! One session: its metadata and its list of chats.

mod registration;
mod repository;
#[cfg(test)]
mod tests;
mod update;

use std::fmt;

use chatalog_domain::{
    ChatEntry, ChatId, ChatInfo, ChatKind, Key, MetadataEntry, MetadataValue, SessionRecord,
    SessionRow, SessionUri, keys,
};
use chatalog_ports::{LockWait, TurnScope};

pub use registration::NewSession;
pub(crate) use registration::first_version;
pub use update::SessionUpdate;

use crate::{
    App, ChatHandle, Conversation, DeleteOutcome, Error, NewChat, Result, Saved, WriteOutcome,
};

/// A handle on one session. It holds no state and no file, so it is cheap to make and to keep.
#[derive(Clone)]
pub struct Session {
    pub(crate) app: App,
    pub(crate) uri: SessionUri,
}

impl App {
    /// A handle on a session. Whether that exists shows when the handle is used.
    pub fn session(&self, uri: SessionUri) -> Session {
        Session {
            app: self.clone(),
            uri,
        }
    }
}

impl Session {
    /// The session's identity.
    pub fn uri(&self) -> &SessionUri {
        &self.uri
    }

    /// The session as lists show it.
    pub async fn row(&self) -> Result<SessionRow> {
        let entry = self.app.entry(&self.uri).await?;
        Ok(self.app.row_of(entry).await.0)
    }

    /// The session with the turns of all its chats.
    pub async fn conversation(&self) -> Result<Conversation> {
        self.app.conversation(&self.uri.link()).await
    }

    /// The value of a registered key, if it has one.
    pub async fn get<T: MetadataValue>(&self, key: &Key<T>) -> Result<Option<T>> {
        Ok(self.record().await?.metadata.get(key))
    }

    /// The value of every key that has one, the host's own included, as text.
    pub async fn metadata(&self) -> Result<Vec<MetadataEntry>> {
        Ok(self.record().await?.metadata.entries())
    }

    /// Sets one registered key.
    pub async fn set<T: MetadataValue>(&self, key: &Key<T>, value: &T) -> Result<WriteOutcome> {
        self.update(SessionUpdate::new().set(key, value)).await
    }

    /// Gives the session a title, which no import replaces.
    pub async fn rename(&self, title: &str) -> Result<WriteOutcome> {
        self.set(&keys::TITLE, &title.parse()?).await
    }

    /// Changes several keys at once. If one value is invalid, none is changed.
    pub async fn update(&self, update: SessionUpdate) -> Result<WriteOutcome> {
        update.check()?;
        self.choose(|| async {
            let mut locked = self.app.lock(&self.uri, LockWait::Full).await?;
            update.apply(&mut locked.record.metadata)?;
            locked.save().await
        })
        .await
    }

    /// The default chat, the peers in order, then the subagents. Only the catalog is read.
    pub async fn chats(&self) -> Result<Vec<ChatInfo>> {
        self.app.opening(&self.uri).await;
        let (membership, entry) = (&self.app.ports.membership, self.app.entry(&self.uri).await?);
        let mut default = ChatEntry::new(
            ChatId::default_chat(),
            ChatKind::Default,
            entry.storage.clone(),
        );
        default.backing = membership.default_backing(&self.uri).await?;
        let further = membership.chats(&self.uri).await?.into_visible(&self.uri);

        let (_, payload, ..) = self.app.parts_of(entry).await;
        let info = |entry: ChatEntry| {
            let title = payload.chat_title(&entry.id).cloned();
            ChatInfo::new(&self.uri, entry, title)
        };
        Ok([default].into_iter().chain(further).map(info).collect())
    }

    /// Like [`chats`](Self::chats), but it opens each subagent's database for its title. A subagent
    /// that cannot be read is listed without one.
    pub async fn chats_with_titles(&self) -> Result<Vec<ChatInfo>> {
        let mut chats = self.chats().await?;
        for info in chats.iter_mut().filter(|it| it.kind == ChatKind::Subagent) {
            let chat = self.chat(info.id.clone());
            let read = async {
                self.app
                    .read_chat(&chat.storage().await?, TurnScope::None)
                    .await
            };
            match read.await {
                Ok(stored) => info.title = stored.record.title,
                Err(error) => {
                    tracing::warn!(chat = %chat.link(), %error, "a title could not be read");
                }
            }
        }
        Ok(chats)
    }

    /// The chat that every session has.
    pub fn default_chat(&self) -> ChatHandle {
        self.chat(ChatId::default_chat())
    }

    /// A handle on a chat. Whether that exists shows when the handle is used.
    pub fn chat(&self, id: ChatId) -> ChatHandle {
        ChatHandle {
            session: self.clone(),
            id,
        }
    }

    /// The chat whose id is `fragment`, or the only one whose id starts or ends with it.
    pub async fn find_chat(&self, fragment: &str) -> Result<ChatHandle> {
        let (wanted, chats): (ChatId, _) = (fragment.parse()?, self.chats().await?);
        let is_like =
            |id: &ChatId| id.as_str().starts_with(fragment) || id.as_str().ends_with(fragment);
        let matches: Vec<_> = chats
            .into_iter()
            .map(|chat| chat.id)
            .filter(is_like)
            .collect();
        match matches.as_slice() {
            all if all.contains(&wanted) => Ok(self.chat(wanted)),
            [only] => Ok(self.chat(only.clone())),
            [] => Err(Error::no_chat(&self.uri, &wanted)),
            _ => Err(Error::AmbiguousChat {
                reference: fragment.to_owned(),
                matches,
            }),
        }
    }

    /// Adds a peer chat after the others.
    pub async fn add_chat(&self, chat: NewChat) -> Result<Saved<ChatHandle>> {
        let locked = self.app.lock(&self.uri, LockWait::Full).await?;
        self.add_peer(locked, chat, Vec::new()).await
    }

    /// Deletes the session with all its chats. No import brings it back, and the agent's own files
    /// are left as they are. An excluded session can be deleted too.
    pub async fn delete(&self) -> Result<DeleteOutcome> {
        let outcome = self.app.delete_session(&self.uri).await?;
        Ok(self.mirrored_deletion(outcome).await)
    }

    /// Writes a value that VS Code can set too. One that we had already is no change of ours, so it
    /// would lose to an earlier change there; it is written again once that has been taken in.
    pub(crate) async fn choose<F: Future<Output = Result<WriteOutcome>>>(
        &self,
        write: impl Fn() -> F,
    ) -> Result<WriteOutcome> {
        let outcome = write().await?;
        match self.app.mirror(&self.uri).await {
            Ok(true) => match write().await? {
                WriteOutcome::Unchanged => Ok(outcome),
                again => Ok(self.mirrored(again).await),
            },
            mirrored => Ok(outcome.after(mirrored)),
        }
    }

    /// Passes a write on to the attached profile of VS Code, if there is one.
    pub(crate) async fn mirrored(&self, outcome: WriteOutcome) -> WriteOutcome {
        outcome.after(self.app.mirror(&self.uri).await)
    }

    pub(crate) async fn mirrored_deletion(&self, outcome: DeleteOutcome) -> DeleteOutcome {
        match self.app.mirror(&self.uri).await {
            Ok(_) => outcome,
            Err(error) => DeleteOutcome::Unfinished(error.into()),
        }
    }

    pub(crate) async fn record(&self) -> Result<SessionRecord> {
        let entry = self.app.entry(&self.uri).await?;
        Ok(self.app.ports.sessions.read(&entry.storage).await?.0)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Session({})", self.uri)
    }
}
