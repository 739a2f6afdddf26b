//! A conversation's raw entities, whether loaded from files or from a database.

use std::borrow::Cow;
use std::collections::BTreeMap;

use chatalog_domain::Timestamp;

use crate::parse::document::Document;
use crate::problems::Position;
use crate::spill::{Spill, Text};

/// Entities by id. Loading a second copy overwrites the entities with the same ids.
#[derive(Default)]
pub(super) struct Stored {
    pub(super) spill: Spill,
    pub(super) session: Session,
    pub(super) messages: BTreeMap<String, Message>,
    /// The rows of `session_message` in order, with their ids and types. Their parts are inline.
    pub(super) entries: Vec<(String, String, Message)>,
    /// The rows of `session_inbox` in order, with their types.
    pub(super) inbox: Vec<(String, Entity)>,
}

#[derive(Default)]
pub(super) struct Session {
    pub(super) title: Option<String>,
    pub(super) directory: Option<String>,
    pub(super) created: Option<Timestamp>,
    pub(super) is_archived: bool,
    /// The first undone message. OpenCode deletes it and all later messages at the next prompt.
    pub(super) reverted_from: Option<String>,
}

#[derive(Default)]
pub(super) struct Message {
    pub(super) created: Option<Timestamp>,
    /// The message's own file or row. `None` if only its parts remain.
    pub(super) own: Option<Entity>,
    /// The parts by id. Ids sort in creation order. A map would take a kilobyte for each message.
    parts: Vec<(String, Entity)>,
}

/// One file or row.
pub(super) struct Entity {
    /// JSON, which may be damaged.
    pub(super) data: Text,
    pub(super) position: Position,
}

impl Entity {
    pub(super) fn new(data: Document, position: Position, spill: &Spill) -> Self {
        let data = spill.offer_text(data.into_text().into());
        Self { data, position }
    }
}

impl Message {
    pub(super) fn new(created: Option<Timestamp>, own: Entity) -> Self {
        Self {
            created,
            own: Some(own),
            parts: Vec::new(),
        }
    }

    /// Adds a part, or replaces the one with this id.
    pub(super) fn put_part(&mut self, id: String, part: Entity) {
        match self.parts.binary_search_by(|(known, _)| known.cmp(&id)) {
            Ok(at) => self.parts[at].1 = part,
            Err(at) => {
                self.parts.reserve_exact(1);
                self.parts.insert(at, (id, part));
            }
        }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Entity> {
        self.parts.iter().map(|(_, part)| part)
    }

    /// The JSON of the message's own file or row.
    pub(super) fn json(&self) -> Cow<'_, str> {
        self.own
            .as_ref()
            .map(|it| it.data.get())
            .unwrap_or_default()
    }
}
