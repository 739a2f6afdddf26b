//! Sending messages to a chat's agent, and cancelling their turns.
//!
//! A message stays in the queue until the write that ends its turn. A message counts as started
//! once its turn exists. The turn is made durable before the agent gets the message, so no message
//! is sent twice.

mod runner;
mod send;
mod turn;

use std::sync::Arc;

use chatalog_domain::{Turn, TurnId};
use chatalog_ports::{Approval, ChatStore, Clock, Ids, Leases, Ports, Tasks, TurnScope, Workers};

pub(crate) use self::send::Completion;
use super::{Continuation, POLL_INTERVAL, Recorder};
use crate::chats::Chats;
use crate::sessions::Sessions;
use crate::store::{ChatRef, Store};
use crate::{Error, Result};

/// Queues messages for chats, and runs them on their agents.
pub(crate) struct Queue {
    store: Arc<Store>,
    sessions: Arc<Sessions>,
    chats: Arc<Chats>,
    recorder: Arc<Recorder>,
    continuation: Arc<Continuation>,
    chat_store: Arc<dyn ChatStore>,
    leases: Arc<dyn Leases>,
    approval: Option<Arc<dyn Approval>>,
    workers: Option<Arc<dyn Workers>>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
    tasks: Arc<dyn Tasks>,
}

impl Queue {
    pub(crate) fn new(
        ports: &Ports,
        recorder: Arc<Recorder>,
        continuation: Arc<Continuation>,
    ) -> Self {
        Self {
            store: recorder.store.clone(),
            sessions: recorder.sessions.clone(),
            chats: recorder.chats.clone(),
            recorder,
            continuation,
            chat_store: ports.storage.chats.clone(),
            leases: ports.storage.leases.clone(),
            approval: ports.approval.clone(),
            workers: ports.workers.clone(),
            clock: ports.clock.clone(),
            ids: ports.ids.clone(),
            tasks: ports.tasks.clone(),
        }
    }

    /// Waits until a turn has ended, in whichever process it runs.
    pub(crate) async fn wait_for(&self, chat: &ChatRef, turn: &TurnId) -> Result<Turn> {
        loop {
            let storage = self.store.storage(chat).await?;
            let queue = self.chats.queued(chat, &storage).await?;
            let is_queued = queue.iter().any(|it| it.id == *turn);
            if is_queued && self.store.is_leased(&storage).await? {
                self.clock.sleep(POLL_INTERVAL).await;
                continue;
            }
            match self.chats.position(chat, &storage, turn).await {
                Err(Error::TurnNotFound { .. }) if is_queued => {}
                position => {
                    let before = position? + 1;
                    let scope = TurnScope::Last { limit: 1, before };
                    let mut found = self.store.read_chat(&storage, scope).await?.turns;
                    if let Some(ended) = found.pop_if(|it| it.turn.id == *turn && !it.is_live()) {
                        return Ok(ended.turn);
                    }
                }
            }
            self.clock.sleep(POLL_INTERVAL).await;
        }
    }
}

/// Ignores a transient failure to save, so that the turn continues. The next save writes the same
/// changes.
fn ignore_transient<T>(saved: Result<T>) -> Result<()> {
    match saved {
        Err(error) if error.is_transient() => {
            tracing::warn!(%error, "a recording could not be saved yet");
            Ok(())
        }
        saved => saved.map(drop),
    }
}
