//! Real processes are killed in the middle of each kind of work.
//!
//! Each test prints its counts, which `--show-output` shows.

mod commands;
mod continuing;
#[cfg(feature = "legacy")]
mod mirroring;
mod rebuilding;
mod recording;
mod trial;
mod watch;

use std::thread;

use crate::effort::seeds;
use trial::{Tally, Trial};

#[test]
fn during_imports() {
    run("import", commands::importing);
}

#[test]
fn during_changes_to_titles_flags_and_metadata() {
    run("sync", commands::syncing);
}

#[test]
fn during_changes_to_the_list_of_chats() {
    run("membership", commands::changing_chats);
}

#[test]
fn during_deletions() {
    run("deletion", commands::deleting);
}

#[test]
#[cfg(feature = "legacy")]
fn during_mirroring() {
    run("mirroring", mirroring::scenario);
}

#[test]
fn during_rebuilds() {
    run("rebuild", rebuilding::scenario);
}

#[test]
fn during_revivals() {
    run("revive", continuing::reviving);
}

#[test]
fn during_merges() {
    run("merge", continuing::merging);
}

#[test]
fn during_recordings() {
    run("streaming", recording::scenario);
}

#[expect(
    clippy::print_stdout,
    reason = "the counts are the result of a long run"
)]
fn run(work: &str, scenario: fn(&mut Trial)) {
    let mut total = Tally::default();
    for seed in seeds(1) {
        // A panic names its thread, and so its seed.
        let thread = thread::Builder::new().name(format!("{work}, seed {seed}"));
        let trial = thread.spawn(move || {
            let mut trial = Trial::new(seed);
            scenario(&mut trial);
            trial.tally
        });
        total += trial.unwrap().join().expect("a seed failed");
    }
    println!("{work}: {total}");
}
