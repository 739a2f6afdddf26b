//! Whether an agent still has a chat's transcript.

use std::collections::HashSet;
use std::sync::Arc;

use chatalog_domain::{Backing, ChatKind, ChatRecord, NativeId};
use chatalog_ports::AgentErrorKind::{NeedsRevival, NoHistory};
use chatalog_ports::{
    AgentError, Candidate, ChatStore, Fingerprint, ImportCache, Original, Ports, Reviver,
    TranscriptSource,
};

use crate::Result;
use crate::chats::originals::Kept;
use crate::store::{ChatRef, Store};

/// Whether a chat's agent has what it needs to continue the chat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TranscriptState {
    /// The agent has the transcript, needs none, or its files are not known to this store.
    Available,
    /// The agent's transcript lacks the latest turns, as after a merge. It can continue without them.
    Outdated,
    /// The agent lacks the transcript or a file that it builds on, and
    /// [`revive`](crate::ChatHandle::revive) can write it back.
    Revivable,
    /// The agent lacks the transcript for good. A [handoff](crate::ChatHandle::hand_off) still works.
    Lost,
}

/// Finds the transcripts of chats among the agents' files, and revives them.
pub(crate) struct Transcripts {
    pub(super) store: Arc<Store>,
    pub(super) chat_store: Arc<dyn ChatStore>,
    pub(super) import_cache: Arc<dyn ImportCache>,
    sources: Vec<Arc<dyn TranscriptSource>>,
}

/// What a look at an agent's files found out about one conversation.
#[derive(Default)]
pub(super) struct Found {
    pub(super) candidate: Option<Candidate>,
    /// The fingerprint of the conversation's files at the last import.
    imported: Option<Fingerprint>,
    pub(super) is_missing: bool,
    /// All the conversations that the agent has, if that is known.
    present: Option<HashSet<NativeId>>,
    pub(super) reviver: Option<Arc<dyn Reviver>>,
}

impl TranscriptState {
    /// Fails unless the transcript is available, and says what can be done.
    pub(crate) fn require(self, chat: &ChatRef) -> Result<(), AgentError> {
        let name = if chat.id.is_default() {
            chat.session.to_string()
        } else {
            chat.link().to_string()
        };
        let (kind, remedy) = match self {
            Self::Available | Self::Outdated => return Ok(()),
            Self::Revivable => (
                NeedsRevival,
                format!("`chatalog revive {name}` writes it back"),
            ),
            Self::Lost => (
                NoHistory,
                format!(
                    "it cannot be written back, but `chatalog handoff {name} --to AGENT` continues the work"
                ),
            ),
        };
        Err(AgentError::new(
            kind,
            format!("the agent no longer has the transcript; {remedy}"),
        ))
    }
}

impl Found {
    /// The transcript, if it has changed since the last import.
    pub(super) fn changed(&self) -> Option<&Candidate> {
        self.candidate
            .as_ref()
            .filter(|it| Some(it.fingerprint) != self.imported)
    }

    /// For a file of the conversation that a fork builds on, whether the agent has that conversation.
    pub(super) fn has_owner(&self, file: &Original) -> Option<bool> {
        let own = self.candidate.as_ref().map(|it| &it.id);
        let owner = file.info.owner.as_ref().filter(|it| Some(*it) != own)?;
        Some(self.present.as_ref()?.contains(owner))
    }
}

impl Transcripts {
    pub(crate) fn new(ports: &Ports, store: Arc<Store>) -> Self {
        Self {
            store,
            chat_store: ports.storage.chats.clone(),
            import_cache: ports.storage.import_cache.clone(),
            sources: ports.sources.clone(),
        }
    }

    pub(super) fn source(&self, backing: &Backing) -> Option<&Arc<dyn TranscriptSource>> {
        self.sources
            .iter()
            .find(|it| it.provider() == backing.provider)
    }

    /// Looks at the agent's files now, since it may have changed them after the last import.
    pub(super) async fn find(&self, backing: Option<&Backing>) -> Result<Found> {
        let Some((source, Backing { provider, id })) =
            backing.and_then(|it| Some((self.source(it)?, it)))
        else {
            return Ok(Found::default());
        };
        let known: Arc<[_]> = self.import_cache.sources(provider).await?.into();
        let imported = known
            .iter()
            .find(|it| it.id == *id)
            .map(|it| it.fingerprint);
        let discovery = source.discover(known).await;
        let present = discovery.present();
        Ok(Found {
            imported,
            is_missing: present.as_ref().is_some_and(|it| !it.contains(id)),
            present,
            reviver: discovery.archive.and_then(|it| it.reviver()),
            candidate: discovery.candidates.into_iter().find(|it| it.id == *id),
        })
    }

    pub(crate) async fn state(&self, chat: &ChatRef) -> Result<TranscriptState> {
        let (_, record) = self.store.lock_chat(chat).await?;
        self.state_of(&record, &self.find(own_backing(&record)).await?)
            .await
    }

    pub(super) async fn state_of(
        &self,
        record: &ChatRecord,
        found: &Found,
    ) -> Result<TranscriptState> {
        let kept = Kept::new(&self.chat_store, &record.entry.storage);
        if found.is_missing && kept.had_transcript().await? {
            let can_revive = found.reviver.is_some() && !kept.latest().await?.is_empty();
            return Ok(if can_revive {
                TranscriptState::Revivable
            } else {
                TranscriptState::Lost
            });
        }
        if found.reviver.is_none() {
            return Ok(TranscriptState::Available);
        }
        if kept
            .latest()
            .await?
            .iter()
            .any(|it| found.has_owner(it) == Some(false))
        {
            return Ok(TranscriptState::Revivable);
        }
        let main = kept.main_file().await?.unwrap_or_default();
        // Nothing is known about a file that has changed since the last import.
        let is_known = found.candidate.is_some() && found.changed().is_none();
        let is_outdated = is_known
            && main.versions.iter().any(|it| it.until > main.seen_until)
            && kept.last_start().await? > main.seen_until;
        Ok(if is_outdated {
            TranscriptState::Outdated
        } else {
            TranscriptState::Available
        })
    }
}

/// A subagent's transcript is kept, and revived, with its parent's.
pub(super) fn own_backing(record: &ChatRecord) -> Option<&Backing> {
    record
        .entry
        .backing
        .as_ref()
        .filter(|_| record.entry.kind != ChatKind::Subagent)
}
