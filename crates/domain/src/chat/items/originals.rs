//! The copies of an agent's own files that a chat keeps in its raw log.
//!
//! A file is stored in pieces of a fixed size, so one that grows costs only its last piece. Its
//! description is written after the pieces, and says how many of their bytes count.

use std::ops::Range;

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
    /// The size of every piece but the last. It is part of the stored format.
    ///
    /// Agents repeat themselves, so pieces of 64 KiB would take half as much room again.
    pub const PIECE_BYTES: u64 = 512 << 10;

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

    /// The keys of the pieces that hold these bytes of a version.
    pub fn piece_keys(role: &str, number: u32, bytes: Range<u64>) -> impl Iterator<Item = ItemKey> {
        let indexes = bytes.start / Self::PIECE_BYTES..bytes.end.div_ceil(Self::PIECE_BYTES);
        indexes.map(move |index| ItemKey {
            kind: ItemKind::OriginalPiece,
            name: format!("{number}/{index}/{role}"),
        })
    }

    /// The items for the bytes of a version from `start` on, which must be the start of a piece.
    pub fn pieces(&self, number: u32, start: u64, bytes: &[u8]) -> impl Iterator<Item = Item> {
        let keys = Self::piece_keys(&self.role, number, start..start + bytes.len() as u64);
        let pieces = bytes.chunks(usize::try_from(Self::PIECE_BYTES).unwrap_or(usize::MAX));
        keys.zip(pieces).map(|(key, piece)| Item {
            key,
            json: "{}".to_owned(),
            contents: [Some(piece.to_vec()), None],
        })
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
        let bytes = vec![0; (512 << 10) + 1];
        let pieces = file.pieces(2, 512 << 10, &bytes);
        let pieces: Vec<_> = pieces
            .map(|it| (it.key.name, it.contents[0].as_ref().unwrap().len()))
            .collect();
        assert_eq!(
            pieces,
            [("2/1/s.jsonl".into(), 512 << 10), ("2/2/s.jsonl".into(), 1)]
        );
    }
}
