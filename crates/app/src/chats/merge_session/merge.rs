//! Merging the turns, links and metadata of one session into another.

use std::collections::HashSet;

use chatalog_domain::{
    ChatId, ChatKind, ChatOrigin, ChatRecord, ChatUri, History, Layer, Metadata, ResponsePart,
    SessionMetadataKey, SessionRecord, SessionUri, StoredTurn, TitleSource, ToolContent, keys,
};
use chatalog_ports::StoredChat;

use crate::Result;
use crate::chats::history;

/// The old and the new URI of each chat that moves.
pub(crate) struct UriMap(Vec<(ChatUri, ChatUri)>);

impl UriMap {
    /// Maps the chats of `source` to the session `new`. The default chat is mapped to `target`.
    pub(crate) fn new(source: &SessionRecord, new: &SessionUri, target: &ChatId) -> Self {
        let old = &source.envelope.session;
        let further = source.chats.entries.iter();
        let further = further.map(|it| (old.chat(&it.id), new.chat(&it.id)));
        let default = (old.chat(&ChatId::default_chat()), new.chat(target));
        Self(further.chain([default]).collect())
    }

    /// Rewrites a chat's origin, and its links to subagents, to the new URIs.
    pub(super) fn apply(&self, mut chat: StoredChat) -> StoredChat {
        self.rewrite_origin(&mut chat.record);
        self.rewrite_links(&mut chat.turns);
        chat
    }

    pub(crate) fn rewrite_origin(&self, record: &mut ChatRecord) {
        if let Some(
            ChatOrigin::Fork { chat, .. }
            | ChatOrigin::SideChat { chat, .. }
            | ChatOrigin::Tool { chat, .. },
        ) = &mut record.entry.origin
        {
            self.rewrite(chat);
        }
    }

    pub(crate) fn rewrite_links(&self, turns: &mut [StoredTurn]) {
        for part in turns.iter_mut().flat_map(|it| &mut it.turn.response_parts) {
            let ResponsePart::ToolCall { tool_call, .. } = part else {
                continue;
            };
            for content in &mut tool_call.content {
                if let ToolContent::Subagent { resource, .. } = content {
                    self.rewrite(resource);
                }
            }
        }
    }

    fn rewrite(&self, uri: &mut ChatUri) {
        if let Some((_, new)) = self.0.iter().find(|(old, _)| old == uri) {
            uri.clone_from(new);
        }
    }
}

/// Merges `theirs` into `ours`. Returns the new record, and the turns that have to be written.
pub(super) fn merge_chats(ours: &StoredChat, mut theirs: StoredChat) -> StoredChat {
    if ours.record.entry.kind == ChatKind::Subagent {
        // A subagent that was imported as its own session shows its task as a person's prompt, so
        // our version of those turns is kept.
        let known: HashSet<_> = ours.turns.iter().map(|it| &it.turn.id).collect();
        (theirs.turns).retain(|it| it.recorded || !known.contains(&it.turn.id));
    }
    if !theirs.turns.is_empty() && theirs.turns.iter().all(|it| it.recorded) {
        return append_recorded(ours, theirs);
    }
    let mut read = History {
        last_activity: Some(theirs.record.modified_at),
        ..History::default()
    };
    let mut recorded = Vec::new();
    for stored in theirs.turns {
        recorded.extend(stored.recorded.then(|| stored.turn.id.clone()));
        match stored.position {
            Some(_) => read.turns.push(stored.turn),
            None => read.rewound.push(stored.turn),
        }
    }
    let mut chat = history::merge(ours, read);
    for stored in &mut chat.turns {
        stored.recorded |= recorded.contains(&stored.turn.id);
    }
    if theirs.record.title_source == TitleSource::User {
        (chat.record.title, chat.record.title_source) = (theirs.record.title, TitleSource::User);
    }
    chat.record.changes = chat.record.changes.or(theirs.record.changes);
    chat
}

/// Like [`merge_chats`], for turns that were recorded before their stream identified its
/// conversation.
fn append_recorded(ours: &StoredChat, theirs: StoredChat) -> StoredChat {
    let recorded = theirs.turns.into_iter().map(|it| it.turn).collect();
    let mut record = ours.record.clone();
    let turns = StoredTurn::record(recorded, &ours.turns);
    record.modified_at = record.modified_at.max(theirs.record.modified_at);
    record.activity = StoredTurn::activity(&turns);
    let turns = StoredTurn::changed(turns, &ours.turns);
    StoredChat { record, turns }
}

/// Copies the values that were set on the merged session to the target. A peer has only a title, so
/// for a peer the other values are kept in its session under `chat.<id>.<key>`.
pub(super) fn copy_metadata(
    source: &Metadata,
    target: &mut Metadata,
    chat: &mut ChatRecord,
) -> Result<()> {
    for (_, key, text) in source.iter().filter(|(layer, ..)| *layer == Layer::Stored) {
        if chat.entry.id.is_default() {
            target.merge_text(Layer::Stored, key, text.to_owned())?;
        } else if let Some(set) = keys::find(key).and_then(SessionMetadataKey::set_on_chat) {
            set(chat, text)?;
        } else {
            let key = format!("chat.{}.{key}", chat.entry.id);
            target.insert_unchecked(Layer::Stored, key, text.to_owned());
        }
    }
    Ok(())
}
