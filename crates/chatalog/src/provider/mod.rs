//! A host's own agents, as sources for an import.

mod conversation;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{NativeId, Problem, ProviderId, SessionUri};
use chatalog_ports::{
    Candidate, Discovery, Fingerprint, Reading, SourceRecord, TranscriptReader, TranscriptSource,
    WatchGuard,
};
use tokio::task::JoinSet;

pub use self::conversation::{ProviderConversation, ProviderSubagent};

/// Why a [`Provider`] could not answer. An import reports it, and goes on.
pub type ProviderError = Box<dyn std::error::Error + Send + Sync>;

/// An agent whose history a host can read, so that [`import`](crate::Chatalog::import) handles it
/// like a built-in agent. Creating sessions under a new name needs no provider.
#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// The provider's name, which is the scheme of its sessions' URIs.
    fn id(&self) -> ProviderId;

    /// Lists all the provider's conversations.
    async fn conversations(&self) -> Result<Vec<ProviderEntry>, ProviderError>;

    /// Reads one whole conversation. A turn must have the same id on every read.
    async fn read(&self, id: &NativeId) -> Result<ProviderConversation, ProviderError>;

    /// Returns when a conversation may have changed since the previous call returned, so that
    /// [`watch`](crate::Chatalog::watch) imports it. The default implementation never returns.
    async fn changed(&self) {
        std::future::pending::<()>().await;
    }
}

/// A conversation as a [`Provider`] lists it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProviderEntry {
    /// The provider's id for the conversation.
    pub id: NativeId,
    /// A number that changes whenever the conversation does.
    pub version: i64,
}

impl ProviderEntry {
    /// Describes a conversation, which is read again whenever its `version` changes.
    pub fn new(id: NativeId, version: i64) -> Self {
        Self { id, version }
    }
}

pub(crate) struct HostSource(pub(crate) Arc<dyn Provider>);

struct HostReader {
    provider: Arc<dyn Provider>,
    id: NativeId,
    /// Reports use the session's URI as the path.
    place: PathBuf,
}

#[async_trait]
impl TranscriptSource for HostSource {
    fn provider(&self) -> ProviderId {
        self.0.id().canonical()
    }

    async fn discover(&self, _known: Arc<[SourceRecord]>) -> Discovery {
        let mut discovery = Discovery::default();
        let mut seen = HashSet::new();
        let conversations = self.0.conversations().await.unwrap_or_else(|cause| {
            (discovery.problems).push(Problem::new(self.0.id().as_str(), cause));
            Vec::new()
        });
        let is_first = |it: &ProviderEntry| seen.insert(it.id.clone());
        for ProviderEntry { id, version } in conversations.into_iter().filter(is_first) {
            let place = PathBuf::from(SessionUri::new(self.provider(), id.clone()).to_string());
            discovery.candidates.push(Candidate {
                id: id.clone(),
                path: place.clone(),
                fingerprint: Fingerprint(version),
                bytes: 0,
                reader: Box::new(HostReader {
                    provider: Arc::clone(&self.0),
                    id,
                    place,
                }),
            });
        }
        discovery
    }

    async fn watch(&self, changed: Arc<dyn Fn() + Send + Sync>) -> (WatchGuard, Vec<Problem>) {
        // Dropping a `JoinSet` aborts its task.
        let provider = Arc::clone(&self.0);
        let mut task = JoinSet::<()>::new();
        task.spawn(async move {
            loop {
                provider.changed().await;
                changed();
                tokio::task::yield_now().await;
            }
        });
        (Box::new(task), Vec::new())
    }
}

#[async_trait]
impl TranscriptReader for HostReader {
    async fn read(&self) -> Result<Reading, Problem> {
        let read = self.provider.read(&self.id).await;
        read.and_then(|it| Ok(it.into_reading()?))
            .map_err(|cause| Problem::new(&self.place, cause))
    }
}
