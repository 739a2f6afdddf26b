//! An agent's own files, on their way into a chat's raw log and back.

use std::fmt::Debug;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{FileInfo, FolderUri, Problem};

/// One file of a conversation, or a copy of its rows of a database.
#[derive(Debug, Clone)]
pub struct Original {
    /// See [`KeptFile::role`](chatalog_domain::KeptFile::role).
    pub role: String,
    /// The file's name, size and time.
    pub info: FileInfo,
    /// How the file can have changed.
    pub growth: Growth,
    /// Reads its bytes.
    pub content: Arc<dyn Content>,
}

/// How a file changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Growth {
    /// The agent usually appends to the file.
    Appends,
    /// The reader has found that the agent only appended to the file since the last import.
    HasAppended,
    /// The agent writes the file anew for each change to the conversation.
    Rewrites,
}

/// The bytes of a file.
#[async_trait]
pub trait Content: Debug + Send + Sync {
    /// Reads exactly these bytes.
    async fn read(&self, bytes: Range<u64>) -> Result<Vec<u8>, Problem>;
}

#[async_trait]
impl Content for Vec<u8> {
    async fn read(&self, bytes: Range<u64>) -> Result<Vec<u8>, Problem> {
        let range = usize::try_from(bytes.start)
            .ok()
            .zip(usize::try_from(bytes.end).ok());
        let found = range.and_then(|(start, end)| self.get(start..end));
        found
            .map(<[u8]>::to_vec)
            .ok_or_else(|| Problem::new("", "the content ends early"))
    }
}

impl Original {
    /// How many bytes are in memory at once. It is a whole number of blocks.
    pub const PAGE_BYTES: u64 = 1 << 20;

    /// Divides a range of bytes into those to read at once.
    pub fn pages(Range { start, end }: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let starts = std::iter::successors(Some(start), |it| it.checked_add(Self::PAGE_BYTES));
        starts
            .take_while(move |it| *it < end)
            .map(move |it| it..end.min(it.saturating_add(Self::PAGE_BYTES)))
    }
}

/// Where a conversation is to be revived.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    /// The folder that the conversation will work in.
    pub folder: Option<FolderUri>,
    /// Whether that is not the folder in which it began.
    pub is_moved: bool,
}

/// Writes a conversation's files back where its agent looks for them.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Reviver: Send + Sync {
    /// Writes those of the files that do not exist, in order, and returns their paths. Each appears whole
    /// or not at all. If any name leads out of the agent's history, nothing is written.
    async fn revive(
        &self,
        files: Vec<Original>,
        destination: Destination,
    ) -> Result<Vec<PathBuf>, Problem>;
}
