//! Reading a session's chats.

use chatalog_domain::{Chat, ChatEntry, ChatInfo, ChatKind, SessionLink, SessionUri, StorageId};
use chatalog_ports::{CatalogEntry, StoredChat, TurnScope};

use super::Chats;
use crate::store::ChatRef;
use crate::{Error, Result};

impl Chats {
    /// The default chat, the peers in order, then the subagents. Only the catalog is read.
    pub(crate) async fn list(&self, session: &SessionUri) -> Result<Vec<ChatInfo>> {
        self.store.before_read(session).await;
        let entry = self.store.entry(session).await?;
        let mut default = ChatEntry::default_chat(entry.storage.clone());
        default.backing = self.store.default_backing(session).await?;
        let further = self.store.chat_list(session).await?.into_visible(session);

        let (_, payload, ..) = self.listing.row_parts(entry).await;
        let info = |entry: ChatEntry| {
            let title = payload.chat_title(&entry.id).cloned();
            ChatInfo::new(session, entry, title)
        };
        Ok([default].into_iter().chain(further).map(info).collect())
    }

    pub(crate) async fn list_with_titles(&self, session: &SessionUri) -> Result<Vec<ChatInfo>> {
        let mut chats = self.list(session).await?;
        for info in chats.iter_mut().filter(|it| it.kind == ChatKind::Subagent) {
            let chat = ChatRef::new(session, &info.id);
            let read = async {
                let storage = self.store.storage(&chat).await?;
                self.store.read_chat(&storage, TurnScope::None).await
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

    /// The linked session, the database of the linked chat, and the further chats if the link names none.
    pub(super) async fn linked_chats(
        &self,
        link: &SessionLink,
    ) -> Result<(CatalogEntry, StorageId, Vec<ChatEntry>)> {
        self.store.before_read(link.session()).await;
        let entry = self.store.entry(link.session()).await?;
        let list = self.store.chat_list(link.session()).await?;
        let (first, further) = match link.chat() {
            None => (entry.storage.clone(), list.into_visible(link.session())),
            Some(chat) => {
                let found = list
                    .get(chat)
                    .ok_or_else(|| Error::no_chat(link.session(), chat))?;
                (found.storage.clone(), Vec::new())
            }
        };
        Ok((entry, first, further))
    }

    /// Reads the chat in a database, with all its turns and its queued messages.
    pub(crate) async fn read(&self, storage: &StorageId) -> Result<Chat> {
        let stored = self.store.read_chat(storage, TurnScope::Current).await?;
        self.with_queue(storage, stored).await
    }

    /// Like [`read`](Self::read), with only the last `limit` turns.
    pub(crate) async fn read_last(&self, storage: &StorageId, limit: u32) -> Result<Chat> {
        let stored = self
            .store
            .read_chat(
                storage,
                TurnScope::Last {
                    limit,
                    before: u32::MAX,
                },
            )
            .await?;
        let omitted_turns = stored.turns.first().and_then(|it| it.position).unwrap_or(0);
        let mut chat = self.with_queue(storage, stored).await?;
        chat.omitted_turns = omitted_turns;
        Ok(chat)
    }

    pub(super) async fn with_queue(&self, storage: &StorageId, stored: StoredChat) -> Result<Chat> {
        let name = ChatRef::new(&stored.record.session, &stored.record.entry.id);
        let turns = stored.turns.into_iter().map(|it| it.turn).collect();
        let mut chat = Chat::at(self.clock.now(), stored.record, turns);
        if chat.kind != ChatKind::Subagent {
            let mut queue = self.queued(&name, storage).await?;
            queue.retain(|waiting| chat.all_turns().all(|turn| turn.id != waiting.id));
            chat.queued_messages = queue;
        }
        Ok(chat)
    }

    /// Reads a chat with only its last `limit` turns before the position `before`. Also returns how
    /// many turns precede them.
    pub(crate) async fn window(
        &self,
        chat: &ChatRef,
        limit: u32,
        before: u32,
    ) -> Result<(u32, Chat)> {
        let storage = self.store.storage(chat).await?;
        let scope = TurnScope::Last { limit, before };
        let stored = self.store.read_chat(&storage, scope).await?;
        let earlier = stored.turns.first().and_then(|it| it.position).unwrap_or(0);
        let turns = stored.turns.into_iter().map(|it| it.turn).collect();
        Ok((earlier, Chat::at(self.clock.now(), stored.record, turns)))
    }
}
