//! Stands between one handle and its stores, and lets one call of an operation go wrong.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use chatalog_ports::{Storage, StoreError, StoreErrorKind};
use tokio::sync::Notify;

use super::disk::Disk;
use super::sabotage::Sabotage;

/// A method of a port.
#[derive(Debug, Clone, Copy)]
pub(super) struct Call {
    pub(super) name: &'static str,
    pub(super) writes: bool,
}

/// What happens to the call with this number.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fault {
    pub(super) call: usize,
    pub(super) kind: FaultKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FaultKind {
    /// This call fails.
    Error(Moment),
    /// It and all later ones fail.
    Crash(Moment),
    /// Like a crash after it. Then each file goes back as far as this seed and its syncs allow.
    PowerCut(u64),
    /// It waits until another handle has had its turn.
    Stall,
}

/// When a call fails, relative to its taking effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    Before,
    After,
}

/// What became of an operation's calls.
#[derive(Debug, Default)]
pub(super) struct Trace {
    pub(super) calls: Vec<Call>,
    /// The numbers of the calls that changed a file.
    pub(super) writes: Vec<usize>,
    /// Whether a call was made to fail, or met a lock that a stalled handle holds.
    pub(super) has_failure: bool,
    pub(super) has_crashed: bool,
    fault: Option<Fault>,
}

/// What all handles of a data directory have in common.
pub(super) struct Machine {
    pub(super) disk: Mutex<Disk>,
    pub(super) sabotage: Option<Sabotage>,
    pub(super) stalled: Notify,
    pub(super) resumed: Notify,
    locks: Mutex<HashSet<String>>,
}

pub(super) struct Injector {
    pub(super) machine: Arc<Machine>,
    /// The real stores, for a sabotage that needs another port than the one that it breaks.
    pub(super) unwrapped: Storage,
    trace: Mutex<Trace>,
    /// Puts an operation's concurrent calls in a row, so that each has a number.
    gate: tokio::sync::Mutex<()>,
}

/// Marks a lock as held until it is dropped.
pub(super) struct Held(Arc<Machine>, String);

fn injected() -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, "the faulty store")
}

impl Machine {
    pub(super) fn new(disk: Disk, sabotage: Option<Sabotage>) -> Arc<Self> {
        Arc::new(Self {
            disk: Mutex::new(disk),
            sabotage,
            stalled: Notify::new(),
            resumed: Notify::new(),
            locks: Mutex::default(),
        })
    }
}

impl Injector {
    pub(super) fn new(machine: Arc<Machine>, unwrapped: Storage) -> Arc<Self> {
        Arc::new(Self {
            machine,
            unwrapped,
            trace: Mutex::default(),
            gate: tokio::sync::Mutex::default(),
        })
    }

    /// Begins a new trace, and returns the last one.
    pub(super) fn arm(&self, fault: Option<Fault>) -> Trace {
        let fresh = Trace {
            fault,
            ..Trace::default()
        };
        std::mem::replace(&mut self.trace.lock().unwrap(), fresh)
    }

    pub(super) async fn intercept<T>(
        &self,
        call: Call,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let _turn = self.gate.lock().await;
        // The other calls queue up now, and not in an order that depends on how long this one takes.
        tokio::task::yield_now().await;
        let fault = self.begin(call)?;
        if fault == Some(FaultKind::Stall) {
            self.machine.stalled.notify_one();
            self.machine.resumed.notified().await;
        }
        let result = work.await;
        if call.writes {
            let is_cut = matches!(fault, Some(FaultKind::PowerCut(_)));
            super::disk::quiesce().await;
            if self.machine.disk.lock().unwrap().note(call.name, is_cut) {
                let trace = &mut *self.trace.lock().unwrap();
                trace.writes.push(trace.calls.len() - 1);
            }
        }
        match fault {
            None | Some(FaultKind::Stall) => result,
            Some(_) => Err(injected()),
        }
    }

    /// A stalled holder would never let go, so the wait for it ends at once, as it would at last.
    pub(super) fn hold(&self, lock: &str) -> Result<Held, StoreError> {
        if self.machine.locks.lock().unwrap().insert(lock.to_owned()) {
            return Ok(Held(Arc::clone(&self.machine), lock.to_owned()));
        }
        self.trace.lock().unwrap().has_failure = true;
        Err(StoreError::new(StoreErrorKind::Busy, lock))
    }

    /// Fails a call that is to have no effect. Otherwise returns what is yet to happen to it.
    fn begin(&self, call: Call) -> Result<Option<FaultKind>, StoreError> {
        use FaultKind::{Crash, Error, PowerCut, Stall};
        let mut trace = self.trace.lock().unwrap();
        if trace.has_crashed {
            return Err(injected());
        }
        let due = trace.fault.filter(|it| it.call == trace.calls.len());
        let kind = due.map(|it| it.kind);
        trace.calls.push(call);
        trace.has_failure |= kind.is_some_and(|it| it != Stall);
        trace.has_crashed = matches!(kind, Some(Crash(_) | PowerCut(_)));
        match kind {
            Some(Error(Moment::Before) | Crash(Moment::Before)) => Err(injected()),
            later => Ok(later),
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.locks.lock().unwrap().remove(&self.1);
    }
}
