//! Recording an agent's events into a chat.
//!
//! A [`Feed`] applies events to a stream in memory, and a saver task writes that stream to the store.

mod feed;
mod saver;
mod stream;

use std::sync::{Arc, Mutex};

use chatalog_ports::{ChatStore, Clock, Ids, Ports, Tasks};
use tokio::sync::{mpsc, oneshot};

pub(crate) use self::feed::Feed;
#[cfg(test)]
pub(super) use self::saver::LAST_RETRIES;
use super::{Channels, lock};
use crate::Result;
use crate::chats::Chats;
use crate::sessions::Sessions;
use crate::store::Store;

/// Records the output of agents into chats.
pub(crate) struct Recorder {
    pub(super) store: Arc<Store>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) chats: Arc<Chats>,
    pub(super) channels: Arc<Channels>,
    chat_store: Arc<dyn ChatStore>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
    tasks: Arc<dyn Tasks>,
    /// The inbox of each saver that may still be running.
    savers: Mutex<Vec<mpsc::UnboundedSender<Request>>>,
}

/// A message to a saver.
enum Request {
    Save(oneshot::Sender<Result<()>>),
    Finish(oneshot::Sender<Result<()>>),
    /// The recording was dropped.
    Dropped,
}

impl Recorder {
    pub(crate) fn new(
        ports: &Ports,
        store: Arc<Store>,
        sessions: Arc<Sessions>,
        chats: Arc<Chats>,
    ) -> Self {
        Self {
            store,
            sessions,
            chats,
            channels: Arc::default(),
            chat_store: ports.storage.chats.clone(),
            clock: ports.clock.clone(),
            ids: ports.ids.clone(),
            tasks: ports.tasks.clone(),
            savers: Mutex::default(),
        }
    }

    /// Waits until every dropped recording has ended, and every other recording is saved.
    pub(crate) async fn save_all(&self) -> Result<()> {
        let savers = lock(&self.savers).clone();
        let mut saved = Ok(());
        for saver in savers {
            let (reply, answer) = oneshot::channel();
            let _ = saver.send(Request::Save(reply));
            // A saver that does not answer has ended, and has already reported its result.
            saved = saved.and(answer.await.unwrap_or(Ok(())));
        }
        saved
    }

    fn add_saver(&self, saver: mpsc::UnboundedSender<Request>) {
        let mut savers = lock(&self.savers);
        savers.retain(|it| !it.is_closed());
        savers.push(saver);
    }
}
