//! Bringing a stored session up to date with its transcript.

use chatalog_domain::{
    ChatKind, ChatList, ChatRecord, Correction, Layer, ProviderId, SessionRecord, StoredTurn,
    Subagent, Transcript,
};
use chatalog_ports::{BackedChat, Batch, ChatEdit, LockWait, NewDatabase, Ports, TurnScope};

use super::Outcome;
use super::chats::{self, Claim};
use crate::write::Dirty;
use crate::{App, Error, Result, upkeep};

/// Why a session that an older reader listed is hidden.
const HOUSEKEEPING: &str = "its agent ran it for its own housekeeping, and nobody spoke in it";

/// What became of a stored session.
pub(super) struct Refreshed {
    pub(super) outcome: Outcome,
    /// Why some subagents' chats were left as they are.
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

/// Writes what the transcript adds to the session, and nothing if it adds nothing. `None` if it is
/// a tail that does not carry on from what is stored.
pub(super) async fn run(
    app: &App,
    provider: &ProviderId,
    BackedChat { session, chat }: &BackedChat,
    mut transcript: Transcript,
    extent: Extent,
) -> Result<Option<Refreshed>> {
    let ports = &*app.ports;
    let mut locked = app.lock(session, LockWait::Full).await?;
    let ChatRecord {
        entry: target,
        reader_version: target_version,
        ..
    } = locked.chat(chat).await?;
    let is_deferred = app.is_leased(&target.storage).await?;
    // A subagent's own file is read as a part of its parent's.
    if is_deferred || target.kind == ChatKind::Subagent {
        return Ok(Some(Refreshed {
            outcome: Outcome::Unchanged,
            failures: Vec::new(),
            is_deferred,
            claims: Vec::new(),
        }));
    }
    let claims = chats::adopt(ports, provider, session, &mut transcript).await?;
    for spawn in transcript
        .subagents
        .iter_mut()
        .filter_map(|it| it.spawn.as_mut())
    {
        if spawn.parent.is_default() {
            spawn.parent.clone_from(chat);
        }
    }
    if !transcript.subagents.is_empty() {
        let deleted = ports.tombstones.deleted_chats(session).await?;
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
    let mut stored = ports
        .chats
        .read(&target.storage, TurnScope::WithSuperseded)
        .await?;
    stored.record.entry = target;
    if extent == Extent::Tail && !transcript.history.continues(&stored.turns) {
        return Ok(None);
    }
    let hides = is_outdated && transcript.is_housekeeping && is_untouched(record, &stored.turns);
    let (mut merged, edit) = chats::update(&stored, transcript.history, correction.as_ref());
    record.note_chat(&merged);
    let mut subagents = Subagents::default();
    let failures = subagents
        .compare(
            ports,
            provider,
            record,
            transcript.subagents,
            correction.as_ref(),
        )
        .await;

    let is_changed = locked.is_changed() || edit != ChatEdit::default() || !subagents.is_empty();
    if is_changed || is_outdated {
        // A subagent that could not be corrected gets another try with the next import.
        if is_outdated && failures.is_empty() {
            merged.reader_version = version;
        }
        let mut dirty = locked.mark_dirty().await?;
        let batch = subagents.store(ports, provider, &mut dirty).await?;
        dirty.write_chat(merged, edit).await?;
        dirty.commit().await?.listed()?;
        if let Some(batch) = batch {
            upkeep::settle_quietly(&*batch, Vec::new()).await;
        }
    }
    if hides {
        app.exclude(session, HOUSEKEEPING).await?;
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

/// Whether the session holds only what an import put there.
fn is_untouched(record: &SessionRecord, turns: &[StoredTurn]) -> bool {
    record.envelope.external
        && record.chats.entries.is_empty()
        && turns.iter().all(|it| !it.recorded)
        && (record.metadata.iter()).all(|(layer, ..)| layer == Layer::Imported)
}

/// What has to be written for a session's subagents.
#[derive(Default)]
struct Subagents {
    stored: Vec<(ChatRecord, ChatEdit)>,
    new: Vec<Subagent>,
}

impl Subagents {
    /// Finds what `read` changes. Returns why some chats could not be compared.
    async fn compare(
        &mut self,
        ports: &Ports,
        provider: &ProviderId,
        record: &SessionRecord,
        read: Vec<Subagent>,
        correction: Option<&Correction>,
    ) -> Vec<Error> {
        let mut failures = Vec::new();
        for subagent in read {
            let Some(entry) = record.chats.get(&subagent.chat) else {
                self.new.push(subagent);
                continue;
            };
            let mut stored = match ports
                .chats
                .read(&entry.storage, TurnScope::WithSuperseded)
                .await
            {
                Ok(stored) => stored,
                Err(error) => {
                    failures.push(error.into());
                    continue;
                }
            };
            stored.record.entry.clone_from(entry);
            let (chat, edit) = chats::update_subagent(provider, &stored, subagent, correction);
            if edit != ChatEdit::default() || chat != stored.record {
                self.stored.push((chat, edit));
            }
        }
        failures
    }

    fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.new.is_empty()
    }

    /// Writes the chats and their entries. Returns the batch of the new ones, to be settled.
    async fn store(
        self,
        ports: &Ports,
        provider: &ProviderId,
        dirty: &mut Dirty<'_>,
    ) -> Result<Option<Box<dyn Batch>>> {
        let mut entries = Vec::new();
        for (chat, edit) in self.stored {
            entries.push(chat.entry.clone());
            dirty.write_chat(chat, edit).await?;
        }
        let mut new_batch = None;
        if !self.new.is_empty() {
            let (batch, envelope) = (
                ports.staging.begin().await?,
                dirty.record().envelope.clone(),
            );
            let mut databases = Vec::new();
            for subagent in self.new {
                let chat = chats::new_subagent(provider, &envelope, subagent, batch.allocate());
                entries.push(chat.record.entry.clone());
                databases.push(NewDatabase::Chat(Box::new(chat)));
            }
            batch.create(databases).await?;
            batch.publish().await?;
            new_batch = Some(batch);
        }
        let put_all = |list: &mut ChatList| {
            for entry in &entries {
                list.put(entry.clone());
            }
            Ok(())
        };
        dirty.change_chats(put_all).await?;
        Ok(new_batch)
    }
}
