//! Waiting for what another process does.

use std::time::Duration;

use chatalog_domain::SessionUri;
use chatalog_ports::{Seen, Topic};

use super::Store;

/// How often to check a store that sends no notifications.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The topic that a loop waits for, and the notifications that the loop has seen.
pub(crate) struct Waiter {
    topic: Topic,
    seen: Seen,
}

impl Waiter {
    pub(crate) fn new(topic: Topic) -> Self {
        Self {
            topic,
            seen: Seen::default(),
        }
    }

    pub(crate) fn of_session(session: &SessionUri) -> Self {
        Self::new(Topic::Session(session.clone()))
    }
}

impl Store {
    /// Whether other machines may use the store too.
    pub(crate) fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    /// Waits until it is worth reading again. No change is missed if the future is dropped.
    pub(crate) async fn wait(&self, waiter: &mut Waiter) {
        match &self.shared {
            Some(shared) => waiter.seen = shared.wait(&waiter.topic, waiter.seen).await,
            None => self.clock.sleep(POLL_INTERVAL).await,
        }
    }
}
