//! The reader for the usual kind of agent, which keeps each chat as a sequence of records in a file.
//!
//! Such an agent's module says in a [`Layout`] where its files are, and in a [`Dialect`] what its
//! records mean. Repeated records, partial reads, subagents and originals are handled here.

mod chat_files;
mod chat_reader;
mod content;
mod layout;
mod log;
mod records;
mod session_files;
mod sessions;

pub(crate) use self::chat_files::{ChatFiles, Header};
pub(crate) use self::chat_reader::ChatReader;
pub(crate) use self::content::tokens_with_cache;
pub(crate) use self::layout::{InFolder, Layout};
pub(crate) use self::records::Dialect;
pub(crate) use self::session_files::SessionFiles;
pub(crate) use self::sessions::Sessions;
