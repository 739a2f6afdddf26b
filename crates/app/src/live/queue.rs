//! Sending messages to a chat's agent, and cancelling their turns.
//!
//! A message stays in the queue until the write that ends its turn. It has started if that turn
//! exists, and the turn is durable before the agent hears of it, so no message is sent twice.

use std::time::Duration;

use chatalog_domain::{
    Approve, InvalidValue, ItemValue, Message, MessageOrigin, QueuedMessage, SessionLink,
    StorageId, Turn, TurnId, limits,
};
use chatalog_ports::{ChatEdit, Claim, TurnScope};
use tokio::sync::oneshot;

use super::POLL_INTERVAL;
use super::runner::Runner;
use crate::{App, ChatHandle, Error, NewSession, Result};

/// `send` looks this often, and so long apart, for the turn of a chat that was idle.
const START_LOOKS: (u32, Duration) = (1500, Duration::from_millis(10));

/// A message to send, and how to run its turn.
#[derive(Debug, Clone)]
#[must_use]
pub struct Prompt {
    message: Message,
    approve: Approve,
    hops: u32,
    sender: Option<SessionLink>,
    as_text: bool,
    is_attended: bool,
}

/// A message that has been accepted. Dropping this does not stop its turn.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sent {
    /// The chat.
    pub chat: ChatHandle,
    /// The id of the message's turn.
    pub turn: TurnId,
    /// Whether it waits for other turns.
    pub queued: bool,
    /// The end of the task that runs this message alone.
    attendant: Option<oneshot::Receiver<Result<()>>>,
}

impl Prompt {
    /// Any message, such as one with attachments or one from another agent.
    pub fn new(message: Message) -> Self {
        Self {
            message,
            approve: Approve::Ask,
            hops: 0,
            sender: None,
            as_text: false,
            is_attended: false,
        }
    }

    /// Says how the agent's requests for permission are answered.
    pub fn approve(mut self, approve: Approve) -> Self {
        self.approve = approve;
        self
    }

    /// Says how many turns in a row, each started by an agent's message, led to this one. Whatever
    /// the turn's agent calls can find the number in [`ChatHandle::queue`].
    pub fn hops(mut self, hops: u32) -> Self {
        self.hops = hops;
        self
    }

    /// Names the chat whose agent sends the message. The recipient is told so in a first line,
    /// which is not stored. A message from an agent never runs as a command, even without this.
    pub fn sender(mut self, chat: impl Into<Option<SessionLink>>) -> Self {
        self.sender = chat.into();
        self
    }

    /// Keeps the agent from running a message such as `/logout` as its own command.
    pub fn as_text(mut self) -> Self {
        self.as_text = true;
        self
    }

    /// The agent's own command that the message would run, such as `/logout`.
    pub fn command(&self) -> Option<&str> {
        let Self { message, .. } = self;
        let is_text =
            self.as_text || self.sender.is_some() || message.origin == MessageOrigin::Agent;
        let first_word = message.text.split_whitespace().next();
        first_word.filter(|_| message.is_command() && !is_text)
    }

    /// Runs the turn in this process for as long as that lives, even if there are workers.
    pub fn in_this_process(mut self) -> Self {
        self.is_attended = true;
        self
    }

    fn check(&self) -> Result<(), InvalidValue> {
        let rule = || InvalidValue::new("a message cannot be blank");
        (!self.message.is_empty()).then_some(()).ok_or_else(rule)
    }
}

impl From<&str> for Prompt {
    /// What a person typed.
    fn from(text: &str) -> Self {
        Self::new(Message::user(text))
    }
}

impl From<String> for Prompt {
    /// What a person typed.
    fn from(text: String) -> Self {
        Self::new(Message::user(text))
    }
}

impl Sent {
    /// Waits until the turn has ended, however it does. Dropping the future changes nothing.
    pub async fn wait(&mut self) -> Result<Turn> {
        if let Some(attendant) = &mut self.attendant {
            let ended = attendant.await;
            self.attendant = None;
            ended.unwrap_or(Ok(()))?;
        }
        self.chat.wait_for(&self.turn).await
    }
}

impl App {
    /// Creates a session and sends its first message. If its agent is missing, nothing is created.
    pub async fn start_session(&self, new: NewSession, prompt: Prompt) -> Result<Sent> {
        prompt.check()?;
        self.agents()?.check(new.provider(), new.folder()).await?;
        let session = self.register(new).await?.value;
        session.default_chat().send(prompt).await
    }
}

impl ChatHandle {
    /// Queues a message for the chat's agent, and sees to it that the queue is run. It returns once
    /// the message is durable and, if the chat was idle, its turn shows as running.
    ///
    /// What is known to stand in the way is an [`Error::Agent`], and nothing is queued. A failure
    /// after that ends the turn as an error. If no worker can be started, this process runs the queue.
    pub async fn send(&self, prompt: impl Into<Prompt>) -> Result<Sent> {
        let (prompt, ports): (Prompt, _) = (prompt.into(), self.ports());
        prompt.check()?;
        let turn = TurnId::new(ports.ids.unique());
        let mut entry = QueuedMessage::new(turn.clone(), prompt.message, prompt.approve);
        entry.hops = prompt.hops;
        entry.sender = prompt.sender;
        entry.as_text = prompt.as_text;
        let item = entry.to_item([None, None])?;

        let storage = self.storage().await?;
        let record = self
            .session
            .app
            .read_chat(&storage, TurnScope::None)
            .await?
            .record;
        if self.queue_in(&storage).await?.len() as u64 >= limits::QUEUED_MESSAGES {
            return Err(InvalidValue::new("a chat's queue has at most 1,000 messages").into());
        }
        self.prepare_to_continue(&record).await?;

        // Only this process can ask its own approval.
        let asks_here =
            prompt.approve == Approve::Ask && ports.approval.is_some() && ports.workers.is_none();
        let mut reservation = None;
        if prompt.is_attended || asks_here {
            reservation = ports
                .leases
                .take(&storage, Claim::Message(turn.clone()))
                .await?;
        }
        ports
            .chats
            .write(&storage, None, ChatEdit::put(item))
            .await?;
        // The message is queued, so from here on an error would invite a second one.
        let queue = self.queue_in(&storage).await.unwrap_or_default();

        let mut sent = Sent {
            chat: self.clone(),
            queued: queue.first().is_some_and(|it| it.id != turn) || record.activity.is_running(),
            turn: turn.clone(),
            attendant: None,
        };
        if let Some(reservation) = reservation {
            let ((ended, attendant), runner) = (oneshot::channel(), Runner::until(self, turn));
            sent.attendant = Some(attendant);
            ports.tasks.spawn(Box::pin(async move {
                let result = runner.run().await;
                drop(reservation);
                let _ = ended.send(result);
            }));
        }
        // A worker stands by for a message that waits, in case its sender does not live to run it.
        if sent.attendant.is_none() || sent.queued && ports.workers.is_some() {
            self.start_runner();
        }
        let (looks, pause) = START_LOOKS;
        for _ in (0..looks).take_while(|_| !sent.queued) {
            if !matches!(ports.chats.position(&storage, &sent.turn).await, Ok(None)) {
                break;
            }
            ports.clock.sleep(pause).await;
        }
        Ok(sent)
    }

    /// The messages whose turns have not ended, in order. The first is usually running.
    pub async fn queue(&self) -> Result<Vec<QueuedMessage>> {
        self.queue_in(&self.storage().await?).await
    }

    /// Runs the chat's queue until it is empty. While another process does so, one caller stands by
    /// to take over, and any further one returns at once.
    ///
    /// [`send`](Self::send) sees to this. Call it in a worker, or to go on after a crash.
    pub async fn run_queue(&self) -> Result<()> {
        Runner::of_all(self).run().await
    }

    /// Asks for the running turn to stop, in whichever process it runs, and returns its id. The
    /// messages behind it still run. `None` if no message is running.
    ///
    /// A turn that is only being recorded cannot be stopped from here: that is [`Error::ChatBusy`].
    pub async fn cancel(&self) -> Result<Option<TurnId>> {
        self.cancel_message(None).await
    }

    /// Like [`cancel`](Self::cancel), for one message. If that is still waiting it is never sent, and
    /// becomes a cancelled turn in its place. Returns whether it was in the queue.
    pub async fn cancel_turn(&self, turn: &TurnId) -> Result<bool> {
        Ok(self.cancel_message(Some(turn)).await?.is_some())
    }

    /// Waits until a turn has ended, in whichever process it runs.
    pub async fn wait_for(&self, turn: &TurnId) -> Result<Turn> {
        loop {
            let storage = self.storage().await?;
            let is_queued = self
                .queue_in(&storage)
                .await?
                .iter()
                .any(|it| it.id == *turn);
            if is_queued && self.session.app.is_leased(&storage).await? {
                self.ports().clock.sleep(POLL_INTERVAL).await;
                continue;
            }
            match self.position(&storage, turn).await {
                Err(Error::TurnNotFound { .. }) if is_queued => {}
                position => {
                    let scope = TurnScope::Last {
                        limit: 1,
                        before: position? + 1,
                    };
                    let mut found = self.session.app.read_chat(&storage, scope).await?.turns;
                    if let Some(ended) = found.pop_if(|it| it.turn.id == *turn && !it.is_live()) {
                        return Ok(ended.turn);
                    }
                }
            }
            self.ports().clock.sleep(POLL_INTERVAL).await;
        }
    }

    pub(crate) async fn queue_in(&self, storage: &StorageId) -> Result<Vec<QueuedMessage>> {
        self.list(storage).await
    }

    /// Cancels this message, or else the first.
    async fn cancel_message(&self, turn: Option<&TurnId>) -> Result<Option<TurnId>> {
        let (app, storage) = (&self.session.app, self.storage().await?);
        app.read_chat(&storage, TurnScope::None).await?;
        // Under the lock, the turn cannot end and leave the queue before the message is put back.
        let (locked, chat) = self.lock().await?;
        let mut queue = self.queue_in(&storage).await?.into_iter();
        let Some(mut entry) = queue.find(|it| turn.is_none_or(|turn| it.id == *turn)) else {
            let is_recorded = turn.is_none() && chat.activity.is_running();
            return if is_recorded {
                Err(self.busy())
            } else {
                Ok(None)
            };
        };
        // After a crash, the turn that was meant has ended already, and this one only waits.
        if turn.is_none() && !app.is_leased(&storage).await? {
            self.start_runner();
            return Ok(None);
        }
        entry.cancelled = true;
        let edit = ChatEdit::put(entry.to_item([None, None])?);
        Box::pin(locked.save_chat(chat, edit)).await?;
        if !app.is_leased(&storage).await? {
            self.start_runner();
        }
        Ok(Some(entry.id))
    }

    /// Has the queue run by a worker or, if none can be started, in the background.
    fn start_runner(&self) {
        if let Some(workers) = &self.ports().workers {
            match workers.start(&self.link()) {
                Ok(()) => return,
                Err(error) => tracing::warn!(%error, "the queue is run by this process"),
            }
        }
        let chat = self.clone();
        self.ports().tasks.spawn(Box::pin(async move {
            if let Err(error) = chat.run_queue().await {
                tracing::warn!(chat = %chat.link(), %error, "the queue could not be run");
            }
        }));
    }
}
