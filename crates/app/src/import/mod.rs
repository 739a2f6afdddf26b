//! Importing agents' transcripts.
//!
//! A conversation's fingerprint is recorded only after its session is stored, and storing one twice
//! changes nothing. An import can therefore die at any point, and the next one carries on.

mod batch;
pub(crate) mod chats;
mod new_session;
mod pipeline;
mod refresh;
mod report;
pub(crate) mod tally;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;

use chatalog_domain::{Problem, ProviderId, SessionUri};
use chatalog_ports::{
    BackedChat, Candidate, ImportGuard, LockWait, Ports, SourceRecord, StoreErrorKind,
    TranscriptSource,
};
use futures_util::future;

pub use report::{ImportOptions, ImportProgress, ImportReport, SearchedFolder};
use tally::{Outcome, Tally};

use crate::search::Fresh;
use crate::{App, Error, Result};

/// A conversation that is new or has changed.
struct Job {
    candidate: Candidate,
    /// The chat that it already backs.
    target: Option<BackedChat>,
}

/// One run of an import.
struct Import<'a> {
    app: &'a App,
    ports: &'a Ports,
    tally: &'a Tally<'a>,
    /// Whether to read only the conversations that back a chat already.
    joins_only: bool,
}

impl App {
    /// Finds and stores what is new in the agents' files.
    ///
    /// A bad file, provider or session database is a problem in the report. Only a failure of the
    /// catalog or of the data directory as a whole is an error.
    pub async fn import(&self, options: ImportOptions) -> Result<ImportReport> {
        let sources = self.chosen_sources(&options.providers)?;
        let _guard = self.import_lock(&options).await?;
        self.reconcile().await?;
        if !options.skips_verification {
            self.verify().await?;
        }

        let tally = Tally::new(&options);
        // Profiles go first, so that the transcripts behind their chats never pass for sessions.
        #[cfg(feature = "legacy")]
        let migrations = self.begin_migrations(&options, &tally).await?;
        let import = Import {
            app: self,
            ports: &self.ports,
            tally: &tally,
            joins_only: options.joins_only,
        };
        import.pass(&sources).await?;
        // One transcript can hold the title of another that had already been read.
        let informed = import.tally.informed_providers();
        let mut again = sources;
        again.retain(|source| informed.contains(&source.provider()));
        import.pass(&again).await?;
        #[cfg(feature = "legacy")]
        for migration in migrations {
            tally.profile(migration.finish().await?);
        }
        import.index(&Fresh::default()).await;
        Ok(tally.into_report())
    }

    fn chosen_sources(&self, wanted: &[ProviderId]) -> Result<Vec<&dyn TranscriptSource>> {
        let sources = self.ports.sources.iter().map(Arc::as_ref);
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
        let ledger = &self.ports.import_cache;
        match ledger.lock(LockWait::Brief).await {
            Err(error) if error.kind() == StoreErrorKind::Busy => {
                options.report(ImportProgress::Waiting);
                Ok(ledger.lock(LockWait::Full).await?)
            }
            other => Ok(other?),
        }
    }
}

impl Import<'_> {
    /// The index is a cache, which the next search brings up to date if this cannot.
    async fn index(&self, fresh: &Fresh) {
        match self.app.releasing_index(self.app.update_index(fresh)).await {
            Ok(unread) => self.tally.problems(unread.into_iter().map(Problem::from)),
            Err(error) => {
                tracing::warn!(%error, "the search index is behind");
                // Or a lasting fault would keep the words of the whole history in memory.
                fresh.clear();
            }
        }
    }

    async fn pass(&self, sources: &[&dyn TranscriptSource]) -> Result<()> {
        let plans: Vec<_> = sources.iter().map(|source| self.plan(*source)).collect();
        let plans = future::try_join_all(plans).await?;
        self.tally
            .expect(plans.iter().map(|(_, jobs)| jobs.len()).sum());

        self.store(plans).await
    }

    /// Finds the conversations of one source that have to be read.
    async fn plan(&self, source: &dyn TranscriptSource) -> Result<(ProviderId, Vec<Job>)> {
        let provider = source.provider();
        let known: Arc<[SourceRecord]> = self.ports.import_cache.sources(&provider).await?.into();
        let discovery = source.discover(Arc::clone(&known)).await;
        self.tally.searched(&provider, discovery.locations);
        self.tally.problems(discovery.problems);

        let known: HashMap<_, _> = known.iter().map(|record| (&record.id, record)).collect();
        let (mut changed, mut joined) = (Vec::new(), Vec::new());
        for candidate in discovery.candidates {
            let record = known.get(&candidate.id);
            match record.filter(|record| record.fingerprint == candidate.fingerprint) {
                Some(record) if record.is_session => {
                    let session = SessionUri::new(provider.clone(), candidate.id);
                    self.tally.outcome(session, Outcome::Unchanged);
                }
                Some(_) => joined.push(candidate.id),
                None => changed.push(candidate),
            }
        }
        if !joined.is_empty() {
            for chat in self
                .ports
                .membership
                .backed_chats(&provider, joined)
                .await?
                .into_values()
            {
                self.tally.outcome(chat.session, Outcome::Unchanged);
            }
        }
        if changed.is_empty() {
            return Ok((provider, Vec::new()));
        }

        let ids: Vec<_> = changed.iter().map(|it| it.id.clone()).collect();
        let blocked = self
            .ports
            .tombstones
            .blocked_ids(&provider, ids.clone())
            .await?;
        changed.retain(|candidate| !blocked.contains(&candidate.id));
        let mut backed = self.ports.membership.backed_chats(&provider, ids).await?;
        let jobs = changed.into_iter().map(|candidate| Job {
            target: backed.remove(&candidate.id),
            candidate,
        });
        let jobs = jobs
            .filter(|job| job.target.is_some() || !self.joins_only)
            .collect();
        Ok((provider, jobs))
    }
}
