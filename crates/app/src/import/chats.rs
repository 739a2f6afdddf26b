//! Turning a transcript's chats into stored ones, whether the session is new or known.

use chatalog_domain::{
    Backing, ChatEntry, ChatKind, ChatOrigin, ChatRecord, History, ProviderId, SessionUri,
    StorageId, StoredTurn, Subagent, Timestamp, TitleSource, Transcript,
};
use chatalog_ports::{Ports, StoredChat};

use crate::Result;

/// Links a transcript's subagents to `session`, and drops the deleted ones and
/// backings that other sessions hold.
pub(super) async fn adopt(
    ports: &Ports,
    provider: &ProviderId,
    session: &SessionUri,
    transcript: &mut Transcript,
) -> Result<()> {
    transcript.link_subagents(session);
    let subagents = &mut transcript.subagents;
    let ids: Vec<_> = subagents
        .iter()
        .filter_map(|it| it.backing.clone())
        .collect();
    if !ids.is_empty() {
        let barred = ports.tombstones.barred(provider, ids.clone()).await?;
        let backed = ports.membership.backed_chats(provider, ids).await?;
        subagents.retain(|it| it.backing.as_ref().is_none_or(|id| !barred.contains(id)));
        for subagent in subagents {
            (subagent.backing)
                .take_if(|id| backed.get(id).is_some_and(|it| it.session != *session));
        }
    }
    Ok(())
}

/// A chat without turns, for a subagent that is not stored yet.
pub(super) fn blank_subagent(
    session: &SessionUri,
    subagent: &Subagent,
    storage: StorageId,
    started_at: Timestamp,
) -> StoredChat {
    let entry = ChatEntry::new(subagent.chat.clone(), ChatKind::Subagent, storage);
    StoredChat {
        record: ChatRecord::new(session.clone(), entry, started_at),
        turns: Vec::new(),
    }
}

/// The chat's new record, with the turns that have to be written.
pub(crate) fn merge(stored: &StoredChat, mut history: History) -> StoredChat {
    history.keep_rewinds(&stored.turns, stored.record.modified_at);
    let mut record = stored.record.clone();
    record.modified_at = record
        .modified_at
        .max(history.last_activity.unwrap_or_default());
    let turns = history.merge(&stored.turns);
    record.activity = StoredTurn::activity(&turns);
    if record.title_source == TitleSource::Auto {
        record.title = StoredTurn::automatic_title(&turns).or(record.title);
    }
    let turns = StoredTurn::changed(turns, &stored.turns);
    StoredChat { record, turns }
}

/// Like [`merge`], and takes over what the subagent's parent says about it.
pub(super) fn merge_subagent(
    provider: &ProviderId,
    stored: &StoredChat,
    subagent: Subagent,
) -> StoredChat {
    let mut chat = merge(stored, subagent.history);
    let record = &mut chat.record;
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
    chat
}
