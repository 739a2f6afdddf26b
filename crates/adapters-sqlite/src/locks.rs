//! Waiting for a lock, though never for good: its holder may be stopped or stuck.

use std::thread;
use std::time::{Duration, Instant};

use chatalog_ports::StoreErrorKind;

use crate::failure::{Failure, Result};

/// Repeats `attempt` while it finds a lock taken, for at most `wait`.
pub(crate) fn wait_for<T, E: Into<Failure>>(
    wait: Duration,
    mut attempt: impl FnMut() -> Result<T, E>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt().map_err(Into::into) {
            Err(error) if error.kind() == StoreErrorKind::Busy && start.elapsed() < wait => {
                // The clock's low digits are jitter enough to part two racers.
                let jitter = start.elapsed().subsec_nanos() % 4000;
                thread::sleep(Duration::from_micros(1000 + u64::from(jitter)));
            }
            result => return result,
        }
    }
}
