//! Items: the data stored with a chat besides its turns. Only the change totals reach the catalog.

mod edits;
mod flags;
mod log;
mod notes;
mod originals;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use edits::{ChangedFile, Changeset, FileEdit, FileEditSummary};
pub use flags::ChatFlags;
pub use log::{LogBatch, LogRecord};
pub use notes::{Annotation, AttachmentInfo, ReviewedFile};
pub use originals::{FileInfo, KeptFile, KeptVersion};

use crate::{InvalidValue, Message, ensure, limits};

/// The kinds of item in a chat's database.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "each is named after its type")]
pub enum ItemKind {
    Draft,
    Attachment,
    Annotation,
    ReviewedFile,
    FileEdit,
    Changeset,
    ProfileLink,
    QueuedMessage,
    Journal,
    Log,
    Flags,
    Original,
    OriginalPiece,
    MergedValues,
}

impl ItemKind {
    /// The kinds that a copy of a chat takes along. Originals are copied by rules of their own.
    pub const CONTENT: [Self; 8] = [
        Self::Draft,
        Self::Attachment,
        Self::Annotation,
        Self::ReviewedFile,
        Self::FileEdit,
        Self::Changeset,
        Self::Log,
        Self::Flags,
    ];

    /// Whether the kind belongs to the raw log, whose content a store compresses.
    pub fn is_raw(self) -> bool {
        matches!(self, Self::Log | Self::OriginalPiece)
    }
}

/// Identifies an item within its chat.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ItemKey {
    /// The item's kind.
    pub kind: ItemKind,
    /// Unique within the kind.
    pub name: String,
}

/// An item in stored form: a small JSON description, and up to two large binary contents.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    /// The item's kind and name.
    pub key: ItemKey,
    /// The description, as JSON. Listing items reads only this field.
    pub json: String,
    /// An attachment's bytes, or a file before and after an edit.
    pub contents: [Option<Vec<u8>>; 2],
}

/// A type that is stored as the description of an item.
#[doc(hidden)]
pub trait ItemValue: Serialize + DeserializeOwned {
    /// The kind of item that this type describes.
    const KIND: ItemKind;

    /// The item's name within that kind.
    fn name(&self) -> String;

    /// The key of the item with this name.
    fn key(name: &str) -> ItemKey {
        ItemKey {
            kind: Self::KIND,
            name: name.to_owned(),
        }
    }

    /// Encodes the item, if it is within the limits.
    fn to_item(&self, contents: [Option<Vec<u8>>; 2]) -> Result<Item, InvalidValue> {
        let name = self.name();
        let json = serde_json::to_string(self).map_err(InvalidValue::of)?;
        let has_name = (1..=2 * limits::URI_CHARS).contains(&(name.len() as u64));
        ensure(has_name, "an id or path has 1 to 8,192 bytes")?;
        let mut sizes = contents.iter().flatten().map(Vec::len).chain([json.len()]);
        let fits = sizes.all(|size| size <= limits::RECORD_BYTES);
        ensure(
            fits,
            "an attachment, file, note or addition to a log has at most 64 MiB",
        )?;
        Ok(Item {
            key: Self::key(&name),
            json,
            contents,
        })
    }

    /// Decodes a description. Returns `None` if the JSON is damaged.
    fn from_json(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }
}

impl ItemKey {
    /// The key of a chat's only draft.
    pub fn draft() -> Self {
        Message::key("draft")
    }
}

impl ItemValue for Message {
    const KIND: ItemKind = ItemKind::Draft;

    fn name(&self) -> String {
        ItemKey::draft().name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encoding_an_item_checks_its_limits() {
        let file = |path: &str| ReviewedFile::new(path, "v1");
        let largest = vec![0; limits::RECORD_BYTES];
        let item = file("a").to_item([Some(largest), None]).unwrap();
        assert_eq!(ReviewedFile::from_json(&item.json), Some(file("a")));

        let oversized = vec![0; limits::RECORD_BYTES + 1];
        assert!(file("a").to_item([None, Some(oversized)]).is_err());
        assert!(file("").to_item([None, None]).is_err());
    }
}
