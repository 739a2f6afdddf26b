//! Opening, migrating and caching connections.

pub(crate) mod cached;
pub(crate) mod open;
