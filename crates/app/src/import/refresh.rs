//! Bringing a stored session up to date with its transcript.

use chatalog_domain::{
    ChatKind, ChatRecord, Correction, Layer, ProviderId, SessionRecord, StoredTurn, Transcript,
};
use chatalog_ports::{BackedChat, ChatEdit, LockWait, TurnScope};

use super::subagents::{Claim, SubagentWrites};
use super::{Importer, Outcome};
use crate::chats::history;
use crate::store::settle_or_warn;
use crate::{Error, Result};

/// The reason for excluding a housekeeping session that an older reader had listed.
const HOUSEKEEPING: &str = "its agent ran it for its own housekeeping, and nobody spoke in it";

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

impl Importer {
    /// Writes what the transcript adds to the session, if anything. Returns `None` if the
    /// transcript is a tail that does not continue the stored turns.
    pub(super) async fn refresh(
        &self,
        provider: &ProviderId,
        BackedChat { session, chat }: &BackedChat,
        mut transcript: Transcript,
        extent: Extent,
    ) -> Result<Option<Refreshed>> {
        transcript.ignore_times_after(self.clock.now().latest_plausible());
        let mut locked = self.store.lock(session, LockWait::Full).await?;
        let ChatRecord {
            entry: target,
            reader_version: target_version,
            ..
        } = locked.chat(chat).await?;
        let is_deferred = self.store.is_leased(&target.storage).await?;
        // A subagent is skipped here, because its file is read together with its parent's
        // transcript.
        if is_deferred || target.kind == ChatKind::Subagent {
            return Ok(Some(Refreshed {
                outcome: Outcome::Unchanged,
                failures: Vec::new(),
                is_deferred,
                claims: Vec::new(),
            }));
        }
        let claims = self
            .link_subagents(provider, session, &mut transcript)
            .await?;
        let subagents = transcript.subagents.iter_mut();
        for spawn in subagents.filter_map(|it| it.spawn.as_mut()) {
            if spawn.parent.is_default() {
                spawn.parent.clone_from(chat);
            }
        }
        if !transcript.subagents.is_empty() {
            let deleted = self.store.deleted_chats(session).await?;
            (transcript.subagents).retain(|subagent| !deleted.contains(&subagent.chat));
        }

        let version = transcript.reader_version;
        let is_outdated = extent == Extent::Whole && target_version < version;
        let correction = is_outdated.then(|| Correction::of(&transcript));

        let record = &mut locked.record;
        if transcript.has_conversation() {
            record.envelope.modified_at = record.envelope.modified_at.max(transcript.modified_at());
        }
        if chat.is_default() {
            record.metadata.update(transcript.metadata);
        }
        let scope = TurnScope::WithSuperseded;
        let mut stored = self.chat_store.read(&target.storage, scope).await?;
        stored.record.entry = target;
        if extent == Extent::Tail && !transcript.history.continues(&stored.turns) {
            return Ok(None);
        }
        let hides =
            is_outdated && transcript.is_housekeeping && is_untouched(record, &stored.turns);
        let (mut merged, edit) = history::update(&stored, transcript.history, correction.as_ref());
        record.note_chat(&merged);
        let mut subagents = SubagentWrites::default();
        let failures = subagents
            .compare(
                self,
                provider,
                record,
                transcript.subagents,
                correction.as_ref(),
            )
            .await;

        let is_changed =
            locked.is_changed() || edit != ChatEdit::default() || !subagents.is_empty();
        if is_changed || is_outdated {
            // A subagent that could not be corrected gets another try with the next import.
            if is_outdated && failures.is_empty() {
                merged.reader_version = version;
            }
            let mut dirty = locked.mark_dirty().await?;
            let batch = subagents.store(self, provider, &mut dirty).await?;
            dirty.write_chat(merged, edit).await?;
            dirty.commit().await?.require_listed()?;
            if let Some(batch) = batch {
                settle_or_warn(&*batch, Vec::new()).await;
            }
        }
        if hides {
            self.deletion.exclude(session, HOUSEKEEPING).await?;
        }
        let outcome = if is_changed || hides {
            Outcome::Updated
        } else {
            Outcome::Unchanged
        };
        Ok(Some(Refreshed {
            outcome,
            failures,
            is_deferred,
            claims,
        }))
    }
}

/// Whether the session holds only what an import put there.
fn is_untouched(record: &SessionRecord, turns: &[StoredTurn]) -> bool {
    record.envelope.external
        && record.chats.entries.is_empty()
        && turns.iter().all(|it| !it.recorded)
        && (record.metadata.iter()).all(|(layer, ..)| layer == Layer::Imported)
}
