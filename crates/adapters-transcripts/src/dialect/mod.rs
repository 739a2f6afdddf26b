//! The reader for the usual kind of agent, which keeps each chat as a sequence of records in a file.
//!
//! Such an agent's module adds its files to [`Sessions`], and says in a [`Dialect`] what its records
//! mean. Repeated records, partial reads, subagents and originals are handled here.

mod chat_files;
mod chat_reader;
mod content;
mod log;
mod records;
mod session_files;
mod sessions;

pub(crate) use self::chat_files::{ChatFiles, Header};
pub(crate) use self::chat_reader::ChatReader;
pub(crate) use self::records::Dialect;
pub(crate) use self::session_files::SessionFiles;
pub(crate) use self::sessions::Sessions;
