//! The handles for running chats: recording them, following them and sending them messages.

use std::fmt;
use std::sync::Arc;

use chatalog_domain::stream::{AgentEvent, Update};
use chatalog_domain::{ProviderId, QueuedMessage, Turn, TurnId};

use super::{ChatHandle, Handles};
use crate::Result;
use crate::live::{Completion, Feed, Prompt, Subscription};
use crate::sessions::NewSession;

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

/// A message that has been accepted. Dropping this does not stop its turn.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sent {
    /// The chat.
    pub chat: ChatHandle,
    /// The id of the message's turn.
    pub turn: TurnId,
    /// Whether the message waits behind other turns.
    pub queued: bool,
    /// The result of the task that runs the message, if the task is in this process.
    completion: Option<Completion>,
}

impl Handles {
    /// Creates a session and sends its first message. If its agent is missing, nothing is created.
    pub async fn start_session(self: &Arc<Self>, new: NewSession, prompt: Prompt) -> Result<Sent> {
        self.queue.check_start(&new, &prompt).await?;
        let session = self.create_session(new).await?.value;
        session.default_chat().send(prompt).await
    }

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

    /// Starts to follow the chat, whichever process runs it.
    pub async fn subscribe(&self) -> Result<Subscription> {
        let services = &self.session.services;
        services.subscriptions.subscribe(&self.chat).await
    }

    /// Queues a message for the chat's agent, and makes sure that the queue is run. It returns once
    /// the message is durable and, if the chat was idle, its turn shows as running.
    ///
    /// If the agent is known to be unable to run the message, the call fails with
    /// [`Error::Agent`](crate::Error::Agent) and nothing is queued. A later failure ends the turn
    /// as an error. If no worker can be started, this process runs the queue.
    pub async fn send(&self, prompt: impl Into<Prompt>) -> Result<Sent> {
        let sending = self.session.services.queue.send(&self.chat, prompt.into());
        let accepted = sending.await?;
        Ok(Sent {
            chat: self.clone(),
            turn: accepted.turn,
            queued: accepted.queued,
            completion: accepted.completion,
        })
    }

    /// The messages whose turns have not ended, in order. The first is usually running.
    pub async fn queue(&self) -> Result<Vec<QueuedMessage>> {
        self.chats().items(&self.chat).await
    }

    /// Runs the chat's queue until it is empty. While another process runs the queue, one caller
    /// waits to take over, and any further caller returns at once.
    ///
    /// [`send`](Self::send) does this automatically. Call it in a worker, or to resume after a
    /// crash.
    pub async fn run_queue(&self) -> Result<()> {
        self.session.services.queue.run(&self.chat).await
    }

    /// Asks the running turn to stop, in whichever process it runs, and returns its id. Later
    /// messages in the queue still run. Returns `None` if no message is running.
    ///
    /// A turn that is only being recorded cannot be stopped this way. The call then fails with
    /// [`Error::ChatBusy`](crate::Error::ChatBusy).
    pub async fn cancel(&self) -> Result<Option<TurnId>> {
        self.session.services.queue.cancel(&self.chat, None).await
    }

    /// Like [`cancel`](Self::cancel), for one message. A message that is still waiting is never
    /// sent, and becomes a cancelled turn at its place in the queue. Returns whether the message
    /// was in the queue.
    pub async fn cancel_turn(&self, turn: &TurnId) -> Result<bool> {
        let cancelled = self.session.services.queue.cancel(&self.chat, Some(turn));
        Ok(cancelled.await?.is_some())
    }

    /// Waits until a turn has ended, in whichever process it runs.
    pub async fn wait_for(&self, turn: &TurnId) -> Result<Turn> {
        self.session.services.queue.wait_for(&self.chat, turn).await
    }
}

impl Sent {
    /// Waits until the turn has ended, with any outcome. Dropping the future does not affect the
    /// turn.
    pub async fn wait(&mut self) -> Result<Turn> {
        if let Some(completion) = &mut self.completion {
            let ended = completion.await;
            self.completion = None;
            ended.unwrap_or(Ok(()))?;
        }
        self.chat.wait_for(&self.turn).await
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
