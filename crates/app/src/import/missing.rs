//! Noticing that an agent has deleted a transcript, and reading its kept original with a better reader.

use std::collections::{HashMap, HashSet};

use chatalog_domain::{ChatKind, NativeId, Problem, ProviderId};
use chatalog_ports::{
    BackedChat, Candidate, Discovery, SourceRecord, TranscriptArchive, TurnScope,
};

use super::Import;
use super::refresh::Extent;
use crate::chats::originals::Kept;
use crate::store::ChatRef;
use crate::{Error, Result};

impl Import<'_> {
    /// Handles each conversation that is gone once for each version of its reader.
    pub(super) async fn note_missing(
        &self,
        provider: &ProviderId,
        known: &HashMap<&NativeId, &SourceRecord>,
        discovery: &Discovery,
    ) -> Result<()> {
        let Some(archive) = discovery
            .archive
            .as_deref()
            .filter(|_| discovery.is_complete)
        else {
            return Ok(());
        };
        let importer = self.importer;
        let missing = SourceRecord::missing(archive.reader_version());
        // A conversation of which subagents are left keeps its record, and counts only when that has changed.
        let is_found = |it: &&Candidate| {
            !discovery.partial.contains(&it.id)
                || known
                    .get(&it.id)
                    .is_some_and(|old| old.fingerprint == it.fingerprint)
        };
        let found: HashSet<_> = discovery
            .candidates
            .iter()
            .filter(is_found)
            .map(|it| &it.id)
            .collect();
        let gone = known
            .values()
            .filter(|it| it.fingerprint != missing && !found.contains(&it.id));
        let mut gone: Vec<_> = gone.map(|it| it.id.clone()).collect();
        if self.is_thorough {
            let unrecorded = importer.import_cache.unrecorded(provider).await?;
            gone.extend(unrecorded.into_iter().filter(|it| !found.contains(it)));
        }
        if gone.is_empty() {
            return Ok(());
        }

        let backed = importer
            .membership
            .backed_chats(provider, gone.clone())
            .await?;
        let mut records = Vec::new();
        for id in gone {
            let noted = match backed.get(&id) {
                Some(chat) => Box::pin(self.note_missing_chat(provider, &id, chat, archive)).await,
                None => Ok(true),
            };
            match noted {
                Ok(true) if !discovery.partial.contains(&id) => {
                    records.push(SourceRecord::blank(id, missing));
                }
                Ok(_) => {}
                Err(error) if error.is_missing_session() => {}
                Err(error) => {
                    let session = backed.get(&id).map(|it| it.session.to_string());
                    self.tally.failure(session.unwrap_or_default(), &error);
                }
            }
        }
        Ok(importer
            .import_cache
            .record(provider, records.into())
            .await?)
    }

    /// Returns `false` if the next import has to try again.
    async fn note_missing_chat(
        &self,
        provider: &ProviderId,
        id: &NativeId,
        target: &BackedChat,
        archive: &dyn TranscriptArchive,
    ) -> Result<bool> {
        let importer = self.importer;
        let chat = ChatRef::from(target.clone());
        let storage = importer.store.storage(&chat).await?;
        let record = importer
            .chat_store
            .read(&storage, TurnScope::None)
            .await?
            .record;
        let kept = Kept::new(&importer.chat_store, &storage);
        if record.entry.kind == ChatKind::Subagent || !kept.had_transcript().await? {
            return Ok(true);
        }
        let mut is_done = true;
        if record.reader_version < archive.reader_version() {
            is_done = self.reread(provider, id, target, archive, &kept).await?;
        }

        let (mut locked, _) = importer.store.lock_chat(&chat).await?;
        // A running agent may be about to write the file, and so may a revival.
        if importer.store.is_leased(&storage).await? {
            return Ok(false);
        }
        if chat.id.is_default() {
            importer.note_source(&mut locked.record.metadata, true);
            locked.save().await?;
        }
        Ok(is_done)
    }

    async fn reread(
        &self,
        provider: &ProviderId,
        id: &NativeId,
        target: &BackedChat,
        archive: &dyn TranscriptArchive,
        kept: &Kept,
    ) -> Result<bool> {
        let files = kept.latest().await?;
        if files.is_empty() {
            return Ok(true);
        }
        let problem = |cause| Problem::new(target.session.to_string(), cause);
        let mut reading = match archive.read(id.clone(), files).await {
            Ok(reading) => reading,
            Err(cause) => {
                self.tally.problems([problem(format!(
                    "it was not read again from its original: {cause}"
                ))]);
                return Ok(false);
            }
        };
        reading.is_source_missing = true;
        let Some(refreshed) = self
            .importer
            .refresh(provider, target, &mut reading, Extent::Whole)
            .await?
        else {
            return Ok(false);
        };
        for (id, edits) in reading.edits {
            let id = if id.is_default() { &target.chat } else { &id };
            match self
                .importer
                .chats
                .import_edits(&ChatRef::new(&target.session, id), edits)
                .await
            {
                Ok(_) | Err(Error::ChatNotFound { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        self.tally
            .outcome(target.session.clone(), refreshed.outcome);
        self.tally
            .problems(refreshed.failures.iter().map(|it| problem(it.with_cause())));
        Ok(!refreshed.is_deferred && refreshed.failures.is_empty())
    }
}
