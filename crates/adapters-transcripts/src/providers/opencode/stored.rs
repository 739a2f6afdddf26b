//! A conversation's entities, wherever they were kept.

use std::collections::BTreeMap;

use chatalog_domain::Timestamp;

use crate::json::Object;
use crate::parse::document::Document;
use crate::problems::Position;

/// Entities by id. Loading a second copy replaces those that it has.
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
    /// The first message that is undone. It is deleted, with all after it, at the next prompt.
    pub(super) reverted_from: Option<String>,
}

#[derive(Default)]
pub(super) struct Message {
    pub(super) created: Option<Timestamp>,
    /// `None` if only its parts are left.
    pub(super) own: Option<Entity>,
    /// By id, which is their order.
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
