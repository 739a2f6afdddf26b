//! Finding agents' files and databases, and noticing when they change.

pub(crate) mod environment;
pub(crate) mod files;
mod platform;
pub(crate) mod sqlite;
pub(crate) mod watch;
