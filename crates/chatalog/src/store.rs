//! The handle that a host holds.

use std::fmt;
use std::path::PathBuf;

use chatalog_app::App;
use chatalog_ports::Ports;

use crate::{
    Builder, Conversation, ImportOptions, ImportReport, ListQuery, Result, SessionLink,
    SessionPage, SessionRow, SessionUri,
};

/// An open data directory. Clones are cheap, and share its connections.
#[derive(Clone)]
pub struct Chatalog {
    app: App,
}

impl Chatalog {
    /// Opens a data directory, and creates it if need be. It must be on a local disk.
    ///
    /// This gives no access to any agent's files. To import them, use [`builder`](Self::builder).
    pub async fn open(directory: impl Into<PathBuf>) -> Result<Self> {
        Self::builder(directory).open().await
    }

    /// Starts to open a data directory with options.
    pub fn builder(directory: impl Into<PathBuf>) -> Builder {
        Builder::new(directory.into())
    }

    /// For tests over mocked ports. It is no part of the public API.
    #[doc(hidden)]
    pub fn from_ports(ports: Ports) -> Self {
        let app = App::new(ports);
        Self { app }
    }

    /// Finds and stores what is new in the agents' files, which are only read.
    ///
    /// A bad file is a problem in the report, and the rest is imported. If another process is
    /// importing, this waits for it. An import can be dropped or killed at any point, and the next
    /// one carries on.
    pub async fn import(&self, options: ImportOptions) -> Result<ImportReport> {
        self.app.import(options).await
    }

    /// A page of sessions, last modified first. It never imports.
    pub async fn list(&self, query: ListQuery) -> Result<SessionPage> {
        self.app.list(query).await
    }

    /// One session as lists show it, archived or not.
    pub async fn row(&self, session: &SessionUri) -> Result<SessionRow> {
        self.app.row(session).await
    }

    /// Resolves what a person may type for a session: its URI, a link, or a unique prefix or suffix
    /// of its id. Whether a URI or link names an existing session shows when that is read.
    pub async fn resolve(&self, reference: &str) -> Result<SessionLink> {
        self.app.resolve(reference).await
    }

    /// Reads all chats of the linked session, or just the one that the link names.
    pub async fn conversation(&self, link: &SessionLink) -> Result<Conversation> {
        self.app.conversation(link).await
    }
}

impl fmt::Debug for Chatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chatalog").finish_non_exhaustive()
    }
}
