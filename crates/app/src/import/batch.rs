//! Reading a batch of conversations. Known sessions are updated, and new ones are staged.

use std::path::PathBuf;

use chatalog_domain::{ChatId, FileEdit, Problem, ProviderId, SessionLink, SessionUri, handoff};
use chatalog_ports::{
    BackedChat, Batch, Candidate, NewEntry, Reading, RecordKeys, SourceRecord, StoreErrorKind,
};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::refresh::tail_or_whole;
use super::subagents::Claim;
use super::{Import, Job};
use crate::store::ChatRef;
use crate::{Error, Result};

/// The maximum number of conversations that are read at once, since each takes memory.
const MAX_JOBS: usize = 4;

/// A batch whose new sessions are staged, but not yet durable or listed.
pub(super) struct StagedBatch {
    pub(super) provider: ProviderId,
    pub(super) batch: Box<dyn Batch>,
    pub(super) done: Vec<ReadConversation>,
}

/// A conversation that has been read and stored or staged.
pub(super) struct ReadConversation {
    pub(super) path: PathBuf,
    pub(super) source: SourceRecord,
    /// Whether the next import must read the files again, even if they are unchanged.
    pub(super) retry: bool,
    /// Whether staging failed halfway, and may have left databases in the batch.
    pub(super) has_leftovers: bool,
    pub(super) keys: Option<RecordKeys>,
    pub(super) mentions: Vec<u32>,
    pub(super) staged: Option<NewEntry>,
    pub(super) claims: Vec<Claim>,
    pub(super) edits: Vec<(ChatRef, Vec<FileEdit>)>,
    /// The chat that a new session took over from.
    pub(super) handoff_from: Option<SessionLink>,
}

impl Import<'_> {
    pub(super) async fn build(&self, provider: &ProviderId, jobs: Vec<Job>) -> Result<StagedBatch> {
        let batch = self.importer.store.begin_batch().await?;
        let jobs = jobs.into_iter().map(|job| self.run(provider, job, &*batch));
        // The extra job keeps the cores busy while another passes between threads.
        let done: Vec<_> = stream::iter(jobs.collect::<Vec<_>>())
            .buffer_unordered(((self.importer.cores)() + 1).min(MAX_JOBS))
            .try_collect()
            .await?;
        Ok(StagedBatch {
            provider: provider.clone(),
            batch,
            done: done.into_iter().flatten().collect(),
        })
    }

    async fn run(
        &self,
        provider: &ProviderId,
        job: Job,
        batch: &dyn Batch,
    ) -> Result<Option<ReadConversation>> {
        let done = self.read_and_store(provider, job, batch).await?;
        self.tally.job_done();
        if done.is_err() {
            self.tally.unfinished(provider);
        }
        Ok(done.map_err(|problem| self.tally.problems([problem])).ok())
    }

    /// The outer error ends the import. The inner one concerns this conversation alone.
    async fn read_and_store(
        &self,
        provider: &ProviderId,
        Job {
            candidate,
            target,
            is_stale,
        }: Job,
        batch: &dyn Batch,
    ) -> Result<Result<ReadConversation, Problem>> {
        let read = match &target {
            Some(target) => self.refresh(provider, &candidate, target, is_stale).await,
            None => (candidate.reader.read().await).map(|reading| (reading, Vec::new())),
        };
        let (mut reading, mut claims) = match read {
            Ok(read) => read,
            Err(problem) => return Ok(Err(problem)),
        };
        self.tally.read(provider, &candidate.id, &mut reading);

        let id = candidate.id;
        let session = SessionUri::new(provider.clone(), id.clone());
        let own = target.clone().map_or_else(
            || ChatRef::new(&session, &ChatId::default_chat()),
            ChatRef::from,
        );
        let mut handoff_from = None;
        let mut is_session = true;
        let (mut staged, mut has_leftovers) = (None, false);
        match target {
            Some(target) => is_session = target.session == session,
            None if reading.transcript.has_conversation() => {
                handoff_from = handoff::note_source(&mut reading.transcript);
                let links;
                (links, claims) = self
                    .importer
                    .link_subagents(provider, &session, &mut reading.transcript)
                    .await?;
                staged = match self
                    .stage_session(batch, session, &mut reading, links)
                    .await
                {
                    Err(Error::Store(error)) if error.kind() == StoreErrorKind::OutOfMemory => {
                        self.tally.problems([Problem::new(&candidate.path, error)]);
                        has_leftovers = true;
                        None
                    }
                    entry => Some(entry?),
                };
            }
            None => (is_session, reading.edits) = (false, Vec::new()),
        }
        let chat = |id: ChatId| {
            if id.is_default() {
                own.clone()
            } else {
                ChatRef::new(&own.session, &id)
            }
        };
        Ok(Ok(ReadConversation {
            edits: reading
                .edits
                .into_iter()
                .map(|(id, edits)| (chat(id), edits))
                .collect(),
            path: candidate.path,
            source: SourceRecord {
                id,
                fingerprint: candidate.fingerprint,
                reader_state: reading.reader_state,
                is_session,
            },
            retry: reading.incomplete || has_leftovers,
            has_leftovers,
            keys: reading.keys,
            mentions: reading.mentions,
            staged,
            claims,
            handoff_from,
        }))
    }

    /// Updates a stored chat, from only the tail of its transcript if that is enough. Returns the
    /// reading without its transcript, and the claims of its subagents.
    async fn refresh(
        &self,
        provider: &ProviderId,
        candidate: &Candidate,
        target: &BackedChat,
        is_stale: bool,
    ) -> Result<(Reading, Vec<Claim>), Problem> {
        let problem = |error: Error| Problem::new(&candidate.path, error.with_cause());
        let mut tail = if is_stale {
            None
        } else {
            candidate.reader.read_tail().await
        };
        loop {
            let (mut reading, extent) = tail_or_whole(tail.take(), &*candidate.reader).await?;
            let refreshing = self
                .importer
                .refresh(provider, target, &mut reading, extent);
            if let Some(refreshed) = Box::pin(refreshing).await.map_err(problem)? {
                reading.incomplete |= refreshed.is_deferred || !refreshed.failures.is_empty();
                (reading.problems).extend(refreshed.failures.into_iter().map(problem));
                (self.tally).outcome(target.session.clone(), refreshed.outcome);
                return Ok((reading, refreshed.claims));
            }
        }
    }
}
