//! Losing, damaging and copying the files of a data directory.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, files, items, names, transcript};

/// The recordings, with something of everything that a person can change.
fn lived_in() -> Sandbox {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    sandbox.all_ok(&[
        "rename 614cea11 Mine",
        "archive dd9a8e17",
        "mark-unread 64d7054b",
        "create --id own --title Own",
        "meta set own myHost.colour teal",
        "chat add 614cea11 --title Empty",
        "chat fork 614cea11 --at 2 --title Fork",
        "chat remove 8c16ff25 --chat 5280063a",
        "delete 9ca11848 dec04840 --yes",
    ]);
    let fork = sandbox.json(&["chat", "list", "614cea11"])["chats"][2]["openLink"].clone();
    sandbox.ok(&["chat", "move", fork.as_str().unwrap(), "1"]);
    sandbox
}

fn catalog(sandbox: &Sandbox) -> PathBuf {
    sandbox.data().join("agent-host.db")
}

fn kinds(sandbox: &Sandbox, args: &[&str]) -> (Option<i32>, Vec<String>) {
    let output = sandbox.run(&[&["doctor", "--json"], args].concat());
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let kinds = items(&report["findings"])
        .iter()
        .map(|it| it["kind"].as_str().unwrap().to_owned());
    (output.status.code(), kinds.collect())
}

/// The doctor finds exactly these things, repairs them when asked, and then finds nothing.
fn assert_cured(sandbox: &Sandbox, expected: &[&str]) {
    let expected: Vec<_> = expected.iter().map(ToString::to_string).collect();
    assert_eq!(kinds(sandbox, &[]), (Some(1), expected));
    assert_eq!(kinds(sandbox, &["--repair"]).0, Some(0));
    sandbox.assert_healthy();
}

fn run_sql(path: &Path, sql: &str) {
    rusqlite::Connection::open(path)
        .unwrap()
        .execute_batch(sql)
        .unwrap();
}

#[test]
fn a_lost_catalog_is_noticed_and_rebuilt_with_its_deletions() {
    let sandbox = lived_in();
    let before = sandbox.everything();
    let losses: [fn(&Path); 4] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::write(path, "").unwrap(),
        |path| fs::write(path, "garbage ".repeat(999)).unwrap(),
        |path| fs::write(path, &fs::read(path).unwrap()[..8192]).unwrap(),
    ];
    for lose in losses {
        lose(&catalog(&sandbox));
        for args in [&["list"][..], &["import"], &["create"]] {
            sandbox.assert_fails(args, "rebuild");
        }
        assert_eq!(sandbox.json(&["rebuild"])["recovered"], before.len());
        assert_eq!(sandbox.import()[..2], [0, 0]);
        assert_eq!(sandbox.everything(), before);
    }
    assert_eq!(
        sandbox.json(&["meta", "get", "own", "myHost.colour"])["value"],
        "teal"
    );
    sandbox.assert_healthy();
}

#[test]
fn a_backup_is_a_data_directory_of_its_own() {
    let (sandbox, elsewhere) = (lived_in(), Sandbox::with_recordings());
    let (target, settings) = (elsewhere.data(), "default_provider = 'codex'");
    fs::write(sandbox.data().join("config.toml"), settings).unwrap();
    sandbox.ok(&["backup", target.to_str().unwrap()]);
    assert_eq!(
        fs::read_to_string(target.join("config.toml")).unwrap(),
        settings
    );
    assert_eq!(elsewhere.everything(), sandbox.everything());
    assert_eq!(elsewhere.import()[..2], [0, 0]);
    elsewhere.assert_healthy();
    assert_eq!(
        elsewhere.json(&["search", "Mine"]),
        sandbox.json(&["search", "Mine"])
    );
}

#[test]
fn a_second_backup_copies_only_what_changed() {
    let (sandbox, elsewhere) = (lived_in(), Sandbox::new());
    let backup = || {
        let report = sandbox.json(&["backup", elsewhere.data().to_str().unwrap()]);
        assert_eq!(elsewhere.everything(), sandbox.everything());
        report["sessions"].as_u64().unwrap() - report["unchanged"].as_u64().unwrap()
    };
    let times = || {
        elsewhere
            .databases()
            .iter()
            .map(|it| fs::metadata(it).unwrap().modified().unwrap())
            .collect::<Vec<_>>()
    };
    assert!(backup() > 5);
    let before = times();
    assert_eq!((backup(), times()), (0, before));

    sandbox.all_ok(&[
        "rename 614cea11 Later",
        "create --id new",
        "delete own --yes",
    ]);
    assert_eq!(backup(), 2);
    assert_eq!(elsewhere.databases().len(), sandbox.databases().len());
    assert!(!elsewhere.data().join("damaged").exists());
    elsewhere.assert_healthy();
}

#[test]
fn a_backup_never_replaces_what_has_no_other_copy() {
    let [sandbox, stranger, elsewhere] = [(); 3].map(|()| Sandbox::new());
    let (target, foreign) = (elsewhere.data(), stranger.data());
    let backup = ["backup", target.to_str().unwrap()];
    sandbox.ok(&["create", "--id", "a"]);
    stranger.ok(&["create", "--id", "b"]);
    sandbox.ok(&backup);
    stranger.assert_fails(&backup, "not empty");
    sandbox.assert_fails(&["backup", foreign.to_str().unwrap()], "not empty");

    fs::write(&sandbox.databases()[0], "Damaged").unwrap();
    assert_eq!(sandbox.failure(&backup).0, Some(1));
    elsewhere.ok(&["show", "a"]);
    sandbox.ok(&["doctor", "--repair"]);
    sandbox.assert_fails(&backup, "the data directory has lost");

    elsewhere.ok(&["rename", "a", "Only here"]);
    sandbox.assert_fails(&backup, "not empty");
    assert_eq!(elsewhere.rows()[0]["title"], "Only here");
}

#[test]
fn the_doctor_compares_every_cached_row_with_a_fresh_one() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    let rows = sandbox.rows();
    for (sql, expected) in [
        (
            "payload = replace(payload, 'One', 'Two')",
            &["hashMismatch", "payloadDiffers"][..],
        ),
        ("payload_hash = 'wrong'", &["hashMismatch"]),
        ("payload = NULL", &["payloadInvalid"]),
        ("archived = 1", &["indexDiffers"]),
    ] {
        run_sql(&catalog(&sandbox), &format!("UPDATE sessions_v2 SET {sql}"));
        assert_cured(&sandbox, expected);
        assert_eq!(sandbox.rows(), rows);
    }
}

#[test]
fn a_damaged_database_is_set_aside_and_its_session_comes_back() {
    let sandbox = Sandbox::with_imported("a", &["One", "Two"]);
    let own = sandbox.databases().remove(0);
    sandbox.ok(&["rename", "a", "Mine"]);
    sandbox.ok(&["chat", "fork", "a"]);
    let (before, garbage) = (sandbox.everything(), "garbage ".repeat(999));
    fs::write(own, &garbage).unwrap();

    assert_cured(&sandbox, &["databaseDamaged"]);
    assert!(
        files(&sandbox.data().join("damaged"))
            .into_values()
            .eq([garbage.into_bytes()])
    );
    sandbox.import();
    assert_eq!(sandbox.everything(), before);

    sandbox
        .databases()
        .iter()
        .for_each(|path| fs::remove_file(path).unwrap());
    assert_cured(&sandbox, &["databaseMissing", "databaseMissing"]);
    let mut without_turns = before[0]["session"].clone();
    without_turns["turnCount"] = json!(0);
    assert_eq!(sandbox.rows()[0], without_turns);
}

#[test]
fn after_a_repair_imported_values_follow_the_agent_and_chosen_ones_stay() {
    let sandbox = Sandbox::new();
    let write = |title: &str, folder: &str| {
        for id in ["theirs", "ours"] {
            let named = json!({"type": "custom-title", "customTitle": title});
            let lines = transcript(&[id]).replace("/srv/shop", folder);
            sandbox.write(
                format!(".claude/projects/shop/{id}.jsonl"),
                format!("{lines}{named}\n"),
            );
        }
    };
    write("Before", "/srv/shop");
    sandbox.import();
    sandbox.ok(&["rename", "ours", "Mine"]);
    for database in sandbox.databases() {
        fs::remove_file(database).unwrap();
    }
    assert_cured(&sandbox, &["databaseMissing"; 2]);

    write("Afterwards", "/srv/store");
    sandbox.import();
    for (id, title) in [("theirs", "Afterwards"), ("ours", "Mine")] {
        let row = &sandbox.json(&["show", id])["session"];
        assert_eq!(
            [&row["title"], &row["workingDirectory"]],
            [title, "file:///srv/store"]
        );
    }
}

#[test]
fn a_peer_outlives_the_loss_of_both_its_session_and_the_catalog() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    let own = sandbox.databases().remove(0);
    sandbox.ok(&["chat", "fork", "a"]);
    let before = sandbox.json(&["show", "a"]);
    for lost in [own, catalog(&sandbox)] {
        fs::remove_file(lost).unwrap();
    }
    sandbox.ok(&["rebuild"]);
    sandbox.import();
    assert_eq!(sandbox.json(&["show", "a"])["chats"], before["chats"]);
}

#[test]
fn a_catalog_from_an_older_backup_catches_up() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "kept"]);
    sandbox.ok(&["create", "--id", "doomed"]);
    let older = fs::read(catalog(&sandbox)).unwrap();
    sandbox.all_ok(&[
        "create --id newer",
        "chat add kept",
        "rename kept New",
        "delete doomed --yes",
    ]);
    let before = sandbox.everything();
    fs::write(catalog(&sandbox), older).unwrap();
    assert_cured(
        &sandbox,
        &["orphan", "orphan", "payloadDiffers", "copyDiffers"],
    );
    assert_eq!(sandbox.everything(), before);
}

#[test]
fn a_lost_or_damaged_ledger_is_written_again_from_the_catalog() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    sandbox.ok(&["delete", "a", "--yes"]);
    let ledger = sandbox.data().join("deletions.jsonl");
    for content in ["", "garbage\n"] {
        fs::write(&ledger, content).unwrap();
        assert_cured(&sandbox, &["ledgerIncomplete"]);
    }
    fs::remove_file(catalog(&sandbox)).unwrap();
    assert_eq!(sandbox.import(), [0, 0, 0]);
}

#[test]
fn a_deletion_that_reached_only_the_ledger_is_finished_by_the_next_import() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "a"]);
    sandbox.ok(&["chat", "add", "a"]);
    let before = files(&sandbox.data());
    sandbox.ok(&["delete", "a", "--yes"]);
    for (path, content) in before {
        let path = sandbox.data().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    assert_eq!(sandbox.rows().len(), 1);
    sandbox.import();
    assert!(sandbox.rows().is_empty() && names(&sandbox.data().join("sessions")).is_empty());
}

#[test]
fn an_edit_that_raised_no_epoch_is_found_by_an_import_and_not_by_a_list() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--title", "Before"]);
    sandbox.import();
    run_sql(
        &sandbox.databases()[0],
        "UPDATE metadata SET value = 'After' WHERE key = 'title'",
    );
    assert_eq!(sandbox.json(&[])["sessions"][0]["title"], "Before");
    sandbox.import();
    assert_eq!(sandbox.rows()[0]["title"], "After");
}

#[test]
fn a_restored_session_survives_damage_to_its_restoration() {
    let damages: [fn(&str) -> String; 3] = [
        |entries| entries.replace("restore", "#######"),
        |entries| entries[..entries.len() - 20].to_owned(),
        |entries| entries.split_inclusive('\n').take(1).collect(),
    ];
    for damage in damages {
        let (sandbox, before) = restored_with(damage);
        assert_cured(&sandbox, &["ledgerIncomplete"]);
        fs::remove_file(catalog(&sandbox)).unwrap();
        sandbox.ok(&["rebuild"]);
        assert_eq!(sandbox.everything(), before);

        let ((sandbox, before), copy) = (restored_with(damage), Sandbox::new());
        sandbox.ok(&["backup", copy.data().to_str().unwrap()]);
        assert_eq!(copy.everything(), before);
    }
}

fn restored_with(damage: fn(&str) -> String) -> (Sandbox, Vec<serde_json::Value>) {
    let sandbox = Sandbox::new();
    sandbox.write_session("a", &["One"]);
    sandbox.all_ok(&[
        "import",
        "delete a --yes",
        "import --restore a",
        "rename a Mine",
    ]);
    let (before, ledger) = (sandbox.everything(), sandbox.data().join("deletions.jsonl"));
    let entries = fs::read_to_string(&ledger).unwrap();
    fs::write(&ledger, damage(&entries)).unwrap();
    (sandbox, before)
}

#[test]
fn an_older_catalog_finds_the_database_that_replaced_the_one_it_names() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "a"]);
    let older = fs::read(catalog(&sandbox)).unwrap();
    fs::write(&sandbox.databases()[0], "garbage ".repeat(999)).unwrap();
    sandbox.all_ok(&["doctor --repair", "rename a Mine", "chat add a"]);
    let before = sandbox.everything();
    fs::write(catalog(&sandbox), older).unwrap();
    sandbox.ok(&["doctor", "--repair"]);
    assert_eq!(sandbox.everything(), before);
    sandbox.assert_healthy();
}

#[test]
fn metadata_outlives_damage_elsewhere_in_its_database() {
    let sandbox = Sandbox::new();
    sandbox.all_ok(&["create --id a", "meta set a myHost.colour teal"]);
    run_sql(&sandbox.databases()[0], "DELETE FROM records");
    assert_cured(&sandbox, &["databaseDamaged"]);
    assert_eq!(
        sandbox.json(&["meta", "get", "a", "myHost.colour"])["value"],
        "teal"
    );
}

#[test]
fn a_backup_that_lacks_something_never_passes_for_a_whole_one() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let target = elsewhere.data();
    let backup = ["backup", target.to_str().unwrap()];
    sandbox.assert_says(&backup, "no data directory");

    sandbox.all_ok(&["create --id a", "delete a --yes"]);
    let older = fs::read(catalog(&sandbox)).unwrap();
    sandbox.ok(&["create"]);
    fs::write(catalog(&sandbox), older).unwrap();
    fs::remove_file(sandbox.data().join("deletions.jsonl")).unwrap();
    let output = sandbox.run(&backup);
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success() && warnings.contains("not copied"),
        "{warnings}"
    );
    elsewhere.assert_says(&["show", "local:/a"], "deleted");

    fs::remove_file(catalog(&elsewhere)).unwrap();
    for marker in ["backup.pending", "rebuild.pending"] {
        fs::write(target.join(marker), "").unwrap();
    }
    elsewhere.assert_says(&["rebuild"], "cut short");
}

#[test]
fn a_rebuild_that_was_cut_short_goes_on_from_the_catalog_that_it_set_aside() {
    let sandbox = Sandbox::new();
    sandbox.write_session("a", &["One"]);
    sandbox.all_ok(&["import", "delete a --yes"]);
    let (data, aside) = (sandbox.data(), sandbox.data().join("damaged/0a"));
    fs::create_dir_all(&aside).unwrap();
    fs::rename(catalog(&sandbox), aside.join("agent-host.db")).unwrap();
    fs::write(data.join("rebuild.pending"), "0a").unwrap();
    fs::write(data.join("deletions.jsonl"), "{").unwrap();

    let report = sandbox.json(&["rebuild"]);
    assert!(
        report["problems"][0]["message"]
            .as_str()
            .unwrap()
            .contains("cut off")
    );
    assert_eq!(sandbox.import(), [0, 0, 0]);
}

#[test]
fn a_flipped_bit_in_the_ledger_erases_no_other_session() {
    let sandbox = Sandbox::new();
    for id in ["a", "b"] {
        sandbox.write_session(id, &["One"]);
    }
    sandbox.all_ok(&["import", "delete a --yes"]);
    let (before, ledger) = (sandbox.everything(), sandbox.data().join("deletions.jsonl"));
    let mut entry = fs::read(&ledger).unwrap();
    // The two are the databases 0 and 1 of one batch.
    let number = entry.windows(3).position(|it| it == b"\"],").unwrap() - 1;
    entry[number] ^= 1;
    fs::write(&ledger, entry).unwrap();
    fs::remove_file(catalog(&sandbox)).unwrap();

    let report = sandbox.json(&["rebuild"]);
    assert!(
        report["problems"][0]["message"]
            .as_str()
            .unwrap()
            .contains("damaged")
    );
    assert_eq!(sandbox.everything(), before);
}

#[test]
fn a_backing_that_only_one_side_has_reaches_the_other() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "a", "--provider", "claude"]);
    let spoil = |sql| run_sql(&catalog(&sandbox), sql);
    let is_backed_by = |id: &str| -> bool {
        let catalog = rusqlite::Connection::open(catalog(&sandbox)).unwrap();
        let sql = "SELECT native_id = ? FROM chat_backings";
        catalog.query_one(sql, [id], |row| row.get(0)).unwrap()
    };

    // As after a crash between the first two steps of a write.
    spoil("UPDATE chat_backings SET native_id = 'b'; UPDATE sessions_v2 SET dirty_epoch = 9");
    sandbox.ok(&["chat", "rename", "claude:/a", "New"]);
    sandbox.assert_healthy();
    spoil("UPDATE chat_backings SET native_id = 'c'");
    assert_cured(&sandbox, &["copyDiffers"]);
    spoil("DELETE FROM chat_backings");
    assert_cured(&sandbox, &["copyDiffers"]);
    assert!(is_backed_by("c"));
}

#[tokio::test]
async fn an_excluded_session_is_checked_and_salvaged_like_any_other() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "a", "--title", "Only here"]);
    let session = sandbox.rows()[0]["session"].as_str().unwrap().to_owned();
    let store = chatalog::Chatalog::open(sandbox.data()).await.unwrap();
    store
        .exclude(&session.parse().unwrap(), "noise")
        .await
        .unwrap();
    fs::remove_file(&sandbox.databases()[0]).unwrap();
    assert_eq!(
        kinds(&sandbox, &[]),
        (Some(1), vec!["databaseMissing".to_owned()])
    );

    // The catalog is then set aside as a half rebuilt one, and has the only trace of the session.
    drop(store);
    fs::write(sandbox.data().join("rebuild.pending"), "").unwrap();
    assert_eq!(sandbox.json(&["rebuild"])["recovered"], 1);
    sandbox.run(&["import", "--restore", &session]);
    assert_cured(&sandbox, &["databaseMissing"]);
    assert_eq!(sandbox.rows()[0]["title"], "Only here");
}

#[test]
fn a_backup_fails_if_its_catalog_cannot_take_a_copied_session() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    sandbox.ok(&["create"]);
    run_sql(&sandbox.databases()[0], "DROP TABLE metadata");
    sandbox.assert_fails(
        &["backup", elsewhere.data().to_str().unwrap()],
        "is damaged",
    );
}
