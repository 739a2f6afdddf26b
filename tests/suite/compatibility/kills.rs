//! Scenarios in which a process is killed. Whenever that happens, the outcome must be right.

use std::time::Duration;
use std::{fs, thread};

use rusqlite::Connection;

use super::model::{Kind, borrowed};
use super::older::{Build, Older, profile};
use super::world::{World, shown_by};

/// What follows the kill of an older build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kill {
    BeforeRestart,
    BeforeImport,
    WhileAttached,
}

/// Chatalog reads what the kill left, and must show what the build itself shows afterwards.
pub(super) fn older(build: Build, kill: Kill, seed: usize) {
    let mut world = World::begun_by(build, seed);
    if kill == Kill::WhileAttached {
        world.attach();
    }
    for kind in world.every_kind() {
        let (write, points) = (world.plan(kind), world.dice.below(points_in(build, kind)));
        let is_acknowledged = (world.start(build)).die_during(&borrowed(&write.request()), points);
        let shown = if kill == Kill::BeforeRestart {
            shown_by(&mut world.start(build))
        } else {
            world.run_import(&["import"]);
            world.shown_here()
        };
        world.check_outcome(&write, is_acknowledged, shown);
        world.check_there(build);
    }
    if kill == Kill::WhileAttached {
        world.write_here(&[Kind::Rename, Kind::MovePeer]);
        world.check_there(build);
    }
    world.run_import(&["import"]);
    world.check_here_in_full();
}

/// About how many points a write passes.
fn points_in(build: Build, kind: Kind) -> usize {
    let is_long = matches!(kind, Kind::Create | Kind::AddPeer | Kind::RemovePeer);
    match (build, is_long) {
        (Build::Catalog, true) => 16,
        (Build::Catalog, false) | (_, true) => 8,
        _ => 3,
    }
}

pub(super) fn upgrade(seed: usize) {
    let mut world = World::attached_to(Build::Late, seed);
    for points in [0, 1, 3, 6] {
        assert!(!Older::spawn(Build::Catalog, &world.sandbox).die_during(&["start"], points));
        world.write_here(&[Kind::Rename]);
    }
    world.sync();
    world.check_here();
    world.check_there(Build::Catalog);
}

/// The build's rows are ahead of `peerChats`, so that some lists cannot be told to it for now.
pub(super) fn unpublished_peers(seed: usize) {
    let mut world = World::attached_to(Build::Catalog, seed);
    let (before, moved) = (world.model.clone(), world.plan(Kind::MovePeer));
    let older = world.start(Build::Catalog);
    assert!(!older.die_during(&borrowed(&moved.request()), 1));
    world.model = world.model.after(&moved);
    world.sync();
    world.check_here();

    let back = world.plan(Kind::MovePeer);
    let (status, said) = world.sandbox.failure(&borrowed(&back.arguments()));
    world.model = before;
    world.check_here();
    assert!(status == Some(0) && said.contains("is behind"), "{said}");
    assert_eq!(world.sandbox.failure(&["legacy", "sync"]).0, Some(1));

    world
        .start(Build::Catalog)
        .ask(&["open", &moved.session.uri]);
    world.sync();
    world.check_here();
    world.check_there(Build::Catalog);
}

pub(super) fn migration(build: Build, seed: usize) {
    let mut world = World::begun_by(build, seed);
    world.work_there(build);
    for _ in 0..3 {
        // A whole run sets the pace for the kills.
        world.run_import(&["import"]);
        world.check_here();
        fs::remove_dir_all(world.sandbox.data()).unwrap();
        world.kill_chatalog(&["import"]);
        world.kill_chatalog(&["import"]);
    }
    world.run_import(&["import"]);
    world.check_here_in_full();
}

pub(super) fn attachment(build: Build, seed: usize) {
    let mut world = World::begun_by(build, seed);
    world.run_import(&["import"]);
    world.work_here();
    for _ in 0..6 {
        world.kill_chatalog(&["legacy", "attach", &world.folder()]);
    }
    world.attach();
    world.check_here_in_full();
    world.check_there(build);
}

pub(super) fn writes_here(build: Build, seed: usize) {
    let mut world = World::attached_to(build, seed);
    for kind in world.every_kind() {
        let write = world.plan(kind);
        let is_acknowledged = world.kill_chatalog(&borrowed(&write.arguments()));
        world.sync_after_kill(build, write, is_acknowledged);
    }
    world.check_here_in_full();
}

/// The older build goes on working between the kills.
pub(super) fn synchronisation(build: Build, seed: usize) {
    let mut world = World::attached_to(build, seed);
    for _ in 0..6 {
        world.work_there(build);
        world.kill_chatalog(&["legacy", "sync"]);
    }
    world.sync();
    world.check_here_in_full();
    world.check_there(build);
}

/// Chatalog has written the session's database, and waits for the central one when it is killed.
pub(super) fn unannounced(seed: usize) {
    let mut world = World::attached_to(Build::Catalog, seed);
    for is_renamed_there in [false, true] {
        world.check_there(Build::Catalog);
        let (mut write, root) = (world.plan(Kind::Rename), profile(&world.sandbox));
        let central = Connection::open(root.join("User/globalStorage/agent-host.db")).unwrap();
        central.execute_batch("BEGIN IMMEDIATE").unwrap();

        let folder = write.session.uri.replace("claude:/", "agentSessionData/");
        let own = Connection::open(root.join(folder).join("session.db")).unwrap();
        let query = "SELECT 1 FROM session_metadata WHERE key = 'customTitle' AND value = ?";
        let is_written = || own.prepare(query).unwrap().exists([&write.title]).unwrap();
        let arguments = write.arguments();
        let mut child = world
            .sandbox
            .command(&borrowed(&arguments))
            .spawn()
            .unwrap();
        while !is_written() && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(2));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        drop(central);
        world.model = world.model.after(&write);

        // That is a later change, and no conflict.
        if is_renamed_there {
            write.title.push('!');
            (world.start(Build::Catalog)).ask(&borrowed(&write.request()));
            world.model = world.model.after(&write);
        }
        world.sync();
        world.check_here();
    }
    world.check_there(Build::Catalog);
}
