//! A data directory with its handles, and the model that follows what they were told.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use super::comparison::{self, Model, Violation, failed};
use super::disk::{Disk, quiesce};
use super::handle::Handle;
use super::injector::{Fault, FaultKind, Machine, Trace};
use super::operation::{Name, Operation, Outcome};
use super::possibilities::{Possibilities, Verdict};
use super::reference::Word;
use super::sabotage::Sabotage;

pub(super) const HANDLES: usize = 3;
pub(super) const SESSIONS: [Name; 3] = ["a", "x", "y"];

/// An operation, and what goes wrong with it.
#[derive(Debug, Clone)]
pub(super) struct Step {
    pub(super) handle: usize,
    pub(super) operation: Operation,
    pub(super) fault: Option<Fault>,
    /// What the next handle does if this one stalls.
    pub(super) rivals: Vec<Operation>,
}

/// How much was tried.
#[derive(Debug, Default)]
pub(super) struct Counts {
    operations: usize,
    errors: usize,
    crashes: usize,
    races: usize,
    power_cuts: usize,
    rewound_files: usize,
    comparisons: usize,
}

pub(super) struct World {
    handles: [Handle; HANDLES],
    machine: Arc<Machine>,
    pub(super) model: Model,
    /// The words that search may know, and has not been seen to have lost.
    indexed: BTreeSet<Word>,
    /// Whether nothing has happened since the last recovery.
    is_settled: bool,
    story: String,
    counts: Rc<RefCell<Counts>>,
}

impl From<Operation> for Step {
    fn from(operation: Operation) -> Self {
        Self {
            handle: 0,
            operation,
            fault: None,
            rivals: Vec::new(),
        }
    }
}

impl World {
    pub(super) fn new(sabotage: Option<Sabotage>, counts: Rc<RefCell<Counts>>) -> Self {
        let machine = Machine::new(Disk::empty(sabotage), sabotage);
        Self {
            handles: std::array::from_fn(|_| Handle::open(&machine)),
            machine,
            model: (SESSIONS.map(|name| (name, Possibilities::default()))).into(),
            indexed: BTreeSet::new(),
            is_settled: false,
            story: String::new(),
            counts,
        }
    }

    /// A world that goes on from here by itself, with handles of its own.
    pub(super) async fn branch(&self) -> Self {
        quiesce().await;
        let disk = self.machine.disk.lock().unwrap().copy();
        let machine = Machine::new(disk, self.machine.sabotage);
        Self {
            handles: std::array::from_fn(|_| Handle::open(&machine)),
            machine,
            model: self.model.clone(),
            indexed: self.indexed.clone(),
            is_settled: self.is_settled,
            story: self.story.clone(),
            counts: Rc::clone(&self.counts),
        }
    }

    /// Closes every handle, and opens another in its place.
    pub(super) async fn reopen(&mut self) {
        quiesce().await;
        self.handles = std::array::from_fn(|_| Handle::open(&self.machine));
    }

    pub(super) fn mark_rows_clean(&self) {
        self.machine.disk.lock().unwrap().mark_rows_clean();
    }

    /// Carries a step out, and checks that the model can explain how it ended.
    pub(super) async fn run(&mut self, step: &Step) -> Result<(Verdict, Trace), Violation> {
        let loses_catalog = matches!(step.operation, Operation::RebuildLost);
        if loses_catalog {
            // Until then, the catalog alone may know of a change to a session's chats.
            if !self.is_settled {
                self.recover().await?;
            }
            self.machine.disk.lock().unwrap().lose_catalog();
        }
        self.is_settled = false;
        let (outcome, trace, rivals) = self.perform(step).await;
        self.tell(step, &outcome, &trace, &rivals);

        // A deletion that was left in the ledger can take files from under the holder of a lock.
        let is_overtaken =
            !rivals.is_empty() && self.model.values().any(Possibilities::has_late_changes);
        let is_disturbed =
            trace.has_failure || is_overtaken || step.operation.minds(&step.rivals[..rivals.len()]);
        let excuses = rivals
            .iter()
            .map(|(it, trace)| (it, trace.has_failure || loses_catalog));
        let mut outcomes = excuses.chain([(&outcome, is_disturbed)]);
        if outcomes.any(|(it, is_excused)| it.trouble.is_some() && !is_excused) {
            return Err(self.violation("an operation had trouble without a fault"));
        }
        for name in SESSIONS {
            let theirs = step.rivals.iter().zip(&rivals);
            let theirs = theirs.flat_map(|(rival, (it, _))| rival.events(name, it.verdict));
            let ours = step.operation.events(name, outcome.verdict);
            let next = self.model[name].after(&ours, &theirs.collect::<Vec<_>>());
            if next.states().next().is_none() {
                return Err(self.violation(&format!("no state of `{name}` explains that")));
            }
            let sessions = next.states().filter_map(|it| it.session.as_ref());
            (self.indexed).extend(sessions.flat_map(comparison::searchable_words));
            self.model.insert(name, next);
        }

        self.suffer(step, &trace).await;
        if loses_catalog && outcome.trouble.is_some() {
            self.reopen().await;
            let rebuilt = Box::pin(self.handles[0].app.rebuild()).await;
            rebuilt.map_err(|error| self.violation(&failed(error)))?;
        }
        Ok((outcome.verdict, trace))
    }

    /// Compares what a running handle shows, before anybody has reconciled.
    pub(super) async fn glance(&mut self, handle: usize) -> Result<(), Violation> {
        writeln!(self.story, "handle {handle} looks").unwrap();
        self.counts.borrow_mut().comparisons += 1;
        let compared = comparison::compare(&self.handles[handle].app, &mut self.model).await;
        compared.map_err(|it| self.violation(&it))
    }

    /// Opens a new handle, reconciles, and compares everything.
    pub(super) async fn recover(&mut self) -> Result<(), Violation> {
        writeln!(self.story, "a new handle reconciles").unwrap();
        self.counts.borrow_mut().comparisons += 1;
        self.is_settled = true;
        let compared = Box::pin(self.reconcile_and_compare()).await;
        compared.map_err(|it| self.violation(&it))
    }

    async fn reconcile_and_compare(&mut self) -> Result<(), Violation> {
        let app = Handle::open(&self.machine).app;
        app.reconcile().await.map_err(failed)?;
        self.model.values_mut().for_each(Possibilities::settle);
        comparison::compare(&app, &mut self.model).await?;
        comparison::compare_databases(
            &self.machine.disk.lock().unwrap().databases()?,
            &self.model,
        )?;

        let sessions = comparison::sessions(&self.model);
        let kept = (sessions.flat_map(|(_, it)| comparison::searchable_words(it))).collect();
        let lost: Vec<_> = self.indexed.difference(&kept).copied().collect();
        comparison::compare_search(&app, &self.model, lost).await?;
        self.indexed = kept;

        let findings = Box::pin(app.doctor()).await.map_err(failed)?.findings;
        quiesce().await;
        (findings.first()).map_or(Ok(()), |it| Err(format!("`doctor` finds {it:?}")))
    }

    async fn perform(&self, step: &Step) -> (Outcome, Trace, Vec<(Outcome, Trace)>) {
        let (handle, other) = (
            &self.handles[step.handle],
            &self.handles[(step.handle + 1) % HANDLES],
        );
        handle.injector.arm(step.fault);
        let (mut work, mut rivals) = (pin!(step.operation.perform(handle)), Vec::new());
        let outcome = tokio::select! {
            outcome = &mut work => outcome,
            () = self.machine.stalled.notified() => {
                for rival in &step.rivals {
                    other.injector.arm(None);
                    rivals.push((rival.perform(other).await, other.injector.arm(None)));
                }
                self.machine.resumed.notify_one();
                work.await
            }
        };
        (outcome, handle.injector.arm(None), rivals)
    }

    /// What follows from the step's fault, if the operation got as far as that.
    async fn suffer(&mut self, step: &Step, trace: &Trace) {
        quiesce().await;
        self.machine.disk.lock().unwrap().await_releases();
        let fault = step.fault.filter(|it| it.call < trace.calls.len());
        let mut counts = self.counts.borrow_mut();
        counts.operations += 1;
        match fault.map(|it| it.kind) {
            None => {}
            Some(FaultKind::Error(_)) => counts.errors += 1,
            Some(FaultKind::Stall) => {
                counts.races += 1;
                counts.operations += step.rivals.len();
            }
            Some(FaultKind::Crash(_)) => {
                counts.crashes += 1;
                self.handles[step.handle] = Handle::open(&self.machine);
            }
            Some(FaultKind::PowerCut(seed)) => {
                let (disk, rewound) = self.machine.disk.lock().unwrap().after_power_cut(seed);
                counts.power_cuts += 1;
                counts.rewound_files += rewound;
                self.machine = Machine::new(disk, self.machine.sabotage);
                self.handles = std::array::from_fn(|_| Handle::open(&self.machine));
            }
        }
    }

    fn tell(&mut self, step: &Step, outcome: &Outcome, trace: &Trace, rivals: &[(Outcome, Trace)]) {
        let (story, handle, operation) = (&mut self.story, step.handle, &step.operation);
        writeln!(story, "handle {handle}: {operation:?}: {outcome:?}").unwrap();
        if let Some(Fault { call, kind }) = step.fault
            && let Some(called) = trace.calls.get(call)
        {
            writeln!(story, "    {kind:?} at call {call}, {}", called.name).unwrap();
        }
        for (rival, (outcome, _)) in step.rivals.iter().zip(rivals) {
            writeln!(story, "    meanwhile {rival:?}: {outcome:?}").unwrap();
        }
    }

    fn violation(&self, what: &str) -> Violation {
        format!("{}{what}", self.story)
    }
}
