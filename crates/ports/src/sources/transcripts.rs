//! The files that agents leave on disk.

use std::collections::HashSet;
use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{ChatId, FileEdit, NativeId, Problem, ProviderId, Spilled, Transcript, Turn};

use crate::{Fingerprint, Original, RecordKeys, Reviver, SourceRecord, StoreError};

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

/// What a source can do with the [originals](Reading::originals) that were kept.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait TranscriptArchive: Send + Sync {
    /// The version of the agent's reader.
    fn reader_version(&self) -> u32;

    /// Reads a conversation from its kept files. The caller holds the import lock.
    async fn read(&self, id: NativeId, files: Vec<Original>) -> Result<Reading, Problem>;

    /// `None` if the files cannot be written back, as for an agent with a database.
    fn reviver(&self) -> Option<Arc<dyn Reviver>>;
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
    /// Those of the conversations of which only subagents are left.
    pub partial: HashSet<NativeId>,
    /// Whether a conversation that was not found is known to be gone.
    pub is_complete: bool,
    /// The files and folders that could not be searched.
    pub problems: Vec<Problem>,
    /// `None` if the source has no originals.
    pub archive: Option<Arc<dyn TranscriptArchive>>,
}

impl Discovery {
    /// The conversations whose own transcripts the agent has, or `None` if it may have others too.
    pub fn present(&self) -> Option<HashSet<NativeId>> {
        let ids = self
            .candidates
            .iter()
            .map(|it| &it.id)
            .filter(|it| !self.partial.contains(it));
        self.is_complete.then(|| ids.cloned().collect())
    }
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
    /// About how large the conversation is, or 0 if that is unknown.
    pub bytes: u64,
    /// Reads the conversation.
    pub reader: Box<dyn TranscriptReader>,
}

/// Reads one conversation.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait TranscriptReader: Send + Sync {
    /// Reads as much as can be read. It fails only if the main file cannot be opened.
    async fn read(&self) -> Result<Reading, Problem>;

    /// Reads only the end of the previous reading's last turn and what follows, with all metadata and
    /// the subagents that have changed. `None` if the result could differ from the end of a full read.
    async fn read_tail(&self) -> Option<Reading> {
        None
    }
}

/// Holds the content of the turns that a reader has moved out of memory.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait SpilledTurns: Debug + Send + Sync {
    /// The content at these places.
    async fn load(&self, places: Vec<Spilled>) -> Result<Vec<Turn>, StoreError>;
}

/// The result of reading a conversation.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// What was read.
    pub transcript: Transcript,
    /// The content of the transcript's spilled turns, if it has any.
    pub spill: Option<Arc<dyn SpilledTurns>>,
    /// The file edits of each chat, with the conversation's own as the default chat.
    pub edits: Vec<(ChatId, Vec<FileEdit>)>,
    /// The files to keep. A tail leaves out those that it knows to be unchanged.
    pub originals: Vec<Original>,
    /// Whether the agent lacks the conversation's own transcript, so that this comes from other files.
    pub is_source_missing: bool,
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
    /// The keys by which other conversations can mention this one.
    pub keys: Option<RecordKeys>,
    /// The keys of the records that the reader's state has new facts about, such as a title. The
    /// import reads the conversations with those records again.
    pub mentions: Vec<u32>,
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
