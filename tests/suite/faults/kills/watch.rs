//! Following a process by what it does to files, so that a kill falls inside its work however fast
//! or slow the machine is.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{fs, io, thread};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// The creation, renaming or removal of a file, or a run of writes to one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Writes to a database's log.
    Commit,
    Other,
}

/// When to kill.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    pub(super) step: usize,
    pub(super) delay: Duration,
}

pub(super) struct Watch {
    _watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    /// Written once the process has ended, so that its event comes after all of that one's.
    end: PathBuf,
}

impl Watch {
    pub(super) fn start(folder: &Path) -> Self {
        let (sender, events) = mpsc::channel();
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(sender, config).unwrap();
        watcher.watch(folder, RecursiveMode::Recursive).unwrap();
        Self {
            _watcher: watcher,
            events,
            end: folder.join("end"),
        }
    }

    /// Lets the process finish, and returns its steps.
    pub(super) fn record(self, child: Child) -> Vec<Step> {
        self.follow(child, |steps, _| steps.collect()).0
    }

    /// Returns whether the kill hit a live process. If it did not, the process has succeeded.
    pub(super) fn kill(self, child: Child, moment: Moment) -> bool {
        let kill = |steps: &mut dyn Iterator<Item = Step>, child: &mut Child| {
            if steps.nth(moment.step).is_some() {
                thread::sleep(moment.delay);
                child.kill().unwrap();
            }
        };
        self.follow(child, kill).1
    }

    fn follow<T>(
        self,
        mut child: Child,
        observe: impl FnOnce(&mut dyn Iterator<Item = Step>, &mut Child) -> T,
    ) -> (T, bool) {
        let (stderr, end) = (child.stderr.take().unwrap(), self.end.clone());
        let listener = thread::spawn(move || {
            let said = io::read_to_string(stderr);
            fs::write(end, "end").unwrap();
            said.unwrap()
        });
        let observed = observe(&mut self.steps(), &mut child);
        let status = child.wait_with_output().unwrap().status;
        let (was_killed, said) = (status.signal() == Some(9), listener.join().unwrap());
        assert!(
            (was_killed || status.success()) && !said.contains("warning"),
            "{status}: {said}"
        );
        (observed, was_killed)
    }

    /// The kernel merges like events only while they are unread, so all of them are merged here.
    fn steps(&self) -> impl Iterator<Item = Step> {
        let mut last = None;
        (self.events.iter().flatten())
            .take_while(|event| !event.paths.contains(&self.end))
            .filter(|event| !concerns(event, "db-shm"))
            .filter(move |event| last.replace(event.clone()).as_ref() != Some(event))
            .map(|event| {
                if event.kind.is_modify() && concerns(&event, "db-wal") {
                    Step::Commit
                } else {
                    Step::Other
                }
            })
    }
}

fn concerns(event: &Event, extension: &str) -> bool {
    (event.paths.iter()).any(|path| path.extension().is_some_and(|it| it == extension))
}
