//! Importing one batch of conversations.

use std::path::PathBuf;

use chatalog_domain::{
    Backing, ChatId, FileEdit, NativeId, Problem, ProviderId, SessionLink, SessionUri, handoff,
};
use chatalog_ports::{
    BackedChat, Batch, Candidate, NewEntry, Reading, RecordKeys, RegisterOutcome, SourceRecord,
    SourceUpdate, StoreErrorKind,
};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::refresh::Extent;
use super::subagents::Claim;
use super::{Import, Job, Outcome};
use crate::store::ChatRef;
use crate::{Error, Result};

/// A batch whose new sessions are staged, but not yet durable or listed.
pub(super) struct StagedBatch {
    provider: ProviderId,
    batch: Box<dyn Batch>,
    done: Vec<ReadConversation>,
}

/// A conversation that has been read and stored or staged.
struct ReadConversation {
    path: PathBuf,
    source: SourceRecord,
    /// Whether the next import must read the files again, even if they are unchanged.
    retry: bool,
    /// Whether staging failed halfway, and may have left databases in the batch.
    has_leftovers: bool,
    keys: Option<RecordKeys>,
    mentions: Vec<u32>,
    staged: Option<NewEntry>,
    claims: Vec<Claim>,
    edits: Vec<(ChatRef, Vec<FileEdit>)>,
    /// The chat that a new session took over from.
    handoff_from: Option<SessionLink>,
}

impl Import<'_> {
    pub(super) async fn build(&self, provider: &ProviderId, jobs: Vec<Job>) -> Result<StagedBatch> {
        let batch = self.importer.store.begin_batch().await?;
        let jobs = jobs.into_iter().map(|job| self.run(provider, job, &*batch));
        let done: Vec<_> = stream::iter(jobs.collect::<Vec<_>>())
            .buffer_unordered(self.parallel_jobs())
            .try_collect()
            .await?;
        Ok(StagedBatch {
            provider: provider.clone(),
            batch,
            done: done.into_iter().flatten().collect(),
        })
    }

    /// Makes the batch durable, registers it in the catalog, and only then records its files as
    /// read.
    pub(super) async fn commit(&self, built: StagedBatch) -> Result<()> {
        let StagedBatch {
            provider,
            batch,
            mut done,
        } = built;
        let has_leftovers = done.iter().any(|it| it.has_leftovers);
        let mut staged: Vec<_> = done.iter_mut().filter(|it| it.staged.is_some()).collect();
        // Insert in list order, so that rows that are listed together are stored together.
        staged.sort_by_key(|it| Some(it.staged.as_ref()?.first.envelope.modified_at));
        let mut entries: Vec<_> = staged
            .iter_mut()
            .filter_map(|it| it.staged.take())
            .collect();
        let mut outcomes = Vec::new();
        if !entries.is_empty() {
            batch.publish().await?;
            let groups = entries.iter().map(|it| vec![it.storage.clone()]).collect();
            let fingerprints = self.importer.session_store.fingerprints(groups).await?;
            for (entry, fingerprint) in entries.iter_mut().zip(fingerprints) {
                entry.verified = Some(fingerprint);
            }
            outcomes = self.importer.catalog.register(entries).await?;
        }
        if !has_leftovers && outcomes.iter().all(|it| *it == RegisterOutcome::Registered) {
            batch.settle(Vec::new()).await?;
        } else {
            self.importer.store.settle(&*batch).await?;
        }

        for (done, outcome) in staged.into_iter().zip(outcomes) {
            let id = done.source.id.clone();
            done.retry |= outcome != RegisterOutcome::Registered;
            match outcome {
                RegisterOutcome::Registered => {
                    let session = SessionUri::new(provider.clone(), id);
                    self.link_handoff(done, &session).await;
                    self.tally.outcome(session, Outcome::Added);
                }
                RegisterOutcome::Deleted => {}
                // Another machine has just imported its copy. The next import adds what this one has besides.
                RegisterOutcome::Exists if self.is_imported_elsewhere(&provider, &id).await? => {}
                RegisterOutcome::Exists | RegisterOutcome::BackingTaken => {
                    let cause =
                        format!("the session {id} exists already, with another conversation");
                    self.tally.problems([Problem::new(&done.path, cause)]);
                }
            }
        }
        for done in done.iter_mut().filter(|done| !done.retry) {
            self.merge_subagents(done).await;
            self.store_edits(done).await;
        }
        if done.iter().any(|done| done.retry) {
            self.tally.unfinished(&provider);
        }
        done.retain(|done| !done.retry);
        self.record_as_read(&provider, done).await
    }

    async fn is_imported_elsewhere(&self, provider: &ProviderId, id: &NativeId) -> Result<bool> {
        let store = &self.importer.store;
        let backing = Backing {
            provider: provider.clone(),
            id: id.clone(),
        };
        Ok(store.is_shared() && store.backed_by(backing).await?.is_some())
    }

    /// A conversation that mentions others is recorded at the end of the pass, once all those are known.
    async fn record_as_read(
        &self,
        provider: &ProviderId,
        done: Vec<ReadConversation>,
    ) -> Result<()> {
        let (mut now, mut later) = (SourceUpdate::default(), SourceUpdate::default());
        for done in done {
            let update = if done.mentions.is_empty() {
                &mut now
            } else {
                &mut later
            };
            update
                .keys
                .extend(done.keys.map(|keys| (done.source.id.clone(), keys)));
            update.records.push(done.source);
            update.mentions.extend(done.mentions);
        }
        self.tally.postpone(provider, later);
        if !now.records.is_empty() {
            self.importer.import_cache.record(provider, now).await?;
        }
        Ok(())
    }

    async fn link_handoff(&self, done: &ReadConversation, session: &SessionUri) {
        if let Some(source) = &done.handoff_from
            && let Err(error) = Box::pin(self.importer.chats.link_successor(source, session)).await
        {
            self.tally
                .problems([Problem::new(&done.path, error.with_cause())]);
        }
    }

    /// Merges into their parent session the subagents that an earlier import listed as sessions.
    async fn merge_subagents(&self, done: &mut ReadConversation) {
        for claim in std::mem::take(&mut done.claims) {
            let chat = ChatRef::new(&claim.session, &claim.chat);
            match self.importer.chats.set_backing(&chat, claim.backing).await {
                Ok(_) => self.tally.outcome(claim.session, Outcome::Updated),
                // A host's session holds the conversation, or the chat was deleted.
                Err(Error::BackingTaken { .. } | Error::ChatNotFound { .. }) => {}
                Err(Error::ChatBusy { .. }) => done.retry = true,
                Err(error) => {
                    done.retry = true;
                    (self.tally).problems([Problem::new(&done.path, error.with_cause())]);
                }
            }
        }
    }

    /// Stores the file edits that a conversation comes with, once its chats exist.
    async fn store_edits(&self, done: &mut ReadConversation) {
        for (chat, edits) in std::mem::take(&mut done.edits) {
            match Box::pin(self.importer.chats.import_edits(&chat, edits)).await {
                Ok(true) => self.tally.outcome(chat.session, Outcome::Updated),
                // The subagent's chat was deleted.
                Ok(false) | Err(Error::ChatNotFound { .. }) => {}
                Err(error) => {
                    done.retry = true;
                    self.tally
                        .problems([Problem::new(&done.path, error.with_cause())]);
                }
            }
        }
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
            let (mut reading, extent) = match tail.take() {
                Some(tail) => (tail, Extent::Tail),
                None => (candidate.reader.read().await?, Extent::Whole),
            };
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
