//! Taking turns within one process.

use chatalog_domain::SessionUri;
use tokio::sync::{Mutex as FairMutex, OwnedMutexGuard};

use crate::weak_map::WeakMap;

/// A queue for each session that is being written.
///
/// The session's lock alone would keep writers apart, but not in order, and each one that waited
/// for it would occupy a thread that its holder may need.
#[derive(Default)]
pub(crate) struct Queues(WeakMap<SessionUri, FairMutex<()>>);

/// The head of a queue, until it is dropped.
pub(super) type Head = OwnedMutexGuard<()>;

impl Queues {
    pub(super) async fn wait(&self, session: &SessionUri) -> Head {
        self.0.get_or_default(session.clone()).lock_owned().await
    }
}
