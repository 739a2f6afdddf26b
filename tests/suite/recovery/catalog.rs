//! A catalog that is lost, or older than the databases.

use std::fs;
use std::path::Path;

use super::{assert_repaired, edited_recordings};
use crate::sandbox::Sandbox;

#[test]
fn a_lost_catalog_is_noticed_and_rebuilt_with_its_deletions() {
    let sandbox = edited_recordings();
    let before = sandbox.everything();
    let losses: [fn(&Path); 4] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::write(path, "").unwrap(),
        |path| fs::write(path, "garbage ".repeat(999)).unwrap(),
        |path| fs::write(path, &fs::read(path).unwrap()[..8192]).unwrap(),
    ];
    for lose in losses {
        lose(&sandbox.catalog());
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
fn a_peer_outlives_the_loss_of_both_its_session_and_the_catalog() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    let own = sandbox.databases().remove(0);
    sandbox.ok(&["chat", "fork", "a"]);
    let before = sandbox.json(&["show", "a"]);
    for lost in [own, sandbox.catalog()] {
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
    let older = fs::read(sandbox.catalog()).unwrap();
    sandbox.all_ok(&[
        "create --id newer",
        "chat add kept",
        "rename kept New",
        "delete doomed --yes",
    ]);
    let before = sandbox.everything();
    fs::write(sandbox.catalog(), older).unwrap();
    assert_repaired(
        &sandbox,
        &["orphan", "orphan", "payloadDiffers", "copyDiffers"],
    );
    assert_eq!(sandbox.everything(), before);
}

#[test]
fn an_older_catalog_finds_the_database_that_replaced_the_one_it_names() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["create", "--id", "a"]);
    let older = fs::read(sandbox.catalog()).unwrap();
    fs::write(&sandbox.databases()[0], "garbage ".repeat(999)).unwrap();
    sandbox.all_ok(&["doctor --repair", "rename a Mine", "chat add a"]);
    let before = sandbox.everything();
    fs::write(sandbox.catalog(), older).unwrap();
    sandbox.ok(&["doctor", "--repair"]);
    assert_eq!(sandbox.everything(), before);
    sandbox.assert_healthy();
}

#[test]
fn a_rebuild_that_was_cut_short_goes_on_from_the_catalog_that_it_set_aside() {
    let sandbox = Sandbox::new();
    sandbox.write_session("a", &["One"]);
    sandbox.all_ok(&["import", "delete a --yes"]);
    let (data, aside) = (sandbox.data(), sandbox.data().join("damaged/0a"));
    fs::create_dir_all(&aside).unwrap();
    fs::rename(sandbox.catalog(), aside.join("agent-host.db")).unwrap();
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
