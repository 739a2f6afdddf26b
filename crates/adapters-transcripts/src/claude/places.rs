//! Where in a chat each record of a chain stands, so that a later one can name it as its parent.

use std::collections::{HashMap, VecDeque};

use crate::json::{Json, Object};
use crate::memo::digest;
use crate::session::TurnRef;

/// How many records back a parent without conversation can be.
const RECENT_LINKS: usize = 1024;

#[derive(Default)]
pub(super) struct Places {
    /// The turn that the chat was in after each record.
    turns: Vec<TurnRef>,
    /// Each record's index in `turns`, by uuid. A replayed record has that of its original.
    positions: HashMap<String, usize>,
    /// The same, by a digest of parent, time and content.
    originals: HashMap<u64, usize>,
    /// The latest records that are merely links, such as `progress`. A file can have millions, so
    /// one gets a position only when the conversation goes on from it.
    links: VecDeque<(String, TurnRef)>,
}

impl Places {
    pub(super) fn position_of(&self, uuid: &str) -> Option<usize> {
        self.positions.get(uuid).copied()
    }

    /// Each record's uuid and position.
    pub(super) fn records(&self) -> impl Iterator<Item = (&String, usize)> {
        let positions = self.positions.iter().map(|(uuid, at)| (uuid, *at));
        positions.chain(self.links.back().map(|(uuid, _)| (uuid, self.turns.len())))
    }

    pub(super) fn turn_at(&self, position: usize) -> TurnRef {
        self.turns[position]
    }

    pub(super) fn knows(&self, uuid: &str) -> bool {
        self.positions.contains_key(uuid) || self.find_link(uuid).is_some()
    }

    pub(super) fn place(&mut self, uuid: String, turn: TurnRef) {
        self.positions.insert(uuid, self.turns.len());
        self.turns.push(turn);
    }

    /// Nothing can name a record without a uuid, so what follows it will name the one before.
    pub(super) fn place_unnamed(&mut self, before: TurnRef, after: TurnRef) {
        if let Some(last) = self.turns.last_mut().filter(|last| **last == before) {
            *last = after;
        }
    }

    pub(super) fn place_repeat(&mut self, uuid: Option<String>, original: usize) {
        self.positions.extend(uuid.map(|uuid| (uuid, original)));
    }

    pub(super) fn link(&mut self, uuid: String, turn: TurnRef) {
        if self.links.len() == RECENT_LINKS {
            self.links.pop_front();
        }
        self.links.push_back((uuid, turn));
    }

    /// The position of a record's parent. That and the link just before the record get theirs now.
    pub(super) fn parent(&mut self, uuid: &str) -> Option<usize> {
        if !uuid.is_empty()
            && !self.positions.contains_key(uuid)
            && let Some((link, turn)) = self.find_link(uuid).cloned()
        {
            self.place(link, turn);
        }
        let latest = self
            .links
            .back()
            .filter(|it| !self.positions.contains_key(&it.0));
        if let Some((link, turn)) = latest.cloned() {
            self.place(link, turn);
        }
        self.position_of(uuid)
    }

    /// The record that this one repeats under a new uuid, as happens at a compaction.
    pub(super) fn original(
        &mut self,
        kind: &str,
        record: &Object<'_>,
        parent: Option<usize>,
        content: Json<'_>,
    ) -> Option<usize> {
        if !record.has("uuid") || !record.has("timestamp") {
            return None;
        }
        let (time, attachment) = (record.get("timestamp"), record.get("attachment"));
        // A prompt can be replayed as a block where it was a string.
        let block = (kind == "user").then(|| content.objects().next()).flatten();
        let text = block.map(|it| it.get("text")).filter(|it| !it.is_null());
        let content = text
            .filter(|_| content.items().nth(1).is_none())
            .unwrap_or(content);
        let key = digest(&(parent, kind, [time, content, attachment].map(Json::raw)));
        let original = *self.originals.entry(key).or_insert(self.turns.len());
        (original < self.turns.len()).then_some(original)
    }

    fn find_link(&self, uuid: &str) -> Option<&(String, TurnRef)> {
        self.links.iter().rfind(|(link, _)| link == uuid)
    }
}
