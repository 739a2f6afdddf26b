//! What the picker starts with, and what it returns.

use chatalog::{ListQuery, ProviderId, SessionLink};

/// What the picker starts with.
#[derive(Debug, Default)]
pub struct Options {
    /// The first search.
    pub words: String,
    /// The agents whose sessions are shown at first. Empty means all.
    pub providers: Vec<ProviderId>,
    /// The other filters, which cannot be changed in the picker.
    pub filter: ListQuery,
    /// Whether to use colours.
    pub has_colour: bool,
}

/// What the person wants to do with a chat.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Choice {
    /// Reopen it in its own agent.
    Resume(SessionLink),
    /// Continue it in this agent.
    HandOff(SessionLink, ProviderId),
}
