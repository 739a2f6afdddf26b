//! Importing in the background of a server.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Tools;
use crate::ImportOptions;

const RETRY_AFTER: Duration = Duration::from_secs(30);

impl Tools {
    /// Imports what is new, and then whatever changes, until the future is dropped.
    ///
    /// Calls are answered meanwhile. Until an import has succeeded, the lists that these tools and
    /// their clones return include `importing: true`.
    pub fn keep_fresh(&self) -> impl Future<Output = Infallible> + Send + use<> {
        let services = self.services.clone();
        let is_importing = self.is_importing.clone();
        is_importing.store(true, Relaxed);
        async move {
            loop {
                let on_import = |_| {
                    is_importing.store(false, Relaxed);
                    ControlFlow::Continue(())
                };
                let options = ImportOptions::new().skip_verification();
                if let Err(error) = Box::pin(services.importer.watch(options, on_import)).await {
                    tracing::warn!(%error, "the agents' history could not be imported");
                }
                is_importing.store(true, Relaxed);
                services.clock.sleep(RETRY_AFTER).await;
            }
        }
    }
}
