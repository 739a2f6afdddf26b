//! Merging one data directory into another.

use std::fs;

use serde_json::{Value, json};

use super::{execute, prompts, revive};
use crate::sandbox::{Sandbox, files, items, transcript};

fn report(into: &Sandbox, from: &Sandbox) -> Value {
    into.json(&["merge", from.data().to_str().unwrap()])
}

/// Returns the numbers added, updated and unchanged.
fn merge(into: &Sandbox, from: &Sandbox) -> [u64; 3] {
    let report = report(into, from);
    assert_eq!(report["problems"], json!([]));
    ["added", "updated", "unchanged"].map(|count| report[count].as_u64().unwrap())
}

/// Two machines that both have the session `a` with one turn.
fn pair() -> [Sandbox; 2] {
    let (ours, theirs) = (Sandbox::new(), Sandbox::with_imported("a", &["One"]));
    assert_eq!(merge(&ours, &theirs), [1, 0, 0]);
    [ours, theirs]
}

fn go_on(sandbox: &Sandbox, prompt: &str) {
    let text = transcript(&["One", prompt]).replace("-1\"", &format!("-{prompt}\""));
    sandbox.write(".claude/projects/shop/a.jsonl", text);
    sandbox.import();
}

#[test]
fn everything_arrives_once_and_the_source_is_only_read() {
    let (ours, theirs) = (Sandbox::new(), Sandbox::with_recordings());
    theirs.write(theirs.data().join("config.toml"), "machine = 'laptop'");
    theirs.write_session("a", &["Marmalade"]);
    theirs.all_ok(&[
        "import",
        "rename a Mine",
        "archive a",
        "meta set a myHost.colour red",
        "chat fork a",
        "create --id own --no-workspace",
    ]);
    let mut expected = theirs.everything();
    let source = files(&theirs.data());

    assert_eq!(merge(&ours, &theirs), [28, 0, 0]);
    assert_eq!(merge(&ours, &theirs), [0, 0, 28]);
    assert!(files(&theirs.data()) == source);
    for shown in expected
        .iter_mut()
        .filter(|it| it["session"]["provider"] != "local")
    {
        shown["session"]["sourceMissing"] = json!(true);
    }
    assert_eq!(ours.everything(), expected);
    assert_eq!(ours.shown_row("a")["machine"], "laptop");
    assert_eq!(
        items(&ours.json(&["search", "marmalade"])["sessions"]).len(),
        1
    );
    assert_eq!(revive(&ours, &["a"]), transcript(&["Marmalade"]));
    assert_eq!(merge(&theirs, &ours), [0, 0, 28]);
    ours.assert_healthy();
}

#[test]
fn later_turns_chats_and_edits_follow_and_ours_wins_a_conflict() {
    let [ours, theirs] = pair();
    theirs.write_session("a", &["One", "Two"]);
    theirs.write_subagent("a");
    theirs.all_ok(&["import", "rename a Theirs", "archive a"]);
    ours.ok(&["rename", "a", "Ours"]);
    assert_eq!(merge(&ours, &theirs), [0, 1, 0]);
    assert_eq!(prompts(&ours, "a"), ["One Two", "Task"]);
    assert_eq!(
        (
            &ours.shown_row("a")["title"],
            ours.json(&["list"])["sessions"].take()
        ),
        (&json!("Ours"), json!([]))
    );
    assert_eq!(revive(&ours, &["a"]), transcript(&["One", "Two"]));

    ours.ok(&["unarchive", "a"]);
    assert_eq!(merge(&ours, &theirs), [0, 0, 1]);
    ours.assert_healthy();
}

#[test]
fn both_sides_of_a_diverged_conversation_are_kept_in_both_stores() {
    let [ours, theirs] = pair();
    go_on(&ours, "Left");
    go_on(&theirs, "Right");
    assert_eq!(
        [merge(&ours, &theirs), merge(&theirs, &ours)],
        [[0, 1, 0]; 2]
    );
    assert_eq!(
        [merge(&ours, &theirs), merge(&theirs, &ours)],
        [[0, 0, 1]; 2]
    );
    assert_eq!(prompts(&ours, "a"), ["One Left", "One Right"]);
    assert_eq!(prompts(&theirs, "a"), ["One Right", "One Left"]);
    for (earlier, side) in [("0", "Left"), ("1", "Right")] {
        fs::remove_dir_all(ours.home()).unwrap();
        assert!(revive(&ours, &["a", "--earlier", earlier]).contains(side));
    }
}

#[test]
fn what_was_deleted_on_either_side_does_not_arrive() {
    let [ours, theirs] = pair();
    for id in ["b", "c"] {
        theirs.write_session(id, &["One"]);
    }
    theirs.write_subagent("c");
    theirs.all_ok(&["import", "delete b --yes"]);
    ours.ok(&["delete", "a", "--yes"]);
    assert_eq!(merge(&ours, &theirs), [1, 0, 0]);

    ours.all_ok(&["chat remove c --chat subagent/x --yes"]);
    theirs.all_ok(&["rename c Changed"]);
    assert_eq!(report(&ours, &theirs)["skipped"], 1);
    assert_eq!(
        (ours.rows().len(), prompts(&ours, "c")),
        (1, vec!["One".to_owned()])
    );
}

#[test]
fn damage_in_the_source_is_reported_and_the_rest_arrives() {
    let (ours, theirs) = (Sandbox::new(), Sandbox::with_imported("garbage", &["One"]));
    fs::write(&theirs.databases()[0], "garbage ".repeat(999)).unwrap();
    let damaged = theirs.databases();
    theirs.write_session("good", &["One"]);
    theirs.json(&["import"]);
    let merged = report(&ours, &theirs);
    assert_eq!(
        (&merged["added"], &merged["problems"][0]["session"]),
        (&json!(1), &json!("claude:/garbage"))
    );

    fs::remove_file(&damaged[0]).unwrap();
    fs::write(theirs.catalog(), "garbage ".repeat(999)).unwrap();
    execute(
        &theirs,
        "UPDATE items SET content = x'00' WHERE kind = 'originalPiece'",
    );
    let third = Sandbox::new();
    let merged = report(&third, &theirs);
    assert_eq!(
        (&merged["added"], items(&merged["problems"]).len()),
        (&json!(1), 2),
        "{merged}"
    );
    assert_eq!(prompts(&third, "good"), ["One"]);
    third.assert_healthy();
}

#[test]
fn a_backup_can_be_merged_and_other_folders_are_refused() {
    let (ours, theirs) = (Sandbox::new(), Sandbox::with_imported("a", &["One"]));
    let [backup, own, home] = [theirs.root().join("copy"), ours.data(), theirs.home()]
        .map(|it| it.to_str().unwrap().to_owned());
    theirs.ok(&["backup", &backup]);
    assert_eq!(ours.json(&["merge", &backup])["added"], 1);
    theirs.ok(&["backup", &backup]);
    ours.assert_fails(&["merge", &own], "this data directory");
    ours.assert_fails(&["merge", &home], "neither a data directory nor a backup");
}

#[test]
fn a_value_that_changed_after_a_merge_travels_back() {
    let [b, a] = pair();
    let state = |it: &Sandbox| ["title", "status"].map(|name| it.shown_row("a")[name].take());
    a.all_ok(&["rename a First", "archive a"]);
    merge(&b, &a);
    b.all_ok(&["rename a Second", "unarchive a"]);
    merge(&a, &b);
    assert_eq!(state(&a), ["Second", "idle"]);

    for (from, to, command) in [
        (&b, &a, "archive"),
        (&b, &a, "unarchive"),
        (&a, &b, "archive"),
    ] {
        from.ok(&[command, "a"]);
        let expected = state(from);
        merge(to, from);
        if command == "archive" {
            merge(from, to);
        }
        assert_eq!([state(from), state(to)], [expected.clone(), expected]);
    }
}

#[test]
fn a_transcript_that_lacks_merged_turns_is_named_and_never_revived() {
    let [ours, theirs] = pair();
    let path = ours.write_session("a", &["One"]);
    ours.import();
    go_on(&theirs, "Two");
    merge(&ours, &theirs);
    for line in ["", "{\"type\":\"last-prompt\"}\n"] {
        fs::write(&path, transcript(&["One"]) + line).unwrap();
        ours.import();
        let resumed = ours.command(&["resume", "a", "--print"]).output().unwrap();
        assert!(String::from_utf8_lossy(&resumed.stderr).contains("lacks the latest turns"));
        assert_eq!(
            ours.json(&["revive", "a"])["problems"][0]["path"],
            json!(path)
        );
    }
    fs::remove_file(path).unwrap();
    assert!(revive(&ours, &["a"]).contains("Two"));
}

#[test]
fn a_merged_side_keeps_its_title_as_it_goes_on() {
    let [ours, theirs] = pair();
    go_on(&ours, "Ours");
    go_on(&theirs, "Theirs");
    merge(&ours, &theirs);
    let text = transcript(&["One", "Theirs", "More"]).replace("-1\"", "-Theirs\"");
    theirs.write(".claude/projects/shop/a.jsonl", text);
    theirs.import();
    merge(&ours, &theirs);
    assert_eq!(prompts(&ours, "a"), ["One Ours", "One Theirs More"]);
    assert_eq!(ours.shown_row("a")["chats"][1]["title"], "Merged: One");
}
