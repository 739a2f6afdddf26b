//! Scenarios in which every write is acknowledged.

use std::thread;

use super::model::{Kind, borrowed};
use super::older::Build;
use super::world::{World, shown_by};

pub(super) fn restart(build: Build, seed: usize) {
    let mut world = World::begun_by(build, seed);
    world.work_there(build);
    world.work_there(build);
    world.check_there(build);
}

pub(super) fn restart_here(seed: usize) {
    let mut world = World::attached_to(Build::Catalog, seed);
    world.work_here();
    world.sandbox.ok(&["rebuild"]);
    world.sync();
    world.check_here_in_full();
    world.check_there(Build::Catalog);
}

/// Each build works on the profile in turn, and an import follows it.
pub(super) fn forward(builds: &[Build], seed: usize) {
    let mut world = World::begun_by(builds[0], seed);
    for build in builds {
        world.work_there(*build);
        world.run_import(&["import"]);
        world.check_here();
    }
    assert_eq!(world.sandbox.import(), [0, 0, world.model.0.len() as u64]);
    world.check_here_in_full();
}

/// No synchronisation stands between Chatalog's writes and the builds that read them.
pub(super) fn backward(first: Build, readers: &[Build], seed: usize) {
    let mut world = World::attached_to(first, seed);
    world.work_here();
    world.write_here(&[Kind::Create]);
    for build in readers {
        world.check_there(*build);
    }
}

pub(super) fn reattach(build: Build, seed: usize) {
    let mut world = World::attached_to(build, seed);
    world.sandbox.ok(&["legacy", "detach"]);
    let before = world.model.clone();
    world.work_here();
    assert_eq!(shown_by(&mut world.start(build)), before);
    world.attach();
    world.check_there(build);
    world.check_here();
}

pub(super) fn round_trip(first: Build, second: Build, seed: usize) {
    let mut world = World::attached_to(first, seed);
    world.work_here();
    world.work_there(second);
    world.sync();
    world.check_here_in_full();
    world.check_there(second);
}

/// The two sides write different fields of the same session at the same time.
pub(super) fn side_by_side(build: Build, seed: usize) {
    let mut world = World::attached_to(build, seed);
    let (mut older, uri) = (world.start(build), world.model.0[0].uri.clone());
    let mut requests = Vec::new();
    for _ in 0..6 {
        let write = world.plan(Kind::AddPeer);
        requests.push(write.request());
        world.model = world.model.after(&write);
    }
    let titles = ["A title", "A better title", "A last title"];
    thread::scope(|scope| {
        scope.spawn(|| {
            for request in &requests {
                assert_eq!(older.ask(&borrowed(request)), "ok");
            }
        });
        for title in titles {
            assert!(world.sandbox.run(&["rename", &uri, title]).status.success());
        }
    });
    titles[2].clone_into(&mut world.model.0[0].title);
    world.sync();
    world.check_here_in_full();
    // The build may have cached a payload that it computed just before the last rename.
    older.ask(&["verify"]);
    assert_eq!(shown_by(&mut older), world.model);
}
