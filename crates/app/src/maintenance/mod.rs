//! Keeping a data directory consistent.
//!
//! The [`Reconciler`] keeps the catalog's rows right, with any storage. [`Recovery`] checks,
//! rebuilds and copies whole databases, which needs the storage's optional file maintenance.

mod finding;
mod reconcile;
mod recovery;
mod schedule;
#[cfg(test)]
mod tests;

pub use finding::{Finding, FindingKind};
pub use reconcile::{ReconcileReport, Reconciler};
pub use recovery::{BackupReport, DoctorReport, RebuildReport, Recovery};
pub use schedule::Schedule;
