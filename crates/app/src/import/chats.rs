//! Turning a transcript's chats into stored ones, whether the session is new or known.

use std::collections::HashSet;

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatOrigin, ChatRecord, Correction, Envelope, History,
    ProviderId, SessionUri, StorageId, StoredTurn, Subagent, TitleSource, Transcript,
};
use chatalog_ports::{ChatEdit, Ports, StoredChat};

use crate::Result;

/// A subagent's chat, and its conversation, which another session holds.
pub(super) struct Claim {
    pub(super) session: SessionUri,
    pub(super) chat: ChatId,
    pub(super) backing: Backing,
}

/// Links a transcript's subagents to `session`, and drops the deleted ones. A backing that another
/// session holds is taken from its subagent and returned.
pub(super) async fn adopt(
    ports: &Ports,
    provider: &ProviderId,
    session: &SessionUri,
    transcript: &mut Transcript,
) -> Result<Vec<Claim>> {
    transcript.link_subagents(session);
    let (subagents, mut claims) = (&mut transcript.subagents, Vec::new());
    let ids: Vec<_> = subagents
        .iter()
        .filter_map(|it| it.backing.clone())
        .collect();
    if !ids.is_empty() {
        let blocked = ports.tombstones.blocked_ids(provider, ids.clone()).await?;
        let backed = ports.membership.backed_chats(provider, ids).await?;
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

/// The chat's new record, with the turns that have to be written.
pub(crate) fn merge(stored: &StoredChat, mut history: History) -> StoredChat {
    history.keep_rewinds(&stored.turns, stored.record.modified_at);
    let (record, turns) = join(&stored.record, &stored.turns, history);
    let turns = StoredTurn::changed(turns, &stored.turns);
    StoredChat { record, turns }
}

/// Like [`merge`], but a `correction` first replaces what an older reader stored.
pub(super) fn update(
    stored: &StoredChat,
    mut history: History,
    correction: Option<&Correction>,
) -> (ChatRecord, ChatEdit) {
    let Some(correction) = correction else {
        let merged = merge(stored, history);
        return (merged.record, ChatEdit::turns(merged.turns));
    };
    if !correction.reaches(stored.record.modified_at) {
        history.keep_rewinds(&stored.turns, stored.record.modified_at);
    }
    let corrected = correction.apply(&mut history, &stored.turns);
    let (record, turns) = join(&stored.record, &corrected, history);
    let kept: HashSet<_> = turns.iter().map(|it| &it.turn.id).collect();
    let ids = stored.turns.iter().map(|it| &it.turn.id);
    let erase = ids.filter(|id| !kept.contains(id)).cloned().collect();
    let edit = ChatEdit::turns(StoredTurn::changed(turns, &stored.turns));
    (record, ChatEdit { erase, ..edit })
}

/// The chat's new record, and all its turns.
fn join(
    record: &ChatRecord,
    stored: &[StoredTurn],
    history: History,
) -> (ChatRecord, Vec<StoredTurn>) {
    let mut record = record.clone();
    record.modified_at = record
        .modified_at
        .max(history.last_activity.unwrap_or_default());
    let turns = history.merge(stored);
    record.activity = StoredTurn::activity(&turns);
    if record.title_source == TitleSource::Auto {
        record.title = StoredTurn::automatic_title(&turns).or(record.title);
    }
    (record, turns)
}

/// Like [`update`], and takes over what the subagent's parent says about it.
pub(super) fn update_subagent(
    provider: &ProviderId,
    stored: &StoredChat,
    subagent: Subagent,
    correction: Option<&Correction>,
) -> (ChatRecord, ChatEdit) {
    let (mut record, edit) = update(stored, subagent.history, correction);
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
