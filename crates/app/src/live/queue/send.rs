//! Adding messages to a queue, and cancelling them.

use std::sync::Arc;
use std::time::Duration;

use chatalog_domain::{Approve, InvalidValue, ItemValue, TurnId, limits};
use chatalog_ports::{ChatEdit, Claim, StoredChat, TurnScope};
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::Queue;
use super::runner::Runner;
use crate::Result;
use crate::live::Prompt;
use crate::sessions::NewSession;
use crate::store::ChatRef;

/// How many times `send` checks whether an idle chat has started the turn, and the pause between
/// checks.
const START_POLLS: (u32, Duration) = (1500, Duration::from_millis(10));

/// Receives the result of the task that runs one message in this process.
pub(crate) type Completion = oneshot::Receiver<Result<()>>;

/// A message that is in a queue.
pub(crate) struct Accepted {
    pub(crate) turn: TurnId,
    /// Whether the message waits behind other turns.
    pub(crate) queued: bool,
    pub(crate) completion: Option<Completion>,
}

impl Queue {
    /// Checks that a session's first message could be sent, before the session is created.
    pub(crate) async fn check_start(&self, new: &NewSession, prompt: &Prompt) -> Result<()> {
        prompt.check()?;
        let usable = self.continuation.check_agent(new.provider(), new.folder());
        Ok(usable.await?)
    }

    pub(crate) fn send<'a>(
        self: &'a Arc<Self>,
        chat: &'a ChatRef,
        prompt: Prompt,
    ) -> BoxFuture<'a, Result<Accepted>> {
        Box::pin(async move {
            prompt.check()?;
            // Only this process can ask its own approval handler.
            let asks_here =
                prompt.approve == Approve::Ask && self.approval.is_some() && self.workers.is_none();
            let runs_here = prompt.runs_here || asks_here;
            let turn = TurnId::new(self.ids.unique());
            let item = prompt.into_queued(turn.clone()).to_item([None, None])?;

            let storage = self.store.storage(chat).await?;
            let StoredChat { record, .. } = self.store.read_chat(&storage, TurnScope::None).await?;
            if self.chats.queued(chat, &storage).await?.len() as u64 >= limits::QUEUED_MESSAGES {
                return Err(InvalidValue::new("a chat's queue has at most 1,000 messages").into());
            }
            self.continuation.prepare_to_continue(&record).await?;

            let mut reservation = None;
            if runs_here {
                let claim = Claim::Message(turn.clone());
                reservation = self.leases.take(&storage, claim).await?;
            }
            let edit = ChatEdit::put(item);
            self.chat_store.write(&storage, None, edit).await?;
            // The message is now queued. Later errors are ignored, because the caller would send it
            // again.
            let queue = self.chats.queued(chat, &storage).await.unwrap_or_default();

            let mut sent = Accepted {
                queued: queue.first().is_some_and(|it| it.id != turn)
                    || record.activity.is_running(),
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
            let (polls, pause) = START_POLLS;
            for _ in (0..polls).take_while(|_| !sent.queued) {
                let position = self.chat_store.position(&storage, &sent.turn).await;
                if !matches!(position, Ok(None)) {
                    break;
                }
                self.clock.sleep(pause).await;
            }
            Ok(sent)
        })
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
    fn start_runner(self: &Arc<Self>, chat: &ChatRef) {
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
