//! Sending messages to a chat's agent, and cancelling their turns.
//!
//! A message stays in the queue until the write that ends its turn. A message counts as started
//! once its turn exists. The turn is made durable before the agent gets the message, so no message
//! is sent twice.

mod editing;
mod machines;
mod runner;
mod send;
mod subagent;
mod turn;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use chatalog_domain::{SessionLink, Title, Turn, TurnId};
use chatalog_ports::{
    Approval, ChatStore, Clock, Ids, Leases, Ports, SharedStorage, StoreErrorKind, Tasks,
    TurnScope, Workers,
};

pub(crate) use self::send::{Accepted, Completion};
pub use self::subagent::NewSubagent;
use super::{Continuation, Recorder, lock};
use crate::chats::Chats;
use crate::sessions::Sessions;
use crate::store::{ChatRef, Store, Waiter};
use crate::weak_map::WeakMap;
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
    /// The messages that this process must run, by the links to their turns. Their tasks own them.
    reservations: Mutex<HashMap<SessionLink, Weak<Reservation>>>,
    runners: WeakMap<SessionLink, tokio::sync::Mutex<()>>,
    workers: Option<Arc<dyn Workers>>,
    shared: Option<Arc<dyn SharedStorage>>,
    machine: Option<Title>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
    tasks: Arc<dyn Tasks>,
}

/// A message that this process must run.
struct Reservation {
    /// The approval handler of the message's turn, in place of the store's.
    approval: Option<Arc<dyn Approval>>,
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
            reservations: Mutex::default(),
            runners: WeakMap::default(),
            workers: ports.workers.clone(),
            shared: ports.storage.shared.clone(),
            machine: ports.machine.clone(),
            clock: ports.clock.clone(),
            ids: ports.ids.clone(),
            tasks: ports.tasks.clone(),
        }
    }

    fn reserve(
        &self,
        chat: &ChatRef,
        turn: &TurnId,
        approval: Option<Arc<dyn Approval>>,
    ) -> Arc<Reservation> {
        let reservation = Arc::new(Reservation { approval });
        let mut all = lock(&self.reservations);
        all.retain(|_, it| it.strong_count() > 0);
        all.insert(
            chat.link().with_turn(turn.clone()),
            Arc::downgrade(&reservation),
        );
        reservation
    }

    fn reservation(&self, chat: &ChatRef, turn: &TurnId) -> Option<Arc<Reservation>> {
        lock(&self.reservations)
            .get(&chat.link().with_turn(turn.clone()))?
            .upgrade()
    }

    /// The handler that answers the requests of a turn.
    fn approval_of(&self, chat: &ChatRef, turn: &TurnId) -> Option<Arc<dyn Approval>> {
        let own = self
            .reservation(chat, turn)
            .and_then(|it| it.approval.clone());
        own.or_else(|| self.approval.clone())
    }

    /// Waits until a turn has ended, in whichever process it runs.
    pub(crate) async fn wait_for(&self, chat: &ChatRef, turn: &TurnId) -> Result<Turn> {
        self.unless_deleted(chat, self.poll_until_ended(chat, turn).await)
            .await
    }

    /// Reports the deletion of a chat, in place of the missing file that it has caused.
    pub(crate) async fn unless_deleted<T>(&self, chat: &ChatRef, result: Result<T>) -> Result<T> {
        if matches!(&result, Err(Error::Store(error)) if error.kind() == StoreErrorKind::Missing) {
            self.store.storage(chat).await?;
        }
        result
    }

    async fn poll_until_ended(&self, chat: &ChatRef, turn: &TurnId) -> Result<Turn> {
        let mut waiter = Waiter::of_session(&chat.session);
        loop {
            let storage = self.store.storage(chat).await?;
            let queue = self.chats.queued(chat, &storage).await?;
            let is_queued = queue.iter().any(|it| it.id == *turn);
            if is_queued && self.store.is_leased(&storage).await? {
                self.store.wait(&mut waiter).await;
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
            self.store.wait(&mut waiter).await;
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
