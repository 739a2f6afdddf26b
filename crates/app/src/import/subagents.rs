//! Turning a transcript's subagents into chats, whether the session is new or known.

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatOrigin, ChatRecord, Correction, Envelope, ProviderId,
    SessionRecord, SessionUri, StorageId, Subagent, TitleSource, Transcript,
};
use chatalog_ports::{Batch, ChatEdit, NewDatabase, StoredChat, TurnScope};

use super::Importer;
use crate::chats::history;
use crate::store::Dirty;
use crate::{Error, Result};

/// A backing that belongs to a subagent's chat, but that another session currently has.
pub(super) struct Claim {
    pub(super) session: SessionUri,
    pub(super) chat: ChatId,
    pub(super) backing: Backing,
}

impl Importer {
    /// Links a transcript's subagents to `session`, and drops the deleted ones. If another session
    /// has a subagent's backing, the backing is removed from the subagent and returned as a claim.
    pub(super) async fn link_subagents(
        &self,
        provider: &ProviderId,
        session: &SessionUri,
        transcript: &mut Transcript,
    ) -> Result<Vec<Claim>> {
        transcript.link_subagents(session);
        let subagents = &mut transcript.subagents;
        let mut claims = Vec::new();
        let ids: Vec<_> = subagents
            .iter()
            .filter_map(|it| it.backing.clone())
            .collect();
        if !ids.is_empty() {
            let blocked = self.tombstones.blocked_ids(provider, ids.clone()).await?;
            let backed = self.membership.backed_chats(provider, ids).await?;
            subagents.retain(|it| it.backing.as_ref().is_none_or(|id| !blocked.contains(id)));
            for subagent in subagents {
                let is_taken = |id: &mut _| backed.get(id).is_some_and(|it| it.session != *session);
                if let Some(id) = subagent.backing.take_if(is_taken) {
                    let provider = provider.clone();
                    claims.push(Claim {
                        session: session.clone(),
                        chat: subagent.chat.clone(),
                        backing: Backing { provider, id },
                    });
                }
            }
        }
        Ok(claims)
    }
}

/// What has to be written for a session's subagents.
#[derive(Default)]
pub(super) struct SubagentWrites {
    stored: Vec<(ChatRecord, ChatEdit)>,
    new: Vec<Subagent>,
}

impl SubagentWrites {
    /// Compares the subagents in `read` with the stored chats, and collects the changes. Returns an
    /// error for each chat that could not be read.
    pub(super) async fn compare(
        &mut self,
        importer: &Importer,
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
            let read = importer
                .chat_store
                .read(&entry.storage, TurnScope::WithSuperseded);
            let mut stored = match read.await {
                Ok(stored) => stored,
                Err(error) => {
                    failures.push(error.into());
                    continue;
                }
            };
            stored.record.entry.clone_from(entry);
            let (chat, edit) = update_subagent(provider, &stored, subagent, correction);
            if edit != ChatEdit::default() || chat != stored.record {
                self.stored.push((chat, edit));
            }
        }
        failures
    }

    pub(super) fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.new.is_empty()
    }

    /// Writes the chats and their entries. Returns the batch of the new chats, which the caller
    /// must settle.
    pub(super) async fn store(
        self,
        importer: &Importer,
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
            let batch = importer.store.begin_batch().await?;
            let envelope = dirty.record().envelope.clone();
            let mut databases = Vec::new();
            for subagent in self.new {
                let chat = new_subagent(provider, &envelope, subagent, batch.allocate());
                entries.push(chat.record.entry.clone());
                databases.push(NewDatabase::Chat(Box::new(chat)));
            }
            batch.create(databases).await?;
            batch.publish().await?;
            new_batch = Some(batch);
        }
        dirty.put_chats(&entries).await?;
        Ok(new_batch)
    }
}

/// The chat of a subagent that is not stored yet.
pub(super) fn new_subagent(
    provider: &ProviderId,
    envelope: &Envelope,
    subagent: Subagent,
    storage: StorageId,
) -> StoredChat {
    let entry = ChatEntry::new(subagent.chat.clone(), ChatKind::Subagent, storage);
    let record = ChatRecord::new(envelope.session.clone(), entry, envelope.started_at);
    let turns = Vec::new();
    let (record, edit) = update_subagent(provider, &StoredChat { record, turns }, subagent, None);
    let turns = edit.turns;
    StoredChat { record, turns }
}

/// Like [`history::update`], and also applies the title, origin and backing from the parent's
/// transcript.
fn update_subagent(
    provider: &ProviderId,
    stored: &StoredChat,
    subagent: Subagent,
    correction: Option<&Correction>,
) -> (ChatRecord, ChatEdit) {
    let (mut record, edit) = history::update(stored, subagent.history, correction);
    if subagent.title.is_some() && record.title_source != TitleSource::User {
        (record.title, record.title_source) = (subagent.title, TitleSource::Agent);
    }
    if let Some(spawn) = subagent.spawn {
        record.entry.origin = Some(ChatOrigin::tool(
            record.session.chat(&spawn.parent),
            spawn.call,
        ));
    }
    if let Some(id) = subagent.backing {
        let provider = provider.clone();
        record.entry.backing = Some(Backing { provider, id });
    }
    (record, edit)
}
