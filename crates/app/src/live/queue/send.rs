//! Adding messages to a queue, and cancelling them.

use std::sync::Arc;
use std::time::Duration;

use chatalog_domain::{Approve, ItemValue, ProviderId, StorageId, TurnId, ensure, limits};
use chatalog_ports::{ChatEdit, Claim, StoredChat, TurnScope};
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::Queue;
use super::runner::Runner;
use crate::live::Prompt;
use crate::sessions::NewSession;
use crate::store::ChatRef;
use crate::{Error, Result};

/// How many times `send` checks whether an idle chat has started the turn, and the pause between
/// checks.
const START_POLLS: (u32, Duration) = (1500, Duration::from_millis(10));

/// Receives the result of the task that runs one message in this process.
pub(crate) type Completion = oneshot::Receiver<Result<()>>;

/// A message that is in a queue.
pub(crate) struct Accepted {
    pub(crate) turn: TurnId,
    /// Whether the message waits behind other turns, or for another machine.
    pub(crate) queued: bool,
    pub(crate) elsewhere: bool,
    pub(crate) completion: Option<Completion>,
}

impl Queue {
    /// Checks that a session's first message could be sent, before the session is created.
    pub(crate) async fn check_start(&self, new: &NewSession, prompt: &Prompt) -> Result<()> {
        prompt.check()?;
        let usable = self.continuation.check_agent(new.provider(), new.folder());
        Ok(usable.await?)
    }

    /// The providers that this process has an agent for.
    pub(crate) fn providers(&self) -> Vec<ProviderId> {
        self.continuation.providers()
    }

    pub(crate) fn send<'a>(
        self: &'a Arc<Self>,
        chat: &'a ChatRef,
        prompt: Prompt,
    ) -> BoxFuture<'a, Result<Accepted>> {
        Box::pin(async move {
            prompt.check()?;
            let approve = prompt.approve;
            let must_run_here = prompt.runs_here;
            let approval = prompt.approval.clone().map(|it| it.0);
            let turn = prompt
                .turn
                .clone()
                .unwrap_or_else(|| TurnId::new(self.ids.unique()));
            turn.check()?;
            let item = prompt.into_queued(turn.clone()).to_item([None, None])?;

            let storage = self.store.storage(chat).await?;
            let StoredChat { record, .. } = self.store.read_chat(&storage, TurnScope::None).await?;
            self.check_new_message(chat, &storage, &turn).await?;
            if Box::pin(self.belongs_elsewhere(&record)).await? {
                self.chat_store
                    .write(&storage, None, ChatEdit::put(item))
                    .await?;
                return Ok(Accepted {
                    turn,
                    queued: true,
                    elsewhere: true,
                    completion: None,
                });
            }
            self.continuation.prepare_to_continue(&record).await?;

            // Only this process is known to have its approval handler and its own agents.
            let needs_host = approve == Approve::Ask && self.approval.is_some()
                || self.continuation.has_host_agent(&record);
            let mut reservation = None;
            if must_run_here || needs_host && self.workers.is_none() {
                let claim = Claim::Message(turn.clone());
                let lease = self
                    .leases
                    .take(&storage, claim)
                    .await?
                    .ok_or_else(|| duplicate(chat, &turn))?;
                reservation = Some((lease, self.reserve(chat, &turn, approval)));
            }
            let was_leased = self.store.is_leased(&storage).await?;
            let edit = ChatEdit::put(item);
            self.chat_store.write(&storage, None, edit).await?;
            // The message is now queued. Later errors are ignored, because the caller would send it
            // again.
            let queue = self.chats.queued(chat, &storage).await.unwrap_or_default();

            let mut sent = Accepted {
                queued: queue.first().is_some_and(|it| it.id != turn)
                    || record.activity.is_running(),
                elsewhere: false,
                turn: turn.clone(),
                completion: None,
            };
            if let Some(reservation) = reservation {
                let (ended, completion) = oneshot::channel();
                let runner = Runner::new(self, chat, Some(turn));
                sent.completion = Some(completion);
                self.tasks.spawn(Box::pin(async move {
                    let result = runner.run().await;
                    drop(reservation);
                    let _ = ended.send(result);
                }));
            }
            // A waiting message also gets a standby worker, in case its sender exits before running it.
            if sent.completion.is_none() || sent.queued && self.workers.is_some() {
                self.start_runner(chat);
            }
            // A runner that is merely slow to start does not put the message behind another turn.
            if !sent.queued && !self.starts_soon(&storage, &sent.turn, was_leased).await {
                sent.queued = was_leased;
            }
            Ok(sent)
        })
    }

    /// Checks that the queue is not full, and that neither it nor the chat has this turn.
    async fn check_new_message(
        &self,
        chat: &ChatRef,
        storage: &StorageId,
        turn: &TurnId,
    ) -> Result<()> {
        let queue = self.chats.queued(chat, storage).await?;
        if queue.iter().any(|it| it.id == *turn)
            || self.chat_store.position(storage, turn).await?.is_some()
        {
            return Err(duplicate(chat, turn));
        }
        let has_room = (queue.len() as u64) < limits::QUEUED_MESSAGES;
        Ok(ensure(
            has_room,
            "a chat's queue has at most 1,000 messages",
        )?)
    }

    /// Waits for the turn of an idle chat to start. If the chat `was_leased`, its holder is either a
    /// runner that is about to end, or a recording that can stay open for long.
    async fn starts_soon(&self, storage: &StorageId, turn: &TurnId, was_leased: bool) -> bool {
        let (polls, pause) = START_POLLS;
        for _ in 0..if was_leased { polls / 10 } else { polls } {
            if !matches!(self.chat_store.position(storage, turn).await, Ok(None)) {
                return true;
            }
            self.clock.sleep(pause).await;
        }
        false
    }

    /// Runs the chat's queue until it is empty.
    pub(crate) async fn run(self: &Arc<Self>, chat: &ChatRef) -> Result<()> {
        Runner::new(self, chat, None).run().await
    }

    /// Cancels the message of `turn`, or the first message if `turn` is `None`.
    pub(crate) async fn cancel(
        self: &Arc<Self>,
        chat: &ChatRef,
        turn: Option<&TurnId>,
    ) -> Result<Option<TurnId>> {
        let storage = self.store.storage(chat).await?;
        self.store.read_chat(&storage, TurnScope::None).await?;
        // Hold the lock, so that the turn cannot end and leave the queue before the cancelled
        // message is written back.
        let (locked, record) = self.store.lock_chat(chat).await?;
        let mut queue = self.chats.queued(chat, &storage).await?.into_iter();
        let Some(mut entry) = queue.find(|it| turn.is_none_or(|turn| it.id == *turn)) else {
            let is_recorded = turn.is_none() && record.activity.is_running();
            if is_recorded {
                return Err(chat.busy());
            }
            return Ok(None);
        };
        // Without a lease holder, the turn to cancel has already ended in a crash. The first
        // message is only waiting, so it is not cancelled.
        if turn.is_none() && !self.store.is_leased(&storage).await? {
            self.start_runner(chat);
            return Ok(None);
        }
        entry.cancelled = true;
        let edit = ChatEdit::put(entry.to_item([None, None])?);
        Box::pin(locked.unobserved().save_chat(record, edit)).await?;
        if !self.store.is_leased(&storage).await? {
            self.start_runner(chat);
        }
        Ok(Some(entry.id))
    }

    /// Starts a worker for the queue, or a background task if no worker can be started.
    pub(super) fn start_runner(self: &Arc<Self>, chat: &ChatRef) {
        if let Some(workers) = &self.workers {
            match workers.start(&chat.link()) {
                Ok(()) => return,
                Err(error) => tracing::warn!(%error, "the queue is run by this process"),
            }
        }
        let queue = Arc::clone(self);
        let chat = chat.clone();
        self.tasks.spawn(Box::pin(async move {
            if let Err(error) = queue.run(&chat).await {
                tracing::warn!(chat = %chat.link(), %error, "the queue could not be run");
            }
        }));
    }
}

fn duplicate(chat: &ChatRef, turn: &TurnId) -> Error {
    Error::DuplicateTurn {
        chat: chat.id.clone(),
        turn: turn.clone(),
    }
}
