//! A conversation's raw entities, whether loaded from files or from a database.

use std::collections::BTreeMap;

use chatalog_domain::Timestamp;

use crate::json::Object;
use crate::parse::document::Document;
use crate::problems::Position;

/// Entities by id. Loading a second copy overwrites the entities with the same ids.
#[derive(Default)]
pub(super) struct Stored {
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
    /// The first undone message. `OpenCode` deletes it and all later messages at the next prompt.
    pub(super) reverted_from: Option<String>,
}

#[derive(Default)]
pub(super) struct Message {
    pub(super) created: Option<Timestamp>,
    /// The message's own file or row. `None` if only its parts remain.
    pub(super) own: Option<Entity>,
    /// The parts by id. Ids sort in creation order.
    pub(super) parts: BTreeMap<String, Entity>,
}

/// One file or row.
pub(super) struct Entity {
    pub(super) data: Document,
    pub(super) position: Position,
}

impl Message {
    pub(super) fn fields(&self) -> Object<'_> {
        let own = self.own.as_ref().map(|it| it.data.fields());
        own.unwrap_or_default()
    }
}
