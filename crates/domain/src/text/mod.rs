//! Titles, and cleaning up text from agents.

pub(crate) mod colour;
pub(crate) mod surrogates;
pub(crate) mod terminal;
pub(crate) mod title;
