//! Importing agents' transcripts.
//!
//! A conversation's fingerprint is recorded only after its session is stored, and storing one twice
//! changes nothing. An import can therefore die at any point, and the next one carries on.

mod batch;
mod commit;
mod entries;
mod hook;
mod missing;
mod new_session;
mod originals;
mod pipeline;
mod plan;
mod refresh;
mod report;
mod session_write;
mod subagents;
mod tally;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use chatalog_domain::{Problem, ProviderId, Title};
use chatalog_ports::{
    BackedChat, Candidate, Catalog, ChatStore, Clock, ImportCache, ImportGuard, LockWait,
    Membership, Ports, SessionStore, StoreErrorKind, Tombstones, TranscriptSource,
};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};

pub(crate) use hook::ImportHook;
pub use report::{ImportOptions, ImportProgress, ImportReport, ProfileReport, SearchedFolder};
pub(crate) use tally::{Outcome, Tally};

use crate::chats::Chats;
use crate::deletion::Deletion;
use crate::maintenance::Reconciler;
use crate::search::{NewDocuments, Search};
use crate::store::Store;
use crate::{Error, LegacyError, Result};

/// How often an import with a timeout tries the lock.
const LOCK_POLL: Duration = Duration::from_millis(50);

/// How many sources are searched at once. Most agents are not installed, and a thread for each would
/// cost more than looking for them.
const PARALLEL_SEARCHES: usize = 2;

/// A conversation that is new or has changed.
struct Job {
    candidate: Candidate,
    /// The chat that the conversation already backs.
    target: Option<BackedChat>,
    /// Whether the conversation must be read in full, because another one has mentioned it.
    is_stale: bool,
}

/// One run of an import.
struct Import<'a> {
    importer: &'a Importer,
    tally: &'a Tally<'a>,
    /// Whether to read only the conversations that back a chat already.
    known_only: bool,
    /// Whether to look for the transcripts of chats that no import has seen.
    is_thorough: bool,
    new_documents: NewDocuments,
}

/// Imports agents' transcripts.
pub struct Importer {
    store: Arc<Store>,
    search: Arc<Search>,
    deletion: Arc<Deletion>,
    chats: Arc<Chats>,
    reconciler: Arc<Reconciler>,
    catalog: Arc<dyn Catalog>,
    membership: Arc<dyn Membership>,
    tombstones: Arc<dyn Tombstones>,
    session_store: Arc<dyn SessionStore>,
    chat_store: Arc<dyn ChatStore>,
    import_cache: Arc<dyn ImportCache>,
    sources: Vec<Arc<dyn TranscriptSource>>,
    clock: Arc<dyn Clock>,
    hook: Option<Arc<dyn ImportHook>>,
    cores: fn() -> usize,
    machine: Option<Title>,
}

impl Importer {
    pub(crate) fn new(
        ports: &Ports,
        store: Arc<Store>,
        search: Arc<Search>,
        deletion: Arc<Deletion>,
        chats: Arc<Chats>,
        reconciler: Arc<Reconciler>,
    ) -> Self {
        Self {
            store,
            search,
            deletion,
            chats,
            reconciler,
            catalog: ports.storage.catalog.clone(),
            membership: ports.storage.membership.clone(),
            tombstones: ports.storage.tombstones.clone(),
            session_store: ports.storage.sessions.clone(),
            chat_store: ports.storage.chats.clone(),
            import_cache: ports.storage.import_cache.clone(),
            sources: ports.sources.clone(),
            clock: ports.clock.clone(),
            hook: None,
            cores: ports.cores,
            machine: ports.machine.clone(),
        }
    }

    pub(crate) fn with_hook(self, hook: Option<Arc<dyn ImportHook>>) -> Self {
        Self { hook, ..self }
    }

    /// Finds and stores what is new in the agents' files.
    ///
    /// A bad file, provider or session database is a problem in the report. Only a failure of the
    /// catalog or of the data directory as a whole is an error.
    pub fn import(&self, options: ImportOptions) -> BoxFuture<'_, Result<ImportReport>> {
        Box::pin(async move {
            let sources = self.chosen_sources(&options.providers)?;
            let _guard = self.import_lock(&options).await?;
            Box::pin(self.reconciler.reconcile()).await?;
            if !options.skips_verification {
                Box::pin(self.reconciler.verify()).await?;
            }

            let tally = Tally::new(&options);
            let import = Import {
                importer: self,
                tally: &tally,
                known_only: options.known_only,
                is_thorough: !options.skips_verification,
                new_documents: NewDocuments::default(),
            };
            let transcripts = Box::pin(import.read_transcripts(sources));
            match &self.hook {
                Some(hook) => hook.around(&options, &tally, transcripts).await?,
                None if options.profiles.is_empty() => transcripts.await?,
                None => return Err(LegacyError::Disabled.into()),
            }
            import.index().await;
            Ok(tally.into_report())
        })
    }

    fn chosen_sources(&self, wanted: &[ProviderId]) -> Result<Vec<&dyn TranscriptSource>> {
        let sources = self.sources.iter().map(Arc::as_ref);
        let available: Vec<_> = sources.clone().map(TranscriptSource::provider).collect();
        if let Some(provider) = wanted.iter().find(|it| !available.contains(it)) {
            let provider = provider.clone();
            return Err(Error::NoReader {
                provider,
                available,
            });
        }
        let chosen = sources.filter(|it| wanted.is_empty() || wanted.contains(&it.provider()));
        Ok(chosen.collect())
    }

    pub(crate) async fn import_lock(&self, options: &ImportOptions) -> Result<ImportGuard> {
        let mut waited = Duration::ZERO;
        loop {
            let busy = match self.import_cache.lock_own_files(LockWait::Brief).await {
                Err(error) if error.kind() == StoreErrorKind::Busy => error,
                other => return Ok(other?),
            };
            options.report(ImportProgress::Waiting);
            match options.lock_timeout {
                None => return Ok(self.import_cache.lock_own_files(LockWait::Full).await?),
                Some(timeout) if waited >= timeout => return Err(busy.into()),
                Some(_) => self.clock.sleep(LOCK_POLL).await,
            }
            waited += LOCK_POLL;
        }
    }
}

impl Import<'_> {
    async fn read_transcripts(&self, mut sources: Vec<&dyn TranscriptSource>) -> Result<()> {
        let mentioning = self.pass(&sources).await?;
        // One transcript can hold the title of another that had already been read.
        sources.retain(|source| mentioning.contains(&source.provider()));
        self.pass(&sources).await.map(drop)
    }

    /// Updates the search index. A failure is only logged, because the next search updates the
    /// index too.
    async fn index(&self) {
        let search = &self.importer.search;
        match search
            .with_index(search.update_index(&self.new_documents))
            .await
        {
            Ok(unread) => self.tally.problems(unread.into_iter().map(Problem::from)),
            Err(error) => tracing::warn!(%error, "the search index is behind"),
        }
    }

    /// Imports what has changed in `sources`. Returns the providers with a conversation that mentions others.
    async fn pass(&self, sources: &[&dyn TranscriptSource]) -> Result<Vec<ProviderId>> {
        let plans: Vec<_> = sources.iter().map(|source| self.plan(*source)).collect();
        let plans = stream::iter(plans).buffer_unordered(PARALLEL_SEARCHES);
        let mut plans: Vec<_> = plans.try_collect().await?;
        plans.sort_by_key(|(provider, _)| sources.iter().position(|it| it.provider() == *provider));
        self.tally
            .expect(plans.iter().map(|(_, jobs)| jobs.len()).sum());
        self.store(plans).await?;

        let mut mentioning = Vec::new();
        for (provider, update) in self.tally.take_postponed() {
            self.importer.import_cache.record(&provider, update).await?;
            mentioning.push(provider);
        }
        Ok(mentioning)
    }
}
