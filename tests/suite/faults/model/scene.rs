//! A data directory with one of everything, from which the fixed cases start.

use std::cell::RefCell;
use std::rc::Rc;

use super::comparison::Violation;
use super::injector::{Fault, FaultKind, Moment};
use super::operation::Operation::{self, On};
use super::operation::Transcripts;
use super::reference::{Change, ChatName, Transcript, Word};
use super::sabotage::Sabotage;
use super::simulation::{expect, simulate};
use super::sweep::{Extent, sweep};
use super::world::{Counts, Step, World};

pub(super) const PEER: ChatName = ChatName::Peer(Word(3));
/// Words that the scene does not have.
pub(super) const NEW: Word = Word(20);
pub(super) const NEWER: Word = Word(21);

/// The call after which a deletion is certain, though the catalog does not know of it.
pub(super) const LOGGED: &str = "DeletionLedger::append";

/// What happens in the scene, with a fault at each call of the operation.
pub(super) struct Case {
    before: Vec<(Operation, Option<&'static str>)>,
    has_older_catalog: bool,
    step: Step,
    extent: Extent,
    sequel: Option<Operation>,
}

/// An import of `x` and `y` as the scene has them.
pub(super) fn import() -> Operation {
    Operation::Import(transcripts(&[], &[]))
}

/// An import after `x`, its subagent and `y` have grown.
pub(super) fn import_more() -> Operation {
    Operation::Import(transcripts(&[Word(10)], &[Word(11)]))
}

fn transcripts(more_of_x: &[Word], more_of_y: &[Word]) -> Transcripts {
    let transcript = |first, subagents_first: &[Word], more: &[Word]| Transcript {
        turns: [&[Word(first)], more].concat(),
        subagent_turns: [subagents_first, more].concat(),
    };
    let x = transcript(5, &[Word(6)], more_of_x);
    [("x", x), ("y", transcript(7, &[], more_of_y))].into()
}

impl Case {
    pub(super) fn of(operation: Operation) -> Self {
        Self {
            before: Vec::new(),
            has_older_catalog: false,
            step: operation.into(),
            extent: Extent::Share,
            sequel: None,
        }
    }

    pub(super) fn after(mut self, operation: Operation) -> Self {
        self.before.push((operation, None));
        self
    }

    /// The handle of `operation` dies once its first call of `method` has taken effect.
    pub(super) fn after_crash(mut self, operation: Operation, method: &'static str) -> Self {
        self.before.push((operation, Some(method)));
        self
    }

    /// No row tells of the crash before, as when the catalog is put back from an earlier copy.
    pub(super) fn with_older_catalog(mut self) -> Self {
        self.has_older_catalog = true;
        self
    }

    pub(super) fn against(mut self, rival: Operation) -> Self {
        self.step.rivals.push(rival);
        self
    }

    /// Puts faults at each call of this port or method, and at no others.
    pub(super) fn at(mut self, calls: &'static str) -> Self {
        self.extent = Extent::Calls(calls);
        self
    }

    pub(super) fn then(mut self, sequel: Operation) -> Self {
        self.sequel = Some(sequel);
        self
    }

    pub(super) async fn sweep(&self, scene: &World, kinds: &[FaultKind]) -> Result<(), Violation> {
        let mut world = scene.branch().await;
        for (operation, fatal) in &self.before {
            let mut step = Step::from(operation.clone());
            if let Some(method) = fatal {
                let (_, trace) = world.branch().await.run(&step).await?;
                let call = trace.calls.iter().position(|it| it.name == *method);
                let (call, kind) = (call.unwrap(), FaultKind::Crash(Moment::After));
                step.fault = Some(Fault { call, kind });
            }
            world.run(&step).await?;
        }
        world.reopen().await;
        if self.has_older_catalog {
            world.mark_rows_clean();
        }
        sweep(&world, &self.step, kinds, self.extent, self.sequel.as_ref()).await
    }
}

pub(super) fn check(kinds: &[FaultKind], cases: &[Case]) {
    simulate(async |counts| {
        let scene = scene(None, counts).await;
        for case in cases {
            expect(case.sweep(&scene, kinds).await, "a fixed case");
        }
    });
}

/// `a` is a host's, is read, and has a peer. `x` is imported with a subagent, and `y` is deleted.
pub(super) async fn scene(sabotage: Option<Sabotage>, counts: Rc<RefCell<Counts>>) -> World {
    let mut world = World::new(sabotage, counts);
    for operation in [
        On("a", Change::Create(Word(1))),
        On("a", Change::Append(ChatName::Default, Word(2))),
        On("a", Change::AddChat(Word(3))),
        On("a", Change::Append(PEER, Word(4))),
        On("a", Change::MarkRead(true)),
        import(),
        On("y", Change::Delete),
    ] {
        expect(world.run(&operation.into()).await, "the scene");
    }
    expect(world.recover().await, "the scene");
    world.reopen().await;
    world
}
