//! Each kind of file under each kind of fault: a clear error, nothing lost, and no harm to others.

mod fault;
mod filling;
mod scene;

use std::fs::{self, File};
use std::thread;

use super::contents::{self, WORD};
use crate::sandbox::{Sandbox, items};
use fault::{Fault, run_heeding_modes, set_mode};
use scene::{Part, Scene};

const CHAT_DATA: [Part; 3] = [Part::Catalog, Part::Session, Part::Peer];

#[test]
fn a_file_that_cannot_grow() {
    refusals(&Part::ALL, Fault::Full);
}

#[test]
fn a_read_only_file() {
    refusals(&Part::ALL, Fault::ReadOnlyFile);
}

#[test]
fn a_read_only_folder() {
    refusals(&CHAT_DATA, Fault::ReadOnlyFolder);
}

#[test]
fn a_lock_that_is_never_released() {
    thread::scope(|scope| {
        scope.spawn(|| refusals(&Part::ALL, Fault::Locked));

        let sandbox = Sandbox::new();
        let leases = sandbox.data().join("leases");
        fs::create_dir_all(&leases).unwrap();
        let gate = File::create(leases.join("gate")).unwrap();
        gate.lock().unwrap();
        sandbox.assert_fails(&["import"], Fault::Locked.cause());
    });
}

#[test]
fn a_file_of_garbage() {
    refusals(&CHAT_DATA, Fault::Garbage);
}

#[test]
fn a_truncated_file() {
    refusals(&CHAT_DATA, Fault::Truncated);
}

#[test]
fn a_file_from_a_newer_version() {
    refusals(&[&CHAT_DATA[..], &[Part::Ledger]].concat(), Fault::Newer);
}

#[test]
fn an_index_that_cannot_be_understood_is_made_anew() {
    let scene = Scene::new();
    for fault in [Fault::Garbage, Fault::Truncated, Fault::Newer] {
        fault.impose(&scene.path(Part::Index));
        let found = scene.sandbox.json(&["search", WORD]);
        assert_eq!(items(&found["sessions"]).len(), 2, "{fault:?}");
    }
    assert_eq!(contents::recover(&scene.sandbox), scene.contents);
}

#[test]
fn a_damaged_ledger_stops_no_deletion_and_undoes_none() {
    for fault in [Fault::Garbage, Fault::Truncated] {
        let mut scene = Scene::new();
        fault.impose(&scene.path(Part::Ledger));
        scene.sandbox.ok(&["delete", "hurt", "--yes"]);
        scene.contents.remove("claude:/hurt");

        scene.sandbox.assert_fails(&["doctor"], "--repair");
        scene.sandbox.ok(&["doctor", "--repair"]);
        fs::remove_file(scene.path(Part::Catalog)).unwrap();
        scene.sandbox.ok(&["rebuild"]);
        assert_eq!(contents::recover(&scene.sandbox), scene.contents);
    }
}

#[test]
fn a_lost_catalog_is_not_made_anew_beside_sessions_that_are_out_of_reach() {
    let scene = Scene::new();
    let sessions = scene.sandbox.data().join("sessions");
    fs::remove_file(scene.path(Part::Catalog)).unwrap();
    set_mode(&sessions, 0);
    let (status, said) = run_heeding_modes(&scene.sandbox, "list");
    set_mode(&sessions, 0o700);
    assert!(status == Some(1) && said.contains("denied"), "{said}");
    assert!(!scene.path(Part::Catalog).exists());
}

#[test]
fn a_lost_catalog_is_not_rebuilt_without_a_session_that_is_out_of_reach() {
    for fault in [Fault::ReadOnlyFolder, Fault::Newer] {
        let scene = Scene::new();
        let path = scene.path(Part::Session);
        fs::remove_file(scene.path(Part::Catalog)).unwrap();
        let imposed = fault.impose(&path);
        let (status, said) = fault.run(&scene.sandbox, "rebuild");
        assert!(
            status == Some(1) && said.contains(path.to_str().unwrap()),
            "{said}"
        );
        // It would give the session's URI to a new copy of its transcript.
        assert_eq!(fault.run(&scene.sandbox, "import").0, Some(1));
        imposed.lift();
        scene.sandbox.ok(&["rebuild"]);
        assert_eq!(contents::recover(&scene.sandbox), scene.contents);
    }
}

#[test]
fn a_session_that_a_search_could_not_read_is_found_once_it_can_be() {
    let scene = Scene::new();
    let imposed = Fault::ReadOnlyFolder.impose(&scene.path(Part::Session));
    let (status, said) = run_heeding_modes(&scene.sandbox, &format!("search {WORD}"));
    assert!(status == Some(0) && said.contains("not searched"), "{said}");
    imposed.lift();
    assert_eq!(contents::recover(&scene.sandbox), scene.contents);
    // The title is indexed with the default chat, and the fork is in another folder.
    let found = scene.sandbox.json(&["search", "Mine"]);
    assert_eq!(items(&found["sessions"]).len(), 1, "{found}");
}

/// Side by side, since a lock is waited for. A panic names its thread, and so its case.
fn refusals(parts: &[Part], fault: Fault) {
    thread::scope(|scope| {
        for &part in parts {
            let thread = thread::Builder::new().name(format!("{fault:?} {part:?}"));
            (thread.spawn_scoped(scope, move || refusal(part, fault))).unwrap();
        }
    });
}

fn refusal(part: Part, fault: Fault) {
    let mut scene = Scene::new();
    let (path, line) = (scene.path(part), scene.command_that_writes(part));
    let imposed = fault.impose(&path);

    let (status, said) = fault.run(&scene.sandbox, &line);
    assert_eq!(status, Some(1), "{said}");
    for expected in [path.to_str().unwrap(), fault.cause(), fault.next_step()] {
        assert!(said.contains(expected), "no `{expected}` in: {said}");
    }
    if part != Part::Catalog {
        for line in ["list", "show other", "rename other Unharmed"] {
            assert_eq!(fault.run(&scene.sandbox, line), (Some(0), String::new()));
        }
    }
    if matches!(fault, Fault::Newer | Fault::ReadOnlyFile) {
        // Nothing may take such a file for a damaged one.
        for line in ["import", "doctor --repair", "rebuild"] {
            let (status, said) = fault.run(&scene.sandbox, line);
            assert!(matches!(status, Some(0 | 1)), "{line}: {said}");
        }
    }
    imposed.lift();

    let mut kept = contents::recover(&scene.sandbox);
    if part != Part::Catalog {
        assert_eq!(kept.remove("claude:/other").unwrap()["row"][0], "Unharmed");
        scene.contents.remove("claude:/other");
    }
    assert_eq!(kept, scene.contents);
    scene.sandbox.all_ok(&[&line]);
}
