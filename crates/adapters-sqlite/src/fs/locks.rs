//! File locks, and retrying while a lock is taken.

use std::fs::{File, TryLockError};
use std::io;
use std::ops::{Deref, DerefMut};
use std::thread;
use std::time::{Duration, Instant};

use chatalog_ports::StoreErrorKind;
use chatalog_sqlite_support::{Failure, Result};

/// The usual lock timeout. It outlasts our transactions, even when many processes wait for the
/// lock.
pub(crate) const FULL_WAIT: Duration = Duration::from_secs(15);

/// A file that is unlocked when it is dropped.
///
/// Closing the file is not enough: a forked child shares the descriptor until it calls `exec`.
pub(crate) struct LockFile(File);

impl LockFile {
    pub(crate) fn new(file: File) -> Self {
        Self(file)
    }

    /// Takes the lock. Returns `None` if somebody else holds it.
    pub(crate) fn lock_if_free(self) -> io::Result<Option<Self>> {
        match self.try_lock() {
            Ok(()) => Ok(Some(self)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Deref for LockFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl DerefMut for LockFile {
    fn deref_mut(&mut self) -> &mut File {
        &mut self.0
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // If this fails, closing the file still unlocks it.
        let _ = self.0.unlock();
    }
}

/// Retries `attempt` while it fails as busy. Gives up after `wait`, since the lock's holder may be
/// stuck.
pub(crate) fn retry_while_busy<T, E: Into<Failure>>(
    wait: Duration,
    mut attempt: impl FnMut() -> Result<T, E>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt().map_err(Into::into) {
            Err(error) if error.kind() == StoreErrorKind::Busy && start.elapsed() < wait => {
                // The clock's low digits give enough jitter to separate two competing processes.
                let jitter = start.elapsed().subsec_nanos() % 4000;
                thread::sleep(Duration::from_micros(1000 + u64::from(jitter)));
            }
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_unlocks_even_if_the_descriptor_is_shared() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let take = || {
            LockFile::new(file.reopen().unwrap())
                .lock_if_free()
                .unwrap()
        };
        let holder = take().unwrap();
        let _inherited_by_child = holder.try_clone().unwrap();
        assert!(take().is_none());
        drop(holder);
        assert!(take().is_some());
    }
}
