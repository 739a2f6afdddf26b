//! A session as read from a VS Code profile.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::Serialize;

use super::{Marker, SharedState};
use crate::{
    ChatId, ChatOrigin, FolderUri, Item, ItemKey, Layer, Metadata, Problem, Registration,
    SessionRecord, StoredTurn, Timestamp, Title, Turn, TurnId,
};

/// The version of a profile's layout, detected from its tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Era {
    /// A registry, and a database for each session.
    A,
    /// A central catalog as well.
    B,
    /// Chats have moved into the central database.
    C,
    /// Titles and flags have also moved into the central database.
    D,
}

impl Era {
    /// Whether Chatalog fully understands the layout, and so can read all of it and mirror into it.
    pub fn is_supported(self) -> bool {
        self <= Self::B
    }
}

impl fmt::Display for Era {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

/// What a session URI refers to in a profile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    /// The URI is in no registry.
    #[default]
    Unknown,
    /// A listed session.
    Listed,
    /// A session that was registered, but never got a conversation.
    Unused,
    /// The backing of a chat in another session.
    Backing,
}

/// A session's row in a profile's registries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Identity {
    /// When the session began.
    pub started_at: Timestamp,
    /// The time of the last turn.
    pub active_at: Timestamp,
    /// The time that VS Code lists.
    pub modified_at: Timestamp,
    /// How the session was registered. Discovered sessions are external.
    pub registration: Registration,
}

/// Everything that a profile stores about one session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "the facts are independent")]
pub struct ForeignSession {
    /// What the URI refers to in the profile.
    pub standing: Standing,
    /// Whether the session has a tombstone.
    pub is_deleted: bool,
    /// The session's registry row, if any.
    pub identity: Option<Identity>,
    /// Whether that row is in the registry that pre-catalog builds read.
    pub is_in_old_registry: bool,
    /// Whether the session's database could be read. If not, `state` is cached or empty.
    pub has_database: bool,
    /// Whether the session has a usable list of peers, empty or not.
    pub has_peer_list: bool,
    /// The shared fields.
    pub state: SharedState,
    /// What the mirror last wrote.
    pub marker: Option<Marker>,
    /// The session's folders, Git state and so on, in the migrated layer.
    pub facts: Metadata,
    /// The title that VS Code shows.
    pub summary: Option<Title>,
    /// The origin of each peer.
    pub lineage: HashMap<ChatId, Lineage>,
    /// The drafts, reviewed files and file edits that are new or changed.
    pub items: Vec<ForeignItem>,
    /// The labels of all the session's items, changed or not.
    pub labels: BTreeSet<String>,
    /// The turns that are in no transcript, in order.
    pub local_turns: Vec<LocalTurn>,
    /// The data that could not be parsed.
    pub problems: Vec<Problem>,
    /// Whether a file could not be read, so that a retry may find more.
    pub is_incomplete: bool,
}

/// A peer's origin and initial settings.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Lineage {
    /// How the peer was created.
    pub origin: Option<ChatOrigin>,
    /// The last turn that was copied from another chat.
    pub inherited_turn: Option<TurnId>,
    /// The folders that the peer is limited to.
    pub folders: Vec<FolderUri>,
}

/// A draft, reviewed file or file edit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ForeignItem {
    /// The chat that the item belongs to.
    pub chat: ChatId,
    /// The item.
    pub item: Item,
}

/// A turn that VS Code answered without the agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalTurn {
    /// The turn's chat.
    pub chat: ChatId,
    /// The provider's turn that this turn follows, or `None` at the start of the chat.
    pub anchor: Option<TurnId>,
    /// The turn.
    pub turn: Turn,
}

impl ForeignSession {
    /// The shared fields, with values from `base` where the profile's data is unavailable. A
    /// missing file never counts as a removal.
    pub fn state_after(&self, base: &SharedState) -> SharedState {
        let flags = if self.has_database { &self.state } else { base };
        let is_current = self.has_database && self.has_peer_list;
        let mut peers = if is_current { &self.state } else { base }.peers.clone();
        // VS Code never clears a peer's title, but may store it only in the peer's database.
        for peer in peers.iter_mut().filter(|it| it.title.is_none()) {
            peer.title = base.chat(&peer.id).and_then(|it| it.title.clone());
        }
        SharedState {
            peers,
            ..flags.clone()
        }
    }

    /// Copies the fields that only the profile changes into `record`.
    pub fn copy_facts_to(&self, record: &mut SessionRecord) {
        let Some(identity) = self.identity.filter(|_| !self.is_deleted) else {
            return;
        };
        let has_source = self.has_database || self.facts.iter().next().is_some();
        if has_source && !self.is_incomplete
            || record.metadata.iter().all(|it| it.0 != Layer::Migrated)
        {
            record.metadata.replace_layer(Layer::Migrated, &self.facts);
        }
        // An external session's time is its file's modification time, which changes without a turn.
        if identity.registration != Registration::Discovery {
            let envelope = &mut record.envelope;
            envelope.register_again(identity.registration, Some(identity.active_at));
        }
    }
}

impl ForeignItem {
    /// A string that identifies an item within its session.
    pub fn label(chat: &ChatId, key: &ItemKey) -> String {
        serde_json::json!([chat, key.kind, key.name]).to_string()
    }

    /// Parses a label into its chat and key.
    pub fn parse_label(label: &str) -> Option<(ChatId, ItemKey)> {
        let (chat, kind, name) = serde_json::from_str(label).ok()?;
        Some((chat, ItemKey { kind, name }))
    }
}

impl LocalTurn {
    /// A string that identifies the turn within its session.
    pub fn label(&self) -> String {
        serde_json::json!([self.chat, self.turn.id]).to_string()
    }

    /// Inserts each turn of `local` after its anchor and any local turns that follow the anchor, or
    /// at the end if the anchor is missing. Returns the turns that must be written.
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
            turns.insert(at, StoredTurn::unplaced(turn.clone()));
        }
        for (turn, position) in turns.iter_mut().zip(0..) {
            turn.position = Some(position);
        }
        StoredTurn::changed(turns, current)
    }
}
