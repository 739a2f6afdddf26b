//! Following chats and sessions.

mod chat;
mod details;
mod event;
mod session;

use std::sync::Arc;

use chatalog_domain::StorageId;
use chatalog_ports::{ChatStore, Clock, Fingerprint, Ports, SessionStore, Tasks};

pub use self::chat::Subscription;
pub use self::event::{ChatEvent, SubscriptionEvent};
pub use self::session::SessionSubscription;
use super::{Channels, Recorder};
use crate::Result;
use crate::chats::Chats;
use crate::listing::Listing;
use crate::store::Store;

/// How many more polls read a database after its files have changed. A commit becomes visible only
/// some time after it was written.
const POLLS_AFTER_CHANGE: u32 = 10;

/// Lets hosts follow chats and sessions.
pub(crate) struct Subscriptions {
    store: Arc<Store>,
    listing: Arc<Listing>,
    chats: Arc<Chats>,
    channels: Arc<Channels>,
    chat_store: Arc<dyn ChatStore>,
    session_store: Arc<dyn SessionStore>,
    clock: Arc<dyn Clock>,
    tasks: Arc<dyn Tasks>,
}

/// Tells a poll whether a database may have changed, without opening it.
#[derive(Default, Clone, Copy)]
struct FileWatch {
    files: Option<Fingerprint>,
    polls_left: u32,
}

impl Subscriptions {
    pub(crate) fn new(ports: &Ports, recorder: &Recorder, listing: Arc<Listing>) -> Self {
        Self {
            store: recorder.store.clone(),
            listing,
            chats: recorder.chats.clone(),
            channels: recorder.channels.clone(),
            chat_store: ports.storage.chats.clone(),
            session_store: ports.storage.sessions.clone(),
            clock: ports.clock.clone(),
            tasks: ports.tasks.clone(),
        }
    }

    /// `None` if the database is unchanged. Otherwise the watch to keep once it has been read.
    async fn poll_files(&self, watch: FileWatch, storage: &StorageId) -> Result<Option<FileWatch>> {
        let files = self
            .session_store
            .fingerprints(vec![vec![storage.clone()]])
            .await?
            .pop();
        let polls_left = if files == watch.files {
            watch.polls_left.checked_sub(1)
        } else {
            Some(POLLS_AFTER_CHANGE)
        };
        Ok(polls_left.map(|polls_left| FileWatch { files, polls_left }))
    }
}
