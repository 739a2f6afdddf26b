//! A session as a profile has it.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::Serialize;

use super::{Marker, SharedState};
use crate::{
    ChatId, ChatOrigin, FolderUri, Item, ItemKey, Layer, Metadata, Problem, Registration,
    SessionRecord, StoredTurn, Timestamp, Title, Turn, TurnId,
};

/// The generation of a profile's layout, told by its tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Era {
    /// A registry, and a database for each session.
    A,
    /// A central catalog as well.
    B,
    /// Chats have moved into the central database.
    C,
    /// So have titles and flags.
    D,
}

impl Era {
    /// Whether the layout is known in full, so that it can be read whole and mirrored into.
    pub fn is_supported(self) -> bool {
        self <= Self::B
    }
}

impl fmt::Display for Era {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

/// What a profile makes of a URI.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    /// It is in no registry.
    #[default]
    Unknown,
    /// It is a session.
    Listed,
    /// It was registered, but never got a conversation.
    Unused,
    /// It only carries a chat of another session.
    Backing,
}

/// A session's row in a profile's registries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    /// When it began.
    pub started_at: Timestamp,
    /// When a turn last moved it.
    pub active_at: Timestamp,
    /// The time that VS Code lists.
    pub modified_at: Timestamp,
    /// How it was registered. A discovered session is an external one.
    pub registration: Registration,
}

/// All that a profile has of one session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "the facts are independent")]
pub struct ForeignSession {
    /// What it is there.
    pub standing: Standing,
    /// Whether it has a tombstone.
    pub is_deleted: bool,
    /// Its row, if it has one.
    pub identity: Option<Identity>,
    /// Whether that row is in the registry that pre-catalog builds read.
    pub is_in_old_registry: bool,
    /// Whether its own database could be read. Without that, `state` is from a cache at best.
    pub has_database: bool,
    /// Whether it has a usable list of peers, empty or not.
    pub has_peer_list: bool,
    /// The shared fields.
    pub state: SharedState,
    /// What the mirror last wrote.
    pub marker: Option<Marker>,
    /// Its folders, Git state and so on, in the migrated layer.
    pub facts: Metadata,
    /// The title that VS Code shows.
    pub summary: Option<Title>,
    /// What each peer started with.
    pub lineage: HashMap<ChatId, Lineage>,
    /// The drafts, reviewed files and file edits that are new or changed.
    pub items: Vec<ForeignItem>,
    /// The labels of all its items, changed or not.
    pub labels: BTreeSet<String>,
    /// The turns that are in no transcript, in order.
    pub local_turns: Vec<LocalTurn>,
    /// What could not be understood.
    pub problems: Vec<Problem>,
    /// Whether a file could not be read, so that another try may get more.
    pub is_incomplete: bool,
}

/// What a peer started with.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lineage {
    /// How it came to be.
    pub origin: Option<ChatOrigin>,
    /// The last turn that it took over from another chat.
    pub inherited_turn: Option<TurnId>,
    /// The folders that it is limited to.
    pub folders: Vec<FolderUri>,
}

/// A draft, reviewed file or file edit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForeignItem {
    /// The chat that it belongs to.
    pub chat: ChatId,
    /// The item.
    pub item: Item,
}

/// A turn that the host answered by itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalTurn {
    /// Its chat.
    pub chat: ChatId,
    /// The provider's turn that it follows, unless it came first.
    pub anchor: Option<TurnId>,
    /// The turn.
    pub turn: Turn,
}

impl ForeignSession {
    /// The shared fields, with those of `base` wherever the profile has nothing to say. A missing
    /// file is never taken for a removal.
    pub fn state_after(&self, base: &SharedState) -> SharedState {
        let flags = if self.has_database { &self.state } else { base };
        let is_current = self.has_database && self.has_peer_list;
        let mut peers = if is_current { &self.state } else { base }.peers.clone();
        // VS Code never clears a peer's title, but may keep it in that peer's database alone.
        for peer in peers.iter_mut().filter(|it| it.title.is_none()) {
            peer.title = base.chat(&peer.id).and_then(|it| it.title.clone());
        }
        SharedState {
            peers,
            ..flags.clone()
        }
    }

    /// Gives `record` what only ever comes from the profile.
    pub fn inform(&self, record: &mut SessionRecord) {
        let Some(identity) = self.identity.filter(|_| !self.is_deleted) else {
            return;
        };
        let has_source = self.has_database || self.facts.iter().next().is_some();
        if has_source && !self.is_incomplete
            || record.metadata.iter().all(|it| it.0 != Layer::Migrated)
        {
            record.metadata.replace_layer(Layer::Migrated, &self.facts);
        }
        // The time of an external session is that of its file, which moves without a turn.
        if identity.registration != Registration::Discovery {
            let envelope = &mut record.envelope;
            envelope.register_again(identity.registration, Some(identity.active_at));
        }
    }
}

impl ForeignItem {
    /// Names an item within its session.
    pub fn label(chat: &ChatId, key: &ItemKey) -> String {
        serde_json::json!([chat, key.kind, key.name]).to_string()
    }

    /// The chat and key that a label names.
    pub fn unlabel(label: &str) -> Option<(ChatId, ItemKey)> {
        let (chat, kind, name) = serde_json::from_str(label).ok()?;
        Some((chat, ItemKey { kind, name }))
    }
}

impl LocalTurn {
    /// Names the turn within its session.
    pub fn label(&self) -> String {
        serde_json::json!([self.chat, self.turn.id]).to_string()
    }

    /// Puts each of `local` behind its anchor and the local turns there, or last if the chat lacks
    /// that anchor. Returns the turns that have to be written.
    pub fn place(local: &[&Self], current: &[StoredTurn]) -> Vec<StoredTurn> {
        let mut turns = current.to_vec();
        let is_local = |it: &&StoredTurn| local.iter().any(|own| own.turn.id == it.turn.id);
        for Self { anchor, turn, .. } in local {
            let find = |id: &TurnId| turns.iter().position(|it| it.turn.id == *id);
            if find(&turn.id).is_some() {
                continue;
            }
            let after = |id| find(id).map_or(turns.len(), |at| at + 1);
            let start = anchor.as_ref().map_or(0, after);
            let at = start + turns[start..].iter().take_while(is_local).count();
            let (position, recorded, turn) = (None, true, turn.clone());
            turns.insert(
                at,
                StoredTurn {
                    position,
                    recorded,
                    turn,
                },
            );
        }
        for (turn, position) in turns.iter_mut().zip(0..) {
            turn.position = Some(position);
        }
        StoredTurn::changed(turns, current)
    }
}
