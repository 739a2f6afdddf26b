//! Watching the agents' files through the operating system's notifications, with polling as a
//! fallback.

mod observer;
mod targets;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use chatalog_domain::Problem;
use notify::Event;

use observer::{Callback, Observer};
pub(crate) use targets::Watched;

/// How often the observer makes the checks that no notification triggers.
const TICK: Duration = Duration::from_secs(1);

/// Lets all sources share one thread and one inotify instance, since a user can have only about
/// 128 instances. Both exist only while there is a [`Watch`].
#[derive(Default)]
pub(crate) struct SharedWatcher(Mutex<Weak<Mutex<Observer>>>);

/// A running watch, which stops when dropped.
pub(crate) struct Watch {
    observer: Arc<Mutex<Observer>>,
    changed: Callback,
}

impl SharedWatcher {
    /// Calls `changed` after every later change, and now and then without one. If the watch has to
    /// poll, the returned problem says why.
    pub(crate) fn watch(
        &self,
        targets: Vec<Watched>,
        changed: Callback,
    ) -> io::Result<(Watch, Option<Problem>)> {
        let observer = self.observer()?;
        let problem = lock(&observer).subscribe(targets, Arc::clone(&changed));
        Ok((Watch { observer, changed }, problem))
    }

    fn observer(&self) -> io::Result<Arc<Mutex<Observer>>> {
        let mut shared = lock(&self.0);
        if let Some(running) = shared.upgrade() {
            return Ok(running);
        }
        let (sender, events) = mpsc::channel();
        let observer = Arc::new(Mutex::new(Observer::new(sender)));
        *shared = Arc::downgrade(&observer);
        let weak = Weak::clone(&shared);
        let thread = thread::Builder::new().name("chatalog-watch".to_owned());
        thread.spawn(move || run(&weak, &events))?;
        Ok(observer)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.observer).unsubscribe(&self.changed);
    }
}

/// Passes events and ticks to the observer until it is dropped.
fn run(observer: &Weak<Mutex<Observer>>, events: &Receiver<notify::Result<Event>>) {
    let mut last_tick = Instant::now();
    loop {
        let event = events.recv_timeout(TICK.saturating_sub(last_tick.elapsed()));
        let Some(observer) = observer.upgrade() else {
            return;
        };
        match event {
            Ok(event) => lock(&observer).handle(event),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if last_tick.elapsed() >= TICK {
            lock(&observer).tick();
            last_tick = Instant::now();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
