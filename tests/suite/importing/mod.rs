//! Imports, through the real program.

pub(crate) mod accounting;
mod agents;
mod copies;
mod correcting;
mod cut_short;
mod damage;
mod failures;
mod field_reports;
mod growing;
