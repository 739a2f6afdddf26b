//! Watching an agent's files through the operating system's notifications, with polling as a
//! fallback.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use chatalog_domain::Problem;
use notify::event::ModifyKind;
use notify::{
    Config, ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
};

use crate::scan::sqlite;

/// How often a change is signalled when notifications are unavailable.
const POLL_INTERVAL: Duration = Duration::from_millis(750);

/// A commit becomes visible some time after its write to the WAL, without a further event. The
/// change is therefore signalled again after this delay.
const COMMIT_DELAY: Duration = Duration::from_secs(2);

/// What to watch in a folder. The folder need not exist yet.
pub(crate) enum Watched {
    Tree(PathBuf),
    /// The direct entries whose names match the predicate.
    Files(PathBuf, fn(&str) -> bool),
    /// The database with this name, and its WAL.
    Database(PathBuf, OsString),
}

/// A running watch, which stops when dropped.
pub(crate) struct Watch(Sender<Message>);

enum Message {
    Event(notify::Result<Event>),
    Stop,
}

struct Observer {
    targets: Vec<Watched>,
    /// `None` if notifications have failed and the files are polled instead.
    watcher: Option<RecommendedWatcher>,
    active: HashMap<PathBuf, RecursiveMode>,
}

impl Watch {
    /// Calls `changed` after every later change. If the watch has to poll, the returned problem
    /// says why.
    pub(crate) fn start(
        mut targets: Vec<Watched>,
        changed: Arc<dyn Fn() + Send + Sync>,
    ) -> io::Result<(Self, Option<Problem>)> {
        for Watched::Tree(folder) | Watched::Files(folder, _) | Watched::Database(folder, _) in
            &mut targets
        {
            *folder = path::absolute(&folder)?;
        }
        let (sender, messages) = mpsc::channel();
        let events = sender.clone();
        let forward = move |event| drop(events.send(Message::Event(event)));
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut observer = Observer {
            targets,
            watcher: None,
            active: HashMap::new(),
        };
        let started = RecommendedWatcher::new(forward, config).and_then(|watcher| {
            observer.watcher = Some(watcher);
            observer.update_watches()
        });
        let first = observer.targets.first();
        let problem = started.err().zip(first).map(|(cause, first)| {
            let cause = format!("it cannot be watched, and is polled instead: {cause}");
            Problem::new(first.folder(), cause)
        });
        let thread = thread::Builder::new().name("chatalog-watch".to_owned());
        thread.spawn(move || observer.run(&messages, &*changed))?;
        Ok((Self(sender), problem))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _has_stopped = self.0.send(Message::Stop);
    }
}

impl Watched {
    /// Watches the database at `path`, following a symbolic link.
    pub(crate) fn database(path: &Path) -> Option<Self> {
        let target = sqlite::target_of(path);
        let (folder, name) = target.parent().zip(target.file_name())?;
        Some(Self::Database(folder.to_owned(), name.to_owned()))
    }

    fn folder(&self) -> &Path {
        let (Self::Tree(folder) | Self::Files(folder, _) | Self::Database(folder, _)) = self;
        folder
    }

    fn includes(&self, path: &Path) -> bool {
        match self {
            Self::Tree(folder) => path.starts_with(folder),
            Self::Files(folder, is_relevant) => {
                let name = path.file_name().and_then(|name| name.to_str());
                path.parent() == Some(folder) && name.is_some_and(is_relevant)
            }
            Self::Database(folder, name) => {
                let database = folder.join(name);
                path == database || path == sqlite::side_file(&database, "-wal")
            }
        }
    }
}

impl Observer {
    fn run(mut self, messages: &Receiver<Message>, changed: &dyn Fn()) {
        let mut recheck_at: Option<Instant> = None;
        loop {
            let timeout = match (&self.watcher, recheck_at) {
                (None, _) => POLL_INTERVAL,
                (_, Some(at)) => at.saturating_duration_since(Instant::now()),
                (_, None) => Duration::MAX,
            };
            match messages.recv_timeout(timeout) {
                Ok(Message::Event(Ok(event))) if !self.is_relevant(&event) => continue,
                Ok(Message::Event(Err(error))) if !is_transient(&error) => self.watcher = None,
                Ok(Message::Event(Ok(event))) if event.paths.iter().any(|it| is_wal(it)) => {
                    recheck_at = Some(Instant::now() + COMMIT_DELAY);
                }
                Ok(Message::Event(_)) => {}
                Err(RecvTimeoutError::Timeout) => recheck_at = None,
                Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            }
            changed();
        }
    }

    /// Whether the event concerns a watched file. Also updates the watches when a watched folder or
    /// one of its ancestors is created or removed.
    fn is_relevant(&mut self, event: &Event) -> bool {
        // Reading a database can cause these events, and one import must not trigger the next.
        if let EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_)) = event.kind {
            return false;
        }
        let is_above = |path: &PathBuf| self.targets.iter().any(|it| it.folder().starts_with(path));
        if event.need_rescan() || event.paths.iter().any(is_above) {
            self.unwatch(|folder| {
                event.need_rescan() || event.paths.iter().any(|it| folder.starts_with(it))
            });
            let _polls_if_it_fails = self.update_watches();
            return true;
        }
        (event.paths.iter()).any(|path| self.targets.iter().any(|it| it.includes(path)))
    }

    /// Watches each folder, or its nearest existing ancestor if the folder is missing.
    fn update_watches(&mut self) -> notify::Result<()> {
        // Repeat until stable: a folder can appear before the watch on its parent is in place.
        loop {
            let mut needed = HashMap::new();
            for watched in &self.targets {
                let nearest = watched.folder().ancestors().find(|it| it.is_dir());
                if let Some(nearest) = nearest {
                    let mode = needed.entry(nearest.to_owned());
                    let mode = mode.or_insert(RecursiveMode::NonRecursive);
                    if matches!(watched, Watched::Tree(folder) if folder == nearest) {
                        *mode = RecursiveMode::Recursive;
                    }
                }
            }
            if needed == self.active {
                return Ok(());
            }
            self.unwatch(|folder| !needed.contains_key(folder));
            for (folder, mode) in needed {
                if let Some(watcher) = &mut self.watcher
                    && self.active.get(&folder) != Some(&mode)
                    && let Err(error) = watcher.watch(&folder, mode)
                    && folder.is_dir()
                {
                    self.watcher = None;
                    return Err(error);
                }
                self.active.insert(folder, mode);
            }
        }
    }

    fn unwatch(&mut self, is_stale: impl Fn(&Path) -> bool) {
        for (folder, _) in self.active.extract_if(|folder, _| is_stale(folder)) {
            if let Some(watcher) = &mut self.watcher {
                let _may_be_gone = watcher.unwatch(&folder);
            }
        }
    }
}

fn is_wal(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"-wal")
}

/// A new folder can be deleted before its watch is added.
fn is_transient(error: &notify::Error) -> bool {
    match &error.kind {
        ErrorKind::Io(error) => error.kind() == io::ErrorKind::NotFound,
        kind => matches!(kind, ErrorKind::PathNotFound | ErrorKind::WatchNotFound),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use notify::event::{AccessKind, DataChange, MetadataKind};

    use super::*;
    use crate::testing::Home;

    /// A test waits this long only if the watch is broken.
    const TIMEOUT: Duration = Duration::from_mins(1);

    #[test]
    fn a_folder_is_followed_through_its_creation_and_removal_until_the_watch_is_dropped() {
        let home = Home::new();
        let (sender, changes) = mpsc::channel();
        let file = home.root().join("agent/projects/shop/a.jsonl");
        let report = move || drop(sender.send(fs::read_to_string(&file).unwrap_or_default()));
        let targets = vec![Watched::Tree(home.root().join("agent/projects"))];
        let (watch, problem) = Watch::start(targets, Arc::new(report)).unwrap();
        assert_eq!(problem, None);

        for round in ["first", "second"] {
            // Move a complete folder into place, since files can appear before it is watched.
            let staged = home.write("staged/a.jsonl", "new");
            fs::create_dir_all(home.root().join("agent/projects")).unwrap();
            fs::rename(
                staged.parent().unwrap(),
                home.root().join("agent/projects/shop"),
            )
            .unwrap();
            while changes.recv_timeout(TIMEOUT).unwrap() != "new" {}
            fs::remove_dir_all(home.root().join("agent")).unwrap();
            while !changes.recv_timeout(TIMEOUT).expect(round).is_empty() {}
        }
        drop(watch);
        while changes.recv_timeout(TIMEOUT).is_ok() {}
        assert_eq!(changes.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    }

    #[test]
    fn a_write_to_a_wal_is_signalled_again_after_a_delay() {
        let observer = Observer {
            targets: vec![Watched::Tree("/agent".into())],
            watcher: Some(notify::recommended_watcher(|_| {}).unwrap()),
            active: HashMap::new(),
        };
        let (events, messages) = mpsc::channel();
        let (sender, changes) = mpsc::channel();
        thread::spawn(move || observer.run(&messages, &|| sender.send(()).unwrap()));
        let write = Event::new(EventKind::Any).add_path("/agent/chats.db-wal".into());
        events.send(Message::Event(Ok(write))).unwrap();
        for look in ["at once", "later"] {
            changes.recv_timeout(TIMEOUT).expect(look);
        }
    }

    #[test]
    fn only_a_write_to_a_watched_file_is_relevant() {
        let mut observer = Observer {
            targets: vec![
                Watched::Tree("/agent/chats".into()),
                Watched::Files("/agent".into(), |name| name == "index"),
            ],
            watcher: None,
            active: HashMap::new(),
        };
        let write = EventKind::Modify(ModifyKind::Data(DataChange::Any));
        for (kind, path, is_relevant) in [
            (write, "/agent/chats/deep/a", true),
            (write, "/agent/index", true),
            (write, "/agent/log", false),
            (write, "/other/index", false),
            (EventKind::Access(AccessKind::Any), "/agent/index", false),
            (
                EventKind::Modify(ModifyKind::Metadata(MetadataKind::Any)),
                "/agent/index",
                false,
            ),
        ] {
            let event = Event::new(kind).add_path(path.into());
            assert_eq!(observer.is_relevant(&event), is_relevant, "{event:?}");
        }
    }
}
