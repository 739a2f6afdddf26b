//! Writing transcripts back.

use std::fs;

use serde_json::{Value, json};

use super::{execute, revive};
use crate::sandbox::{Sandbox, files, items, names, transcript};

#[test]
fn the_recordings_come_back_byte_for_byte() {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    let (mut before, shown) = (files(&sandbox.home()), sandbox.everything());
    fs::remove_dir_all(sandbox.home()).unwrap();
    for row in sandbox.rows() {
        let session = row["session"].as_str().unwrap();
        if row["provider"] == "opencode" {
            sandbox.assert_fails(&["revive", session], "chatalog handoff");
        } else {
            assert_eq!(sandbox.json(&["revive", session])["session"], session);
        }
    }
    // These files are shared by all sessions.
    before.retain(|path, _| {
        !["session_index.jsonl", "opencode.db", "projects.json"]
            .iter()
            .any(|it| path.ends_with(it))
    });
    assert_eq!(names(&sandbox.home()), before.keys().cloned().collect());
    assert!(files(&sandbox.home()) == before);

    assert_eq!(sandbox.import()[0], 0);
    let own = |all: Vec<Value>| {
        all.into_iter()
            .filter(|it| it["session"]["provider"] != "opencode")
            .collect::<Vec<_>>()
    };
    assert_eq!(own(sandbox.everything()), own(shown));
}

#[test]
fn no_file_is_overwritten() {
    let sandbox = Sandbox::new();
    let side = sandbox.write(".claude/projects/shop/a/tool-results/big.txt", "Output");
    let path = sandbox.write_session("a", &["One"]);
    sandbox.import();
    fs::write(&path, "Mine").unwrap();
    fs::remove_file(&side).unwrap();
    assert_eq!(sandbox.json(&["revive", "a"])["files"], json!([side]));
    assert_eq!(sandbox.json(&["revive", "a"])["files"], json!([]));
    assert_eq!(fs::read_to_string(path).unwrap(), "Mine");
}

#[test]
fn no_stored_name_leads_out_of_the_agents_history() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    fs::remove_dir_all(sandbox.home()).unwrap();
    let outside = sandbox.home().join("outside");
    for name in [
        "projects/../../outside",
        outside.to_str().unwrap(),
        "settings.json",
        "commands/run.md",
    ] {
        execute(
            &sandbox,
            &format!(
                "UPDATE items SET json = json_set(json, '$.versions[0].source.name', '{name}') WHERE kind = 'original'"
            ),
        );
        sandbox.assert_fails(&["revive", "a"], "the kept name");
        assert!(names(&sandbox.home()).is_empty());
    }
}

#[test]
fn resume_and_send_stop_and_name_the_command() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    fs::remove_dir_all(sandbox.home()).unwrap();
    let before = sandbox.everything();
    for args in [
        &["resume", "a"][..],
        &["resume", "a", "--print"],
        &["send", "a", "Two"],
    ] {
        sandbox.assert_fails(args, "`chatalog revive claude:/a`");
    }
    execute(&sandbox, "DELETE FROM items");
    for args in [&["resume", "a"][..], &["send", "a", "Two"]] {
        sandbox.assert_fails(args, "`chatalog handoff claude:/a");
    }
    assert_eq!(sandbox.everything(), before);
    assert!(!sandbox.home().exists());
}

#[test]
fn another_workspace_moves_the_transcript_to_where_the_agent_looks_there() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    fs::remove_dir_all(sandbox.home()).unwrap();
    let folder = sandbox.write("my.shop/cart.js", "").with_file_name("");
    let folder = folder.to_str().unwrap().trim_end_matches('/');
    let revived = sandbox.json(&["revive", "a", "--workspace", folder]);
    let project = folder.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    assert_eq!(
        items(&revived["files"]),
        [json!(
            sandbox
                .home()
                .join(format!(".claude/projects/{project}/a.jsonl"))
        )]
    );

    sandbox.import();
    assert_eq!(sandbox.json(&["resume", "a"])["folder"], folder);
    assert_eq!(sandbox.shown_row("a")["sourceMissing"], Value::Null);
    fs::remove_dir_all(sandbox.home().join(".claude")).unwrap();
    assert_eq!(revive(&sandbox, &["a"]), transcript(&["One"]));
    assert!(
        sandbox
            .home()
            .join(".claude/projects")
            .join(project)
            .exists()
    );
}

#[test]
fn the_version_with_the_most_turns_is_written_and_missing_ones_are_reported() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    let path = sandbox.write(".claude/projects/shop/a.jsonl", "Garbage\n");
    sandbox.json(&["import"]);
    fs::remove_file(&path).unwrap();
    assert_eq!(revive(&sandbox, &["a"]), transcript(&["One"]));

    sandbox.write(sandbox.data().join("config.toml"), "keep_originals = false");
    sandbox.write_session("a", &["One", "Two"]);
    sandbox.import();
    fs::remove_file(&path).unwrap();
    let problems = sandbox.json(&["revive", "a"])["problems"].to_string();
    assert!(problems.contains("lacks the last turns"), "{problems}");
}

#[test]
fn the_rollout_that_a_fork_builds_on_is_revived_unless_codex_has_it() {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    let [base, fork] = ["b43e3330", "c846f01f"].map(|id| {
        let name = names(&sandbox.home())
            .into_iter()
            .find(|it| it.to_string_lossy().contains(id));
        sandbox.home().join(name.unwrap())
    });
    fs::remove_file(&base).unwrap();
    sandbox.assert_fails(&["resume", "c846f01f"], "chatalog revive");
    assert_eq!(
        sandbox.json(&["revive", "c846f01f"])["files"],
        json!([base])
    );

    let archive = sandbox.home().join(".codex/archived_sessions");
    fs::create_dir_all(&archive).unwrap();
    fs::rename(&base, archive.join(base.file_name().unwrap())).unwrap();
    fs::remove_file(&fork).unwrap();
    assert_eq!(
        sandbox.json(&["revive", "c846f01f"])["files"],
        json!([fork])
    );
}

#[test]
fn a_workspace_must_exist_and_gets_the_turns_that_no_import_has_seen() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    sandbox.write_session("a", &["One", "Two"]);
    let file = sandbox.write("moved/cart.js", "");
    sandbox.assert_says(
        &["revive", "a", "--workspace", file.to_str().unwrap()],
        "is not a folder",
    );
    let folder = file.parent().unwrap().to_str().unwrap();
    assert_eq!(
        revive(&sandbox, &["a", "--workspace", folder]),
        transcript(&["One", "Two"])
    );
}
