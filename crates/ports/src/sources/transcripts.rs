//! The files that agents leave on disk.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{NativeId, Problem, ProviderId, Transcript};

use crate::{Fingerprint, SourceRecord};

type OnChange = Arc<dyn Fn() + Send + Sync>;

/// One agent's history on disk. A source never writes to the agent's files.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait TranscriptSource: Send + Sync {
    /// The agent.
    fn provider(&self) -> ProviderId;

    /// Finds every conversation, once each. A transcript that is unchanged since its record in
    /// `known` is not opened.
    async fn discover(&self, known: Arc<[SourceRecord]>) -> Discovery;

    /// Calls `changed` whenever a discovery may find something new, until the guard is dropped.
    /// The returned problems say why changes may be noticed late or never.
    async fn watch(&self, changed: OnChange) -> (WatchGuard, Vec<Problem>);
}

/// Keeps a source watched until it is dropped.
pub type WatchGuard = Box<dyn Send + Sync>;

/// What a source found.
#[derive(Default)]
pub struct Discovery {
    /// The folders that were searched.
    pub locations: Vec<Location>,
    /// The conversations.
    pub candidates: Vec<Candidate>,
    /// The files and folders that could not be searched.
    pub problems: Vec<Problem>,
}

/// A folder in which a source looked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// The folder.
    pub path: PathBuf,
    /// Whether the folder exists.
    pub exists: bool,
}

/// A conversation that has been found but not read.
pub struct Candidate {
    /// The provider's id for the conversation.
    pub id: NativeId,
    /// Its main file, for reports.
    pub path: PathBuf,
    /// The state of its files before they are read, so that the next import notices a write that
    /// happens during the read.
    pub fingerprint: Fingerprint,
    /// Reads the conversation.
    pub reader: Box<dyn TranscriptReader>,
}

/// Reads one conversation.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait TranscriptReader: Send + Sync {
    /// Reads as much as can be read. It fails only if the main file cannot be opened.
    async fn read(&self) -> Result<Reading, Problem>;

    /// Reads only the last turn of the previous reading and the turns after it, with their
    /// subagents and all metadata. `None` if the result could differ from the end of a full read.
    async fn read_tail(&self) -> Option<Reading> {
        None
    }
}

/// The result of reading a conversation.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reading {
    /// What was read.
    pub transcript: Transcript,
    /// What could not be read.
    pub problems: Vec<Problem>,
    /// How many records were of a type that the reader does not know.
    pub unknown_records: u64,
    /// The records that were left out on purpose.
    pub left_out: Vec<LeftOut>,
    /// To be kept as [`SourceRecord::reader_state`].
    pub reader_state: String,
    /// Whether a file could not be opened or read to its end, so that a retry may get more.
    pub incomplete: bool,
    /// Whether the reader's state has facts about other conversations, such as their titles. If so,
    /// the import runs a second discovery.
    pub informs_others: bool,
}

/// Consecutive records of one file that a reader left out by a named rule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LeftOut {
    /// The rule's name.
    pub rule: &'static str,
    /// The file.
    pub path: Arc<Path>,
    /// The records' lines, or `None` for the whole file or a row of a database.
    pub lines: Option<RangeInclusive<u64>>,
}

impl LeftOut {
    /// How many records these are. A whole file counts as one.
    pub fn count(&self) -> u64 {
        (self.lines.as_ref()).map_or(1, |lines| lines.end() - lines.start() + 1)
    }
}
