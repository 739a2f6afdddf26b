//! The model-based fault test of the main suite, with a schema in place of the data directory.

#[path = "../../suite/faults/model/cases.rs"]
mod cases;
#[path = "../../suite/faults/model/comparison.rs"]
mod comparison;
#[path = "../../suite/faults/model/dice.rs"]
mod dice;
mod disk;
#[path = "../../suite/faults/model/handle.rs"]
mod handle;
#[path = "../../suite/faults/model/injector.rs"]
mod injector;
#[path = "../../suite/faults/model/operation.rs"]
mod operation;
#[path = "../../suite/faults/model/ports.rs"]
mod ports;
#[path = "../../suite/faults/model/possibilities.rs"]
mod possibilities;
#[path = "../../suite/faults/model/reference.rs"]
mod reference;
#[path = "../../suite/faults/model/regressions.rs"]
mod regressions;
#[expect(dead_code, reason = "only a file can be left unsynced")]
#[path = "../../suite/faults/model/sabotage.rs"]
mod sabotage;
#[path = "../../suite/faults/model/scene.rs"]
mod scene;
#[path = "../../suite/faults/model/simulation.rs"]
mod simulation;
#[path = "../../suite/faults/model/sweep.rs"]
mod sweep;
#[path = "../../suite/faults/model/world.rs"]
mod world;
