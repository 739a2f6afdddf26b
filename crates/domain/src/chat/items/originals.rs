//! The copies of an agent's own files that a chat keeps in its raw log.
//!
//! A file is stored in pieces, so one that grows costs only its last piece. What arrives at once is
//! stored in larger blocks, which compress faster and better. A file's description is written after the
//! pieces, and says how many of their bytes count.

use serde::{Deserialize, Serialize};

use super::{Item, ItemKey, ItemKind, ItemValue};
use crate::json::is_default;
use crate::{NativeId, Timestamp, TurnId};

/// What an import saw of one of a conversation's files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileInfo {
    /// The path within the agent's folder, with `/` between the parts. It is not to be trusted.
    pub name: String,
    /// The number of bytes.
    pub size: u64,
    /// When the file was modified, in nanoseconds since the Unix epoch.
    pub modified: u64,
    /// Whether the agent finds the conversation by this file.
    #[serde(skip_serializing_if = "is_default")]
    pub is_main: bool,
    /// The other conversation whose file this is the start of, if the chat was forked from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<NativeId>,
}

/// Every version of one file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptFile {
    /// The end of the file's path, which stays the same when its agent moves or compresses it.
    pub role: String,
    /// The versions, with the one that was seen last at the end.
    pub versions: Vec<KeptVersion>,
    /// The start of the last turn in the agent's own file, at the last import.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "seenUntil")]
    pub seen_until: Option<Timestamp>,
}

/// The bytes that a file had until it was rewritten.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptVersion {
    /// Names the pieces. It is unique within the file.
    pub number: u32,
    /// How many bytes are kept, which is more than the source has if that was cut short.
    pub size: u64,
    /// The source, as it was last seen.
    pub source: FileInfo,
    /// The position and id of the last turn at that time, if each change rewrites the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<(usize, TurnId)>,
    /// The start of this version's last turn, if the file is a transcript of the chat's own turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl KeptFile {
    /// The size of a piece, unless it is a block or the last. It is part of the stored format.
    pub const PIECE_BYTES: u64 = 64 << 10;

    /// The size of a piece that stands for the next seven too. It starts at a multiple of its size.
    pub const BLOCK_BYTES: u64 = 8 * Self::PIECE_BYTES;

    /// The newest version that gets closest to the chat's last turn, which began at `last_start`, then the
    /// others from the newest. The newest of all may be damaged, or lack turns that a merge has brought.
    pub fn best_first(&self, last_start: Option<Timestamp>) -> impl Iterator<Item = &KeptVersion> {
        let best = self
            .versions
            .iter()
            .max_by_key(|it| it.until.min(last_start));
        best.into_iter().chain(
            self.versions
                .iter()
                .rev()
                .filter(move |it| Some(*it) != best),
        )
    }

    /// The number for another version.
    pub fn next_number(&self) -> u32 {
        self.versions
            .iter()
            .map(|it| it.number.saturating_add(1))
            .max()
            .unwrap_or(0)
    }

    /// Where the piece with this byte starts.
    pub fn piece_start(offset: u64) -> u64 {
        offset - offset % Self::PIECE_BYTES
    }

    /// The key of the piece that starts at `start`.
    pub fn piece_key(role: &str, number: u32, start: u64) -> ItemKey {
        ItemKey {
            kind: ItemKind::OriginalPiece,
            name: format!("{number}/{}/{role}", start / Self::PIECE_BYTES),
        }
    }

    /// The keys that the pieces of a version can have.
    pub fn piece_keys(&self, version: &KeptVersion) -> impl Iterator<Item = ItemKey> {
        let indexes = 0..version.size.div_ceil(Self::PIECE_BYTES);
        indexes.map(|index| Self::piece_key(&self.role, version.number, index * Self::PIECE_BYTES))
    }

    /// The items for the bytes of a version from `start` on, which must be the start of a piece.
    pub fn pieces(&self, number: u32, mut start: u64, mut bytes: &[u8]) -> Vec<Item> {
        let mut items = Vec::new();
        while !bytes.is_empty() {
            let is_block =
                start.is_multiple_of(Self::BLOCK_BYTES) && bytes.len() as u64 >= Self::BLOCK_BYTES;
            let size = if is_block {
                Self::BLOCK_BYTES
            } else {
                Self::PIECE_BYTES
            };
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(size.try_into().unwrap_or(usize::MAX)));
            items.push(Item {
                key: Self::piece_key(&self.role, number, start),
                json: "{}".to_owned(),
                contents: [Some(piece.to_vec()), None],
            });
            start += size;
        }
        items
    }
}

impl KeptVersion {
    /// Whether a file with these turns only adds to this version, although its bytes differ.
    pub fn is_continued_by(&self, size: u64, turns: &[TurnId]) -> bool {
        size >= self.size
            && self
                .last_turn
                .as_ref()
                .is_some_and(|(position, id)| turns.get(*position) == Some(id))
    }
}

impl ItemValue for KeptFile {
    const KIND: ItemKind = ItemKind::Original;

    fn name(&self) -> String {
        self.role.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_and_sizes_of_pieces_are_fixed() {
        let file = KeptFile {
            role: "s.jsonl".into(),
            ..KeptFile::default()
        };
        let bytes = vec![0; (640 << 10) + 1];
        let pieces = file.pieces(2, 448 << 10, &bytes).into_iter();
        let pieces: Vec<_> = pieces
            .map(|it| format!("{} {}", it.key.name, it.contents[0].as_ref().unwrap().len()))
            .collect();
        assert_eq!(
            pieces,
            [
                "2/7/s.jsonl 65536",
                "2/8/s.jsonl 524288",
                "2/16/s.jsonl 65536",
                "2/17/s.jsonl 1"
            ]
        );
    }
}
