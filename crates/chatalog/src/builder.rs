//! Wiring the adapters to the use cases.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use chatalog_adapters_sqlite::SqliteStores;
use chatalog_ports::{Approval, TranscriptSource};

use crate::provider::HostSource;
use crate::system::System;
use crate::{Chatalog, Provider, Result};

/// The options for opening a data directory. [`Chatalog::builder`] makes one.
#[must_use]
pub struct Builder {
    directory: PathBuf,
    sources: Vec<Arc<dyn TranscriptSource>>,
    #[cfg(feature = "legacy")]
    vscode: crate::legacy::VsCodeFolders,
    approval: Option<Arc<dyn Approval>>,
    #[cfg(feature = "acp")]
    pub(crate) agents: crate::agents::Agents,
}

impl Builder {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self {
            #[cfg(feature = "acp")]
            agents: crate::agents::Agents::new(&directory),
            directory,
            sources: Vec::new(),
            approval: None,
            #[cfg(feature = "legacy")]
            vscode: crate::legacy::VsCodeFolders::default(),
        }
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
    /// let store = Chatalog::builder(data_dir).agent_folders(agents).open().await?;
    /// let report = store.import(ImportOptions::new()).await?;
    /// println!("{} new sessions, {} problems", report.added, report.problems.len());
    /// # Ok(())
    /// # }
    /// ```
    #[cfg(feature = "transcripts")]
    pub fn agent_folders(mut self, folders: crate::AgentFolders) -> Self {
        self.sources.extend(folders.into_sources());
        self
    }

    /// Lets [`Chatalog::import`] migrate the profiles of VS Code in these folders.
    #[cfg(feature = "legacy")]
    pub fn vscode(mut self, folders: crate::legacy::VsCodeFolders) -> Self {
        self.vscode = folders;
        self
    }

    /// Lets [`Chatalog::import`] read one of the host's own agents. Of several sources with one
    /// name, the last counts.
    pub fn provider(mut self, provider: impl Provider) -> Self {
        self.sources.push(Arc::new(HostSource(Arc::new(provider))));
        self
    }

    /// Says who answers an agent's requests for permission, and approves the session tools that
    /// change something. Without one they are denied, unless a [`Prompt`](crate::Prompt) or
    /// [`Writes`](crate::Writes) says otherwise.
    pub fn approval(mut self, approval: impl Approval + 'static) -> Self {
        self.approval = Some(Arc::new(approval));
        self
    }

    /// Opens the data directory, and creates it if need be. It must be on a local disk.
    pub async fn open(self) -> Result<Chatalog> {
        let stores = SqliteStores::new(&self.directory)?;
        stores.open_catalog().await?;
        Ok(self.wire(stores))
    }

    /// Opens the data directory even if its catalog is missing or damaged, which then fails every
    /// call but [`rebuild`](Chatalog::rebuild), [`doctor`](Chatalog::doctor) and [`repair`](Chatalog::repair).
    #[expect(clippy::unused_async, reason = "a later version may have to wait here")]
    pub async fn open_for_repair(self) -> Result<Chatalog> {
        let stores = SqliteStores::new(&self.directory)?;
        Ok(self.wire(stores))
    }

    fn wire(self, stores: SqliteStores) -> Chatalog {
        #[cfg(feature = "legacy")]
        let profiles = Arc::new(stores.vscode(self.vscode));
        let mut ports = stores.into_ports(Arc::new(System), Arc::new(System), Arc::new(System));
        ports.approval = self.approval;
        ports.repositories = Some(Arc::new(crate::git::Git));
        #[cfg(feature = "acp")]
        self.agents.wire(&mut ports);
        for source in self.sources {
            ports
                .sources
                .retain(|other| other.provider() != source.provider());
            ports.sources.push(source);
        }
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let app = chatalog_app::App::new(ports).with_cores(cores);
        #[cfg(feature = "legacy")]
        let app = app.with_legacy(profiles);
        Chatalog { app }
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("directory", &self.directory)
            .finish_non_exhaustive()
    }
}
