//! Trying one step again and again, with a fault at each of its calls in turn.

use std::collections::BTreeSet;

use super::comparison::Violation;
use super::injector::FaultKind::{Crash, Error, PowerCut, Stall};
use super::injector::{Fault, FaultKind, Moment};
use super::operation::Operation;
use super::world::{Step, World};
use crate::effort::seeds;

pub(super) const STALL: &[FaultKind] = &[Stall];
pub(super) const FAILURES: &[FaultKind] = &[
    Error(Moment::Before),
    Error(Moment::After),
    Crash(Moment::Before),
    Crash(Moment::After),
];

/// The usual run tries one in so many faults, and one of this scale tries them all.
const SHARES: u64 = 8;

/// Where a sweep puts its faults.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// At a share of the places, which each seed adds to.
    Share,
    /// At each call whose name starts like this.
    Calls(&'static str),
}

/// Each try starts from `world`, and ends with a recovery. `sequel` is then run, and compared too.
pub(super) async fn sweep(
    world: &World,
    step: &Step,
    kinds: &[FaultKind],
    extent: Extent,
    sequel: Option<&Operation>,
) -> Result<(), Violation> {
    let (_, undisturbed) = world.branch().await.run(step).await?;
    let (mut compared, mut shares) = (BTreeSet::new(), (0..SHARES).cycle());
    for (call, called) in undisturbed.calls.into_iter().enumerate() {
        // After a call without an effect, a fault is no different from one before it.
        let is_distinct = |kind: &&FaultKind| match kind {
            Error(Moment::After) | Crash(Moment::After) => called.writes,
            PowerCut(_) => undisturbed.writes.contains(&call),
            Error(Moment::Before) | Crash(Moment::Before) | Stall => true,
        };
        for &kind in kinds.iter().filter(is_distinct) {
            let share = shares.next();
            let is_chosen = match extent {
                Extent::Share => seeds(1).any(|seed| Some(seed % SHARES) == share),
                Extent::Calls(name) => called.name.starts_with(name),
            };
            if !is_chosen {
                continue;
            }
            let (mut world, mut step) = (world.branch().await, step.clone());
            step.fault = Some(Fault { call, kind });
            let (verdict, trace) = world.run(&step).await?;
            // A crash or error that ends the same way after the same writes leaves the same files.
            let is_cut_short = trace.calls.len() == call + 1 && FAILURES.contains(&kind);
            if is_cut_short && !compared.insert((verdict, trace.writes)) {
                continue;
            }
            world.recover().await?;
            if let Some(sequel) = sequel {
                world.run(&sequel.clone().into()).await?;
                world.glance(0).await?;
            }
        }
    }
    Ok(())
}
