//! Turning a transcript's subagents into chats, whether the session is new or known.

use std::collections::HashMap;

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatOrigin, ChatRecord, Envelope, ProviderId, SessionUri,
    Spawn, StorageId, Subagent, SubagentLinks, TitleSource, Transcript,
};

use super::Importer;
use crate::Result;

/// The links to a transcript's subagents, by the chat that started them.
pub(super) type Links = HashMap<ChatId, SubagentLinks>;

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
    ) -> Result<(Links, Vec<Claim>)> {
        let links = transcript.subagent_links(session);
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
        Ok((links, claims))
    }
}

/// The record of a subagent's chat that has no database yet.
pub(super) fn subagent_record(
    envelope: &Envelope,
    provider: &ProviderId,
    subagent: &Subagent,
) -> ChatRecord {
    let entry = ChatEntry::new(
        subagent.chat.clone(),
        ChatKind::Subagent,
        StorageId::new(""),
    );
    let mut record = ChatRecord::new(envelope.session.clone(), entry, envelope.started_at);
    describe(&mut record, provider, subagent);
    record
}

/// Applies the title, origin and backing that the parent's transcript gives a subagent.
pub(super) fn describe(record: &mut ChatRecord, provider: &ProviderId, subagent: &Subagent) {
    if subagent.title.is_some() && record.title_source != TitleSource::User {
        (record.title, record.title_source) = (subagent.title.clone(), TitleSource::Agent);
    }
    if let Some(Spawn { parent, call }) = &subagent.spawn {
        record.entry.origin = Some(ChatOrigin::tool(record.session.chat(parent), call.clone()));
    }
    if let Some(id) = subagent.backing.clone() {
        let provider = provider.clone();
        record.entry.backing = Some(Backing { provider, id });
    }
}
