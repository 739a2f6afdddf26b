//! Importing again whenever a source changes.

use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chatalog_domain::ProviderId;
use chatalog_ports::{Clock, StoreErrorKind};
use futures_util::future;
use tokio::sync::Notify;

use super::{ImportOptions, ImportReport, Importer};
use crate::{Error, Result};

/// Agents write in bursts. Waiting this long lets one import cover a whole burst.
const DEBOUNCE: Duration = Duration::from_millis(150);

/// After a failure, the wait for the next attempt doubles from the first of these to the last.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(30);

/// The providers whose sources have changed since their last import.
#[derive(Default)]
struct Changes {
    providers: Mutex<Vec<ProviderId>>,
    signal: Notify,
}

impl Importer {
    /// Imports, and then again after each change or failure, until `on_import` breaks or the store
    /// fails for good.
    pub async fn watch(
        &self,
        mut options: ImportOptions,
        mut on_import: impl FnMut(ImportReport) -> ControlFlow<()>,
    ) -> Result<()> {
        // Start watching first, so that no change during the first import is missed.
        let changes = Arc::<Changes>::default();
        let mut guards = vec![];
        let mut problems = vec![];
        for source in self.chosen_sources(&options.providers)? {
            let changes = Arc::clone(&changes);
            let provider = source.provider();
            let (guard, unwatched) = source.watch(Arc::new(move || changes.add(&provider))).await;
            guards.push(guard);
            problems.extend(unwatched);
        }
        let mut report = self.import(options.clone()).await?;
        report.problems.append(&mut problems);

        options.skips_verification = true;
        let mut unfinished = report.unfinished.clone();
        let mut delay = FIRST_RETRY;
        while on_import(report).is_continue() {
            report = loop {
                if unfinished.is_empty() {
                    delay = FIRST_RETRY;
                } else {
                    future::select(pin!(changes.wait()), self.clock.sleep(delay)).await;
                    delay = LAST_RETRY.min(delay * 2);
                    for provider in &unfinished {
                        changes.add(provider);
                    }
                }
                options.providers = changes.next(&*self.clock).await;
                match self.import(options.clone()).await {
                    Err(Error::Store(error)) if is_transient(error.kind()) => {
                        tracing::warn!(%error, "the import failed, and will be tried again");
                        unfinished.clone_from(&options.providers);
                    }
                    imported => break imported?,
                }
            };
            unfinished.clone_from(&report.unfinished);
        }
        Ok(())
    }
}

/// Whether a failure can end by itself, as a held lock, a full disk or a server's restart can.
fn is_transient(kind: StoreErrorKind) -> bool {
    matches!(
        kind,
        StoreErrorKind::Busy | StoreErrorKind::Unavailable | StoreErrorKind::Unreachable
    )
}

impl Changes {
    fn add(&self, provider: &ProviderId) {
        let mut providers = self.providers();
        if !providers.contains(provider) {
            providers.push(provider.clone());
            self.signal.notify_one();
        }
    }

    async fn wait(&self) {
        while self.providers().is_empty() {
            self.signal.notified().await;
        }
    }

    /// Waits for a change, and returns the providers that changed.
    async fn next(&self, clock: &dyn Clock) -> Vec<ProviderId> {
        self.wait().await;
        clock.sleep(DEBOUNCE).await;
        std::mem::take(&mut self.providers())
    }

    fn providers(&self) -> MutexGuard<'_, Vec<ProviderId>> {
        (self.providers.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}
