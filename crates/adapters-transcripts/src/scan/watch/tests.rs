use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use notify::EventKind;
use notify::event::{AccessKind, DataChange, MetadataKind, ModifyKind};

use super::observer::{COMMIT_TICKS, RESCAN_TICKS};
use super::*;
use crate::testing::Home;

/// A test waits this long only if the watch is broken. The periodic rescan comes later.
const TIMEOUT: Duration = Duration::from_secs(20);

const WRITE: EventKind = EventKind::Modify(ModifyKind::Data(DataChange::Any));

/// An observer that gets only the events and ticks that the test passes on.
struct Manual {
    observer: Observer,
    events: Receiver<notify::Result<Event>>,
    signals: Arc<AtomicUsize>,
}

impl Manual {
    fn new(targets: Vec<Watched>) -> Self {
        let (sender, events) = mpsc::channel();
        let (mut observer, signals) = (Observer::new(sender), Arc::<AtomicUsize>::default());
        let count = Arc::clone(&signals);
        let changed = move || _ = count.fetch_add(1, Ordering::Relaxed);
        assert_eq!(observer.subscribe(targets, Arc::new(changed)), None);
        Self {
            observer,
            events,
            signals,
        }
    }

    fn was_signalled(&self) -> bool {
        self.signals.swap(0, Ordering::Relaxed) > 0
    }

    fn is_signalled_by(&mut self, kind: EventKind, path: PathBuf) -> bool {
        self.observer.handle(Ok(Event::new(kind).add_path(path)));
        self.was_signalled()
    }

    fn ticks_until_signal(&mut self) -> u32 {
        let is_signalled = |_: &u32| {
            self.observer.tick();
            self.was_signalled()
        };
        (1..=RESCAN_TICKS).find(is_signalled).unwrap()
    }

    /// Passes events on until one reports a new file or link.
    #[cfg(target_os = "linux")]
    fn await_creation(&mut self) {
        loop {
            let event = self.events.recv_timeout(TIMEOUT).unwrap().unwrap();
            let is_creation = event.kind.is_create();
            self.observer.handle(Ok(event));
            if is_creation {
                return;
            }
        }
    }

    /// Passes events on until one for `path` has been signalled.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    fn await_write_to(&mut self, path: &Path) {
        loop {
            let event = self.events.recv_timeout(TIMEOUT).unwrap().unwrap();
            let is_awaited = event.kind == WRITE && event.paths == [path];
            self.observer.handle(Ok(event));
            if self.was_signalled() && is_awaited {
                return;
            }
        }
    }
}

fn real_root(home: &Home) -> PathBuf {
    home.root().canonicalize().unwrap()
}

#[test]
fn a_folder_is_followed_through_its_creation_and_removal_until_the_watch_is_dropped() {
    let home = Home::new();
    let (sender, changes) = mpsc::channel();
    let file = home.root().join("agent/projects/shop/a.jsonl");
    let report = move || drop(sender.send(fs::read_to_string(&file).unwrap_or_default()));
    let targets = vec![Watched::Tree(home.root().join("agent/projects"))];
    let (watch, problem) = (SharedWatcher::default().watch(targets, Arc::new(report))).unwrap();
    assert_eq!(problem, None);

    for round in ["first", "second"] {
        // Move a complete folder into place, since files can appear before it is watched.
        let staged = home.write("staged/a.jsonl", "new");
        fs::create_dir_all(home.root().join("agent/projects")).unwrap();
        let shop = home.root().join("agent/projects/shop");
        fs::rename(staged.parent().unwrap(), shop).unwrap();
        while changes.recv_timeout(TIMEOUT).unwrap() != "new" {}
        fs::remove_dir_all(home.root().join("agent")).unwrap();
        while !changes.recv_timeout(TIMEOUT).expect(round).is_empty() {}
    }
    drop(watch);
    while changes.recv_timeout(TIMEOUT).is_ok() {}
    assert_eq!(changes.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}

#[test]
fn watches_share_one_observer_and_hear_only_of_their_own_files() {
    let (home, shared) = (Home::new(), SharedWatcher::default());
    let (sender, changes) = mpsc::channel();
    let [first, second] = ["first", "second"].map(|name| {
        home.write(&format!("{name}/a"), "old");
        let (sender, targets) = (sender.clone(), vec![Watched::Tree(home.root().join(name))]);
        let report = move || _ = sender.send(name);
        shared.watch(targets, Arc::new(report)).unwrap().0
    });
    assert!(Arc::ptr_eq(&first.observer, &second.observer));
    home.write("second/a", "new");
    assert_eq!(changes.recv_timeout(TIMEOUT), Ok("second"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_transcript_is_followed_when_it_or_a_folder_above_it_is_linked_or_replaced() {
    const FILE: &str = "agent/projects/shop/a.jsonl";
    for (moved, is_linked) in [
        (FILE, true),
        ("agent/projects/shop", true),
        ("agent/projects", true),
        ("agent", true),
        ("agent", false),
    ] {
        let home = Home::new();
        let file = home.write(FILE, "old");
        let mut manual = Manual::new(vec![Watched::Tree(home.root().join("agent/projects"))]);
        let (from, to) = (home.root().join(moved), home.root().join("elsewhere"));
        fs::rename(&from, &to).unwrap();
        if is_linked {
            std::os::unix::fs::symlink(&to, &from).unwrap();
        } else {
            home.write(FILE, "restored");
        }
        // A link inside the tree causes an event. Any other change is seen by the next tick.
        if moved.contains("shop") {
            manual.await_creation();
        }
        manual.observer.tick();
        assert!(manual.was_signalled(), "{moved}");
        manual.events.try_iter().for_each(drop);

        fs::write(&file, "new").unwrap();
        manual.await_write_to(&file.canonicalize().unwrap());
    }
}

#[cfg(unix)]
#[test]
fn a_link_that_arrives_inside_a_new_folder_is_followed() {
    let home = Home::new();
    let root = real_root(&home);
    home.write("far/a.jsonl", "old");
    fs::create_dir(root.join("projects")).unwrap();
    let mut manual = Manual::new(vec![Watched::Tree(root.join("projects"))]);
    fs::create_dir(root.join("projects/new")).unwrap();
    std::os::unix::fs::symlink(root.join("far/a.jsonl"), root.join("projects/new/a")).unwrap();
    let created = EventKind::Create(notify::event::CreateKind::Folder);
    assert!(manual.is_signalled_by(created, root.join("projects/new")));
    assert!(manual.is_signalled_by(WRITE, root.join("far/a.jsonl")));
}

#[cfg(unix)]
#[test]
fn a_circle_of_links_ends() {
    let home = Home::new();
    let root = real_root(&home);
    for (link, destination) in [("a/on", "b"), ("b/back", "a"), ("a/self", "a/self")] {
        fs::create_dir_all(root.join(link).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(root.join(destination), root.join(link)).unwrap();
    }
    let mut manual = Manual::new(vec![Watched::Tree(root.join("a"))]);
    assert!(manual.is_signalled_by(WRITE, root.join("b/new")));
}

#[test]
fn without_events_only_a_wal_write_a_failure_or_the_rescan_signals() {
    let home = Home::new();
    let root = real_root(&home);
    let mut manual = Manual::new(vec![Watched::Tree(root.clone())]);
    assert_eq!(manual.ticks_until_signal(), RESCAN_TICKS);

    let failure = notify::Error::new(notify::ErrorKind::MaxFilesWatch);
    manual.observer.handle(Err(failure));
    // The files are polled until the next rescan has restored the watches.
    (0..RESCAN_TICKS).for_each(|_| assert_eq!(manual.ticks_until_signal(), 1));

    assert!(manual.is_signalled_by(WRITE, root.join("chats.db-wal")));
    assert_eq!(manual.ticks_until_signal(), COMMIT_TICKS);
}

#[test]
fn only_a_write_to_a_watched_file_is_signalled() {
    let home = Home::new();
    let root = real_root(&home);
    let mut manual = Manual::new(vec![
        Watched::Tree(root.join("agent/chats")),
        Watched::Files(root.join("agent"), |name| name == "index"),
    ]);
    let touch = EventKind::Modify(ModifyKind::Metadata(MetadataKind::Any));
    for (kind, path, expected) in [
        (WRITE, "agent/chats/deep/a", true),
        (WRITE, "agent/index", true),
        (WRITE, "agent/log", false),
        (WRITE, "other/index", false),
        (EventKind::Access(AccessKind::Any), "agent/index", false),
        (touch, "agent/index", false),
    ] {
        let is_signalled = manual.is_signalled_by(kind, root.join(path));
        assert_eq!(is_signalled, expected, "{kind:?} {path}");
    }
}

#[test]
fn one_folder_in_each_subfolder_is_watched_and_its_neighbours_are_not() {
    let home = Home::new();
    let root = real_root(&home);
    home.write("old/chats/a", "");
    home.write("old/other/deep/a", "");
    let mut manual = Manual::new(vec![Watched::InEach(root.clone(), "chats")]);
    assert!(manual.is_signalled_by(WRITE, root.join("old/chats/a")));
    assert!(!manual.is_signalled_by(WRITE, root.join("old/other/deep/a")));

    home.write("new/chats/a", "");
    let created = EventKind::Create(notify::event::CreateKind::Folder);
    assert!(manual.is_signalled_by(created, root.join("new")));
    assert!(manual.is_signalled_by(WRITE, root.join("new/chats/a")));
}
