//! Losing, damaging and copying the files of a data directory.

mod backups;
mod catalog;
mod databases;
mod ledger;

use serde_json::Value;

use crate::sandbox::{Sandbox, items};

/// The recordings, with something of everything that a person can change.
fn edited_recordings() -> Sandbox {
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

/// The exit status of `doctor`, and the kinds of its findings.
fn doctor(sandbox: &Sandbox, args: &[&str]) -> (Option<i32>, Vec<String>) {
    let output = sandbox.run(&[&["doctor", "--json"], args].concat());
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let kinds = items(&report["findings"])
        .iter()
        .map(|it| it["kind"].as_str().unwrap().to_owned());
    (output.status.code(), kinds.collect())
}

/// The doctor finds exactly these things, repairs them when asked, and then finds nothing.
fn assert_repaired(sandbox: &Sandbox, expected: &[&str]) {
    let expected: Vec<_> = expected.iter().map(ToString::to_string).collect();
    assert_eq!(doctor(sandbox, &[]), (Some(1), expected));
    assert_eq!(doctor(sandbox, &["--repair"]).0, Some(0));
    sandbox.assert_healthy();
}
