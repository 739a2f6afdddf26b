//! The handles for running chats: following them and sending them messages.

use std::sync::Arc;

use chatalog_domain::{Message, ProviderId, QueuedMessage, SessionLink, Turn, TurnId};
use chatalog_ports::Agent;

use super::{ChatHandle, Handles};
use crate::Result;
use crate::live::{Accepted, Completion, NewSubagent, Prompt, Subscription};
use crate::sessions::NewSession;

/// A message that has been accepted. Dropping this does not stop its turn.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sent {
    /// The chat.
    pub chat: ChatHandle,
    /// The id of the message's turn.
    pub turn: TurnId,
    /// Whether the message waits behind other turns, or for a recording to finish.
    pub queued: bool,
    /// Whether it is queued for another machine, because this one lacks the chat's agent or folder.
    pub elsewhere: bool,
    /// The result of the task that runs the message, if the task is in this process.
    completion: Option<Completion>,
}

impl Handles {
    /// The providers that this process has an agent for, installed or not.
    pub fn providers_with_agents(&self) -> Vec<ProviderId> {
        self.queue.providers()
    }

    /// Creates a session and sends its first message. If its agent is missing, nothing is created.
    pub async fn start_session(self: &Arc<Self>, new: NewSession, prompt: Prompt) -> Result<Sent> {
        self.queue.check_start(&new, &prompt).await?;
        let session = self.create_session(new).await?.value;
        session.default_chat().send(prompt).await
    }
}

impl ChatHandle {
    /// Starts to follow the chat, whichever process runs it.
    pub async fn subscribe(&self) -> Result<Subscription> {
        let services = &self.session.services;
        services.subscriptions.subscribe(&self.chat, u32::MAX).await
    }

    /// Like [`subscribe`](Self::subscribe), but each snapshot has only the last `turns` turns, and at
    /// least one. Pass its `omitted_turns` to [`TurnQuery::before`](crate::TurnQuery::before) to read
    /// the earlier ones.
    pub async fn subscribe_to_last(&self, turns: u32) -> Result<Subscription> {
        self.session
            .services
            .subscriptions
            .subscribe(&self.chat, turns.max(1))
            .await
    }

    /// Queues a message for the chat's agent, and makes sure that the queue is run. It returns once
    /// the message is durable and, if the chat was idle, its turn shows as running.
    ///
    /// If the agent is known to be unable to run the message, the call fails with
    /// [`Error::Agent`](crate::Error::Agent) and nothing is queued. A later failure ends the turn
    /// as an error. If no worker can be started, this process runs the queue.
    pub async fn send(&self, prompt: impl Into<Prompt>) -> Result<Sent> {
        let sending = self.session.services.queue.send(&self.chat, prompt.into());
        Ok(self.clone().sent(sending.await?))
    }

    /// Runs `agent` in a new subagent's chat, for a call of this chat's running `turn`. `agent` gets
    /// that chat's link.
    #[doc(hidden)]
    pub async fn start_subagent(
        &self,
        turn: &TurnId,
        new: NewSubagent,
        agent: impl FnOnce(SessionLink) -> Box<dyn Agent>,
    ) -> Result<Sent> {
        let queue = &self.session.services.queue;
        let (chat, entry) = queue.add_subagent(&self.chat, turn, new).await?;
        let accepted = queue.run_subagent(&chat, entry, agent(chat.link())).await?;
        Ok(self.session.chat(chat.id).sent(accepted))
    }

    fn sent(self, accepted: Accepted) -> Sent {
        Sent {
            chat: self,
            turn: accepted.turn,
            queued: accepted.queued,
            elsewhere: accepted.elsewhere,
            completion: accepted.completion,
        }
    }

    /// The messages whose turns have not ended, in order. The first is usually running.
    pub async fn queue(&self) -> Result<Vec<QueuedMessage>> {
        self.chats().items(&self.chat).await
    }

    /// Replaces a waiting message, or with `None` removes it without leaving a turn. Returns whether the
    /// message was still waiting. One whose turn is just starting may run unchanged, or be cancelled.
    pub async fn replace_queued(&self, turn: &TurnId, message: Option<Message>) -> Result<bool> {
        self.session
            .services
            .queue
            .replace(&self.chat, turn, message)
            .await
    }

    /// Moves these waiting messages to the front of the queue, in this order.
    pub async fn reorder_queue(&self, order: &[TurnId]) -> Result<()> {
        self.session.services.queue.reorder(&self.chat, order).await
    }

    /// Runs the chat's queue until it is empty. While another process runs the queue, one caller
    /// waits to take over, and any further caller returns at once.
    ///
    /// [`send`](Self::send) does this automatically. Call it in a worker, or to resume after a
    /// crash. If this process has no agent for the chat, it fails and the messages stay queued. On a
    /// shared database the same holds if this machine lacks the chat's folder or its transcript.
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
            let queue = &self.chat.session.services.queue;
            queue
                .unless_deleted(&self.chat.chat, ended.unwrap_or(Ok(())))
                .await?;
        }
        self.chat.wait_for(&self.turn).await
    }
}
