//! The handle that records a chat.

use std::fmt;
use std::sync::Arc;

use chatalog_domain::stream::{AgentEvent, Update};
use chatalog_domain::{ProviderId, ToolCallId, TurnId};

use super::{ChatHandle, Handles};
use crate::chats::Subagents;
use crate::live::Feed;
use crate::{Result, WriteOutcome};

/// Stores what an agent does as it happens, with its subagents as further chats.
///
/// A recording holds the chat's lease, and saves in the background at least every 250 ms. Dropping
/// it ends the stream like [`finish`](Self::finish), but in the background. If the runtime may stop
/// soon after, await `Chatalog::close` first, or unsaved output is lost.
pub struct Recording {
    chat: ChatHandle,
    feed: Feed,
}

/// A stream that has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The chat that holds the recorded turns. It differs from the starting chat if the recording
    /// created a session, and the conversation then turned out to back an existing chat.
    pub chat: ChatHandle,
    /// The last updates.
    pub updates: Vec<Update>,
}

impl Handles {
    /// Starts to record a conversation whose stream begins with `opening`. It uses the chat that
    /// the conversation backs, or else a new session.
    pub async fn record_session(
        self: &Arc<Self>,
        provider: ProviderId,
        opening: &[AgentEvent],
    ) -> Result<Recording> {
        let feed = self.recorder.record_session(provider, opening).await?;
        let chat = self.chat(&feed.chat().link());
        Ok(Recording { chat, feed })
    }

    /// Waits until every dropped recording has ended, and every other recording is saved.
    pub async fn save_recordings(&self) -> Result<()> {
        self.recorder.save_all().await
    }
}

impl ChatHandle {
    /// Starts to record the chat. It fails if the chat is already being recorded, or is running a
    /// queued message.
    pub async fn record(&self) -> Result<Recording> {
        let feed = self.session.services.recorder.record(&self.chat).await?;
        let chat = self.clone();
        Ok(Recording { chat, feed })
    }
}

impl Recording {
    /// The chat of the root agent.
    pub fn chat(&self) -> &ChatHandle {
        &self.chat
    }

    /// Applies an event, and returns the updates since the last call. The caller need not act on
    /// them.
    ///
    /// The call waits for a save only if the store has fallen behind, or if a subagent has started,
    /// so that the subagent's chat exists on return. An error means that saving failed. The event
    /// is still applied, and the save is retried.
    pub async fn feed(&mut self, event: impl Into<AgentEvent>) -> Result<Vec<Update>> {
        self.feed.feed(event.into()).await
    }

    /// The revision to pass in
    /// [`EventKind::SubagentListed`](chatalog_domain::stream::EventKind::SubagentListed). Get it
    /// before reading the list of subagents.
    pub fn revision(&self) -> u64 {
        self.feed.revision()
    }

    /// Records what a call of a running turn did to a file, in the chat of the agent or subagent that
    /// made the call. `before` is `None` for a new file, and `after` for a removed one.
    pub async fn record_edit(
        &self,
        call: &ToolCallId,
        path: &str,
        before: Option<&[u8]>,
        after: Option<&[u8]>,
    ) -> Result<WriteOutcome> {
        let (chat, mut edit) = self.feed.new_edit(call, path)?;
        (edit.before, edit.after) = (before.map(Vec::from), after.map(Vec::from));
        self.chat.chats().record_edit(&chat, edit).await
    }

    /// [Truncates](ChatHandle::truncate) the chat, so that an edited message can be fed next. A
    /// running turn is cancelled first, and its late output is dropped.
    pub async fn truncate(&mut self, keep: Option<&TurnId>) -> Result<WriteOutcome> {
        self.feed.truncate(keep, Subagents::Keep).await
    }

    /// Like [`truncate`](Self::truncate), and [removes the erased turns'
    /// subagents](ChatHandle::truncate_with_subagents). Their ids cannot be used again.
    pub async fn truncate_with_subagents(&mut self, keep: Option<&TurnId>) -> Result<WriteOutcome> {
        self.feed.truncate(keep, Subagents::Remove).await
    }

    /// Makes everything that was fed durable.
    pub async fn save(&self) -> Result<()> {
        self.feed.save().await
    }

    /// Ends the stream, saves it and frees the chat. A turn that is still running ends as an error.
    pub async fn finish(self) -> Result<Recorded> {
        let (chat, updates) = self.feed.finish().await?;
        let chat = self.chat.session.services.chat(&chat.link());
        Ok(Recorded { chat, updates })
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({})", self.chat.link())
    }
}
