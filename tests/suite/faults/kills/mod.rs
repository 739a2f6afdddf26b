//! Real processes are killed in the middle of each kind of work.
//!
//! Each test prints its counts, which `--show-output` shows.

mod commands;
mod continuing;
#[cfg(feature = "legacy")]
mod mirroring;
mod rebuilding;
mod recording;
mod sending;
mod serving;
mod trial;
mod upgrading;
mod watch;

use std::num::NonZero;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::effort::seeds;
use trial::{Tally, Trial};

type Scenario = (&'static str, fn(&mut Trial));

/// Makes a test of each scenario, and lists them all for the long run.
macro_rules! scenarios {
    ($($(#[$condition:meta])? $name:ident: $scenario:path,)+) => {
        const SCENARIOS: &[Scenario] = &[$($(#[$condition])? (stringify!($name), $scenario)),+];
        $($(#[$condition])? #[test]
        fn $name() {
            let mut total = Tally::default();
            for seed in seeds(1) {
                total += run((stringify!($name), $scenario), seed).expect("a seed failed");
            }
            report(stringify!($name), total);
        })+
    };
}

scenarios! {
    during_imports: commands::importing,
    during_changes_to_titles_flags_and_metadata: commands::syncing,
    during_changes_to_the_list_of_chats: commands::changing_chats,
    during_deletions: commands::deleting,
    #[cfg(feature = "legacy")]
    during_mirroring: mirroring::scenario,
    during_rebuilds: rebuilding::scenario,
    during_revivals: continuing::reviving,
    during_merges: continuing::merging,
    during_backups: continuing::backing_up,
    during_recordings: recording::scenario,
    during_turns_and_handoffs: sending::scenario,
    during_writes_of_the_server: serving::scenario,
    during_upgrades: upgrading::scenario,
}

/// The long run goes on after a failed seed, until this many have failed.
const MOST_FAILURES: usize = 20;

/// What the long run has done of one scenario.
#[derive(Default)]
struct Progress {
    seeds: u64,
    time: Duration,
    tally: Tally,
    failed_seeds: Vec<u64>,
}

/// Runs until `CHATALOG_TEST_KILLS` kills have landed, by default 10,000. Each scenario gets an equal
/// share of the time, so the quick ones give the most kills.
#[test]
#[ignore = "takes many minutes"]
fn the_long_run() {
    let wanted = env::var("CHATALOG_TEST_KILLS").map_or(10_000, |it| it.parse().unwrap());
    let all: Vec<_> = SCENARIOS.iter().map(|_| Progress::default()).collect();
    let all = Mutex::new(all);
    let next = || {
        let mut all = all.lock().unwrap();
        let kills: usize = all.iter().map(|it| it.tally.kills).sum();
        let failures: usize = all.iter().map(|it| it.failed_seeds.len()).sum();
        let (at, least) = all
            .iter_mut()
            .enumerate()
            .min_by_key(|(_, it)| (it.time, it.seeds))
            .unwrap();
        least.seeds += 1;
        (kills < wanted && failures < MOST_FAILURES).then(|| (at, seeds(1).start + least.seeds - 1))
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| {
                while let Some((at, seed)) = next() {
                    let began = Instant::now();
                    let tally = run(SCENARIOS[at], seed);
                    let progress = &mut all.lock().unwrap()[at];
                    progress.time += began.elapsed();
                    match tally {
                        Ok(tally) => progress.tally += tally,
                        Err(_) => progress.failed_seeds.push(seed),
                    }
                }
            });
        }
    });
    let (mut total, mut failed) = (Tally::default(), Vec::new());
    for ((name, _), progress) in SCENARIOS.iter().zip(all.into_inner().unwrap()) {
        report(name, progress.tally);
        total += progress.tally;
        failed.extend(
            progress
                .failed_seeds
                .iter()
                .map(|it| format!("{name}, seed {it}")),
        );
    }
    report("in all", total);
    assert_eq!(failed, [""; 0]);
}

fn run((name, scenario): Scenario, seed: u64) -> thread::Result<Tally> {
    // A panic names its thread, and so the test and the seed that replay it.
    let thread = thread::Builder::new().name(format!("{name}, seed {seed}"));
    let trial = thread.spawn(move || {
        let mut trial = Trial::new(seed);
        scenario(&mut trial);
        trial.tally
    });
    trial.unwrap().join()
}

#[expect(
    clippy::print_stdout,
    reason = "the counts are the result of a long run"
)]
fn report(name: &str, tally: Tally) {
    println!("{name}: {tally}");
}
