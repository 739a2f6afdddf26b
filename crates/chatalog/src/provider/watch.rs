//! Keeping up with the agents.

use std::ops::ControlFlow;

use crate::{Chatalog, ImportOptions, ImportReport, Result};

impl Chatalog {
    /// [Imports](Self::import), and then again a moment after any agent's history changes. It uses
    /// no processor time in between.
    ///
    /// `on_import` gets the report of each import. The watch ends when it breaks, when an import
    /// fails, or when this future is dropped. To learn which sessions changed, follow
    /// [`changes`](Self::changes).
    ///
    /// ```
    /// use std::ops::ControlFlow;
    ///
    /// use chatalog::{Chatalog, ImportOptions};
    ///
    /// fn keep_up(store: Chatalog) -> tokio::task::JoinHandle<chatalog::Result<()>> {
    ///     tokio::spawn(async move {
    ///         let log = |report: chatalog::ImportReport| {
    ///             report.problems.iter().for_each(|problem| eprintln!("{problem}"));
    ///             ControlFlow::Continue(())
    ///         };
    ///         store.watch(ImportOptions::new(), log).await
    ///     })
    /// }
    /// ```
    pub async fn watch(
        &self,
        options: ImportOptions,
        on_import: impl FnMut(ImportReport) -> ControlFlow<()>,
    ) -> Result<()> {
        self.app.importer.watch(options, on_import).await
    }
}
