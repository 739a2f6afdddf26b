//! Working through a chat's queue.
//!
//! Each sender starts a runner. One runner holds the chat's lease, and a second holds the standby
//! lease in case the first is killed. A runner checks the queue again after releasing a lease, so a
//! message still runs if its own runner found both leases taken.

use std::sync::Arc;

use chatalog_domain::stream::{EventKind, Outcome};
use chatalog_domain::{ItemValue, QueuedMessage, StorageId, TurnId};
use chatalog_ports::{Agent, ChatEdit, Claim, Lease, TurnScope};

use super::{Queue, ignore_transient};
use crate::Result;
use crate::live::Feed;
use crate::store::{ChatRef, Waiter};

/// How long to wait after a cancelled turn before starting the next. The protocol does not say
/// which turn a piece of text belongs to, so output that arrives in this time is dropped.
const LATE_OUTPUT_WAIT: std::time::Duration = std::time::Duration::from_millis(500);

pub(super) struct Runner {
    queue: Arc<Queue>,
    chat: ChatRef,
    /// A message that this process has reserved. The runner also runs the others that it has reserved,
    /// and stops after this one.
    own: Option<TurnId>,
}

enum Next {
    Run(Box<QueuedMessage>),
    /// The next message will be run by its sender or by a worker.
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
        let store = &self.queue.store;
        // Of the runners of this process's messages, only one at a time polls.
        let polling = self.queue.runners.get_or_default(self.chat.link());
        let _polling = match self.own {
            Some(_) => Some(polling.lock().await),
            None => None,
        };
        let mut standby = None;
        let mut waiter = Waiter::of_session(&self.chat.session);
        loop {
            let storage = store.storage(&self.chat).await?;
            if !store.is_leased(&storage).await? {
                let record = store.read_chat(&storage, TurnScope::None).await?.record;
                match self.next(&storage, None).await? {
                    Next::Done if standby.take().is_some() => continue,
                    Next::Done => {
                        self.start_next_runner(&storage).await;
                        return Ok(());
                    }
                    Next::Reserved => {}
                    Next::Run(entry) => {
                        if self.own.is_none() && !entry.cancelled {
                            self.queue.continuation.require_agent(&record).await?;
                        }
                        if self.needs_check(&entry) {
                            self.check_machine(&storage).await?;
                        }
                        if let Some(lease) = store.take_lease(&storage).await? {
                            standby = None;
                            Box::pin(self.run_until_lost(lease, &storage)).await?;
                            continue;
                        }
                    }
                }
            }
            if self.own.is_none() && standby.is_none() {
                // A machine that cannot take over must leave the standby lease to one that can.
                if self.check_machine(&storage).await.is_err() {
                    return Ok(());
                }
                standby = self.queue.leases.take(&storage, Claim::Standby).await?;
                if standby.is_none() {
                    return Ok(());
                }
            }
            store.wait(&mut waiter).await;
        }
    }

    /// Starts a runner for the messages that wait behind this process's own. In a shared store, their senders
    /// may be on machines that cannot stand by.
    async fn start_next_runner(&self, storage: &StorageId) {
        if self.own.is_some() && self.queue.store.is_shared() {
            let queued = self.queue.chats.queued(&self.chat, storage).await;
            if queued.is_ok_and(|it| !it.is_empty()) {
                self.queue.start_runner(&self.chat);
            }
        }
    }

    /// Kills the agent as soon as the store has ended the lease, since another process can then take it.
    async fn run_until_lost(&self, lease: Lease, storage: &StorageId) -> Result<()> {
        let lost = lease.lost();
        let recording = self.queue.recorder.record_with(&self.chat, lease).await?;
        tokio::select! {
            biased;
            error = lost => Err(error.into()),
            ran = self.run_with_lease(recording, storage) => ran,
        }
    }

    /// Whether the message needs an agent, and its sender has not checked this machine for one.
    fn needs_check(&self, entry: &QueuedMessage) -> bool {
        !entry.cancelled && self.queue.reservation(&self.chat, &entry.id).is_none()
    }

    /// Fails if the chat's messages must stay queued for another machine.
    async fn check_machine(&self, storage: &StorageId) -> Result<()> {
        if !self.queue.store.is_shared() {
            return Ok(());
        }
        let record = self
            .queue
            .chat_store
            .read(storage, TurnScope::None)
            .await?
            .record;
        Box::pin(self.queue.continuation.require_runnable(&record)).await
    }

    /// Runs queued messages on one agent, and closes the agent before the lease is released.
    async fn run_with_lease(&self, mut recording: Feed, storage: &StorageId) -> Result<()> {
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
        self.remove_started(storage).await?;
        let mut next = self.next(storage, None).await?;
        let mut was_cancelled = false;
        // A cancelled message needs no agent, so the first check can be of a later message.
        let mut is_checked = !matches!(&next, Next::Run(first) if first.cancelled);
        while let Next::Run(entry) = next {
            if !is_checked && self.needs_check(&entry) && self.check_machine(storage).await.is_err()
            {
                break;
            }
            is_checked |= !entry.cancelled;
            let event = EventKind::user_message(Some(entry.id.clone()), entry.message.clone());
            ignore_transient(recording.feed(event.into()).await)?;
            // Even a transient failure stops the turn here, because the turn must be durable before
            // the agent gets the message.
            recording.save().await?;
            self.start_standby(storage).await?;

            if was_cancelled && agent.as_ref().is_some_and(|it| !it.is_gone()) {
                self.queue.clock.sleep(LATE_OUTPUT_WAIT).await;
            }
            let outcome = self.queue.run_turn(recording, agent, &entry).await?;
            was_cancelled = matches!(outcome, Outcome::Cancelled);
            let sessions = &self.queue.sessions;
            sessions.observe_repository(&self.chat.session).await;
            // Find the next message before ending this turn. One write can then end this turn and
            // begin the next, so a chat with queued messages never shows as idle.
            let upcoming = self.next(storage, Some(&entry.id)).await;
            ignore_transient(recording.feed(EventKind::from(outcome).into()).await)?;
            next = upcoming?;
        }
        ignore_transient(recording.save().await)
    }

    /// Finds the first message that has not started, ignoring `running`.
    async fn next(&self, storage: &StorageId, running: Option<&TurnId>) -> Result<Next> {
        let mut queue = self.queue.chats.queued(&self.chat, storage).await?;
        queue.retain(|it| Some(&it.id) != running);
        if (self.own.as_ref()).is_some_and(|own| queue.iter().all(|it| it.id != *own)) {
            return Ok(Next::Done);
        }
        let chats = &self.queue.chat_store;
        for entry in queue {
            if chats.position(storage, &entry.id).await?.is_some() {
                continue;
            }
            let claim = Claim::Message(entry.id.clone());
            let is_ours = self.own.is_some()
                && self.queue.reservation(&self.chat, &entry.id).is_some()
                || !self.queue.leases.is_held(storage, claim).await?
                    && !self.delegates_to_worker(storage).await?;
            if !is_ours {
                return Ok(Next::Reserved);
            }
            return Ok(Next::Run(entry.into()));
        }
        Ok(Next::Done)
    }

    /// Whether a worker will run a message that is not this runner's own. A process that waits only
    /// for its own message can exit at any moment, which would kill another sender's turn.
    async fn delegates_to_worker(&self, storage: &StorageId) -> Result<bool> {
        let Some(workers) = self.queue.workers.as_ref().filter(|_| self.own.is_some()) else {
            return Ok(false);
        };
        Ok(self.queue.leases.is_held(storage, Claim::Standby).await?
            || workers.start(&self.chat.link()).is_ok())
    }

    /// Removes the messages whose turns were ended without updating the queue, for example by a
    /// repair.
    async fn remove_started(&self, storage: &StorageId) -> Result<()> {
        let chats = &self.queue.chat_store;
        for entry in self.queue.chats.queued(&self.chat, storage).await? {
            if chats.position(storage, &entry.id).await?.is_some() {
                let edit = ChatEdit::remove(QueuedMessage::key(&entry.name()));
                chats.write(storage, None, edit).await?;
            }
        }
        Ok(())
    }

    /// Starts a standby worker if more messages are waiting, since this runner may have been the
    /// standby.
    async fn start_standby(&self, storage: &StorageId) -> Result<()> {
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
