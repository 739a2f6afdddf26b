//! Importing again whenever a source changes.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chatalog_domain::ProviderId;
use chatalog_ports::{Clock, StoreErrorKind};
use tokio::sync::Notify;

use super::{ImportOptions, ImportReport, Importer};
use crate::{Error, Result};

/// Agents write in bursts. Waiting this long lets one import cover a whole burst.
const DEBOUNCE: Duration = Duration::from_millis(150);

/// The providers whose sources have changed since their last import.
#[derive(Default)]
struct Changes {
    providers: Mutex<Vec<ProviderId>>,
    signal: Notify,
}

impl Importer {
    /// Imports, and then again after each change, until `on_import` breaks or an import fails.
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
        while on_import(report).is_continue() {
            report = loop {
                options.providers = changes.next(&*self.clock).await;
                match self.import(options.clone()).await {
                    Err(Error::Store(error)) if error.kind() == StoreErrorKind::Busy => {
                        options.providers.iter().for_each(|it| changes.add(it));
                    }
                    imported => break imported?,
                }
            };
        }
        Ok(())
    }
}

impl Changes {
    fn add(&self, provider: &ProviderId) {
        let mut providers = self.providers();
        if !providers.contains(provider) {
            providers.push(provider.clone());
            self.signal.notify_one();
        }
    }

    /// Waits for a change, and returns the providers that changed.
    async fn next(&self, clock: &dyn Clock) -> Vec<ProviderId> {
        while self.providers().is_empty() {
            self.signal.notified().await;
        }
        clock.sleep(DEBOUNCE).await;
        std::mem::take(&mut self.providers())
    }

    fn providers(&self) -> MutexGuard<'_, Vec<ProviderId>> {
        (self.providers.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}
