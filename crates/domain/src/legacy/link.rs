//! What a session remembers of its last exchange with a profile.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::merge::Merge;
use super::{Conflict, ConflictField, ForeignItem, ForeignSession, SharedState};
use crate::{
    ChatId, Generation, Item, ItemKind, ItemValue, Message, PayloadHash, SessionRecord, SessionUri,
    Timestamp,
};

/// A session's memory of one profile. It is committed together with what was taken from there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProfileLink {
    /// The profile's folder.
    pub profile: String,
    /// The profile's state when it was last read or written.
    pub base: SharedState,
    /// A state whose merge has begun. It spans several databases, so after a crash it is finished
    /// before a later one is looked at.
    pub incoming: Option<SharedState>,
    /// The number of the last mirror write that `base` accounts for.
    pub serial: u64,
    /// Whether that write may have stopped before it reached the profile's central database.
    pub is_unannounced: bool,
    /// When the session was last restored here, as far as any exchange has seen.
    pub restored_at: Option<Timestamp>,
    /// Whether it is deleted there, but was restored here after it was last seen alive there.
    pub outlives_tombstone: bool,
    /// The mark of each item and local turn that was taken over, by its label.
    pub seen: BTreeMap<String, String>,
    /// Conflicts that no report has carried yet.
    pub conflicts: Vec<Conflict>,
}

/// What the mirror leaves in the profile, in the transaction that changes the shared fields. If its
/// process dies, this tells those changes from an older build's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    /// The lifetime of our session.
    pub generation: Generation,
    /// Rises with each write.
    pub serial: u64,
    /// What was written.
    pub state: SharedState,
}

impl ProfileLink {
    /// The link of a session that has not met this profile yet.
    pub fn first(profile: String, record: &SessionRecord) -> Self {
        Self {
            profile,
            base: SharedState::untouched(&record.metadata),
            incoming: None,
            serial: 0,
            is_unannounced: false,
            restored_at: None,
            outlives_tombstone: false,
            seen: BTreeMap::new(),
            conflicts: Vec::new(),
        }
    }

    /// Accounts for a mirror write whose process did not live to note it.
    pub fn catch_up(&mut self, generation: &Generation, foreign: &ForeignSession) {
        let is_news = |it: &&Marker| it.generation == *generation && it.serial > self.serial;
        if let Some(marker) = foreign.marker.as_ref().filter(is_news) {
            (self.base, self.serial) = (marker.state.clone(), marker.serial);
            (self.incoming, self.is_unannounced) = (None, true);
        }
    }

    /// Takes in the ledger's last restoration of the session. What follows from that is kept here,
    /// since a ledger that is lost and filled again has no restorations.
    pub fn note_restoration(&mut self, at: Option<Timestamp>, is_deleted_there: bool) {
        let is_new = at > self.restored_at;
        self.outlives_tombstone = is_deleted_there && (self.outlives_tombstone || is_new);
        self.restored_at = self.restored_at.max(at);
    }

    /// Returns what our side becomes, and makes `theirs` the base. A peer of ours that the result
    /// lacks was removed there.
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

    /// Notes an item that is new or changed there. Returns it unless `ours` was changed as well.
    pub fn admit(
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

    /// A short stand-in for an item's description.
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
