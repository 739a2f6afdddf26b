//! Claude Code transcripts that an SDK has stored, and that need not be on disk.

use std::ops::Range;
use std::sync::Arc;

use chatalog_domain::Timestamp;
use chatalog_domain::sdk::claude::TranscriptKey;

use super::originals::Content;
use super::transcripts::TranscriptReader;

/// Gives stored transcripts to the reader of Claude Code's files.
#[cfg_attr(feature = "testing", mockall::automock)]
pub trait EntryReader: Send + Sync {
    /// A reader of one session's transcripts. `reader_state` is that of an earlier reading, or empty.
    fn reader(&self, files: Vec<EntryFile>, reader_state: &str) -> Box<dyn TranscriptReader>;
}

/// The entries of one key, one on each line.
#[derive(Debug, Clone)]
pub struct EntryFile {
    /// The key.
    pub key: TranscriptKey,
    /// The bytes of all lines.
    pub size: u64,
    /// When the last entry was stored.
    pub modified: Timestamp,
    /// The bytes of the last entry that describes the subagent.
    pub metadata: Option<Range<u64>>,
    /// Reads the lines.
    pub content: Arc<dyn Content>,
}
