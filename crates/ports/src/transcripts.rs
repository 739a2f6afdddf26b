//! The files that agents leave on disk.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{NativeId, Problem, ProviderId, Transcript};

use crate::SourceRecord;

type OnChange = Arc<dyn Fn() + Send + Sync>;

/// One agent's history on disk. A source only ever reads.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait TranscriptSource: Send + Sync {
    /// The agent.
    fn provider(&self) -> ProviderId;

    /// Finds every conversation, once each. It opens no transcript that `known` has unchanged.
    async fn discover(&self, known: Arc<[SourceRecord]>) -> Discovery;

    /// Calls `changed` whenever a discovery may find something new, until the guard is dropped.
    /// The problems say why changes may be noticed late or never.
    async fn watch(&self, changed: OnChange) -> (WatchGuard, Vec<Problem>);
}

/// Keeps a source watched until it is dropped.
pub type WatchGuard = Box<dyn Send + Sync>;

/// What a source found.
#[derive(Default)]
pub struct Discovery {
    /// Where it looked.
    pub locations: Vec<Location>,
    /// The conversations.
    pub candidates: Vec<Candidate>,
    /// What it could not look into.
    pub problems: Vec<Problem>,
}

/// A folder in which a source looked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Location {
    /// The folder.
    pub path: PathBuf,
    /// Whether it exists.
    pub exists: bool,
}

/// A conversation that has been found but not read.
pub struct Candidate {
    /// The provider's id for it.
    pub id: NativeId,
    /// Its main file, for reports.
    pub path: PathBuf,
    /// The state of its files before reading, so that a write during the reading shows next time.
    pub fingerprint: Fingerprint,
    /// The means to read it.
    pub reader: Box<dyn TranscriptReader>,
}

/// Changes whenever reading some files again could give another result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(pub i64);

/// Reads one conversation.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait TranscriptReader: Send + Sync {
    /// Reads as much as can be read. It fails only if the main file cannot be opened.
    async fn read(&self) -> Result<Reading, Problem>;

    /// Reads only the last turn that the previous reading had and those after it, with their
    /// subagents and all metadata. `None` if that may differ from the end of a whole reading.
    async fn read_tail(&self) -> Option<Reading> {
        None
    }
}

/// A conversation, with the losses that reading it met.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reading {
    /// What was read.
    pub transcript: Transcript,
    /// What was lost.
    pub problems: Vec<Problem>,
    /// How many records were of a type that the reader does not know.
    pub unknown_records: u64,
    /// The records that were left out on purpose.
    pub left_out: Vec<LeftOut>,
    /// To be kept as [`SourceRecord::memo`].
    pub memo: String,
    /// Whether a file could not be opened or read to its end, so that another try may get more.
    pub incomplete: bool,
    /// Whether the memo has news about other conversations, which another discovery would act on.
    pub informs_others: bool,
}

/// Neighbouring records of one file that a reader left out by a named rule.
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
