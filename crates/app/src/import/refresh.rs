//! Bringing a stored session up to date with its transcript.

use chatalog_domain::{
    ChatId, ChatKind, ChatRecord, Correction, Layer, Problem, ProviderId, SessionRecord, Subagent,
    SubagentLinks, Transcript,
};
use chatalog_ports::{
    BackedChat, ChatEdit, LockWait, Reading, SpilledTurns, TranscriptReader, TurnScope,
};

use super::session_write::SessionWrite;
use super::subagents::{Claim, describe, subagent_record};
use super::{Importer, Outcome};
use crate::chats::merging::Merger;
use crate::{Error, Result};

/// The reason for excluding a housekeeping session that an older reader had listed.
const HOUSEKEEPING: &str = "its agent ran it for its own housekeeping, and nobody spoke in it";
/// The reason for excluding a session that is now listed under another id.
const SUPERSEDED: &str = "its agent carried it over to a session with another id";

/// The result of updating a stored session.
pub(super) struct Refreshed {
    pub(super) outcome: Outcome,
    /// The errors that kept some subagents' chats from being updated.
    pub(super) failures: Vec<Error>,
    /// Whether a chat is running, and so left for a later import.
    pub(super) is_deferred: bool,
    pub(super) claims: Vec<Claim>,
}

/// How much of a conversation a transcript has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    Tail,
}

/// The `tail` if there is one, and otherwise a reading of the whole conversation.
pub(super) async fn tail_or_whole(
    tail: Option<Reading>,
    reader: &dyn TranscriptReader,
) -> Result<(Reading, Extent), Problem> {
    Ok(match tail {
        Some(tail) => (tail, Extent::Tail),
        None => (reader.read().await?, Extent::Whole),
    })
}

impl Importer {
    /// Writes what the transcript adds to the session, if anything, and takes it out of `reading`.
    /// Returns `None` if the transcript is a tail that does not continue the stored turns.
    pub(super) async fn refresh(
        &self,
        provider: &ProviderId,
        BackedChat { session, chat }: &BackedChat,
        reading: &mut Reading,
        extent: Extent,
    ) -> Result<Option<Refreshed>> {
        let mut transcript = std::mem::take(&mut reading.transcript);
        let latest = self.store.latest_plausible();
        transcript.ignore_times_after(latest);
        let read_turns = super::originals::read_turns(&transcript, reading);
        let mut locked = self.store.lock(session, LockWait::Full).await?;
        let target = locked.chat(chat).await?;
        let mut refreshed = Refreshed {
            outcome: Outcome::Unchanged,
            failures: Vec::new(),
            is_deferred: self.store.is_leased(&target.entry.storage).await?,
            claims: Vec::new(),
        };
        // A subagent is skipped here, because its file is read together with its parent's
        // transcript.
        if refreshed.is_deferred || target.entry.kind == ChatKind::Subagent {
            return Ok(Some(refreshed));
        }
        let mut links;
        (links, refreshed.claims) = self
            .link_subagents(provider, session, &mut transcript)
            .await?;
        self.attach_subagents(&target, &mut transcript.subagents)
            .await?;

        let version = transcript.reader_version;
        let is_outdated = extent == Extent::Whole && target.reader_version < version;
        let correction = if is_outdated {
            Some(correction(&transcript, reading.spill.as_deref()).await?)
        } else {
            None
        };
        let record = &mut locked.record;
        if transcript.has_conversation() {
            record
                .envelope
                .note_activity(transcript.modified_at(), latest);
        }
        if chat.is_default() {
            record.metadata.update(transcript.metadata);
        }
        let exclusion = (transcript.is_superseded.then_some(SUPERSEDED))
            .or((is_outdated && transcript.is_housekeeping).then_some(HOUSEKEEPING));
        let hides = exclusion.is_some()
            && self.is_untouched(record).await?
            && !self.store.was_included(session).await?;

        let merger = Merger {
            chat_store: &*self.chat_store,
            spill: reading.spill.as_ref(),
            correction: correction.as_ref(),
            latest_plausible: latest,
        };
        let merge = match extent {
            Extent::Whole => Some(merger.whole(target, transcript.history).await?),
            Extent::Tail => merger.tail(target, transcript.history).await?,
        };
        let Some(mut merge) = merge else {
            return Ok(None);
        };
        merge.links = links.remove(&ChatId::default_chat()).unwrap_or_default();
        let (mut write, result) = SessionWrite::new(&self.store, locked).merge(merge).await?;
        let (mut chat, edit) = result?;
        write.record().note_chat(&chat, latest);
        for subagent in transcript.subagents {
            let links = links.remove(&subagent.chat).unwrap_or_default();
            let failure;
            (write, failure) = refresh_subagent(write, merger, provider, subagent, links).await?;
            refreshed.failures.extend(failure);
        }

        let is_changed = write.is_changed() || edit != ChatEdit::default();
        // The next import tries again if a subagent was not corrected, or this one dies before the exclusion.
        if is_outdated && refreshed.failures.is_empty() && !hides {
            chat.reader_version = version;
        }
        if chat.entry.id.is_default() {
            self.note_source(&mut write.record().metadata, reading.is_source_missing);
        }
        let storage = chat.entry.storage.clone();
        if is_changed || is_outdated || write.is_changed() {
            write.commit((chat, edit)).await?;
        } else {
            drop(write);
        }
        Box::pin(self.keep_originals(&storage, reading, &read_turns)).await?;
        if let Some(reason) = exclusion.filter(|_| hides) {
            self.deletion.exclude(session, reason).await?;
        }
        if is_changed || hides {
            refreshed.outcome = Outcome::Updated;
        }
        Ok(Some(refreshed))
    }

    /// Makes `chat` the parent of the conversation's subagents, and drops those that were deleted.
    async fn attach_subagents(
        &self,
        chat: &ChatRecord,
        subagents: &mut Vec<Subagent>,
    ) -> Result<()> {
        for spawn in subagents.iter_mut().filter_map(|it| it.spawn.as_mut()) {
            if spawn.parent.is_default() {
                spawn.parent.clone_from(&chat.entry.id);
            }
        }
        if !subagents.is_empty() {
            let deleted = self.store.deleted_chats(&chat.session).await?;
            subagents.retain(|subagent| !deleted.contains(&subagent.chat));
        }
        Ok(())
    }

    /// Whether the session holds only what an import put there.
    async fn is_untouched(&self, record: &SessionRecord) -> Result<bool> {
        let turns = self
            .chat_store
            .entries(&record.default_chat.entry.storage, None)
            .await?;
        Ok(record.envelope.external
            && record.chats.entries.is_empty()
            && turns.iter().all(|it| !it.recorded)
            && (record.metadata.iter()).all(|(layer, ..)| layer == Layer::Imported))
    }
}

/// Creates or updates a subagent's chat. Also returns the error if the chat could not be read.
async fn refresh_subagent<'a>(
    mut write: SessionWrite<'a>,
    merger: Merger<'_>,
    provider: &ProviderId,
    subagent: Subagent,
    links: SubagentLinks,
) -> Result<(SessionWrite<'a>, Option<Error>)> {
    let session = write.record();
    let Some(entry) = session.chats.get(&subagent.chat).cloned() else {
        let record = subagent_record(&session.envelope, provider, &subagent);
        let mut merge = Merger {
            correction: None,
            ..merger
        }
        .new_chat(record, subagent.history);
        merge.links = links;
        write.add_subagent(merge).await?;
        return Ok((write, None));
    };
    let is_counted = session.totals.contains_key(&entry.id);
    let started = async {
        let stored = merger
            .chat_store
            .read(&entry.storage, TurnScope::None)
            .await?;
        let stored = ChatRecord {
            entry,
            ..stored.record
        };
        let mut record = stored.clone();
        describe(&mut record, provider, &subagent);
        Ok((stored, merger.whole(record, subagent.history).await?))
    };
    let (stored, mut merge) = match started.await {
        Ok(started) => started,
        Err(error) => return Ok((write, Some(error))),
    };
    merge.links = links;
    Ok(match write.merge(merge).await? {
        (write, Ok((chat, edit)))
            if is_counted && chat == stored && edit == ChatEdit::default() =>
        {
            (write, None)
        }
        (write, Ok(result)) => (write.update_subagent(result).await?, None),
        (write, Err(error)) => (write, Some(error)),
    })
}

async fn correction(
    transcript: &Transcript,
    spill: Option<&dyn SpilledTurns>,
) -> Result<Correction> {
    let mut correction = Correction::of(transcript);
    let places = transcript
        .histories()
        .flat_map(|it| it.spilled.values().copied());
    if let Some(spill) = spill {
        for place in places.collect::<Vec<_>>() {
            spill
                .load(vec![place])
                .await?
                .iter()
                .for_each(|turn| correction.add(turn));
        }
    }
    Ok(correction)
}
