//! Bringing a stored session up to date with its transcript.

use chatalog_domain::{
    ChatEntry, ChatList, ProviderId, SessionRecord, SessionUri, Subagent, Transcript,
};
use chatalog_ports::{MembershipOutcome, NewDatabase, Patience, Ports, StoredChat, TurnScope};

use super::{Outcome, chats};
use crate::sync::Locked;
use crate::{Error, Result};

/// What became of a stored session.
pub(super) struct Refreshed {
    pub(super) outcome: Outcome,
    /// Why some subagents' chats were left as they are.
    pub(super) failures: Vec<Error>,
}

/// Writes what the transcript adds to the session, and nothing if it adds nothing.
pub(super) async fn run(
    ports: &Ports,
    provider: &ProviderId,
    session: &SessionUri,
    mut transcript: Transcript,
) -> Result<Refreshed> {
    chats::adopt(ports, provider, session, &mut transcript).await?;
    let entry = ports.catalog.entry(session).await?;
    let entry = entry.ok_or_else(|| Error::not_found(session))?;
    let locked = Locked::take(ports, &entry, Patience::Full).await?;

    let mut record = locked.record().clone();
    if transcript.has_conversation() {
        record.envelope.modified_at = record.envelope.modified_at.max(transcript.modified_at());
    }
    record.metadata.update(transcript.metadata);
    let stored = ports.chats.read(&entry.storage, TurnScope::WithSuperseded);
    let default_chat = chats::merge(&stored.await?, transcript.history);
    record.default_chat = default_chat.record;
    let (subagents, failures) =
        Subagents::compare(ports, provider, &record, transcript.subagents).await;

    // A dirty row may stem from an import that died halfway through this very change.
    let same = record == *locked.record() && default_chat.turns.is_empty() && subagents.is_empty();
    if same && !entry.dirty {
        let outcome = Outcome::Unchanged;
        return Ok(Refreshed { outcome, failures });
    }
    let dirty = locked.mark_dirty().await?;
    record.chats = subagents.store(ports, provider, &record).await?;
    match dirty.commit(record, default_chat.turns).await?.behind {
        None => Ok(Refreshed {
            outcome: Outcome::Updated,
            failures,
        }),
        Some(error) => Err(error),
    }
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
            let mut entries = record.chats.entries.iter();
            let Some(entry) = entries.find(|entry| entry.id == subagent.chat) else {
                subagents.new.push(subagent);
                continue;
            };
            let stored = ports.chats.read(&entry.storage, TurnScope::WithSuperseded);
            let Ok(stored) = stored.await.map_err(|error| failures.push(error.into())) else {
                continue;
            };
            let chat = chats::merge_subagent(provider, &stored, subagent);
            if !chat.turns.is_empty() || chat.record != stored.record || chat.record.entry != *entry
            {
                subagents.changed.push(chat);
            }
        }
        (subagents, failures)
    }

    fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.new.is_empty()
    }

    /// Writes the chats, and returns the session's list of chats from now on.
    async fn store(
        self,
        ports: &Ports,
        provider: &ProviderId,
        record: &SessionRecord,
    ) -> Result<ChatList> {
        let mut entries = record.chats.entries.clone();
        for chat in self.changed {
            let own = &chat.record.entry;
            if let Some(entry) = entries.iter_mut().find(|entry| entry.id == own.id) {
                entry.clone_from(own);
            }
            ports.chats.write(chat).await?;
        }
        if self.new.is_empty() {
            return replace(ports, record, entries).await;
        }

        let (session, started_at) = (&record.envelope.session, record.envelope.started_at);
        let batch = ports.staging.begin().await?;
        let mut databases = Vec::new();
        for subagent in self.new {
            let blank = chats::blank_subagent(session, &subagent, batch.allocate(), started_at);
            let chat = chats::merge_subagent(provider, &blank, subagent);
            entries.push(chat.record.entry.clone());
            databases.push(NewDatabase::Chat(Box::new(chat)));
        }
        batch.create(databases).await?;
        batch.publish().await?;
        let list = replace(ports, record, entries).await?;
        batch.settle(Vec::new()).await?;
        Ok(list)
    }
}

async fn replace(
    ports: &Ports,
    record: &SessionRecord,
    entries: Vec<ChatEntry>,
) -> Result<ChatList> {
    let (session, current) = (&record.envelope.session, &record.chats);
    if entries == current.entries {
        return Ok(current.clone());
    }
    let replaced = (ports.membership).replace(session, current.revision, entries.clone());
    match replaced.await? {
        MembershipOutcome::Applied(revision) => Ok(ChatList { revision, entries }),
        MembershipOutcome::MissingSession => Err(Error::not_found(session)),
        MembershipOutcome::Conflict | MembershipOutcome::BackingTaken => Err(Error::Conflict {
            session: session.clone(),
        }),
    }
}
