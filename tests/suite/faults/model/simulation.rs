//! Running a simulation, and the random ones.

use std::cell::RefCell;
use std::rc::Rc;

use super::comparison::Violation;
use super::dice::Dice;
use super::injector::FaultKind;
use super::operation::Operation;
use super::sweep::{Extent, FAILURES, sweep};
use super::world::{Counts, HANDLES, World};
use crate::effort::seeds;

/// Runs a test on one blocking thread, so that what the stores do has one order. Prints its counts.
pub(super) fn simulate(test: impl AsyncFnOnce(Rc<RefCell<Counts>>)) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let (runtime, counts) = (
        builder
            .max_blocking_threads(1)
            .enable_all()
            .build()
            .unwrap(),
        Rc::default(),
    );
    runtime.block_on(Box::pin(test(Rc::clone(&counts))));
    #[expect(clippy::print_stdout, reason = "a long run is reported by its counts")]
    {
        println!("{:?}", counts.borrow());
    }
}

#[track_caller]
pub(super) fn expect<T>(result: Result<T, Violation>, case: &str) -> T {
    result.unwrap_or_else(|violation| panic!("{case}:\n{violation}"))
}

/// Takes random steps, of which every other has a fault. What one leaves undone meets the next.
async fn wander(world: &mut World, dice: &mut Dice, steps: usize) -> Result<(), Violation> {
    for _ in 0..steps {
        match dice.random.u8(..12) {
            0 => world.recover().await?,
            1 => world.glance(dice.random.usize(..HANDLES)).await?,
            _ => {}
        }
        let mut step = dice.step(&world.model);
        step.fault = dice.random.bool().then(|| dice.fault(&step.operation));
        world.run(&step).await?;
    }
    Ok(())
}

#[test]
fn random_operations_with_faults_end_as_the_model_says() {
    simulate(async |counts| {
        for seed in seeds(2) {
            let (mut world, mut dice) = (World::new(None, Rc::clone(&counts)), Dice::new(seed));
            let walk = async {
                wander(&mut world, &mut dice, 60).await?;
                world.recover().await?;
                let last_import = Operation::Import(dice.transcripts);
                world.run(&last_import.into()).await?;
                world.recover().await
            };
            expect(walk.await, &format!("seed {seed}"));
        }
    });
}

#[test]
fn a_random_operation_after_faults_survives_another_at_any_call() {
    simulate(async |counts| {
        for seed in seeds(1) {
            let (mut world, mut dice) = (World::new(None, Rc::clone(&counts)), Dice::new(seed));
            let walk = async {
                wander(&mut world, &mut dice, 20).await?;
                let others = [FaultKind::PowerCut(seed), FaultKind::Stall];
                let (step, kinds) = (dice.step(&world.model), [FAILURES, &others].concat());
                let import = Operation::Import(dice.transcripts);
                sweep(&world, &step, &kinds, Extent::Share, Some(&import)).await
            };
            expect(walk.await, &format!("seed {seed}"));
        }
    });
}
