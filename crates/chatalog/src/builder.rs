//! Wiring the adapters to the use cases.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_adapters_sqlite::SqliteStores;
use chatalog_ports::{Approval, Clock, Ports, Storage, TranscriptSource};

use crate::config::ImportSettings;
use crate::host_agent::Registry;
use crate::provider::HostSource;
use crate::system::System;
use crate::{Agent, BackupReport, Chatalog, Error, Problem, Provider, ProviderId, Result, Title};

/// Makes sources, once it is known whether they keep originals.
type NewSources =
    Box<dyn FnOnce(Result<bool, Problem>) -> Vec<Arc<dyn TranscriptSource>> + Send + Sync>;

/// The options for opening a data directory. [`Chatalog::builder`] makes one.
#[must_use]
pub struct Builder {
    directory: PathBuf,
    database: Option<String>,
    storage: Option<Storage>,
    sources: Vec<NewSources>,
    keeps_originals: Option<bool>,
    machine: Option<Title>,
    #[cfg(feature = "legacy")]
    vscode: crate::legacy::VsCodeFolders,
    approval: Option<Arc<dyn Approval>>,
    host_agents: HashMap<ProviderId, Arc<dyn Agent>>,
    pub(crate) clock: Arc<dyn Clock>,
    #[cfg(feature = "acp")]
    agents: crate::agents::Agents,
}

impl Chatalog {
    /// The environment variable in which a worker finds the database's URL. The library never reads it.
    pub const DATABASE_VARIABLE: &str = "CHATALOG_DATABASE_URL";

    /// Opens a data directory, and creates it if need be. It must be on a local disk.
    ///
    /// This gives no access to any agent's files. To import them, use [`builder`](Self::builder).
    pub async fn open(directory: impl Into<PathBuf>) -> Result<Self> {
        Self::builder(directory).open().await
    }

    /// Starts to open a data directory with options.
    pub fn builder(directory: impl Into<PathBuf>) -> Builder {
        let directory = directory.into();
        Builder {
            #[cfg(feature = "acp")]
            agents: crate::agents::Agents::new(&directory),
            directory,
            database: None,
            storage: None,
            sources: Vec::new(),
            keeps_originals: None,
            machine: None,
            approval: None,
            host_agents: HashMap::new(),
            clock: Arc::new(System),
            #[cfg(feature = "legacy")]
            vscode: crate::legacy::VsCodeFolders::default(),
        }
    }

    /// Creates a data directory in `folder`, which must be empty or not exist. It gets a consistent
    /// snapshot of each session, and `config.toml`. Other processes can keep writing meanwhile.
    ///
    /// `folder` may also hold an earlier backup of this store, if nothing was stored in it since. Only the
    /// chats that have changed are then copied.
    pub async fn backup(&self, folder: impl AsRef<Path>) -> Result<BackupReport> {
        let mut report = self.app.recovery.copy_to(folder.as_ref()).await?;
        let copy = Self::builder(folder.as_ref()).open_for_repair().await?;
        copy.app.recovery.complete_copy(&mut report).await?;
        drop(copy);
        self.app.recovery.seal_copy(folder.as_ref()).await?;
        Ok(report)
    }
}

impl Builder {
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
        let directory = self.directory.clone();
        self.sources.push(Box::new(move |keeps| {
            folders.into_sources(&directory, keeps)
        }));
        self
    }

    /// Sets whether imports keep a copy of each transcript, overriding `config.toml`. By default they do.
    pub fn keep_originals(mut self, keeps: bool) -> Self {
        self.keeps_originals = Some(keeps);
        self
    }

    /// Sets the machine that new sessions name, overriding `config.toml`. The default is the host name.
    pub fn machine(mut self, name: Title) -> Self {
        self.machine = Some(name);
        self
    }

    /// Lets [`Chatalog::import`] migrate the profiles of VS Code in these folders.
    #[cfg(feature = "legacy")]
    pub fn vscode(mut self, folders: crate::legacy::VsCodeFolders) -> Self {
        self.vscode = folders;
        self
    }

    /// Lets [`Chatalog::import`] read one of the host's own agents. If several sources have the
    /// same name, the last one is used.
    pub fn provider(mut self, provider: impl Provider) -> Self {
        self.sources
            .push(Box::new(|_| vec![Arc::new(HostSource(Arc::new(provider)))]));
        self
    }

    /// Runs the provider's chats on the host's own agent, in this process. [`send`](crate::ChatHandle::send),
    /// the queue and the session tools then work for that provider. It replaces a built-in agent of the
    /// same name.
    ///
    /// ```
    /// use chatalog::stream::EventKind;
    /// use chatalog::{AgentFailure, AgentTurn, Chatalog, NewSession};
    ///
    /// async fn count(turn: AgentTurn) -> Result<(), AgentFailure> {
    ///     let earlier = turn.history().await?.len();
    ///     turn.emit(EventKind::TextDelta(format!("{earlier} turns came before."))).await?;
    ///     Ok(())
    /// }
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> chatalog::Result<()> {
    /// # let scratch = tempfile::tempdir().unwrap();
    /// # let data_dir = scratch.path();
    /// let store = Chatalog::builder(data_dir).agent("counter".parse()?, count).open().await?;
    /// let mut sent = store.start_session(NewSession::new("counter".parse()?), "Count").await?;
    /// assert_eq!(sent.wait().await?.reply(), "0 turns came before.");
    /// # Ok(())
    /// # }
    /// ```
    pub fn agent(mut self, provider: ProviderId, agent: impl Agent) -> Self {
        self.host_agents
            .insert(provider.canonical(), Arc::new(agent));
        self
    }

    /// Sets the handler that answers an agent's requests for permission, and approves the session
    /// tools that change something. Without a handler both are denied, unless a
    /// [`Prompt`](crate::Prompt) or [`Writes`](crate::Writes) says otherwise.
    pub fn approval(mut self, approval: impl Approval + 'static) -> Self {
        self.approval = Some(Arc::new(approval));
        self
    }

    /// Keeps the sessions in the PostgreSQL database at `url`, which any number of machines can share:
    /// `postgres://USER:PASSWORD@HOST/DATABASE?schema=TENANT`. The data directory then holds only
    /// `config.toml` and temporary files. Opening fails without the feature `postgres`.
    pub fn database(mut self, url: impl Into<String>) -> Self {
        self.database = Some(url.into());
        self
    }

    /// Keeps the sessions in this storage instead of the data directory. The storage ports are
    /// private, so this method is not part of the public API.
    #[doc(hidden)]
    pub fn storage(mut self, storage: Storage) -> Self {
        self.storage = Some(storage);
        self
    }

    /// Opens the data directory, and creates it if need be. It must be on a local disk. Outside a
    /// Tokio runtime it fails with [`Error::NoRuntime`].
    pub async fn open(mut self) -> Result<Chatalog> {
        require_runtime()?;
        if self.storage.is_none() && self.database.is_none() {
            let stores = SqliteStores::new(&self.directory)?;
            stores.open_catalog().await?;
            self.storage = Some(stores.into_storage());
        }
        self.open_for_repair().await
    }

    /// Opens the data directory even if its catalog is missing or damaged. In that case every call
    /// fails except [`rebuild`](Chatalog::rebuild), [`doctor`](Chatalog::doctor) and
    /// [`repair`](Chatalog::repair).
    pub async fn open_for_repair(self) -> Result<Chatalog> {
        require_runtime()?;
        let settings = ImportSettings::read(&self.directory);
        let host_name = || Title::shortened(&gethostname::gethostname().to_string_lossy());
        let machine = self
            .machine
            .or(settings.clone().ok().and_then(|it| it.machine))
            .or_else(host_name);
        let storage = match (self.storage, &self.database) {
            (Some(storage), _) => storage,
            (None, Some(url)) => {
                Box::pin(crate::database::open(
                    url,
                    &self.directory,
                    machine.as_ref(),
                ))
                .await?
            }
            (None, None) => SqliteStores::new(&self.directory)?.into_storage(),
        };
        let mut ports = Ports::new(storage, Arc::new(System));
        ports.machine = machine;
        ports.cores = || std::thread::available_parallelism().map_or(1, usize::from);
        ports.utc_offset = crate::system::utc_offset;
        ports.prices = crate::config::prices(&self.directory);
        ports.clock = self.clock;
        ports.approval = self.approval;
        ports.repositories = Some(Arc::new(crate::git::Git));
        #[cfg(feature = "transcripts")]
        {
            let spill_folder = self.directory.clone();
            let reader = chatalog_adapters_transcripts::ClaudeEntries { spill_folder };
            ports.entry_reader = Some(Arc::new(reader));
        }
        #[cfg(feature = "acp")]
        self.agents.wire(&mut ports, self.database);
        #[cfg(feature = "legacy")]
        {
            let profiles =
                chatalog_adapters_vscode::VsCodeProfiles::new(&self.directory, self.vscode)?;
            ports.profiles = Some(Arc::new(profiles));
        }
        let keeps = self
            .keeps_originals
            .map_or(settings.map(|it| it.keep_originals.unwrap_or(true)), Ok);
        for source in self.sources.into_iter().flat_map(|new| new(keeps.clone())) {
            (ports.sources).retain(|other| other.provider() != source.provider());
            ports.sources.push(source);
        }
        Ok(Registry::new(self.host_agents, ports).store())
    }
}

fn require_runtime() -> Result<()> {
    tokio::runtime::Handle::try_current()
        .map(drop)
        .map_err(|_| Error::NoRuntime)
}

#[cfg(feature = "acp")]
impl Builder {
    /// Sets how to start a provider's agent, overriding `config.toml`.
    pub fn agent_command(mut self, provider: ProviderId, command: crate::AgentCommand) -> Self {
        self.agents.commands.insert(provider.canonical(), command);
        self
    }

    /// Gives each agent that is started the servers that `servers` returns for its chat.
    pub fn tool_servers(
        mut self,
        servers: impl Fn(&crate::SessionLink) -> Vec<crate::ToolServer> + Send + Sync + 'static,
    ) -> Self {
        self.agents.tool_servers = Some(Box::new(servers));
        self
    }

    /// Runs queues in worker processes that outlive this process, instead of in background tasks. A
    /// worker is started as `program` with `args` followed by a chat's link, and must call
    /// [`run_queue`](crate::ChatHandle::run_queue). It finds the URL of the [`database`](Self::database),
    /// if there is one, in the variable [`Chatalog::DATABASE_VARIABLE`].
    pub fn workers(
        mut self,
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<std::ffi::OsString>>,
    ) -> Self {
        let program = program.into();
        let args = args.into_iter().map(Into::into).collect();
        self.agents.workers = Some(crate::workers::Detached {
            program,
            args,
            database: None,
        });
        self
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("directory", &self.directory)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use chatalog_ports::testing::MemoryStore;

    use super::*;
    use crate::{NewSession, SearchQuery, StoreErrorKind};

    #[tokio::test]
    async fn another_storage_needs_no_data_directory_and_no_file_maintenance() {
        let scratch = tempfile::tempdir().unwrap();
        let builder = Chatalog::builder(scratch.path().join("data"));
        let store = builder.storage(MemoryStore::default().storage()).open();
        let store = store.await.unwrap();
        let new = NewSession::new("mine".parse().unwrap()).title("Basket");
        store.create_session(new).await.unwrap();

        let found = store.search(SearchQuery::new("basket")).await.unwrap();
        assert_eq!(found.sessions.len(), 1);
        let checked = store.doctor().await.unwrap();
        assert!(checked.is_healthy() && checked.sessions == 1);
        let rebuilt = store.rebuild().await;
        assert!(
            matches!(rebuilt, Err(Error::Store(it)) if it.kind() == StoreErrorKind::Unsupported)
        );
        assert!(!scratch.path().join("data").exists());
    }
}
