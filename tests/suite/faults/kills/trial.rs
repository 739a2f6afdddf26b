//! One seed's kills: choosing their moments, and counting them.

use std::fmt;
use std::fs::{self, File};
use std::ops::AddAssign;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use super::watch::{Moment, Step, Watch};
use crate::faults::contents::{entries, strays};
use crate::sandbox::Sandbox;

const KILLS_FOR_EACH_SEED: usize = 10;
const MOST_RUNS: usize = 500;

pub(super) struct Trial {
    pub(super) dice: Rng,
    pub(super) tally: Tally,
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Tally {
    /// Only those that hit a live process.
    pub(super) kills: usize,
    /// The kills after which there was something to recover.
    half_done: usize,
    /// The processes that succeeded before their kill.
    too_late: usize,
}

impl Trial {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            dice: Rng::with_seed(seed),
            tally: Tally::default(),
        }
    }

    /// A trial goes on until it has its kills, and one of them has left work half done.
    pub(super) fn wants_more(&self) -> bool {
        let tally = &self.tally;
        assert!(tally.kills + tally.too_late < MOST_RUNS, "{tally}");
        tally.kills < KILLS_FOR_EACH_SEED || tally.half_done == 0
    }

    /// Commits are few among the steps and matter most, so they get half of the kills.
    pub(super) fn moment(&mut self, steps: &[Step]) -> Moment {
        let commits: Vec<_> = (0..steps.len())
            .filter(|at| steps[*at] == Step::Commit)
            .collect();
        let commit = self.dice.choice(commits).filter(|_| self.dice.bool());
        let longest = if self.dice.bool() { 0 } else { 1000 };
        Moment {
            step: commit.unwrap_or_else(|| self.dice.usize(..steps.len())),
            delay: Duration::from_micros(self.dice.u64(..=longest)),
        }
    }

    /// Kills a command that takes these steps. Returns whether it had succeeded by then.
    pub(super) fn kill(&mut self, sandbox: &Sandbox, args: &[&str], steps: &[Step]) -> bool {
        self.kill_command(sandbox, &mut sandbox.command(args), steps)
    }

    pub(super) fn kill_command(
        &mut self,
        sandbox: &Sandbox,
        command: &mut Command,
        steps: &[Step],
    ) -> bool {
        let (earlier, watch) = (unfinished(sandbox), Watch::start(sandbox.root()));
        let child = command.spawn().unwrap();
        let was_killed = watch.kill(child, self.moment(steps));
        let is_half_done = unfinished(sandbox).iter().any(|it| !earlier.contains(it));
        self.tally.note(was_killed, is_half_done);
        !was_killed
    }
}

impl Tally {
    pub(super) fn note(&mut self, was_killed: bool, is_half_done: bool) {
        self.kills += usize::from(was_killed);
        self.half_done += usize::from(was_killed && is_half_done);
        self.too_late += usize::from(!was_killed);
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.kills += other.kills;
        self.half_done += other.half_done;
        self.too_late += other.too_late;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} kills, of which {} left work half done; {} more came too late",
            self.kills, self.half_done, self.too_late
        )
    }
}

/// Runs a command to its end and undoes it. Returns its steps, and what `read` found after it.
pub(super) fn preview<T>(
    sandbox: &Sandbox,
    args: &[&str],
    read: impl FnOnce(&Sandbox) -> T,
) -> (Vec<Step>, T) {
    let start = Savepoint::of(sandbox.root());
    let outcome = (rehearse(sandbox, args), read(sandbox));
    start.restore();
    outcome
}

/// Runs a command to its end, and returns its steps.
pub(super) fn rehearse(sandbox: &Sandbox, args: &[&str]) -> Vec<Step> {
    Watch::start(sandbox.root()).record(sandbox.command(args).spawn().unwrap())
}

/// The traces of work that was begun and not finished. Looking for them recovers nothing.
pub(super) fn unfinished(sandbox: &Sandbox) -> Vec<String> {
    const TRACES: &str = "
        SELECT session_uri || dirty_epoch FROM sessions_v2 WHERE dirty_epoch <> clean_epoch
        UNION SELECT session_uri FROM sessions_v2 WHERE activity = 'inProgress'
        UNION SELECT storage FROM pending_removals
        UNION SELECT 'ledger' || ?1 FROM catalog_state WHERE ledger_position <> ?1";
    let data = sandbox.data();
    let ledger = fs::metadata(data.join("deletions.jsonl")).map_or(0, |it| it.len().cast_signed());
    let in_catalog = || -> rusqlite::Result<Vec<String>> {
        // A connection that could write would fold the log into the file as it closes.
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY;
        let catalog = Connection::open_with_flags(data.join("agent-host.db"), flags)?;
        let mut select = catalog.prepare(TRACES)?;
        select.query_map([ledger], |row| row.get(0))?.collect()
    };
    let files = strays(&data).into_iter();
    let files = files.filter(|path| !path.starts_with(data.join("leases")));
    let files = files.map(|path| path.display().to_string());
    // A catalog that cannot be read is being made, or made anew.
    files.chain(in_catalog().unwrap_or_default()).collect()
}

/// A folder as it was, to go back to.
pub(super) struct Savepoint {
    folder: PathBuf,
    copy: TempDir,
}

impl Savepoint {
    pub(super) fn of(folder: &Path) -> Self {
        let (folder, copy) = (folder.to_owned(), tempfile::tempdir().unwrap());
        copy_entries(&folder, copy.path());
        Self { folder, copy }
    }

    pub(super) fn restore(self) {
        fs::remove_dir_all(&self.folder).unwrap();
        fs::rename(self.copy.keep(), &self.folder).unwrap();
    }
}

/// Keeps the times, by which Chatalog tells whether a file has changed.
fn copy_entries(from: &Path, to: &Path) {
    for path in entries(from) {
        let copy = to.join(path.file_name().unwrap());
        if path.is_dir() {
            fs::create_dir(&copy).unwrap();
            copy_entries(&path, &copy);
        } else {
            fs::copy(&path, &copy).unwrap();
            let modified = fs::metadata(&path).unwrap().modified().unwrap();
            File::open(copy).unwrap().set_modified(modified).unwrap();
        }
    }
}
