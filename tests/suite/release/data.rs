//! The data directories that releases wrote.

use std::fs;
use std::path::Path;

use chatalog::{ChatKind, Chatalog, Error, ListQuery, NewChat, SearchQuery, Turn, TurnId};
use serde_json::Value;

use super::{contents, releases, with_data_of};
use crate::sandbox::{Sandbox, files, fixtures, items};

/// A recording that each release's directory has imported, and then deleted.
pub(super) const DELETED: &str = "copilotcli:/9c2fdd4b-593a-4e7d-8148-0c76dd849430";

/// Writes a release's `data/` and `expected.json`.
#[cfg(feature = "legacy")]
pub(super) fn freeze(release: &Path) {
    let sandbox = Sandbox::new();
    contents::block_on(super::sample::write(&sandbox)).unwrap();
    super::sample::assert_complete(&sandbox);

    let mut files = files(&sandbox.data());
    // Locks are empty, and made when they are needed.
    files.retain(|_, content| !content.is_empty());
    let scratch = sandbox.data().parent().unwrap().display().to_string();
    for (path, content) in &files {
        let name = path.display().to_string();
        assert!(!name.ends_with("-wal"), "{name} is still open");
        let content = String::from_utf8_lossy(content);
        assert!(!content.contains(&scratch), "{name} names a local path");
    }
    super::write_all(&release.join("data"), files);
    let expected = contents::of(&with_data_of(release));
    fs::write(release.join("expected.json"), format!("{expected:#}\n")).unwrap();
}

/// The sandbox's data has all that the release's had, and nothing is wrong with it.
pub(crate) fn assert_whole(sandbox: &Sandbox, release: &Path) {
    let expected = fs::read(release.join("expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    let losses = contents::losses(&expected, &contents::of(sandbox), "");
    assert!(losses.is_empty(), "{}: {losses:#?}", release.display());

    contents::block_on(async {
        let store = Chatalog::open(sandbox.data()).await.unwrap();
        let deleted = store.session(&DELETED.parse().unwrap()).row().await;
        assert!(matches!(deleted, Err(Error::SessionDeleted { .. })));
        assert_eq!(store.doctor().await.unwrap().findings, []);
    });
}

#[test]
fn each_reads_as_it_did_when_it_was_written() {
    for release in releases() {
        assert_whole(&with_data_of(&release), &release);
    }
}

#[test]
fn each_is_rebuilt_whole_without_its_catalog_and_index() {
    for release in releases() {
        let sandbox = with_data_of(&release);
        for name in ["agent-host.db", "search.db"] {
            fs::remove_file(sandbox.data().join(name)).unwrap();
        }
        sandbox.ok(&["rebuild"]);
        assert_whole(&sandbox, &release);
    }
}

#[test]
fn each_is_merged_into_a_sound_store() {
    for release in releases() {
        let (theirs, ours) = (with_data_of(&release), Sandbox::new());
        ours.ok(&["merge", theirs.data().to_str().unwrap()]);
        assert_eq!(ours.rows().len(), theirs.rows().len());
        ours.assert_healthy();
    }
}

#[tokio::test]
async fn each_takes_writes_in_every_chat() -> chatalog::Result<()> {
    for release in releases() {
        let sandbox = with_data_of(&release);
        let store = Chatalog::open(sandbox.data()).await?;
        let all = ListQuery::new().include_archived().all();
        let rows = store.list(all).await?.sessions;
        for row in &rows {
            let session = store.session(&row.session);
            session.rename("Renamed").await?;
            session.add_chat(NewChat::new()).await?;
            for info in session.chats().await? {
                let chat = session.chat(info.id);
                if info.kind != ChatKind::Subagent {
                    let turn = Turn::exchange(TurnId::new("later"), "Afterwards", "Done.");
                    chat.append_turn(turn).await?;
                }
                chat.rename("Renamed too").await?;
            }
        }
        let found = store.search(SearchQuery::new("afterwards renamed")).await?;
        assert_eq!(found.sessions.len(), rows.len());

        let written = contents::in_library(&store).await?;
        assert!(store.rebuild().await?.problems.is_empty());
        assert_eq!(contents::in_library(&store).await?, written);
        assert_eq!(store.doctor().await?.findings, []);
    }
    Ok(())
}

#[test]
fn importing_the_same_transcripts_again_doubles_and_revives_nothing() {
    let turn_ids = |shown: Value| -> Vec<Value> {
        let turns = |chat: &Value| items(&chat["turns"]).to_vec();
        let turns = items(&shown["chats"]).iter().flat_map(turns);
        turns.map(|turn| turn["id"].clone()).collect()
    };
    for release in releases() {
        let sandbox = with_data_of(&release);
        let before = sandbox.everything();
        super::write_all(&sandbox.home(), files(&fixtures().join("home")));
        sandbox.import();
        for shown in before {
            let now = sandbox.json(&["show", shown["session"]["session"].as_str().unwrap()]);
            assert_eq!(turn_ids(now), turn_ids(shown));
        }
        assert!(sandbox.rows().iter().all(|row| row["session"] != DELETED));
        sandbox.assert_healthy();
    }
}
