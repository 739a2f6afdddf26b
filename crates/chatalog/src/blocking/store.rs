//! The blocking handle of a data directory.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::events::ChangeFeed;
use super::handles::{ChatHandle, Recording, Sent, Session};
use super::runtime::block_on;
use crate::legacy::LegacyStatus;
use crate::stream::AgentEvent;
use crate::{
    BackupReport, Builder, ChatUri, Conversation, DoctorReport, Exclusion, ExportOptions,
    ImportOptions, ImportReport, ListQuery, MergeOptions, MergeReport, NewSession, Prompt,
    ProviderId, ReadOptions, RebuildReport, ReconcileReport, Result, Saved, Schedule, SearchQuery,
    SearchResults, SessionLink, SessionPage, SessionUri, Tool, ToolError, UnreadableChat, Upkeep,
    UsageQuery, UsageResults, Writes,
};

wrapper!(
    #[derive(Debug, Clone)]
    Chatalog(crate::Chatalog)
);
wrapper!(
    #[derive(Debug, Clone)]
    Tools(crate::Tools)
);
wrapper!(
    #[derive(Debug)]
    Export(crate::Export)
);
wrapper!(
    #[derive(Debug, Clone)]
    Legacy(crate::legacy::Legacy)
);

impl Builder {
    /// Like [`open`](Self::open), for the [blocking API](crate::blocking).
    pub fn open_blocking(self) -> Result<Chatalog> {
        block_on(self.open())?.map(Chatalog)
    }

    /// Like [`open_for_repair`](Self::open_for_repair), for the [blocking API](crate::blocking).
    pub fn open_for_repair_blocking(self) -> Result<Chatalog> {
        block_on(self.open_for_repair())?.map(Chatalog)
    }
}

impl Chatalog {
    /// Starts to open a data directory with options. End with [`Builder::open_blocking`].
    pub fn builder(directory: impl Into<PathBuf>) -> Builder {
        crate::Chatalog::builder(directory)
    }

    /// See [`open`](crate::Chatalog::open).
    pub fn open(directory: impl Into<PathBuf>) -> Result<Self> {
        Self::builder(directory).open_blocking()
    }

    /// See [`session`](crate::Chatalog::session).
    pub fn session(&self, uri: &SessionUri) -> Session {
        self.0.session(uri).into()
    }

    /// See [`chat`](crate::Chatalog::chat).
    pub fn chat(&self, link: &SessionLink) -> ChatHandle {
        self.0.chat(link).into()
    }

    /// See [`chat_by_uri`](crate::Chatalog::chat_by_uri).
    pub fn chat_by_uri(&self, uri: &ChatUri) -> Result<ChatHandle> {
        self.0.chat_by_uri(uri).map(ChatHandle::from)
    }

    /// See [`tools`](crate::Chatalog::tools).
    pub fn tools(&self, caller: impl Into<Option<SessionLink>>) -> Tools {
        Tools(self.0.tools(caller))
    }

    /// See [`legacy`](crate::Chatalog::legacy).
    pub fn legacy(&self) -> Legacy {
        Legacy(self.0.legacy())
    }

    /// See [`start_upkeep`](crate::Chatalog::start_upkeep). Drop the value to stop the task.
    pub fn start_upkeep(&self, schedule: Schedule) -> Result<Upkeep> {
        block_on(async { self.0.start_upkeep(schedule) })
    }

    /// See [`watch`](crate::Chatalog::watch). `on_import` runs within the runtime, so it cannot call
    /// this API.
    pub fn watch(
        &self,
        options: ImportOptions,
        on_import: impl FnMut(ImportReport) -> ControlFlow<()>,
    ) -> Result<()> {
        block_on(self.0.watch(options, on_import))?
    }

    methods! { crate::Chatalog:
        fn import([&], options: ImportOptions) -> ImportReport;
        fn list([&], query: ListQuery) -> SessionPage;
        fn search([&], query: SearchQuery) -> SearchResults;
        fn changes([&]) -> ChangeFeed => ChangeFeed::from;
        fn create_session([&], new: NewSession) -> Saved<Session> => |it| it.map(Session::from);
        fn start_session([&], new: NewSession, prompt: impl Into<Prompt>) -> Sent => Sent::from;
        fn record_session([&], provider: ProviderId, opening: &[AgentEvent]) -> Recording => Recording::from;
        fn close([]) -> ();
        fn usage([&], query: UsageQuery) -> UsageResults;
        fn resolve([&], reference: &str) -> SessionLink;
        fn conversation([&], link: &SessionLink) -> Conversation;
        fn conversation_with([&], link: &SessionLink, options: ReadOptions) -> Conversation;
        fn export([&], link: &SessionLink, options: impl Into<ExportOptions>) -> Export => Export;
        fn restore([&], reference: &str) -> SessionUri;
        fn exclude([&], session: &SessionUri, reason: &str) -> ();
        fn include([&], session: &SessionUri) -> ();
        fn exclusions([&]) -> Vec<Exclusion>;
        fn run_queues([&]) -> std::convert::Infallible;
        fn reconcile([&]) -> ReconcileReport;
        fn verify([&]) -> ReconcileReport;
        fn doctor([&]) -> DoctorReport;
        fn repair([&]) -> DoctorReport;
        fn rebuild([&]) -> RebuildReport;
        fn backup([&], folder: impl AsRef<Path>) -> BackupReport;
        fn merge([&], folder: impl AsRef<Path>, options: MergeOptions) -> MergeReport;
    }
}

impl Tools {
    /// See [`writes`](crate::Tools::writes).
    #[must_use]
    pub fn writes(self, writes: Writes) -> Self {
        Self(self.0.writes(writes))
    }

    /// See [`default_provider`](crate::Tools::default_provider).
    #[must_use]
    pub fn default_provider(self, provider: ProviderId) -> Self {
        Self(self.0.default_provider(provider))
    }

    /// See [`max_result_bytes`](crate::Tools::max_result_bytes).
    #[must_use]
    pub fn max_result_bytes(self, bytes: usize) -> Self {
        Self(self.0.max_result_bytes(bytes))
    }

    /// See [`offered`](crate::Tools::offered).
    pub fn offered(&self) -> impl Iterator<Item = Tool> + use<> {
        self.0.offered()
    }

    /// See [`call`](crate::Tools::call).
    pub fn call(&self, name: &str, arguments: Value) -> Result<String, ToolError> {
        block_on(self.0.call(name, arguments))
            .map_err(|error| ToolError::new(name, error.into()))?
    }
}

impl Export {
    /// See [`unreadable_chats`](crate::Export::unreadable_chats).
    pub fn unreadable_chats(&self) -> &[UnreadableChat] {
        self.0.unreadable_chats()
    }

    /// See [`secrets`](crate::Export::secrets).
    pub fn secrets(&self) -> usize {
        self.0.secrets()
    }

    methods! { crate::Export:
        fn next_piece([&mut]) -> Option<String>;
    }
}

impl Legacy {
    methods! { crate::legacy::Legacy:
        fn attach([&], folder: impl AsRef<Path>) -> ImportReport;
        fn sync([&]) -> ImportReport;
        fn status([&]) -> LegacyStatus;
        fn detach([&]) -> Option<PathBuf>;
    }
}
