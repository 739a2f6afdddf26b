//! Keeping and copying files, on the store in memory.

use std::sync::Arc;

use chatalog_domain::{FileInfo, ItemKind, KeptFile, StorageId, TurnId};
use chatalog_ports::testing::{self, MemoryStore};
use chatalog_ports::{ChatEdit, Growth, Original};

use super::{Keeper, Kept, ReadTurns};
use crate::chats::writer::ChatWriter;

fn new_chat() -> Kept {
    let store = MemoryStore::with(&[testing::record("claude:/a", "")]);
    Kept::new(&store.storage().chats, &StorageId::new("a"))
}

/// Each letter stands for two thirds of a piece.
fn bytes(letters: &str) -> Vec<u8> {
    let length = usize::try_from(KeptFile::PIECE_BYTES * 2 / 3).unwrap();
    letters.bytes().flat_map(|it| vec![it; length]).collect()
}

fn file(letters: &str, modified: u64, growth: Growth) -> Original {
    let content = bytes(letters);
    let info = FileInfo {
        name: "p/a".into(),
        size: content.len() as u64,
        modified,
        is_main: true,
        owner: None,
    };
    Original {
        role: "a".into(),
        info,
        growth,
        content: Arc::new(content),
    }
}

/// Returns the number of problems.
async fn keep(kept: &Kept, file: Original, turns: &str) -> usize {
    let turns: Vec<_> = turns
        .chars()
        .map(|it| TurnId::new(it.to_string()))
        .collect();
    let turns = ReadTurns {
        ids: turns,
        last_start: None,
    };
    let mut writer = ChatWriter::stored(&*kept.chats, &kept.storage);
    let problems = Keeper::new(&mut writer, Some(kept.clone()))
        .keep(&[file], &turns)
        .await
        .unwrap();
    writer.flush().await.unwrap();
    problems.len()
}

async fn chat_with(states: &str, first_time: u64) -> Kept {
    let kept = new_chat();
    for (letters, time) in states.split(' ').zip(first_time..) {
        assert_eq!(
            keep(&kept, file(letters, time, Growth::Appends), "").await,
            0
        );
    }
    kept
}

async fn versions(kept: &Kept) -> String {
    let (file, mut all) = (kept.file("a").await.unwrap().unwrap(), Vec::new());
    for version in &file.versions {
        let content = kept
            .original(&file, version)
            .content
            .read(0..version.size)
            .await
            .unwrap();
        let letters: String = content
            .iter()
            .step_by(bytes("a").len())
            .map(|it| char::from(*it))
            .collect();
        assert!(content == bytes(&letters));
        all.push(letters);
    }
    all.join(" ")
}

#[tokio::test]
async fn only_other_bytes_make_another_version() {
    for (states, expected) in [
        ("a ab abcd", "abcd"),
        ("abc a  abc", "abc"),
        ("abc ax axy", "abc axy"),
        ("abc a ax", "abc ax"),
        (" a", "a"),
    ] {
        assert_eq!(
            versions(&chat_with(states, 0).await).await,
            expected,
            "{states}"
        );
    }
}

#[tokio::test]
async fn a_document_replaces_its_earlier_version_only_if_it_continues_it() {
    for (letters, turns, expected, pieces) in [
        ("xyz", "123", "xyz", 2),
        ("xyz", "13", "ab xyz", 4),
        ("x", "123", "ab x", 3),
    ] {
        let kept = new_chat();
        keep(&kept, file("ab", 0, Growth::Rewrites), "12").await;
        keep(&kept, file(letters, 1, Growth::Rewrites), turns).await;
        let stored = kept
            .chats
            .items(&kept.storage, ItemKind::OriginalPiece)
            .await
            .unwrap();
        assert_eq!((&*versions(&kept).await, stored.len()), (expected, pieces));
    }
}

#[tokio::test]
async fn a_file_that_ends_while_it_is_read_is_a_problem_and_changes_nothing() {
    let kept = chat_with("ab", 0).await;
    let cut = Original {
        content: Arc::new(bytes("abc")),
        ..file("abcd", 1, Growth::HasAppended)
    };
    assert_eq!(
        (keep(&kept, cut, "").await, &*versions(&kept).await),
        (1, "ab")
    );
}

#[tokio::test]
async fn a_source_is_kept_anew_if_its_copy_is_damaged() {
    let kept = chat_with("ab", 0).await;
    let first = KeptFile::piece_key("a", 0, 0);
    kept.chats
        .write(&kept.storage, None, ChatEdit::remove(first))
        .await
        .unwrap();
    keep(&kept, file("abc", 1, Growth::Appends), "").await;
    let latest = kept.latest().await.unwrap().remove(0);
    assert!(latest.content.read(0..latest.info.size).await.unwrap() == bytes("abc"));
}

#[tokio::test]
async fn a_copy_adds_what_is_lacking_once() {
    for (ours, theirs, may_replace, expected) in [
        ("a", "abc", false, "abc"),
        ("abc", "a", true, "abc"),
        ("ab", "ax", false, "ax ab"),
        ("ab", "abc x", true, "abc x"),
    ] {
        let (kept, from) = (chat_with(ours, 0).await, chat_with(theirs, 10).await);
        for may_change in [ours != expected, false] {
            let mut writer = ChatWriter::stored(&*kept.chats, &kept.storage);
            let copied = Keeper::new(&mut writer, Some(kept.clone()))
                .copy(&from, may_replace)
                .await
                .unwrap();
            writer.flush().await.unwrap();
            assert_eq!(
                (copied.is_changed, &*versions(&kept).await),
                (may_change, expected),
                "{ours} / {theirs}"
            );
        }
    }
}

#[tokio::test]
async fn any_range_is_read_from_blocks_and_pieces() {
    // Twelve letters are a block. The second block arrives in parts, and the third at once.
    let letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKL";
    let kept = chat_with(&[&letters[..13], &letters[..24], letters].join(" "), 1).await;
    let file = kept.file("a").await.unwrap().unwrap();
    let pieces = kept
        .chats
        .items(&kept.storage, ItemKind::OriginalPiece)
        .await;
    assert_eq!(
        (file.versions.len(), pieces.unwrap().len()),
        (1, 1 + 8 + 1 + 2)
    );

    let (content, whole) = (
        kept.original(&file, &file.versions[0]).content,
        bytes(letters),
    );
    let places = [
        0,
        1,
        65_536,
        524_287,
        524_288,
        700_000,
        1 << 20,
        1_200_000,
        whole.len(),
    ];
    for (at, start) in places.into_iter().enumerate() {
        for end in places.into_iter().skip(at) {
            let read = content.read(start as u64..end as u64).await.unwrap();
            assert!(read == whole[start..end], "{start}..{end}");
        }
    }
}
