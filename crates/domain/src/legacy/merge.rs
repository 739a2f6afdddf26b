//! The three-way merge, field by field.

use serde::{Deserialize, Serialize};

use super::{NamedTitle, SharedChat, SharedState};
use crate::{ChatId, SessionUri};

/// A field that both sides changed. Chatalog's value was kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Conflict {
    /// The session.
    pub session: SessionUri,
    /// The chat, if the field belongs to a chat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat: Option<ChatId>,
    /// The field.
    pub field: ConflictField,
    /// Chatalog's value. Empty if the field was cleared.
    pub kept: String,
    /// VS Code's value. Empty if the field was cleared.
    pub overridden: String,
}

/// The fields that can conflict. Flags cannot, because two changes to a boolean agree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ConflictField {
    /// The title of a session or chat.
    Title,
    /// The order of the peers, as comma-separated ids.
    PeerOrder,
    /// The text of a chat's draft.
    Draft,
}

/// Merges the states of one session, and collects the conflicts.
pub(super) struct Merge<'a> {
    pub(super) session: &'a SessionUri,
    /// The chats that were deleted in Chatalog.
    pub(super) deleted: &'a [ChatId],
    pub(super) conflicts: &'a mut Vec<Conflict>,
}

impl Merge<'_> {
    pub(super) fn state(&mut self, sides: [&SharedState; 3]) -> SharedState {
        let order = self.order(sides);
        let peer = |id: &ChatId| {
            let [base, ours, theirs] = sides.map(|side| side.chat(id));
            let blank = SharedChat::new(id.clone());
            match (ours, theirs) {
                (Some(ours), Some(theirs)) => self.chat([base.unwrap_or(&blank), ours, theirs]),
                (only, other) => only.or(other).unwrap_or(&blank).clone(),
            }
        };
        SharedState {
            peers: order.into_iter().map(peer).collect(),
            title: self.title(None, sides.map(|it| it.title.as_ref())),
            read: pick(sides.map(|it| it.read)),
            archived: pick(sides.map(|it| it.archived)),
            default_chat: self.chat(sides.map(|it| &it.default_chat)),
        }
    }

    fn chat(&mut self, sides: [&SharedChat; 3]) -> SharedChat {
        let id = &sides[1].id;
        let backings @ [_, ours, theirs] = sides.map(|it| it.backing.as_ref());
        SharedChat {
            id: id.clone(),
            title: self.title(Some(id), sides.map(|it| it.title.as_ref())),
            backing: pick(backings).or(ours).or(theirs).cloned(),
        }
    }

    fn title(
        &mut self,
        chat: Option<&ChatId>,
        sides: [Option<&NamedTitle>; 3],
    ) -> Option<NamedTitle> {
        let texts = sides.map(|it| it.map(|it| it.text.to_string()).unwrap_or_default());
        self.record_conflict(chat, ConflictField::Title, texts);
        pick(sides).cloned()
    }

    /// The merged order of the remaining peers. A peer that only one side has is placed before its
    /// successor on that side, or last if it has none.
    fn order<'s>(&mut self, sides: [&'s SharedState; 3]) -> Vec<&'s ChatId> {
        let [base, ours, theirs] = sides;
        let ids = |side: &'s SharedState| side.peers.iter().map(|peer| &peer.id);
        let is_common = |id: &&ChatId| sides.iter().all(|side| side.chat(id).is_some());
        let orders = sides.map(|side| {
            let common: Vec<_> = ids(side).filter(is_common).map(ChatId::as_str).collect();
            common.join(",")
        });
        let (primary, other) = if orders[0] == orders[1] {
            (theirs, ours)
        } else {
            (ours, theirs)
        };
        self.record_conflict(None, ConflictField::PeerOrder, orders);

        let mut merged: Vec<_> = ids(primary).collect();
        let mut next = merged.len();
        for id in ids(other).rev() {
            match merged.iter().position(|it| *it == id) {
                Some(known) => next = known,
                None => merged.insert(next, id),
            }
        }
        let is_removed_in_profile = |id| base.chat(id).is_some() && theirs.chat(id).is_none();
        merged.retain(|id| !is_removed_in_profile(id) && !self.deleted.contains(id));
        merged
    }

    fn record_conflict(&mut self, chat: Option<&ChatId>, field: ConflictField, sides: [String; 3]) {
        let [base, kept, overridden] = sides;
        if base != kept && base != overridden && kept != overridden {
            self.conflicts.push(Conflict {
                session: self.session.clone(),
                chat: chat.cloned(),
                field,
                kept,
                overridden,
            });
        }
    }
}

/// Their value, unless we changed ours.
fn pick<T: PartialEq>([base, ours, theirs]: [T; 3]) -> T {
    if ours == base { theirs } else { ours }
}
