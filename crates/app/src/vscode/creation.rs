//! Staging a session that only the profile has.

use std::collections::BTreeMap;

use chatalog_domain::legacy::{ForeignSession, Identity, ProfileLink, Standing};
use chatalog_domain::{
    Backing, ChatEntry, ChatRecord, Envelope, ItemValue, LedgerEntry, Metadata, Problem,
    Registration, SessionRecord, SessionUri,
};
use chatalog_ports::{Batch, ChatEdit, NewEntry};

use super::sync::ProfileSync;
use crate::{LegacyError, Result};

/// What a URI in the profile stands for, if Chatalog has no session for it.
pub(super) enum Candidate<T> {
    Session(T),
    /// The URI only backs a chat of another session.
    Backing,
    /// The session never had a conversation, or its only conversation was deleted in Chatalog.
    Unused,
}

/// A session to create.
struct NewProfileSession {
    foreign: ForeignSession,
    identity: Identity,
    /// The default chat's backing. `None` if another chat has that conversation, or it was deleted.
    backing: Option<Backing>,
}

pub(super) struct Staged {
    pub(super) entry: NewEntry,
    /// Whether the staged database holds everything that the profile has. If not, a synchronisation
    /// adds the rest.
    pub(super) is_whole: bool,
    pub(super) problems: Vec<Problem>,
}

impl ProfileSync<'_> {
    pub(super) async fn would_create(&self, session: &SessionUri) -> Result<bool> {
        let candidate = self.classify(session).await?;
        Ok(matches!(candidate, Candidate::Session(_)))
    }

    async fn classify(&self, session: &SessionUri) -> Result<Candidate<NewProfileSession>> {
        let vscode = self.vscode;
        let provider = session.provider().clone();
        let seen = BTreeMap::new();
        let foreign = vscode.profiles.read(&self.profile, session, seen);
        let foreign = foreign.await.map_err(LegacyError::Profile)?;
        let identity = match (foreign.standing, foreign.identity) {
            (Standing::Listed, Some(identity)) => identity,
            (Standing::Backing, _) => return Ok(Candidate::Backing),
            _ => return Ok(Candidate::Unused),
        };
        let named = foreign.state.default_chat.backing.as_ref();
        let id = named.unwrap_or(session.id()).clone();
        let owners = vscode.membership.backed_chats(&provider, vec![id.clone()]);
        let is_taken = !owners.await?.is_empty();
        if is_taken && named.is_none() {
            return Ok(Candidate::Backing);
        }
        let alone = SessionUri::new(provider.clone(), id.clone());
        let standing = vscode.store.standing(Some(&alone)).await?;
        let is_deleted =
            (standing.iter()).any(|it| matches!(it, LedgerEntry::DeleteSession { .. }));
        if is_deleted && foreign.state.peers.is_empty() {
            return Ok(Candidate::Unused);
        }
        Ok(Candidate::Session(NewProfileSession {
            foreign,
            identity,
            backing: (!is_taken && !is_deleted).then_some(Backing { provider, id }),
        }))
    }

    pub(super) async fn stage(
        &self,
        session: &SessionUri,
        batch: &dyn Batch,
    ) -> Result<Candidate<Staged>> {
        let new = match self.classify(session).await? {
            Candidate::Session(new) => new,
            Candidate::Backing => return Ok(Candidate::Backing),
            Candidate::Unused => return Ok(Candidate::Unused),
        };
        let mut foreign = new.foreign;
        let identity = new.identity;
        let is_taken = new.backing.is_none();
        let envelope = Envelope {
            session: session.clone(),
            started_at: identity.started_at,
            modified_at: identity.modified_at,
            external: identity.registration == Registration::Discovery,
            registration: identity.registration,
        };
        let mut entry = ChatEntry::default_chat(batch.allocate());
        entry.backing = new.backing;
        let mut chat = ChatRecord::new(session.clone(), entry, identity.started_at);
        chat.title = foreign.summary.clone();
        let mut record = SessionRecord::new(envelope, Metadata::default(), chat);
        foreign.copy_facts_to(&mut record);

        let is_plain = foreign.state.peers.is_empty() && foreign.local_turns.is_empty();
        // If the conversation was imported earlier, the values set on it must be copied in before
        // the first merge.
        let edit = if is_taken {
            ChatEdit::default()
        } else {
            self.first_merge(&mut foreign, &mut record)?
        };
        let (database, entry) = self.vscode.store.new_session(record, edit)?;
        batch.create(vec![database]).await?;
        let is_synchronised =
            self.since.is_none() || foreign.is_in_old_registry && !foreign.is_deleted;
        Ok(Candidate::Session(Staged {
            entry,
            is_whole: is_plain && is_synchronised && !is_taken && !foreign.is_incomplete,
            problems: foreign.problems,
        }))
    }

    /// Copies from the profile everything that belongs in the session's own database.
    fn first_merge(
        &self,
        foreign: &mut ForeignSession,
        record: &mut SessionRecord,
    ) -> Result<ChatEdit> {
        let session = record.envelope.session.clone();
        let mut edit = ChatEdit::default();
        let mut link = ProfileLink::first(self.name(), record);
        link.base.clone_from(&foreign.state);
        link.base.peers.clear();
        link.base.apply(record)?;
        link.note_restoration(self.restored_at(&session), foreign.is_deleted);
        for item in foreign.items.drain(..).filter(|it| it.chat.is_default()) {
            edit.put.extend(link.merge_item(&session, item, None));
        }
        edit.put.push(link.to_item([None, None])?);
        Ok(edit)
    }
}
