//! Bringing a stored session up to date with its transcript.

use chatalog_domain::{ChatKind, ChatList, ProviderId, SessionRecord, Subagent, Transcript};
use chatalog_ports::{
    BackedChat, Batch, ChatEdit, NewDatabase, Patience, Ports, StoredChat, TurnScope,
};

use super::{Outcome, chats};
use crate::sync::Dirty;
use crate::{App, Error, Result, upkeep};

/// What became of a stored session.
pub(super) struct Refreshed {
    pub(super) outcome: Outcome,
    /// Why some subagents' chats were left as they are.
    pub(super) failures: Vec<Error>,
    /// Whether a chat is running, and so left for a later import.
    pub(super) is_deferred: bool,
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
    let mut locked = app.lock(session, Patience::Full).await?;
    let target = locked.chat(chat).await?.entry;
    let is_deferred = app.is_leased(&target.storage).await?;
    // A subagent's own file is read as a part of its parent's.
    if is_deferred || target.kind == ChatKind::Subagent {
        return Ok(Some(Refreshed {
            outcome: Outcome::Unchanged,
            failures: Vec::new(),
            is_deferred,
        }));
    }
    chats::adopt(ports, provider, session, &mut transcript).await?;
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
    let merged = chats::merge(&stored, transcript.history);
    record.note_chat(&merged.record);
    let (subagents, failures) =
        Subagents::compare(ports, provider, record, transcript.subagents).await;

    if !locked.is_changed() && merged.turns.is_empty() && subagents.is_empty() {
        return Ok(Some(Refreshed {
            outcome: Outcome::Unchanged,
            failures,
            is_deferred,
        }));
    }
    let mut dirty = locked.mark_dirty().await?;
    let batch = subagents.store(ports, provider, &mut dirty).await?;
    dirty
        .write_chat(merged.record, ChatEdit::turns(merged.turns))
        .await?;
    dirty.commit().await?.listed()?;
    if let Some(batch) = batch {
        upkeep::settle_quietly(&*batch, Vec::new()).await;
    }
    Ok(Some(Refreshed {
        outcome: Outcome::Updated,
        failures,
        is_deferred,
    }))
}

/// What has to be written for a session's subagents.
#[derive(Default)]
struct Subagents {
    changed: Vec<StoredChat>,
    new: Vec<Subagent>,
}

impl Subagents {
    async fn compare(
        ports: &Ports,
        provider: &ProviderId,
        record: &SessionRecord,
        read: Vec<Subagent>,
    ) -> (Self, Vec<Error>) {
        let (mut subagents, mut failures) = (Self::default(), Vec::new());
        for subagent in read {
            let Some(entry) = record.chats.get(&subagent.chat) else {
                subagents.new.push(subagent);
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
            let chat = chats::merge_subagent(provider, &stored, subagent);
            if !chat.turns.is_empty() || chat.record != stored.record {
                subagents.changed.push(chat);
            }
        }
        (subagents, failures)
    }

    fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.new.is_empty()
    }

    /// Writes the chats and their entries. Returns the batch of the new ones, to be settled.
    async fn store(
        self,
        ports: &Ports,
        provider: &ProviderId,
        dirty: &mut Dirty<'_>,
    ) -> Result<Option<Box<dyn Batch>>> {
        let mut entries = Vec::new();
        for chat in self.changed {
            entries.push(chat.record.entry.clone());
            dirty
                .write_chat(chat.record, ChatEdit::turns(chat.turns))
                .await?;
        }
        let mut new_batch = None;
        if !self.new.is_empty() {
            let (batch, envelope) = (
                ports.staging.begin().await?,
                dirty.record().envelope.clone(),
            );
            let mut databases = Vec::new();
            for subagent in self.new {
                let blank = chats::blank_subagent(
                    &envelope.session,
                    &subagent,
                    batch.allocate(),
                    envelope.started_at,
                );
                let chat = chats::merge_subagent(provider, &blank, subagent);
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
