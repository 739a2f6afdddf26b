//! Reading the originals of a chat.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{FileInfo, ItemValue, KeptFile, KeptVersion, Problem, StorageId, Timestamp};
use chatalog_ports::{ChatStore, Content, Growth, Original, StoreError, StoreErrorKind, TurnScope};

use crate::{Error, Result};

/// The originals in one chat's database.
#[derive(Clone)]
pub(crate) struct Kept {
    pub(super) chats: Arc<dyn ChatStore>,
    pub(super) storage: StorageId,
}

struct KeptContent {
    kept: Kept,
    role: String,
    number: u32,
    size: u64,
}

impl Kept {
    pub(crate) fn new(chats: &Arc<dyn ChatStore>, storage: &StorageId) -> Self {
        Self {
            chats: Arc::clone(chats),
            storage: storage.clone(),
        }
    }

    pub(crate) async fn files(&self) -> Result<Vec<KeptFile>> {
        let descriptions = self.chats.items(&self.storage, KeptFile::KIND).await?;
        descriptions.iter().map(|json| self.decode(json)).collect()
    }

    pub(crate) async fn file(&self, role: &str) -> Result<Option<KeptFile>> {
        let item = self.chats.item(&self.storage, &KeptFile::key(role)).await?;
        item.map(|it| self.decode(&it.json)).transpose()
    }

    fn decode(&self, json: &str) -> Result<KeptFile> {
        let damaged = || StoreError::new(StoreErrorKind::Damaged, &self.storage).into();
        KeptFile::from_json(json).ok_or_else(damaged)
    }

    /// The best version of each file, with the main files last. It is empty if there is no main file.
    pub(crate) async fn latest(&self) -> Result<Vec<Original>> {
        let files = self.files().await?;
        let mut last_start = None;
        if files.iter().any(|it| it.versions.len() > 1) {
            last_start = self.last_start().await?;
        }
        let latest = files
            .iter()
            .filter_map(|file| Some(self.original(file, file.best_first(last_start).next()?)));
        let mut latest: Vec<_> = latest.collect();
        latest.sort_by_key(|it| it.info.is_main);
        if latest.last().is_some_and(|it| !it.info.is_main) {
            latest.clear();
        }
        Ok(latest)
    }

    /// When the chat's last turn began.
    pub(crate) async fn last_start(&self) -> Result<Option<Timestamp>> {
        let last = TurnScope::Last {
            limit: 1,
            before: u32::MAX,
        };
        let last = self.chats.read(&self.storage, last).await?.turns.pop();
        Ok(last.and_then(|it| it.turn.started_at))
    }

    /// The transcript's own file.
    pub(crate) async fn main_file(&self) -> Result<Option<KeptFile>> {
        let is_main = |file: &KeptFile| file.versions.last().is_some_and(|it| it.source.is_main);
        Ok(self.files().await?.into_iter().rfind(is_main))
    }

    /// Whether the chat came from a transcript, so that its agent needs one to continue it.
    pub(crate) async fn had_transcript(&self) -> Result<bool> {
        let entries = self.chats.entries(&self.storage, None).await?;
        Ok(entries.iter().any(|it| !it.recorded) || !self.latest().await?.is_empty())
    }

    /// All the kept bytes of a version, even if its source was later cut short.
    pub(crate) fn original(&self, file: &KeptFile, version: &KeptVersion) -> Original {
        Original {
            role: file.role.clone(),
            info: FileInfo {
                size: version.size,
                ..version.source.clone()
            },
            growth: Growth::Appends,
            content: Arc::new(KeptContent {
                kept: self.clone(),
                role: file.role.clone(),
                number: version.number,
                size: version.size,
            }),
        }
    }
}

#[async_trait]
impl Content for KeptContent {
    async fn read(&self, bytes: Range<u64>) -> Result<Vec<u8>, Problem> {
        let problem = |cause: &str| {
            Problem::new(
                &self.role,
                format!("its kept original cannot be read: {cause}"),
            )
        };
        let mut content = Vec::new();
        // A block hides any pieces that an interrupted import left within it, so look for one first,
        // unless the file ends too early.
        let mut start = bytes.start - bytes.start % KeptFile::BLOCK_BYTES;
        if start + KeptFile::BLOCK_BYTES > self.size {
            start = KeptFile::piece_start(bytes.start);
        }
        while start < bytes.end {
            let key = KeptFile::piece_key(&self.role, self.number, start);
            let item = self.kept.chats.item(&self.kept.storage, &key).await;
            let item = item.map_err(|error| problem(&Error::from(error).with_cause()))?;
            let piece = item.and_then(|it| it.contents.into_iter().next().flatten());
            let piece = piece.ok_or_else(|| problem("a piece is missing"))?;
            let is_block = piece.len() as u64 == KeptFile::BLOCK_BYTES;
            let end = start
                + if is_block {
                    KeptFile::BLOCK_BYTES
                } else {
                    KeptFile::PIECE_BYTES
                };
            if end > bytes.start {
                let wanted =
                    piece.read(bytes.start.saturating_sub(start)..bytes.end.min(end) - start);
                content.extend(wanted.await.map_err(|_| problem("a piece is too short"))?);
            }
            start = end.max(KeptFile::piece_start(bytes.start));
        }
        Ok(content)
    }
}

impl fmt::Debug for KeptContent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeptContent({}, {})", self.kept.storage, self.role)
    }
}
