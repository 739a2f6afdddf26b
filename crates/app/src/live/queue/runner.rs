//! Working through a chat's queue.
//!
//! Each sender starts a runner. One holds the chat, and one more stands by in case that is killed.
//! A runner looks at the queue again after it has let go of a lease, so a message whose own runner
//! found both leases taken is never left behind.

use std::sync::Arc;

use chatalog_domain::stream::{EventKind, Outcome};
use chatalog_domain::{ItemValue, QueuedMessage, StorageId, TurnId};
use chatalog_ports::{Agent, ChatEdit, Claim, TurnScope};

use super::{Queue, ignore_transient};
use crate::Result;
use crate::live::{Feed, POLL_INTERVAL};
use crate::store::ChatRef;

/// The protocol does not say which turn a piece of text belongs to, so whatever a cancelled turn still
/// sends within this time is dropped before the next begins.
const LATE_OUTPUT_WAIT: std::time::Duration = std::time::Duration::from_millis(500);

pub(super) struct Runner {
    queue: Arc<Queue>,
    chat: ChatRef,
    /// The message that this process has reserved, and with which the runner stops.
    own: Option<TurnId>,
}

enum Next {
    Run(Box<QueuedMessage>),
    /// Its sender or a worker will run the message.
    Reserved,
    Done,
}

impl Runner {
    pub(super) fn new(queue: &Arc<Queue>, chat: &ChatRef, own: Option<TurnId>) -> Self {
        Self {
            queue: Arc::clone(queue),
            chat: chat.clone(),
            own,
        }
    }

    pub(super) async fn run(self) -> Result<()> {
        let Queue {
            store,
            leases,
            recorder,
            ..
        } = &*self.queue;
        let mut standby = None;
        loop {
            let storage = store.storage(&self.chat).await?;
            if !store.is_leased(&storage).await? {
                store.read_chat(&storage, TurnScope::None).await?;
                match self.next(&storage, None).await? {
                    Next::Done if standby.take().is_some() => continue,
                    Next::Done => return Ok(()),
                    Next::Reserved => {}
                    Next::Run(_) => {
                        if let Some(lease) = store.take_lease(&storage).await? {
                            standby = None;
                            let recording = recorder.record_with(&self.chat, lease).await?;
                            Box::pin(self.hold(recording, &storage)).await?;
                            continue;
                        }
                    }
                }
            }
            if self.own.is_none() && standby.is_none() {
                standby = leases.take(&storage, Claim::Standby).await?;
                if standby.is_none() {
                    return Ok(());
                }
            }
            self.queue.clock.sleep(POLL_INTERVAL).await;
        }
    }

    /// Runs messages on one agent, which has exited by the time the lease is free.
    async fn hold(&self, mut recording: Feed, storage: &StorageId) -> Result<()> {
        let mut agent = None;
        let drained = self.drain(&mut recording, &mut agent, storage).await;
        if let Some(mut agent) = agent {
            agent.close().await;
        }
        drained.and(recording.finish().await.map(drop))
    }

    async fn drain(
        &self,
        recording: &mut Feed,
        agent: &mut Option<Box<dyn Agent>>,
        storage: &StorageId,
    ) -> Result<()> {
        self.forget_started(storage).await?;
        let mut next = self.next(storage, None).await?;
        let mut was_cancelled = false;
        while let Next::Run(entry) = next {
            let (turn, message) = (Some(entry.id.clone()), entry.message.clone());
            ignore_transient(
                recording
                    .feed(EventKind::user_message(turn, message).into())
                    .await,
            )?;
            // This save must not fail: the turn is durable before the agent hears of it.
            recording.save().await?;
            self.call_standby(storage).await?;

            if was_cancelled && agent.is_some() {
                self.queue.clock.sleep(LATE_OUTPUT_WAIT).await;
            }
            let outcome = self.queue.run_turn(recording, agent, &entry).await?;
            was_cancelled = matches!(outcome, Outcome::Cancelled);
            self.queue
                .sessions
                .observe_repository(&self.chat.session)
                .await;
            // Looking first lets one write end this turn and begin the next, so that a chat with
            // messages waiting does not show as idle.
            let looked = self.next(storage, Some(&entry.id)).await;
            ignore_transient(recording.feed(EventKind::from(outcome).into()).await)?;
            next = looked?;
        }
        ignore_transient(recording.save().await)
    }

    /// The first message of the queue other than `running`.
    async fn next(&self, storage: &StorageId, running: Option<&TurnId>) -> Result<Next> {
        let mut queue = self.queue.chats.queued(&self.chat, storage).await?;
        queue.retain(|it| Some(&it.id) != running);
        if (self.own.as_ref()).is_some_and(|own| queue.iter().all(|it| it.id != *own)) {
            return Ok(Next::Done);
        }
        for entry in queue {
            if self
                .queue
                .chat_store
                .position(storage, &entry.id)
                .await?
                .is_some()
            {
                continue;
            }
            let claim = Claim::Message(entry.id.clone());
            let is_ours = self.own.as_ref() == Some(&entry.id)
                || !self.queue.leases.is_held(storage, claim).await?
                    && !self.hands_over(storage).await?;
            return Ok(if is_ours {
                Next::Run(entry.into())
            } else {
                Next::Reserved
            });
        }
        Ok(Next::Done)
    }

    /// Whether a worker takes a message that is not this runner's own. A process that only waits for
    /// its own can end at any moment, and must not take another's turn with it.
    async fn hands_over(&self, storage: &StorageId) -> Result<bool> {
        let Some(workers) = self.queue.workers.as_ref().filter(|_| self.own.is_some()) else {
            return Ok(false);
        };
        Ok(self.queue.leases.is_held(storage, Claim::Standby).await?
            || workers.start(&self.chat.link()).is_ok())
    }

    /// Removes messages whose turns were ended by something that knows no queue, such as a repair.
    async fn forget_started(&self, storage: &StorageId) -> Result<()> {
        let chats = &self.queue.chat_store;
        for entry in self.queue.chats.queued(&self.chat, storage).await? {
            if chats.position(storage, &entry.id).await?.is_some() {
                let edit = ChatEdit::remove(QueuedMessage::key(&entry.name()));
                chats.write(storage, None, edit).await?;
            }
        }
        Ok(())
    }

    /// Replaces the standby that this runner may have been.
    async fn call_standby(&self, storage: &StorageId) -> Result<()> {
        if let Some(workers) = &self.queue.workers
            && self.queue.chats.queued(&self.chat, storage).await?.len() > 1
            && !self.queue.leases.is_held(storage, Claim::Standby).await?
            && let Err(error) = workers.start(&self.chat.link())
        {
            tracing::warn!(%error, "no worker stands by");
        }
        Ok(())
    }
}
