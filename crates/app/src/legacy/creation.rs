//! Staging a session that only the profile has.

use std::collections::BTreeMap;

use chatalog_domain::legacy::{ForeignSession, ProfileLink, Standing};
use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatRecord, Envelope, Generation, ItemValue, Metadata,
    Problem, Registration, Revision, SessionRecord, SessionUri,
};
use chatalog_ports::{Batch, ChatEdit, NewEntry};

use super::LegacyError;
use super::exchange::Exchange;
use crate::Result;
use crate::session::first_version;

/// What became of a URI that has no session here.
pub(super) enum Candidate {
    Staged(Box<Staged>),
    /// It only carries a chat of another session.
    Backing,
    /// It never got a conversation.
    Unused,
}

pub(super) struct Staged {
    pub(super) entry: NewEntry,
    /// Whether its one database holds all that the profile has. If not, an exchange adds the rest.
    pub(super) is_whole: bool,
    pub(super) problems: Vec<Problem>,
}

impl Exchange<'_> {
    pub(super) async fn read_anew(&self, session: &SessionUri) -> Result<ForeignSession> {
        let foreign = self.store.read(&self.profile, session, BTreeMap::new());
        Ok(foreign.await.map_err(LegacyError::Profile)?)
    }

    pub(super) async fn stage(&self, session: &SessionUri, batch: &dyn Batch) -> Result<Candidate> {
        let (ports, mut foreign) = (&self.app.ports, self.read_anew(session).await?);
        let identity = match (foreign.standing, foreign.identity) {
            (Standing::Listed, Some(identity)) => identity,
            (Standing::Backing, _) => return Ok(Candidate::Backing),
            _ => return Ok(Candidate::Unused),
        };
        let (provider, named) = (
            session.provider().clone(),
            foreign.state.default_chat.backing.clone(),
        );
        let id = named.clone().unwrap_or_else(|| session.id().clone());
        let is_taken = !ports
            .membership
            .backed_chats(&provider, vec![id.clone()])
            .await?
            .is_empty();
        if is_taken && named.is_none() {
            return Ok(Candidate::Backing);
        }

        let envelope = Envelope {
            session: session.clone(),
            started_at: identity.started_at,
            modified_at: identity.modified_at,
            external: identity.registration == Registration::Discovery,
            registration: identity.registration,
        };
        let mut entry = ChatEntry::new(ChatId::default_chat(), ChatKind::Default, batch.allocate());
        entry.backing = (!is_taken).then_some(Backing { provider, id });
        let mut chat = ChatRecord::new(session.clone(), entry, identity.started_at);
        chat.title = foreign.summary.clone();
        let mut record = SessionRecord::new(envelope, Metadata::default(), chat);
        foreign.inform(&mut record);

        let is_plain = foreign.state.peers.is_empty() && foreign.local_turns.is_empty();
        // What was set on an earlier import of its conversation has to be there before the merge.
        let edit = if is_taken {
            ChatEdit::default()
        } else {
            self.first_merge(&mut foreign, &mut record)?
        };
        let generation = Generation::new(ports.ids.unique());
        let (database, entry) = first_version(record, edit, generation, Revision(0))?;
        batch.create(vec![database]).await?;
        let is_in_step = self.since.is_none() || foreign.is_in_old_registry && !foreign.is_deleted;
        Ok(Candidate::Staged(Box::new(Staged {
            entry,
            is_whole: is_plain && is_in_step && !is_taken && !foreign.is_incomplete,
            problems: foreign.problems,
        })))
    }

    /// Takes over all that lives in the session's own database.
    fn first_merge(
        &self,
        foreign: &mut ForeignSession,
        record: &mut SessionRecord,
    ) -> Result<ChatEdit> {
        let (session, mut edit) = (record.envelope.session.clone(), ChatEdit::default());
        let mut link = ProfileLink::first(self.name(), record);
        link.base.clone_from(&foreign.state);
        link.base.peers.clear();
        link.base.apply(record)?;
        if !foreign.is_deleted {
            link.restorations = self.restorations(&session);
        }
        for item in foreign.items.drain(..).filter(|it| it.chat.is_default()) {
            edit.put.extend(link.admit(&session, item, None));
        }
        edit.put.push(link.to_item([None, None])?);
        Ok(edit)
    }
}
