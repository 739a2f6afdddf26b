//! Committing a batch of conversations that have been read.

use chatalog_domain::{Backing, NativeId, Problem, ProviderId, SessionUri};
use chatalog_ports::{RegisterOutcome, SourceUpdate};

use super::batch::{ReadConversation, StagedBatch};
use super::{Import, Outcome};
use crate::store::ChatRef;
use crate::{Error, Result};

impl Import<'_> {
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
            self.tally.failure(&done.path, &error);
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
                    self.tally.failure(&done.path, &error);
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
                    self.tally.failure(&done.path, &error);
                }
            }
        }
    }
}
