//! Random operations from several handles on real stores, with faults, against a plain model.
//!
//! Any port call can fail before or after it takes effect, once or for good. It can be the last
//! before a power cut, or wait while another handle works. Afterwards an acknowledged operation
//! must hold, and any other must be wholly there or wholly absent.
//!
//! `tests/postgres` runs the same files with another `disk`.

mod cases;
mod comparison;
mod dice;
mod disk;
mod handle;
mod injector;
mod operation;
mod ports;
mod possibilities;
mod reference;
mod regressions;
mod sabotage;
mod scene;
mod simulation;
mod sweep;
mod sync_settings;
mod world;
