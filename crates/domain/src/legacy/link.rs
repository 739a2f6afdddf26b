//! The state that a session keeps from its last sync with a profile.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::merge::Merge;
use super::{Conflict, ConflictField, ForeignItem, ForeignSession, Marker, SharedState};
use crate::{
    ChatId, Generation, Item, ItemKind, ItemValue, Message, PayloadHash, SessionRecord, SessionUri,
    Timestamp,
};

/// A session's sync state for one profile. Committed together with the data imported from that
/// profile.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProfileLink {
    /// The profile's folder.
    pub profile: String,
    /// The profile's state when it was last read or written.
    pub base: SharedState,
    /// A profile state that is being merged. A merge spans several databases, so after a crash this
    /// merge is finished before a newer state is read.
    pub incoming: Option<SharedState>,
    /// The serial number of the last mirror write that `base` includes.
    pub serial: u64,
    /// Whether that write may have stopped before it reached the profile's central database.
    pub is_unannounced: bool,
    /// The latest restoration of the session in Chatalog that a sync has seen.
    pub restored_at: Option<Timestamp>,
    /// Whether the session is deleted in the profile, but was restored in Chatalog after it was
    /// last seen alive in the profile.
    pub outlives_tombstone: bool,
    /// The hash of each imported item and local turn, by label.
    pub seen: BTreeMap<String, String>,
    /// Conflicts that have not been reported yet.
    pub conflicts: Vec<Conflict>,
}

impl ProfileLink {
    /// The link of a session that has never been synced with this profile.
    pub fn first(profile: String, record: &SessionRecord) -> Self {
        Self {
            profile,
            base: SharedState::initial_base(&record.metadata),
            ..Self::default()
        }
    }

    /// Updates the link for a mirror write whose process died before it could update the link.
    pub fn apply_marker(&mut self, generation: &Generation, foreign: &ForeignSession) {
        let is_newer = |it: &&Marker| it.generation == *generation && it.serial > self.serial;
        if let Some(marker) = foreign.marker.as_ref().filter(is_newer) {
            (self.base, self.serial) = (marker.state.clone(), marker.serial);
            (self.incoming, self.is_unannounced) = (None, true);
        }
    }

    /// Records the ledger's latest restoration of the session. The result is kept in the link,
    /// because a rebuilt ledger contains no restorations.
    pub fn note_restoration(&mut self, at: Option<Timestamp>, is_deleted_in_profile: bool) {
        let is_new = at > self.restored_at;
        self.outlives_tombstone = is_deleted_in_profile && (self.outlives_tombstone || is_new);
        self.restored_at = self.restored_at.max(at);
    }

    /// Returns the merged state, and makes `theirs` the base. If one of our peers is missing from
    /// the result, it was removed in the profile.
    pub fn merge(
        &mut self,
        session: &SessionUri,
        [ours, theirs]: [&SharedState; 2],
        deleted: &[ChatId],
    ) -> SharedState {
        let mut merge = Merge {
            session,
            deleted,
            conflicts: &mut self.conflicts,
        };
        let merged = merge.state([&self.base, ours, theirs]);
        (self.base, self.incoming) = (theirs.clone(), None);
        merged
    }

    /// Records an item that is new or changed in the profile. Returns the item to store, or `None`
    /// if `ours` has changed too.
    pub fn merge_item(
        &mut self,
        session: &SessionUri,
        theirs: ForeignItem,
        ours: Option<&Item>,
    ) -> Option<Item> {
        let label = ForeignItem::label(&theirs.chat, &theirs.item.key);
        let base = self.seen.insert(label, Self::mark(&theirs.item.json));
        let Some(ours) = ours.filter(|it| Some(Self::mark(&it.json)) != base) else {
            return Some(theirs.item);
        };
        if ours.key.kind == ItemKind::Draft && ours.json != theirs.item.json {
            let text = |item: &Item| Message::from_json(&item.json).map(|draft| draft.text);
            self.conflicts.push(Conflict {
                session: session.clone(),
                chat: Some(theirs.chat),
                field: ConflictField::Draft,
                kept: text(ours).unwrap_or_default(),
                overridden: text(&theirs.item).unwrap_or_default(),
            });
        }
        None
    }

    /// A short hash of an item's description.
    pub fn mark(json: &str) -> String {
        PayloadHash::of(json).as_str().chars().take(16).collect()
    }
}

impl ItemValue for ProfileLink {
    const KIND: ItemKind = ItemKind::ProfileLink;

    fn name(&self) -> String {
        self.profile.clone()
    }
}
