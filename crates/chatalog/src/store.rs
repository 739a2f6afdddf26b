//! The handle that a host holds.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fmt};

use chatalog_app::App;
use chatalog_ports::Ports;

use crate::stream::AgentEvent;
use crate::{
    ChangeFeed, ChatHandle, ChatUri, Conversation, DoctorReport, Exclusion, Export, ExportOptions,
    ImportOptions, ImportReport, ListQuery, MergeOptions, MergeReport, NewSession, Prompt,
    ProviderId, ReadOptions, RebuildReport, ReconcileReport, Recording, Result, Saved, Schedule,
    SearchQuery, SearchResults, Sent, Session, SessionLink, SessionPage, SessionUri, Tools, Upkeep,
    UsageQuery, UsageResults,
};

/// An open data directory. Clones are cheap, and share its connections.
#[derive(Clone)]
pub struct Chatalog {
    pub(crate) app: Arc<App>,
}

impl Chatalog {
    /// The data directory that the `chatalog` command uses unless it is given one, for a host that
    /// wants to share it: `CHATALOG_DATA_DIR`, else `chatalog` in the platform's data directory.
    /// `None` if the user has no home.
    pub fn default_directory() -> Option<PathBuf> {
        let chosen = env::var_os("CHATALOG_DATA_DIR").filter(|value| !value.is_empty());
        let usual = || Some(dirs::data_local_dir()?.join("chatalog"));
        chosen.map(PathBuf::from).or_else(usual)
    }

    /// Builds the use cases over these ports. This method is not part of the public API.
    #[doc(hidden)]
    pub fn from_ports(ports: &Ports) -> Self {
        let app = Arc::new(App::new(ports));
        Self { app }
    }

    /// Finds and stores what is new in the agents' files, which are only read.
    ///
    /// A bad file is a problem in the report, and the rest is imported. If another process is
    /// importing, this waits for it. An import can be dropped or killed at any point, and the next
    /// one carries on.
    pub async fn import(&self, options: ImportOptions) -> Result<ImportReport> {
        self.app.importer.import(options).await
    }

    /// Adds the sessions of another data directory or a backup, with their originals and what was set on
    /// them. `folder` is only read, and may be in use. Sessions that were deleted here stay deleted. If a
    /// conversation went on in both, the other side becomes a peer chat.
    ///
    /// A damaged database is a problem in the report. A merge can be dropped or killed at any point, and
    /// repeating one changes nothing.
    pub async fn merge(
        &self,
        folder: impl AsRef<Path>,
        options: MergeOptions,
    ) -> Result<MergeReport> {
        Box::pin(self.app.merging.merge(folder.as_ref(), options)).await
    }

    /// [Imports](Self::import), and then again a moment after any agent's history changes. In case a
    /// notification is missing, it also looks at the built-in agents' files every 30 seconds. What
    /// failed on a lock or a full disk is tried again.
    ///
    /// `on_import` gets the report of each import. The watch ends when it breaks, when the first
    /// import fails or the store is damaged, or when this future is dropped. To learn which sessions changed, follow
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

    /// A page of sessions, last modified first. It never imports.
    pub async fn list(&self, query: ListQuery) -> Result<SessionPage> {
        self.app.search.list(query).await
    }

    /// The sessions that have all the words, best first, archived ones too. It never imports, but
    /// first indexes whatever was written since the last import or search.
    pub async fn search(&self, query: SearchQuery) -> Result<SearchResults> {
        self.app.search.search(query).await
    }

    /// Tokens and their cost, without opening the conversations that are indexed. Like a search, it first
    /// indexes what is new. The prices in `config.toml` are those from when the store was opened.
    pub async fn usage(&self, query: UsageQuery) -> Result<UsageResults> {
        Box::pin(self.app.accounting.usage(query)).await
    }

    /// Starts to follow changes to the list, by this process or any other.
    pub async fn changes(&self) -> Result<ChangeFeed> {
        self.app.listing.changes().await
    }

    /// Creates a session. An existing session gets the given metadata and keeps its start time. To
    /// record the branch, this runs `git status` in the session's folder, for at most three
    /// seconds.
    ///
    /// ```
    /// use chatalog::{Chatalog, NewSession, Turn, TurnId, keys};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> chatalog::Result<()> {
    /// # let scratch = tempfile::tempdir().unwrap();
    /// # let store = Chatalog::open(scratch.path()).await?;
    /// let new = NewSession::new("my-agent".parse()?).workspace("/srv/shop".parse()?);
    /// let session = store.create_session(new).await?.value;
    /// let turn = Turn::exchange(TurnId::new("turn-1"), "Fix the total", "Done.");
    /// session.default_chat().append_turn(turn).await?;
    /// session.set(&keys::ARCHIVED, &true).await?;
    /// assert_eq!(session.row().await?.status.to_string(), "idle,archived");
    /// # Ok(())
    /// # }
    /// ```
    pub async fn create_session(&self, new: NewSession) -> Result<Saved<Session>> {
        self.app.handles.create_session(new).await
    }

    /// Creates a session and [sends](ChatHandle::send) its first message. If its agent is missing,
    /// nothing is created.
    pub async fn start_session(&self, new: NewSession, prompt: impl Into<Prompt>) -> Result<Sent> {
        self.app.handles.start_session(new, prompt.into()).await
    }

    /// Starts to [record](ChatHandle::record) a conversation whose stream begins with
    /// [`opening`](AgentEvent::shows_conversation). Those events are only inspected, so the caller
    /// must still feed them.
    ///
    /// If those events identify the conversation, it continues in the chat that it backs, or in a
    /// session with its id. Otherwise it gets a new session. If the stream later identifies a
    /// conversation that backs a chat, the new session is merged into that chat.
    ///
    /// ```
    /// use chatalog::Chatalog;
    /// use chatalog::stream::EventKind;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> chatalog::Result<()> {
    /// # let scratch = tempfile::tempdir().unwrap();
    /// # let store = Chatalog::open(scratch.path()).await?;
    /// let mut recording = store.record_session("my-agent".parse()?, &[]).await?;
    /// recording.feed(EventKind::prompt("Fix the total")).await?;
    /// recording.feed(EventKind::TextDelta("Done.".into())).await?;
    /// recording.feed(EventKind::Idle).await?;
    /// let chat = recording.finish().await?.chat;
    /// assert_eq!(chat.read().await?.turns.len(), 1);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn record_session(
        &self,
        provider: ProviderId,
        opening: &[AgentEvent],
    ) -> Result<Recording> {
        self.app.handles.record_session(provider, opening).await
    }

    /// Waits until every dropped [`Recording`] has ended its turns, and saves every other
    /// recording. Call it before the runtime shuts down, because that stops the tasks that save in
    /// the background.
    ///
    /// It stops no agent, and clones of this handle stay usable.
    pub async fn close(self) -> Result<()> {
        self.app.handles.save_recordings().await
    }

    /// Returns a handle on a session. If the session does not exist, using the handle fails.
    pub fn session(&self, uri: &SessionUri) -> Session {
        self.app.handles.session(uri.clone())
    }

    /// A handle on the chat that a link opens.
    pub fn chat(&self, link: &SessionLink) -> ChatHandle {
        self.app.handles.chat(link)
    }

    /// A handle on the chat with this URI, such as one that a call links to.
    pub fn chat_by_uri(&self, uri: &ChatUri) -> Result<ChatHandle> {
        Ok(self.chat(&uri.link()?))
    }

    /// Resolves what a person may type for a session: its URI, a link, a chat's URI,
    /// or a unique prefix or suffix
    /// of its id. A URI or link is not checked here: reading it fails if the session does not
    /// exist.
    ///
    /// The URI of an agent's conversation resolves to the chat that it backs. For a built-in agent,
    /// so does the conversation's full id. A peer or a subagent is `<session>/<chat>`, each the start or
    /// end of its id, or just the end of its own id.
    pub async fn resolve(&self, reference: &str) -> Result<SessionLink> {
        self.app.listing.resolve(reference).await
    }

    /// Reads all chats of the linked session, or just the one that the link names.
    pub async fn conversation(&self, link: &SessionLink) -> Result<Conversation> {
        self.app.handles.conversation(link).await
    }

    /// Renders what [`conversation`](Self::conversation) would read, without holding it in memory.
    pub async fn export(
        &self,
        link: &SessionLink,
        options: impl Into<ExportOptions>,
    ) -> Result<Export> {
        self.app.handles.export(link, options.into()).await
    }

    /// Like [`conversation`](Self::conversation), with only some turns, or with the rewound turns too.
    pub async fn conversation_with(
        &self,
        link: &SessionLink,
        options: ReadOptions,
    ) -> Result<Conversation> {
        self.app.handles.conversation_with(link, options).await
    }

    /// Lifts a session's exclusion, and the tombstones of the session and its chats, so that an
    /// import can bring them back. `reference` is matched as in [`resolve`](Self::resolve), among
    /// the deleted and excluded sessions.
    pub async fn restore(&self, reference: &str) -> Result<SessionUri> {
        self.app.deletion.restore(reference).await
    }

    /// Keeps a session out of the list and out of imports. The session need not exist, and its data
    /// is kept. The exclusion ends with [`include`](Self::include), or when a host registers the
    /// session.
    pub async fn exclude(&self, session: &SessionUri, reason: &str) -> Result<()> {
        self.app.deletion.exclude(session, reason).await
    }

    /// Lifts an exclusion, if there is one. If an import is running, this waits for it.
    pub async fn include(&self, session: &SessionUri) -> Result<()> {
        self.app.deletion.include(session).await
    }

    /// Returns the active exclusions.
    pub async fn exclusions(&self) -> Result<Vec<Exclusion>> {
        self.app.deletion.exclusions().await
    }

    /// Returns the session tools for the agent of the `caller` chat. Pass `None` for an agent that
    /// runs outside Chatalog. A tool that changes something asks the
    /// [approval](crate::Builder::approval) handler first.
    ///
    /// ```
    /// use chatalog::Chatalog;
    /// use serde_json::json;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let scratch = tempfile::tempdir()?;
    /// # let store = Chatalog::open(scratch.path()).await?;
    /// let tools = store.tools(None);
    /// for tool in tools.offered() {
    ///     println!("{tool}: {} {:?}", tool.description(), tool.input_schema());
    /// }
    /// let result = tools.call("list_sessions", json!({"unread": true})).await?;
    /// assert_eq!(result, r#"{"sessions":[]}"#);
    /// # Ok(())
    /// # }
    /// ```
    pub fn tools(&self, caller: impl Into<Option<SessionLink>>) -> Tools {
        self.app.tools(caller.into())
    }

    /// Starts to set up a server for the Agent Host Protocol, with a random token. The runtime must have
    /// I/O enabled.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let scratch = tempfile::tempdir()?;
    /// # let store = chatalog::Chatalog::open(scratch.path()).await?;
    /// # let shutdown = async {};
    /// let listener = store.ahp_server().listen("127.0.0.1:0".parse()?).await?;
    /// assert!(listener.url().starts_with("ws://127.0.0.1:"));
    /// listener.serve(shutdown).await?;
    /// # Ok(())
    /// # }
    /// ```
    #[cfg(feature = "ahp")]
    pub fn ahp_server(&self) -> crate::AhpServer {
        crate::AhpServer::new(self.app.clone(), uuid::Uuid::new_v4().simple().to_string())
    }

    /// The two-way mirror with a profile of VS Code.
    pub fn legacy(&self) -> crate::legacy::Legacy {
        self.app.legacy.clone()
    }

    /// Starts the task that [reconciles](Self::reconcile) and [verifies](Self::verify). It handles
    /// all sessions immediately, and then follows the schedule.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn start_upkeep(&self, schedule: Schedule) -> Upkeep {
        Upkeep::start(self.app.clone(), schedule)
    }

    /// Keeps running the messages that any machine queues in a shared [database](crate::Builder::database),
    /// for every chat whose agent and folder this machine has. It outlasts restarts of the server, and fails
    /// only if the store is not shared. Dropping the future kills the agents.
    pub async fn run_queues(&self) -> Result<std::convert::Infallible> {
        self.app.run_queues().await
    }

    /// Finishes interrupted deletions and creations, and repairs dirty rows. Clean rows cost
    /// nothing.
    pub async fn reconcile(&self) -> Result<ReconcileReport> {
        self.app.reconciler.reconcile().await
    }

    /// Repairs rows whose databases were edited outside Chatalog. A session is opened only if the
    /// size or time of its files has changed since its last verification.
    pub async fn verify(&self) -> Result<ReconcileReport> {
        self.app.reconciler.verify().await
    }

    /// Checks every file, and compares every cached row with a fresh projection. It changes
    /// nothing, apart from finishing work that a crash interrupted.
    pub async fn doctor(&self) -> Result<DoctorReport> {
        self.app.recovery.doctor(false).await
    }

    /// Like [`doctor`](Self::doctor), and repairs what it can. A damaged file is set aside and
    /// never deleted, and its readable data is copied to a new file.
    pub async fn repair(&self) -> Result<DoctorReport> {
        self.app.recovery.doctor(true).await
    }

    /// Recreates the catalog's missing and wrong entries from the other files, including deletions.
    /// If the catalog is lost, get the handle from
    /// [`Builder::open_for_repair`](crate::Builder::open_for_repair).
    pub async fn rebuild(&self) -> Result<RebuildReport> {
        self.app.recovery.rebuild().await
    }
}

impl fmt::Debug for Chatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chatalog").finish_non_exhaustive()
    }
}
