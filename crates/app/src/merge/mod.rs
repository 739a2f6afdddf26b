//! Adding the sessions of another data directory.
//!
//! Every step adds only what is lacking, so a merge can die at any point and be run again.

mod known_session;
mod new_session;
mod pages;
mod report;
mod source;
mod turns;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use chatalog_domain::{ChatEntry, NativeId, ProviderId, SessionUri};
use chatalog_ports::{
    Catalog, ChatStore, ImportCache, LockWait, Maintenance, Ports, StoreError, StoreErrorKind,
    TranscriptSource,
};

pub use self::report::{MergeOptions, MergeReport};
use self::source::TheirSession;
use crate::chats::Chats;
use crate::maintenance::Reconciler;
use crate::search::{NewDocuments, Search};
use crate::store::{ChatRef, Store};
use crate::{DataProblem, Error, Result};

/// How many new sessions share the cost of one sync.
const BATCH_SIZE: usize = 64;

/// Merges other data directories into this one.
pub struct Merging {
    store: Arc<Store>,
    search: Arc<Search>,
    chats: Arc<Chats>,
    reconciler: Arc<Reconciler>,
    maintenance: Option<Maintenance>,
    catalog: Arc<dyn Catalog>,
    chat_store: Arc<dyn ChatStore>,
    import_cache: Arc<dyn ImportCache>,
    sources: Vec<Arc<dyn TranscriptSource>>,
}

/// One run of a merge.
struct Run<'a> {
    ours: &'a Merging,
    their_chats: Arc<dyn ChatStore>,
    options: MergeOptions,
    /// The conversations that each agent on this machine has, where that is known.
    present: HashMap<ProviderId, HashSet<NativeId>>,
    report: MergeReport,
}

impl Merging {
    pub(crate) fn new(
        ports: &Ports,
        store: Arc<Store>,
        search: Arc<Search>,
        chats: Arc<Chats>,
        reconciler: Arc<Reconciler>,
    ) -> Self {
        Self {
            store,
            search,
            chats,
            reconciler,
            maintenance: ports.storage.maintenance.clone(),
            catalog: ports.storage.catalog.clone(),
            chat_store: ports.storage.chats.clone(),
            import_cache: ports.storage.import_cache.clone(),
            sources: ports.sources.clone(),
        }
    }

    /// Adds what the data directory or backup in `folder` has and this one lacks.
    pub async fn merge(&self, folder: &Path, options: MergeOptions) -> Result<MergeReport> {
        let unsupported = || StoreError::new(StoreErrorKind::Unsupported, "merging");
        let other = self
            .maintenance
            .as_ref()
            .ok_or_else(unsupported)?
            .databases
            .open_other(folder)
            .await?;
        let _guard = self.import_cache.lock(LockWait::Full).await?;
        Box::pin(self.reconciler.reconcile()).await?;

        let mut run = Run {
            ours: self,
            their_chats: other.chats.clone(),
            options,
            present: self.present().await?,
            report: MergeReport::default(),
        };
        let mut sessions = source::sessions(other, &mut run.report).await?.into_iter();
        while sessions.len() > 0 {
            Box::pin(run.merge_batch(sessions.by_ref().take(BATCH_SIZE).collect())).await?;
        }
        match self
            .search
            .with_index(self.search.update_index(&NewDocuments::default()))
            .await
        {
            Ok(unread) => run.report.problems.extend(unread),
            Err(error) => tracing::warn!(%error, "the search index is behind"),
        }
        run.report.problems.dedup();
        Ok(run.report)
    }

    async fn present(&self) -> Result<HashMap<ProviderId, HashSet<NativeId>>> {
        let mut present = HashMap::new();
        for source in &self.sources {
            let known = self.import_cache.sources(&source.provider()).await?;
            present.extend(
                source
                    .discover(known.into())
                    .await
                    .present()
                    .map(|ids| (source.provider(), ids)),
            );
        }
        Ok(present)
    }
}

impl Run<'_> {
    async fn merge_batch(&mut self, sessions: Vec<TheirSession>) -> Result<()> {
        let store = &self.ours.store;
        let mut new = Vec::new();
        for mut theirs in sessions {
            let session = theirs.record.envelope.session.clone();
            theirs
                .record
                .metadata
                .note_machine(self.options.machine.as_ref());
            let target = self
                .target(&session, &theirs.record.default_chat.entry)
                .await?;
            match target {
                None => self.report.skipped += 1,
                Some(target) if store.find_entry(&target.session).await?.is_none() => {
                    new.push(theirs);
                }
                Some(target) => match self.merge_session(&theirs, &target).await {
                    Ok(true) => self.report.updated += 1,
                    Ok(false) => self.report.unchanged += 1,
                    Err(error) => self.problem(&session, error.with_cause()),
                },
            }
        }
        self.add_sessions(new).await
    }

    /// The chat that one of theirs belongs in: the one with its conversation, or else the one with its id in
    /// `session`. Neither need exist. `None` if it is deleted or excluded here.
    async fn target(&self, session: &SessionUri, theirs: &ChatEntry) -> Result<Option<ChatRef>> {
        let store = &self.ours.store;
        if let Some(backing) = &theirs.backing {
            if store.is_blocked(backing).await? {
                return Ok(None);
            }
            if let Some(chat) = store.backed_by(backing.clone()).await? {
                return Ok(Some(chat));
            }
        }
        let is_deleted = if theirs.id.is_default() {
            store
                .standing(Some(session))
                .await?
                .into_iter()
                .any(|it| Error::blocked_by(it).is_some())
        } else {
            store.deleted_chats(session).await?.contains(&theirs.id)
        };
        Ok((!is_deleted).then(|| ChatRef::new(session, &theirs.id)))
    }

    fn problem(&mut self, session: &SessionUri, message: String) {
        self.report.problems.push(DataProblem::of(session, message));
    }
}
