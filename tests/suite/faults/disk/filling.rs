//! A disk that fills up at one point of a command after another.

use std::fs;

use fastrand::Rng;

use super::fault::{Fault, run_with_room};
use super::scene::{Part, Scene};
use crate::effort::seeds;
use crate::faults::contents::{self, WORD};

/// The size of the shared memory of a database, without which no command gets far.
const LEAST_ROOM: u64 = 32 * 1024;

#[test]
fn a_command_that_runs_out_of_room_either_fails_or_takes_effect() {
    for seed in seeds(1) {
        let (mut scene, mut dice) = (Scene::new(), Rng::with_seed(seed));
        let removal = format!("chat remove {} --yes", scene.peer_link);
        for line in [
            "create --id new",
            "chat fork other",
            "archive other",
            &removal,
            "delete hurt --yes",
        ] {
            with_ever_more_room(&mut dice, |room| {
                let has_succeeded = succeeds(&scene, line, room);
                let now = contents::recover(&scene.sandbox);
                let has_changed = std::mem::replace(&mut scene.contents, now) != scene.contents;
                assert_eq!(
                    has_changed, has_succeeded,
                    "seed {seed}: `{line}` in {room}"
                );
                has_succeeded
            });
        }
    }
}

#[test]
fn an_import_or_a_rebuild_that_runs_out_of_room_is_finished_by_the_next() {
    for seed in seeds(1) {
        let (scene, mut dice) = (Scene::new(), Rng::with_seed(seed));
        let (sandbox, long) = (&scene.sandbox, format!("{WORD} ").repeat(999));
        sandbox.write_session("new", &[&long]);
        sandbox.write_session("other", &[WORD, &long]);
        with_ever_more_room(&mut dice, |room| succeeds(&scene, "import", room));
        let whole = contents::recover(sandbox);
        assert_eq!(whole["claude:/hurt"], scene.contents["claude:/hurt"]);
        for uri in ["claude:/new", "claude:/other"] {
            let text = whole[uri]["chats"][0]["text"].as_str().unwrap();
            assert_eq!(text.matches(long.trim()).count(), 1, "seed {seed}: {uri}");
        }

        fs::remove_file(scene.path(Part::Catalog)).unwrap();
        with_ever_more_room(&mut dice, |room| succeeds(&scene, "rebuild", room));
        assert_eq!(contents::recover(sandbox), whole, "seed {seed}");
    }
}

fn with_ever_more_room(dice: &mut Rng, mut succeeds: impl FnMut(u64) -> bool) {
    assert!(!succeeds(0));
    let mut room = LEAST_ROOM;
    while !succeeds(room) {
        room += dice.u64(room / 8..room / 2);
    }
}

/// A command that does not succeed must say why.
fn succeeds(scene: &Scene, line: &str, room: u64) -> bool {
    let (status, said) = run_with_room(&scene.sandbox, line, room);
    let is_clear = said.contains(Fault::Full.cause()) && said.contains(Fault::Full.next_step());
    assert!(
        status == Some(0) || status == Some(1) && is_clear,
        "`{line}` in {room}: {said}"
    );
    status == Some(0)
}
