//! Imports that race, die or meet damage.

use std::time::Duration;
use std::{fs, thread};

use crate::sandbox::{Sandbox, document, items, names};

#[test]
fn processes_that_start_together_import_each_session_once() {
    let sandbox = Sandbox::with_recordings();
    let racers: Vec<_> = (0..8)
        .map(|_| sandbox.command(&["import", "--json"]).spawn().unwrap())
        .collect();
    let reports = racers
        .into_iter()
        .map(|it| document(&it.wait_with_output().unwrap()));
    let added: u64 = reports
        .map(|report| report["added"].as_u64().unwrap())
        .sum();
    assert_eq!((added, sandbox.rows().len()), (26, 26));
}

#[test]
fn an_import_that_is_killed_again_and_again_still_ends_whole() {
    const SESSIONS: usize = 600;
    let sandbox = Sandbox::new();
    for n in 0..SESSIONS {
        sandbox.write_session(&format!("s{n}"), &["One"]);
    }
    for step in 1..8 {
        let mut import = sandbox.command(&["import"]).spawn().unwrap();
        thread::sleep(Duration::from_millis(5 * step * step));
        import.kill().unwrap();
        import.wait().unwrap();
    }
    sandbox.import();
    assert_eq!(
        (sandbox.rows().len(), sandbox.databases().len()),
        (SESSIONS, SESSIONS)
    );
    assert!(names(&sandbox.data().join("staging")).is_empty());
}

#[test]
fn a_bad_file_or_provider_is_named_while_the_rest_imports() {
    let sandbox = Sandbox::new();
    sandbox.write_session("good", &["One"]);
    let bad = [
        sandbox.write(".claude/projects/shop/bad.jsonl", b"\x89PNG\xff"),
        sandbox.write(".codex/sessions", "a file where a folder should be"),
    ];
    let report = sandbox.json(&["import"]);
    let problems = items(&report["problems"]).iter();
    let named: Vec<_> = problems.map(|it| it["path"].as_str().unwrap()).collect();
    assert_eq!(named, bad.each_ref().map(|path| path.to_str().unwrap()));
    assert_eq!(report["added"], 1);
}

#[test]
fn a_list_opens_no_session_database_and_a_damaged_one_harms_no_other() {
    let sandbox = Sandbox::with_imported("a", &["One"]);
    let (rows, damaged) = (sandbox.rows(), sandbox.databases().remove(0));
    fs::write(&damaged, "garbage ".repeat(200)).unwrap();
    assert_eq!(sandbox.rows(), rows);

    sandbox.write_session("a", &["One", "Two"]);
    sandbox.write_session("b", &["One"]);
    let report = sandbox.json(&["import"]);
    assert!(report["added"] == 1 && items(&report["problems"]).len() == 1);
    sandbox.assert_fails(&["show", "a"], &format!("{} is damaged", damaged.display()));
}

#[test]
fn a_lost_payload_is_rebuilt_by_the_next_list() {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    let rows = sandbox.rows();
    let catalog = rusqlite::Connection::open(sandbox.catalog()).unwrap();
    catalog
        .execute("UPDATE sessions_v2 SET payload = NULL", [])
        .unwrap();

    assert_eq!(sandbox.rows(), rows);
    let unrepaired =
        "SELECT count(*) FROM sessions_v2 WHERE payload IS NULL OR dirty_epoch <> clean_epoch";
    assert_eq!(catalog.query_row(unrepaired, [], |row| row.get(0)), Ok(0));
}
