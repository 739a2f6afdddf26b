//! Queues in a store that several machines share. A message runs on one that has its agent and folder.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use chatalog_domain::{ChatKind, ChatRecord};
use chatalog_ports::{StoreError, StoreErrorKind, Topic};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Queue;
use crate::store::{ChatRef, Waiter};
use crate::{Error, Result};

impl Queue {
    /// Whether a message must be left for another machine: this one lacks the agent, the folder or the transcript, and
    /// another is running the chat or has stored its session.
    pub(super) async fn belongs_elsewhere(&self, record: &ChatRecord) -> Result<bool> {
        if !self.store.is_shared() || record.entry.kind == ChatKind::Subagent {
            return Ok(false);
        }
        match Box::pin(self.continuation.require_runnable_or_revivable(record)).await {
            Err(Error::Agent(_)) => {}
            checked => return checked.map(|()| false),
        }
        let machine = self
            .store
            .entry(&record.session)
            .await?
            .cached()
            .and_then(|it| it.machine);
        Ok(machine.is_some() && machine != self.machine
            || self.store.is_leased(&record.entry.storage).await?)
    }

    /// Keeps running every queue that this machine can run. It fails only if the store is not shared.
    pub(crate) async fn run_all(self: &Arc<Self>) -> Result<Infallible> {
        let unsupported = || {
            StoreError::new(
                StoreErrorKind::Unsupported,
                "running other machines' messages",
            )
        };
        let shared = self.shared.as_ref().ok_or_else(unsupported)?;
        let mut runners = FuturesUnordered::new();
        let mut running = HashSet::new();
        let mut waiter = Waiter::new(Topic::Queues);
        loop {
            let mut waiting = Box::pin(async {
                self.store.wait(&mut waiter).await;
                shared.waiting_chats().await
            });
            let chats = loop {
                tokio::select! {
                    chats = &mut waiting => break chats,
                    Some(link) = runners.next() => running.remove(&link),
                };
            };
            let chats =
                chats.inspect_err(|error| tracing::warn!(%error, "the queues could not be read"));
            for record in chats.unwrap_or_default() {
                let chat = ChatRef::new(&record.session, &record.entry.id);
                if running.insert(chat.link()) {
                    runners.push(async move {
                        if let Err(error) = self.run(&chat).await {
                            tracing::debug!(chat = %chat.link(), %error, "the queue is not run here");
                        }
                        chat.link()
                    });
                }
            }
        }
    }
}
