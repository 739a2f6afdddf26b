//! The ports to running agents.

pub(crate) mod approval;
pub(crate) mod runtime;
