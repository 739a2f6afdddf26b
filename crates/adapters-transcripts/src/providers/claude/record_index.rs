//! Maps each record of a chain to its location in the chat, so that `parentUuid` links can be
//! resolved.

use std::collections::{HashMap, HashSet, VecDeque};

use super::content::Content;
use crate::build::TurnRef;
use crate::digest::digest;
use crate::json::{Json, Object};

/// How many of the most recent link records can still be resolved as a parent.
const RECENT_LINKS: usize = 1024;

#[derive(Default)]
pub(super) struct RecordIndex {
    records: Vec<Location>,
    /// Each record's index in `records`, by the digest of its uuid. A replayed record has the index
    /// of its original.
    positions: HashMap<u64, usize>,
    /// Each record's index, by a digest of its parent, time and content.
    originals: HashMap<u64, usize>,
    /// The most recent link records, which are in the chain but have no conversation, such as
    /// `progress`. A file can have millions, so a link enters `records` only when a message follows
    /// it.
    links: VecDeque<(String, Location)>,
    /// The anchor of the latest record.
    anchor: Option<usize>,
    /// The anchors at which a person has typed something.
    typed_at: HashSet<Option<usize>>,
}

/// A record's location in the chat.
#[derive(Clone, Copy, Default)]
pub(super) struct Location {
    /// The current turn after the record.
    pub(super) turn: TurnRef,
    /// The record's index or, for a side record, the index of the message that it follows. Two
    /// prompts are siblings if their parents have the same anchor.
    anchor: Option<usize>,
    /// Whether the record is the warning that precedes a local command.
    is_caveat: bool,
    /// A digest of the record's text, if any.
    text: Option<u32>,
}

/// How a record behaves as the parent of later records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RecordRole {
    Message,
    /// Context, or the output of a local command.
    Side,
    Caveat,
}

impl RecordIndex {
    pub(super) fn position_of(&self, uuid: &str) -> Option<usize> {
        self.positions.get(&digest(uuid)).copied()
    }

    /// Whether the record was already read. A record with a known uuid but different text counts as
    /// new.
    pub(super) fn is_repeat(&self, uuid: &str, content: &Content<'_>) -> bool {
        let known = self.position_of(uuid).map(|at| self.records[at].text);
        known.is_some_and(|known| text_digest(content).is_none_or(|it| known == Some(it)))
    }

    /// The position of a record that a summary can end at, which the latest link record can be too.
    pub(super) fn position_of_leaf(&self, uuid: &str) -> Option<usize> {
        let is_last_link = self.links.back().is_some_and(|it| it.0 == uuid);
        is_last_link
            .then_some(self.records.len())
            .or_else(|| self.position_of(uuid))
    }

    /// The [keys](leaf_key) of the records that a summary can end at.
    pub(super) fn leaf_keys(&self) -> Vec<u32> {
        let digests = self.positions.keys().map(|it| shorten(*it));
        digests
            .chain(self.links.back().map(|it| leaf_key(&it.0)))
            .collect()
    }

    /// The location of the parent at `position`, or `None` if the link is unreliable: some versions
    /// write one caveat and name it as the parent of every later local command.
    pub(super) fn of_parent(&self, position: usize) -> Option<Location> {
        let is_latest = position + 1 == self.records.len();
        Some(self.records[position]).filter(|location| is_latest || !location.is_caveat)
    }

    pub(super) fn knows(&self, uuid: &str) -> bool {
        self.positions.contains_key(&digest(uuid)) || self.find_link(uuid).is_some()
    }

    /// Notes that a person typed something after `parent`.
    pub(super) fn note_typed(&mut self, parent: Option<Location>) {
        (self.typed_at).insert(parent.map_or(self.anchor, |it| it.anchor));
    }

    /// Whether a person has already typed something after `parent`.
    pub(super) fn has_typed_after(&self, parent: Location) -> bool {
        self.typed_at.contains(&parent.anchor)
    }

    pub(super) fn insert(
        &mut self,
        uuid: &str,
        turn: TurnRef,
        (role, parent): (RecordRole, Option<Location>),
        content: &Content<'_>,
    ) {
        self.anchor = match role {
            RecordRole::Message => Some(self.records.len()),
            _ => parent.map_or(self.anchor, |it| it.anchor),
        };
        let location = Location {
            turn,
            anchor: self.anchor,
            is_caveat: role == RecordRole::Caveat,
            text: text_digest(content),
        };
        self.push(uuid, location);
    }

    /// A record without a uuid cannot be a parent, so the previous record takes over its turn.
    pub(super) fn insert_unnamed(&mut self, before: TurnRef, after: TurnRef) {
        if let Some(last) = self.records.last_mut().filter(|last| last.turn == before) {
            last.turn = after;
        }
    }

    pub(super) fn insert_repeat(&mut self, uuid: Option<String>, original: usize) {
        self.positions
            .extend(uuid.map(|uuid| (digest(&uuid), original)));
    }

    pub(super) fn link(&mut self, uuid: String, turn: TurnRef) {
        if self.links.len() == RECENT_LINKS {
            self.links.pop_front();
        }
        let location = Location {
            turn,
            anchor: self.anchor,
            ..Location::default()
        };
        self.links.push_back((uuid, location));
    }

    /// Returns the position of the parent with this uuid. If the parent is a link record, it is
    /// indexed first, and so is the most recent link record.
    pub(super) fn parent(&mut self, uuid: &str) -> Option<usize> {
        if !uuid.is_empty()
            && !self.positions.contains_key(&digest(uuid))
            && let Some((link, location)) = self.find_link(uuid).cloned()
        {
            self.push(&link, location);
        }
        let is_new = |(link, _): &&(String, Location)| !self.positions.contains_key(&digest(link));
        if let Some((link, location)) = self.links.back().filter(is_new).cloned() {
            self.push(&link, location);
        }
        self.position_of(uuid)
    }

    /// Returns the position of the record that this record repeats under a new uuid, as after a
    /// compaction.
    pub(super) fn original(
        &mut self,
        kind: &str,
        record: &Object<'_>,
        parent: Option<usize>,
        content: &Content<'_>,
    ) -> Option<usize> {
        if !record.has("uuid") || !record.has("timestamp") {
            return None;
        }
        let time = record.get("timestamp");
        let attachment = record.get("attachment");
        // A prompt that was a string can be replayed as a block.
        let text = match &content.blocks[..] {
            [block] if kind == "user" && block.has("text") => block.get("text"),
            _ => content.json,
        };
        let key = digest(&(parent, kind, [time, text, attachment].map(Json::raw)));
        let original = *self.originals.entry(key).or_insert(self.records.len());
        (original < self.records.len()).then_some(original)
    }

    fn push(&mut self, uuid: &str, location: Location) {
        self.positions.insert(digest(uuid), self.records.len());
        self.records.push(location);
    }

    fn find_link(&self, uuid: &str) -> Option<&(String, Location)> {
        self.links.iter().rfind(|(link, _)| link == uuid)
    }
}

/// The key by which a summary in another file mentions the record that it ends at.
pub(super) fn leaf_key(uuid: &str) -> u32 {
    shorten(digest(uuid))
}

fn shorten(digest: u64) -> u32 {
    (digest >> u32::BITS) as u32
}

fn text_digest(content: &Content<'_>) -> Option<u32> {
    content.last_text().map(|it| shorten(digest(it)))
}
