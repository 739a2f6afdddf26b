//! Importing one batch of conversations.

use std::path::PathBuf;

use chatalog_domain::{Problem, ProviderId, SessionUri};
use chatalog_ports::{Batch, NewEntry, Ports, SourceRecord};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Import, Job, Outcome, new_session, refresh};
use crate::{Error, Result};

/// Conversations in work at once. Each is held in memory, and keeps at most one core busy.
const CONCURRENT_JOBS: usize = 4;

/// A batch whose new sessions are staged, but not yet durable or listed.
pub(super) struct Built {
    provider: ProviderId,
    batch: Box<dyn Batch>,
    done: Vec<Done>,
}

/// A conversation that has been read and stored or staged.
struct Done {
    path: PathBuf,
    source: SourceRecord,
    /// Whether its files have to be read again next time, even if they stay as they are.
    retry: bool,
    staged: Option<NewEntry>,
}

impl Import<'_> {
    pub(super) async fn build(&self, provider: &ProviderId, jobs: Vec<Job>) -> Result<Built> {
        let batch = self.ports.staging.begin().await?;
        let jobs = jobs.into_iter().map(|job| self.run(provider, job, &*batch));
        let done: Vec<_> = stream::iter(jobs.collect::<Vec<_>>())
            .buffer_unordered(CONCURRENT_JOBS)
            .try_collect()
            .await?;
        Ok(Built {
            provider: provider.clone(),
            batch,
            done: done.into_iter().flatten().collect(),
        })
    }

    /// Makes the batch durable, names it in the catalog, and only then records its files as read.
    pub(super) async fn commit(&self, built: Built) -> Result<()> {
        let Built {
            provider,
            batch,
            mut done,
        } = built;
        let entries: Vec<_> = done.iter().filter_map(|it| it.staged.clone()).collect();
        let mut refused = Vec::new();
        if !entries.is_empty() {
            batch.publish().await?;
            refused = self.ports.catalog.register(entries).await?;
        }
        if refused.is_empty() {
            batch.settle(Vec::new()).await?;
        } else {
            settle(self.ports, &*batch).await?;
        }

        for done in &mut done {
            let Some(entry) = &done.staged else { continue };
            let session = &entry.first.envelope.session;
            if refused.contains(session) {
                let cause = format!("{session} already exists with another conversation");
                self.tally.problems([Problem::new(&done.path, cause)]);
                done.retry = true;
            } else {
                (self.tally).outcome(&provider, done.source.id.clone(), Outcome::Added);
            }
        }
        let read = done.into_iter().filter(|done| !done.retry);
        let sources: Vec<_> = read.map(|done| done.source).collect();
        if !sources.is_empty() {
            self.ports.import_ledger.record(&provider, sources).await?;
        }
        Ok(())
    }

    async fn run(
        &self,
        provider: &ProviderId,
        job: Job,
        batch: &dyn Batch,
    ) -> Result<Option<Done>> {
        let done = self.read_and_store(provider, job, batch).await?;
        self.tally.job_done();
        Ok(done.map_err(|problem| self.tally.problems([problem])).ok())
    }

    /// The outer error ends the import. The inner one concerns this conversation alone.
    async fn read_and_store(
        &self,
        provider: &ProviderId,
        Job { candidate, target }: Job,
        batch: &dyn Batch,
    ) -> Result<Result<Done, Problem>> {
        let mut reading = match candidate.reader.read().await {
            Ok(reading) => reading,
            Err(problem) => return Ok(Err(problem)),
        };
        self.tally.read(provider, &candidate.id, &mut reading);

        let (id, transcript) = (candidate.id, reading.transcript);
        let (mut is_session, mut staged) = (true, None);
        match target {
            Some(target) if target.chat.is_default() => {
                let problem = |error: Error| Problem::new(&candidate.path, error.with_cause());
                let refreshed = refresh::run(self.ports, provider, &target.session, transcript);
                let refreshed = match refreshed.await {
                    Ok(refreshed) => refreshed,
                    Err(error) => return Ok(Err(problem(error))),
                };
                reading.incomplete |= !refreshed.failures.is_empty();
                self.tally
                    .problems(refreshed.failures.into_iter().map(problem));
                self.tally.outcome(provider, id.clone(), refreshed.outcome);
            }
            None if transcript.has_conversation() => {
                let session = SessionUri::new(provider.clone(), id.clone());
                staged = Some(new_session::stage(self.ports, batch, session, transcript).await?);
            }
            // It is empty, or it backs a chat of another session.
            _ => is_session = false,
        }
        Ok(Ok(Done {
            path: candidate.path,
            source: SourceRecord {
                id,
                fingerprint: candidate.fingerprint,
                memo: reading.memo,
                is_session,
            },
            retry: reading.incomplete,
            staged,
        }))
    }
}

/// Ends a batch that may have been named only in part, or not at all.
pub(super) async fn settle(ports: &Ports, batch: &dyn Batch) -> Result<()> {
    let unnamed = ports.catalog.unnamed(batch.published().await?).await?;
    Ok(batch.settle(unnamed).await?)
}
