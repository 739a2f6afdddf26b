//! The content of a record's message.

use crate::json::{Json, Object};

/// A text or a list of blocks. The list can be long, so it is split only once.
pub(super) struct Content<'a> {
    pub(super) json: Json<'a>,
    /// One for each item of the list. An item that is not an object has no members.
    pub(super) blocks: Vec<Object<'a>>,
}

impl<'a> Content<'a> {
    pub(super) fn of(record: &Object<'a>, message: &Object<'a>) -> Self {
        let json = match message.get("content") {
            content if content.is_null() => record.get("message"),
            content => content,
        };
        Self {
            json,
            blocks: json.objects().collect(),
        }
    }

    /// The last text as JSON, whether that is a string or in a block.
    pub(super) fn last_text(&self) -> Option<&'a str> {
        let texts = self.blocks.iter().map(|block| block.get("text"));
        texts
            .chain([self.json])
            .map(Json::raw)
            .rfind(|it| it.starts_with('"'))
    }
}
