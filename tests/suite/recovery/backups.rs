//! `chatalog backup`.

use std::fs;

use super::edited_recordings;
use crate::sandbox::{Sandbox, run_sql};

#[test]
fn a_backup_is_a_data_directory_of_its_own() {
    let (sandbox, elsewhere) = (edited_recordings(), Sandbox::with_recordings());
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
    let (sandbox, elsewhere) = (edited_recordings(), Sandbox::new());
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
fn a_backup_that_lacks_something_never_passes_for_a_whole_one() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let target = elsewhere.data();
    let backup = ["backup", target.to_str().unwrap()];
    sandbox.assert_says(&backup, "no data directory");

    sandbox.all_ok(&["create --id a", "delete a --yes"]);
    let older = fs::read(sandbox.catalog()).unwrap();
    sandbox.ok(&["create"]);
    fs::write(sandbox.catalog(), older).unwrap();
    fs::remove_file(sandbox.data().join("deletions.jsonl")).unwrap();
    let output = sandbox.run(&backup);
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(
        !output.status.success() && warnings.contains("not copied"),
        "{warnings}"
    );
    elsewhere.assert_says(&["show", "local:/a"], "deleted");

    fs::remove_file(elsewhere.catalog()).unwrap();
    for marker in ["backup.pending", "rebuild.pending"] {
        fs::write(target.join(marker), "").unwrap();
    }
    elsewhere.assert_says(&["rebuild"], "cut short");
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

#[test]
fn a_backup_that_was_killed_before_its_manifest_can_be_run_again() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let target = elsewhere.data();
    sandbox.ok(&["create"]);
    fs::create_dir_all(&target).unwrap();
    for name in ["backup.pending", "rebuild.pending", "backup.new"] {
        fs::write(target.join(name), "").unwrap();
    }
    sandbox.ok(&["backup", target.to_str().unwrap()]);
    assert_eq!(elsewhere.rows().len(), 1);
}
