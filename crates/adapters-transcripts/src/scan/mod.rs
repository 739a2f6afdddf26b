//! Finding agents' files and databases, and noticing when they change.

pub(crate) mod database;
pub(crate) mod environment;
pub(crate) mod files;
pub(crate) mod stored;
pub(crate) mod watch;

pub(crate) use chatalog_sqlite_support::foreign as sqlite;
