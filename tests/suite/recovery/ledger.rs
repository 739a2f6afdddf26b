//! A deletion ledger that is lost, damaged or ahead of the catalog.

use std::fs;

use serde_json::Value;

use super::assert_repaired;
use crate::sandbox::{Sandbox, files, names};

#[test]
fn a_lost_or_damaged_ledger_is_written_again_from_the_catalog() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    sandbox.ok(&["delete", "a", "--yes"]);
    let ledger = sandbox.data().join("deletions.jsonl");
    for content in ["", "garbage\n"] {
        fs::write(&ledger, content).unwrap();
        assert_repaired(&sandbox, &["ledgerIncomplete"]);
    }
    fs::remove_file(sandbox.catalog()).unwrap();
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
fn a_restored_session_survives_damage_to_its_restoration() {
    let damages: [fn(&str) -> String; 3] = [
        |entries| entries.replace("restore", "#######"),
        |entries| entries[..entries.len() - 20].to_owned(),
        |entries| entries.split_inclusive('\n').take(1).collect(),
    ];
    for damage in damages {
        let (sandbox, before) = restored_with(damage);
        assert_repaired(&sandbox, &["ledgerIncomplete"]);
        fs::remove_file(sandbox.catalog()).unwrap();
        sandbox.ok(&["rebuild"]);
        assert_eq!(sandbox.everything(), before);

        let ((sandbox, before), copy) = (restored_with(damage), Sandbox::new());
        sandbox.ok(&["backup", copy.data().to_str().unwrap()]);
        assert_eq!(copy.everything(), before);
    }
}

/// A session that was deleted and restored, with `damage` done to the ledger, and what it showed before.
fn restored_with(damage: fn(&str) -> String) -> (Sandbox, Vec<Value>) {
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
    fs::remove_file(sandbox.catalog()).unwrap();

    let report = sandbox.json(&["rebuild"]);
    assert!(
        report["problems"][0]["message"]
            .as_str()
            .unwrap()
            .contains("damaged")
    );
    assert_eq!(sandbox.everything(), before);
}
