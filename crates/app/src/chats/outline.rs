//! A session's chats without their turns, for a server that shows them side by side.

use std::collections::HashMap;

use chatalog_domain::{Chat, ChatEntry, ChatFlags, SessionUri, StorageId};
use chatalog_ports::TurnScope;

use super::Chats;
use crate::Result;
use crate::store::ChatRef;

/// A chat without its turns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChatOutline {
    /// The chat, whose turns and queue are empty.
    pub chat: Chat,
    /// The chat's own read and archived flags.
    pub flags: ChatFlags,
}

impl Chats {
    /// The default chat, the peers, then the subagents. A session can have thousands of subagents, so
    /// an idle one is taken from `known`. A further chat that cannot be read is left out.
    pub(crate) async fn outlines(
        &self,
        session: &SessionUri,
        known: &[ChatOutline],
    ) -> Result<Vec<ChatOutline>> {
        let (entry, default, further) = self.linked_chats(&session.link()).await?;
        let running = entry.cached().unwrap_or_default().running_chats();
        let is_settled = |chat: &Chat| {
            chat.id.is_subagent() && !chat.activity.is_running() && !running.contains(&chat.id)
        };
        let known = known.iter().filter(|it| is_settled(&it.chat));
        let known: HashMap<_, _> = known.map(|it| (&it.chat.id, it)).collect();

        let mut outlines = vec![self.read_outline(&default).await?];
        for ChatEntry {
            id,
            storage,
            origin,
            ..
        } in further
        {
            if let Some(&outline) = known.get(&id).filter(|it| it.chat.origin == origin) {
                outlines.push(outline.clone());
                continue;
            }
            match self.read_outline(&storage).await {
                Ok(outline) => outlines.push(outline),
                Err(error) => {
                    tracing::warn!(%session, chat = %id, %error, "a chat could not be read");
                }
            }
        }
        Ok(outlines)
    }

    async fn read_outline(&self, storage: &StorageId) -> Result<ChatOutline> {
        let record = self.store.read_chat(storage, TurnScope::None).await?.record;
        let name = ChatRef::new(&record.session, &record.entry.id);
        Ok(ChatOutline {
            flags: self
                .items_in(&name, storage)
                .await?
                .pop()
                .unwrap_or_default(),
            chat: Chat::at(self.clock.now(), record, Vec::new()),
        })
    }
}
