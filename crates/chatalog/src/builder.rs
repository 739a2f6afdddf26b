//! Wiring the adapters to the use cases.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use chatalog_adapters_sqlite::SqliteStores;
use chatalog_ports::{Ports, TranscriptSource};

use crate::system::System;
use crate::{Chatalog, Result};

/// The options for opening a data directory. [`Chatalog::builder`] makes one.
#[must_use]
pub struct Builder {
    directory: PathBuf,
    sources: Vec<Arc<dyn TranscriptSource>>,
}

impl Builder {
    pub(crate) fn new(directory: PathBuf) -> Self {
        let sources = Vec::new();
        Self { directory, sources }
    }

    /// Lets [`Chatalog::import`] read the agents' history in these folders.
    ///
    /// ```
    /// use chatalog::{AgentFolders, Chatalog, ImportOptions};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> chatalog::Result<()> {
    /// # let scratch = tempfile::tempdir().unwrap();
    /// # let (data_dir, home) = (scratch.path().join("data"), scratch.path());
    /// let agents = AgentFolders::under(home);
    /// let store = Chatalog::builder(data_dir).agents(agents).open().await?;
    /// let report = store.import(ImportOptions::new()).await?;
    /// println!("{} new sessions, {} problems", report.added, report.problems.len());
    /// # Ok(())
    /// # }
    /// ```
    #[cfg(feature = "transcripts")]
    pub fn agents(mut self, folders: crate::AgentFolders) -> Self {
        self.sources = folders.into_sources();
        self
    }

    /// Opens the data directory, and creates it if need be. It must be on a local disk.
    pub async fn open(self) -> Result<Chatalog> {
        let stores = SqliteStores::open(&self.directory).await?;
        let (catalog, files) = (Arc::new(stores.catalog), Arc::new(stores.files));
        Ok(Chatalog::from_ports(Ports {
            catalog: catalog.clone(),
            membership: catalog.clone(),
            import_ledger: catalog,
            sessions: files.clone(),
            chats: files,
            staging: Arc::new(stores.staging),
            sources: self.sources,
            clock: Arc::new(System),
            ids: Arc::new(System),
        }))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("directory", &self.directory)
            .finish_non_exhaustive()
    }
}
