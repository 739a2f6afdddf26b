//! Another machine's data directory, through a merge and a revival of what it brings.

use std::collections::BTreeSet;

use chatalog::{ImportOptions, MergeOptions, ReviveOptions};

use super::mutator::{Mutator, vocabulary};
use super::rows::{Columns, damage_rows};
use super::transcripts::read_all;
use super::{Case, assert_same};
use crate::effort::seeds;
use crate::release::write_all;
use crate::safety::open;
use crate::sandbox::{Sandbox, files, names, transcript};

const COLUMNS: Columns = &[("records", &["json"]), ("items", &["name", "json", "json"])];

#[tokio::test]
async fn damage_there_does_none_here() {
    let words = vocabulary(&["domain/src/chat"]);
    let source = Sandbox::new();
    for id in ["both", "theirs"] {
        source.write_session(id, &["One", "Two"]);
        let subagent = format!(".claude/projects/shop/{id}/subagents/agent-{id}.jsonl");
        source.write(subagent, transcript(&["Help"]));
    }
    source.all_ok(&["import", "chat fork theirs", "tag add both bug"]);
    let sound = files(&source.data());

    for seed in seeds(4) {
        let (_case, mut mutator) = (Case(seed), Mutator::new(seed, &words));
        let (ours, theirs) = (Sandbox::new(), Sandbox::new());
        write_all(&theirs.data(), sound.clone());
        // The names of the databases differ from run to run, and their order must not.
        let mut databases = theirs.databases();
        databases.sort_by_key(|it| {
            (
                names(it.parent().unwrap()).len(),
                it.file_name().map(ToOwned::to_owned),
            )
        });
        for _ in 0..2 {
            let database = mutator.pick(&databases);
            damage_rows(database, COLUMNS, 3, &mut mutator);
        }
        let own = ours.write_session("both", &["One"]);
        let store = open(&ours).await;
        store.import(ImportOptions::new()).await.unwrap();
        let before = read_all(&store).await.remove(0);

        store
            .merge(theirs.data(), MergeOptions::new())
            .await
            .unwrap();
        let merged = read_all(&store).await;
        assert_same(&merged[0].chats[0].turns[0], &before.chats[0].turns[0]);
        assert_eq!(store.doctor().await.unwrap().findings, []);

        for conversation in merged {
            let chat = store.chat(&conversation.session.open_link);
            // A refusal is fine. What counts is where files are written.
            drop(chat.revive(ReviveOptions::new()).await);
        }
        let mut written = names(ours.root());
        written.retain(|it| !it.starts_with("data") && !it.starts_with("home/.claude/projects"));
        assert_eq!(written, BTreeSet::new());
        assert_eq!(std::fs::read_to_string(own).unwrap(), transcript(&["One"]));
    }
}
