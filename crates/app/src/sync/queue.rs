//! Taking turns within one process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use chatalog_domain::SessionUri;
use tokio::sync::{Mutex as FairMutex, OwnedMutexGuard};

/// A queue for each session that is being written.
///
/// The session's lock alone would keep writers apart, but not in order, and each one that waited
/// for it would occupy a thread that its holder may need.
#[derive(Default)]
pub(crate) struct Queues(Mutex<HashMap<SessionUri, Weak<FairMutex<()>>>>);

/// The head of a queue, until it is dropped.
pub(super) type Turn = OwnedMutexGuard<()>;

impl Queues {
    pub(super) async fn wait(&self, session: &SessionUri) -> Turn {
        self.queue(session).lock_owned().await
    }

    fn queue(&self, session: &SessionUri) -> Arc<FairMutex<()>> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queues
            .get(session)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                queues.retain(|_, queue| queue.strong_count() > 0);
                let queue = Arc::default();
                queues.insert(session.clone(), Arc::downgrade(&queue));
                queue
            })
    }
}
