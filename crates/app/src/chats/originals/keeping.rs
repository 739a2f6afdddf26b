//! Adding to the originals of a chat, from an agent's files or from another chat.

use std::collections::HashMap;

use chatalog_domain::{FileInfo, ItemValue, KeptFile, KeptVersion, Problem, Timestamp, TurnId};
use chatalog_ports::{Growth, Original};

use super::Kept;
use crate::Result;
use crate::chats::writer::ChatWriter;

/// Up to this many descriptions are read one by one, since a chat can have thousands.
const FEW_FILES: usize = 6;

/// Stores files through a writer, which the caller flushes afterwards.
pub(crate) struct Keeper<'a, 'b> {
    writer: &'a mut ChatWriter<'b>,
    /// What the chat has already. `None` for a new chat.
    kept: Option<Kept>,
}

/// What was read from the files that are to be kept.
#[derive(Default)]
pub(crate) struct ReadTurns {
    /// The turns by which a file that is rewritten for each change is known to have only grown.
    pub(crate) ids: Vec<TurnId>,
    pub(crate) last_start: Option<Timestamp>,
}

/// The result of copying another chat's originals.
#[derive(Default)]
pub(crate) struct Copied {
    pub(crate) is_changed: bool,
    pub(crate) problems: Vec<Problem>,
}

/// The inner error is about the file that is read, and the outer error about the chat's database.
type Stored<T> = Result<Result<T, Problem>>;

impl<'a, 'b> Keeper<'a, 'b> {
    pub(crate) fn new(writer: &'a mut ChatWriter<'b>, kept: Option<Kept>) -> Self {
        Self { writer, kept }
    }

    /// Keeps what is new in an agent's files, which hold `turns`. Returns a problem for each unreadable file.
    pub(crate) async fn keep(
        &mut self,
        sources: &[Original],
        turns: &ReadTurns,
    ) -> Result<Vec<Problem>> {
        let roles: Vec<_> = sources.iter().map(|it| it.role.as_str()).collect();
        let mut problems = Vec::new();
        for (source, mut file) in sources.iter().zip(self.descriptions(&roles).await?) {
            if file
                .versions
                .last()
                .is_some_and(|it| it.source == source.info)
            {
                continue;
            }
            match self.update(&mut file, source, turns).await? {
                Ok(()) => self.writer.put(file.to_item([None, None])?).await?,
                Err(problem) => problems.push(problem),
            }
        }
        Ok(problems)
    }

    async fn update(
        &mut self,
        file: &mut KeptFile,
        source: &Original,
        turns: &ReadTurns,
    ) -> Stored<()> {
        let last = file.versions.len().checked_sub(1);
        let at = match self.store(file, source, last).await? {
            Ok(at) => at,
            Err(problem) => return Ok(Err(problem)),
        };
        let version = &mut file.versions[at];
        version.source = source.info.clone();
        if source.info.is_main {
            let earlier = file
                .seen_until
                .filter(|_| source.growth == Growth::HasAppended);
            file.seen_until = turns.last_start.max(earlier);
            version.until = version.until.max(file.seen_until);
        }
        if source.growth == Growth::Rewrites {
            version.last_turn = turns.ids.iter().cloned().enumerate().next_back();
            let is_continued = |last: &usize| {
                *last != at && file.versions[*last].is_continued_by(source.info.size, &turns.ids)
            };
            if let Some(last) = last.filter(is_continued) {
                let old = file.versions.remove(last);
                self.writer.remove(file.piece_keys(&old));
            }
        }
        Ok(Ok(()))
    }

    /// Adds the versions of another chat's files that this one lacks. With `may_replace`, their latest
    /// version becomes ours too, if it is newer.
    pub(crate) async fn copy(&mut self, from: &Kept, may_replace: bool) -> Result<Copied> {
        let theirs = from.files().await?;
        let roles: Vec<_> = theirs.iter().map(|it| it.role.as_str()).collect();
        let mut copied = Copied::default();
        for (theirs, before) in theirs.iter().zip(self.descriptions(&roles).await?) {
            let mut file = before.clone();
            let mut their_latest = None;
            for version in &theirs.versions {
                their_latest = match self
                    .copy_version(&mut file, version, from.original(theirs, version))
                    .await?
                {
                    Ok(at) => {
                        let ours = &mut file.versions[at];
                        // The transcript of a side that has diverged is not of this chat's turns.
                        ours.until = ours.until.max(version.until.filter(|_| may_replace));
                        Some(ours.number)
                    }
                    Err(problem) => {
                        copied.problems.push(problem);
                        None
                    }
                };
            }
            let modified = |file: &KeptFile| file.versions.last().map(|it| it.source.modified);
            let their_latest =
                their_latest.filter(|_| may_replace && modified(theirs) > modified(&before));
            let latest = their_latest.or(before.versions.last().map(|it| it.number));
            file.versions.sort_by_key(|it| Some(it.number) == latest);
            if file != before {
                copied.is_changed = true;
                self.writer.put(file.to_item([None, None])?).await?;
            }
        }
        Ok(copied)
    }

    async fn copy_version(
        &mut self,
        file: &mut KeptFile,
        theirs: &KeptVersion,
        source: Original,
    ) -> Stored<usize> {
        let stamp = |it: &KeptVersion| (it.size, it.source.modified);
        if let Some(at) = file
            .versions
            .iter()
            .position(|it| stamp(it) == stamp(theirs))
        {
            return Ok(Ok(at));
        }
        let before = file.clone();
        let stored = self
            .store(file, &source, (0..before.versions.len()).rev())
            .await?;
        if let Ok(at) = stored
            && before.versions.get(at) != file.versions.get(at)
        {
            // The name says where the file belongs on this machine.
            let name = before.versions.last().unwrap_or(theirs).source.name.clone();
            file.versions[at].source = FileInfo {
                name,
                ..theirs.source.clone()
            };
            file.versions[at].last_turn.clone_from(&theirs.last_turn);
            // The next version is compared with these pieces.
            if self.kept.is_some() && !before.versions.is_empty() {
                self.writer.flush().await?;
            }
        }
        Ok(stored)
    }

    /// Extends the first of the `candidates` that starts like `source`, or else adds a version. Returns the
    /// position of the version that now has all its bytes.
    async fn store(
        &mut self,
        file: &mut KeptFile,
        source: &Original,
        candidates: impl IntoIterator<Item = usize>,
    ) -> Stored<usize> {
        let mut found = None;
        for at in candidates {
            let Some(kept) = &self.kept else { break };
            match common_end(&kept.original(file, &file.versions[at]), source).await {
                Ok(Some(end)) => found = Some((at, end)),
                Ok(None) => continue,
                Err(problem) => return Ok(Err(problem)),
            }
            break;
        }
        let (at, mut head) = found.unwrap_or((file.versions.len(), Vec::new()));
        let mut version = file
            .versions
            .get(at)
            .cloned()
            .unwrap_or_else(|| KeptVersion {
                number: file.next_number(),
                ..KeptVersion::default()
            });
        if source.info.size > version.size {
            for page in Original::pages(KeptFile::piece_start(version.size)..source.info.size) {
                let bytes = match source
                    .content
                    .read(page.start.max(version.size)..page.end)
                    .await
                {
                    Ok(bytes) if head.is_empty() => bytes,
                    Ok(bytes) => [std::mem::take(&mut head), bytes].concat(),
                    Err(problem) => return Ok(Err(problem)),
                };
                for piece in file.pieces(version.number, page.start, &bytes) {
                    self.writer.put(piece).await?;
                }
            }
            version.size = source.info.size;
        }
        file.versions
            .splice(at..file.versions.len().min(at + 1), [version]);
        Ok(Ok(at))
    }

    /// The stored description for each role, or an empty one.
    async fn descriptions(&self, roles: &[&str]) -> Result<Vec<KeptFile>> {
        let mut files = Vec::new();
        match &self.kept {
            Some(kept) if roles.len() > FEW_FILES => files = kept.files().await?,
            Some(kept) => {
                for role in roles {
                    files.extend(kept.file(role).await?);
                }
            }
            None => {}
        }
        let mut files: HashMap<_, _> = files.into_iter().map(|it| (it.role.clone(), it)).collect();
        let empty = |role: &str| KeptFile {
            role: role.to_owned(),
            ..KeptFile::default()
        };
        Ok(roles
            .iter()
            .map(|role| files.remove(*role).unwrap_or_else(|| empty(role)))
            .collect())
    }
}

/// If one file is a prefix of the other, returns the bytes of the kept file's unfinished last piece. A kept
/// file that cannot be read counts as different, so that the source is kept again.
async fn common_end(kept: &Original, source: &Original) -> Result<Option<Vec<u8>>, Problem> {
    let common = kept.info.size.min(source.info.size);
    let start = match source.growth {
        Growth::HasAppended => KeptFile::piece_start(common.saturating_sub(1)),
        _ => 0,
    };
    let mut last = Vec::new();
    for page in Original::pages(start..common) {
        last = source.content.read(page.clone()).await?;
        if kept.content.read(page).await.ok().as_ref() != Some(&last) {
            return Ok(None);
        }
    }
    let unfinished = usize::try_from(common - KeptFile::piece_start(common)).unwrap_or_default();
    Ok(Some(last.split_off(last.len() - unfinished)))
}
