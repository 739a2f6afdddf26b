//! Writes that are passed on to a profile of VS Code, which an older build then reads.

use std::path::PathBuf;

use super::trial::{Trial, preview, unfinished};
use super::watch::Watch;
use crate::compatibility::model::{KINDS, borrowed};
use crate::compatibility::older::Build;
use crate::compatibility::world::World;
use crate::faults::contents::strays;

pub(super) fn scenario(trial: &mut Trial) {
    let builds = [Build::Early, Build::Late, Build::Catalog];
    let build = trial.dice.choice(builds).unwrap();
    let mut world = World::attached_to(build, trial.dice.usize(..));
    while trial.wants_more() {
        let write = world.plan(trial.dice.choice(KINDS).unwrap());
        let (sandbox, arguments) = (&world.sandbox, write.arguments());
        let (steps, ()) = preview(sandbox, &borrowed(&arguments), |_| ());

        let watch = Watch::start(sandbox.root());
        let child = sandbox.command(&borrowed(&arguments)).spawn().unwrap();
        let was_killed = watch.kill(child, trial.moment(&steps));
        let is_unfinished = !unfinished(sandbox).is_empty();
        let was_behind = world.sync_after_kill(build, write, !was_killed);
        trial.tally.note(was_killed, is_unfinished || was_behind);

        assert_eq!(strays(&world.sandbox.data()), Vec::<PathBuf>::new());
        world.sandbox.assert_healthy();
    }
    world.check_here_in_full();
}
