//! Keeps the operating system's watches in place, and tells each subscriber of its changes.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use chatalog_domain::Problem;
use notify::event::ModifyKind;
use notify::{
    Config, ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
};

use super::targets::{Resolved, Watched, has_links};

/// A commit becomes visible some time after its write to the WAL, without a further event. The
/// change is therefore signalled again after this many ticks.
pub(super) const COMMIT_TICKS: u32 = 3;

/// Every subscriber is signalled after this many ticks, because notifications can be missing. For
/// example, macOS reports a write only when the file is closed.
pub(super) const RESCAN_TICKS: u32 = 30;

pub(super) type Callback = Arc<dyn Fn() + Send + Sync>;

pub(super) struct Observer {
    events: Sender<notify::Result<Event>>,
    watcher: Option<RecommendedWatcher>,
    active: BTreeMap<PathBuf, RecursiveMode>,
    /// The folders that are polled instead of watched, each with the reason.
    polled: BTreeMap<PathBuf, String>,
    subscribers: Vec<Subscriber>,
    ticks_since_rescan: u32,
}

struct Subscriber {
    targets: Vec<Watched>,
    resolved: Resolved,
    changed: Callback,
    ticks_until_recheck: u32,
}

impl Observer {
    pub(super) fn new(events: Sender<notify::Result<Event>>) -> Self {
        Self {
            events,
            watcher: None,
            active: BTreeMap::new(),
            polled: BTreeMap::new(),
            subscribers: Vec::new(),
            ticks_since_rescan: 0,
        }
    }

    /// Starts watching `targets`. Returns a problem if one of them has to be polled.
    pub(super) fn subscribe(
        &mut self,
        targets: Vec<Watched>,
        changed: Callback,
    ) -> Option<Problem> {
        self.subscribers.push(Subscriber {
            resolved: Resolved::new(&targets),
            targets,
            changed,
            ticks_until_recheck: 0,
        });
        self.update_watches();
        let (folder, cause) = self.subscribers.last()?.polled_folder(&self.polled)?;
        let cause = format!("it cannot be watched, and is polled instead: {cause}");
        Some(Problem::new(folder, cause))
    }

    /// The subscriber's watches stay until the next rescan.
    pub(super) fn unsubscribe(&mut self, changed: &Callback) {
        (self.subscribers).retain(|it| !Arc::ptr_eq(&it.changed, changed));
    }

    pub(super) fn handle(&mut self, event: notify::Result<Event>) {
        match event {
            Ok(event) if self.outdates_watches(&event) => self.rebuild(),
            Ok(event) => (self.subscribers.iter_mut()).for_each(|it| it.handle(&event)),
            Err(error) if is_transient(&error) => {}
            Err(error) => {
                let folders = self.active.keys().cloned();
                (self.polled).extend(folders.map(|folder| (folder, error.to_string())));
            }
        }
    }

    pub(super) fn tick(&mut self) {
        self.ticks_since_rescan += 1;
        let is_rescan = self.ticks_since_rescan >= RESCAN_TICKS;
        let is_stale = self.subscribers.iter().any(|it| it.resolved.is_stale());
        if is_stale || is_rescan && !self.polled.is_empty() {
            return self.rebuild();
        }
        if is_rescan {
            return self.rescan();
        }
        for subscriber in &mut self.subscribers {
            let is_due = subscriber.ticks_until_recheck == 1;
            subscriber.ticks_until_recheck = subscriber.ticks_until_recheck.saturating_sub(1);
            if is_due || subscriber.polled_folder(&self.polled).is_some() {
                (subscriber.changed)();
            }
        }
    }

    /// Whether events were lost, a link appeared, or a watched folder or one of its ancestors was
    /// created, moved or removed.
    fn outdates_watches(&self, event: &Event) -> bool {
        let changes_names = matches!(
            event.kind,
            EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        let is_structural = |path: &PathBuf| {
            let mut all = self.subscribers.iter().map(|it| &it.resolved);
            all.any(|it| it.depends_on(path) || it.includes(path) && has_links(path))
        };
        event.need_rescan() || changes_names && event.paths.iter().any(is_structural)
    }

    fn rebuild(&mut self) {
        self.unwatch_all();
        self.rescan();
    }

    /// Resolves the targets again, and signals every subscriber once its watches are in place.
    fn rescan(&mut self) {
        self.ticks_since_rescan = 0;
        for subscriber in &mut self.subscribers {
            subscriber.resolved = Resolved::new(&subscriber.targets);
        }
        self.update_watches();
        self.subscribers.iter().for_each(|it| (it.changed)());
    }

    fn update_watches(&mut self) {
        let needed = self.needed_watches();
        // Watches can overlap, so removing one could remove part of another. Start afresh instead.
        if (self.active.iter()).any(|(folder, mode)| needed.get(folder) != Some(mode)) {
            self.unwatch_all();
        }
        for (folder, mode) in needed {
            if !self.active.contains_key(&folder) {
                if let Err(error) = self.watch(&folder, mode) {
                    self.polled.insert(folder.clone(), error.to_string());
                }
                self.active.insert(folder, mode);
            }
        }
    }

    /// The folders of all subscribers, without those that a recursive watch covers.
    fn needed_watches(&self) -> BTreeMap<PathBuf, RecursiveMode> {
        let folders = self.subscribers.iter().flat_map(|it| it.resolved.folders());
        let mut folders: Vec<_> = folders.collect();
        folders.sort_by_key(|(folder, mode)| (*folder, *mode != RecursiveMode::Recursive));
        folders.dedup_by(|(folder, _), (kept, mode)| {
            folder == kept || *mode == RecursiveMode::Recursive && folder.starts_with(kept)
        });
        let owned = folders.into_iter().map(|(it, mode)| (it.to_owned(), mode));
        owned.collect()
    }

    fn watch(&mut self, folder: &Path, mode: RecursiveMode) -> notify::Result<()> {
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            none => {
                let config = Config::default().with_event_kinds(EventKindMask::CORE);
                let config = config.with_follow_symlinks(false);
                none.insert(RecommendedWatcher::new(self.events.clone(), config)?)
            }
        };
        watcher.watch(folder, mode)
    }

    fn unwatch_all(&mut self) {
        self.watcher = None;
        self.active.clear();
        self.polled.clear();
    }
}

impl Subscriber {
    fn handle(&mut self, event: &Event) {
        // Reading a database can cause these events, and one import must not trigger the next.
        if let EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_)) = event.kind {
            return;
        }
        if event.paths.iter().any(|it| self.resolved.includes(it)) {
            if event.paths.iter().any(|it| is_wal(it)) {
                self.ticks_until_recheck = COMMIT_TICKS;
            }
            (self.changed)();
        }
    }

    fn polled_folder<'a>(
        &self,
        polled: &'a BTreeMap<PathBuf, String>,
    ) -> Option<(&'a PathBuf, &'a String)> {
        (polled.iter()).find(|(folder, _)| self.resolved.depends_on(folder))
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
