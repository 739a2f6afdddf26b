//! Identifying the calling chat when the server was started without one.
//!
//! A client can switch conversations while its server runs, so the caller is identified on every
//! call.

use std::time::Duration;

use chatalog_domain::tools::{CallOrigin, Tool};
use chatalog_domain::{Backing, ChatKind, ListQuery, NativeId, SessionUri, Turn};
use serde_json::Value;

use super::Tools;
use crate::{ChatHandle, ImportOptions, Result};

/// How many of the agent's most recent sessions are searched for the caller, and how many subagents
/// of each.
const CANDIDATES: usize = 16;

/// Claude Code writes a call to its transcript a moment after it has sent it.
const ATTEMPTS: u32 = 5;
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// The lookup runs an import, so another import can block it.
const TIMEOUT: Duration = Duration::from_secs(10);

impl Tools {
    /// Returns these tools with the caller that `origin` identifies, if it identifies one.
    pub(super) async fn identify(
        mut self,
        origin: &CallOrigin,
        tool: Tool,
        arguments: &Value,
    ) -> Result<Self> {
        if let Some(id) = &origin.conversation {
            self.caller = Some(self.chat_of(origin, id).await?);
            return Ok(self);
        }
        let mut waiting = tokio::select! {
            biased;
            found = Box::pin(self.find_waiting(origin, tool, arguments)) => found?,
            () = self.services.clock.sleep(TIMEOUT) => Vec::new(),
        };
        self.is_caller_guessed = origin.call.is_none() || waiting.len() != 1;
        self.caller = match &origin.initial_conversation {
            _ if waiting.len() == 1 => waiting.pop(),
            Some(id) => Some(self.chat_of(origin, id).await?),
            None => None,
        };
        Ok(self)
    }

    /// Returns the chat that a conversation backs, or will back once it is imported.
    async fn chat_of(&self, origin: &CallOrigin, id: &NativeId) -> Result<ChatHandle> {
        let session = SessionUri::new(origin.provider.clone(), id.clone());
        let backed = self.services.store.backed_by(Backing::of(&session)).await?;
        let link = backed.map_or_else(|| session.link(), |chat| chat.link());
        Ok(self.services.handles.chat(&link))
    }

    /// The chats whose running turn waits for this call.
    async fn find_waiting(
        &self,
        origin: &CallOrigin,
        tool: Tool,
        arguments: &Value,
    ) -> Result<Vec<ChatHandle>> {
        let mut waiting = Vec::new();
        for attempt in 0..ATTEMPTS {
            if attempt > 0 {
                self.services.clock.sleep(RETRY_AFTER).await;
            }
            for (chat, caller) in self.candidates(origin).await? {
                match self.last_turn(&chat).await {
                    Ok(Some(turn)) if origin.is_awaited_by(&turn, tool, arguments) => {
                        waiting.push(caller);
                    }
                    Ok(_) => {}
                    Err(error) => {
                        tracing::warn!(chat = %chat.link(), %error, "a possible caller is unreadable");
                    }
                }
            }
            if !waiting.is_empty() {
                break;
            }
        }
        Ok(waiting)
    }

    async fn last_turn(&self, chat: &ChatHandle) -> Result<Option<Turn>> {
        let (_, mut last) = self.services.chats.window(&chat.chat, 1, u32::MAX).await?;
        Ok(last.active_turn.or(last.turns.pop()))
    }

    /// Imports the agent's transcripts, and returns the chats of its latest sessions. Each is
    /// paired with the chat that counts as the caller: a subagent counts as its session's default
    /// chat. Subagents are included only if the call has an id.
    async fn candidates(&self, origin: &CallOrigin) -> Result<Vec<(ChatHandle, ChatHandle)>> {
        let options = ImportOptions::new().provider(origin.provider.clone());
        let importer = &self.services.importer;
        if let Err(error) = importer.import(options.skip_verification()).await {
            tracing::warn!(%error, "the caller's transcript could not be imported");
        }
        let latest = ListQuery::new().provider(origin.provider.clone());
        let latest = latest.include_archived().limit(CANDIDATES);
        let mut chats = Vec::new();
        for row in self.services.listing.list(latest).await?.sessions {
            let session = self.services.handles.session(row.session);
            let peers = row.chats.into_iter().skip(1).map(|it| session.chat(it.id));
            let own = [session.default_chat()].into_iter().chain(peers);
            chats.extend(own.map(|chat| (chat.clone(), chat)));
            if origin.call.is_some() {
                // An unreadable session is reported when its default chat is read.
                let all = session.chats().await.unwrap_or_default().into_iter();
                let subagents = all.filter(|it| it.kind == ChatKind::Subagent).rev();
                let latest = subagents.take(CANDIDATES).map(|it| session.chat(it.id));
                chats.extend(latest.map(|chat| (chat, session.default_chat())));
            }
        }
        Ok(chats)
    }
}
