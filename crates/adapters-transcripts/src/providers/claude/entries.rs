//! Reading the transcripts that the Claude Agent SDK has mirrored into the store.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chatalog_domain::Problem;
use chatalog_domain::sdk::claude::subagent;
use chatalog_ports::{EntryFile, EntryReader, Reading, TranscriptReader};
use chatalog_sqlite_support::run_blocking;

use super::source_files::{AgentFile, ClaudeFiles};
use crate::incremental::reader_state;
use crate::parse::copies::Copies;
use crate::reading::{read_tail, read_whole};
use crate::scan::files::SourceFile;
use crate::scan::stored::StoredFile;
use crate::spill::Spill;

/// Reads stored entries exactly as an import reads the same lines from disk.
#[derive(Debug)]
pub struct ClaudeEntries {
    /// Where long transcripts pass through temporary files.
    pub spill_folder: PathBuf,
}

struct Reader {
    /// `None` if no key names a transcript.
    files: Option<Arc<ClaudeFiles>>,
    bookmark: Option<String>,
    spill_folder: PathBuf,
}

impl EntryReader for ClaudeEntries {
    fn reader(&self, files: Vec<EntryFile>, reader_state: &str) -> Box<dyn TranscriptReader> {
        Box::new(Reader {
            files: claude_files(&files).map(Arc::new),
            bookmark: reader_state::split(reader_state).1.map(str::to_owned),
            spill_folder: self.spill_folder.clone(),
        })
    }
}

#[async_trait]
impl TranscriptReader for Reader {
    async fn read(&self) -> Result<Reading, Problem> {
        let Some(files) = self.files.clone() else {
            return Ok(Reading::default());
        };
        let (path, spill) = (
            files.first_file.path.clone(),
            Spill::new(&self.spill_folder),
        );
        run_blocking(move || read_whole(&*files, spill, true, None))
            .await
            .map_err(|_| Problem::new(path, "the reading stopped unexpectedly"))?
    }

    async fn read_tail(&self) -> Option<Reading> {
        let (files, bookmark) = self.files.clone().zip(self.bookmark.clone())?;
        let spill = Spill::new(&self.spill_folder);
        let task = run_blocking(move || read_tail(&*files, &bookmark, spill, None));
        task.await.ok()?
    }
}

fn claude_files(files: &[EntryFile]) -> Option<ClaudeFiles> {
    let agent = |file: &EntryFile| {
        let id = subagent(file.key.subpath.as_deref()?)?;
        let sidecar = file
            .metadata
            .clone()
            .map(|it| source_file(file, it, "meta.json"));
        Some(AgentFile::nested(id, transcript(file), sidecar))
    };
    let mut agents: Vec<_> = files.iter().filter_map(agent).collect();
    agents.sort_by(|one, other| one.id.cmp(&other.id));
    agents.dedup_by(|one, other| one.id == other.id);
    let main = files.iter().find(|it| it.key.subpath.is_none());
    let key = &files.first()?.key;
    Some(ClaudeFiles {
        session: key.session_id.to_string(),
        project: key.project_key.clone(),
        first_file: main
            .map(transcript)
            .or_else(|| Some(agents.first()?.file.clone()))?,
        has_main: main.is_some(),
        copies: Copies::default(),
        title_file: None,
        desktop_file: None,
        agents,
        summaries: Arc::default(),
    })
}

fn transcript(file: &EntryFile) -> SourceFile {
    source_file(file, 0..file.size, "jsonl")
}

/// The path only names the file in reports, and is never opened.
fn source_file(file: &EntryFile, bytes: Range<u64>, extension: &str) -> SourceFile {
    let mut name = format!("{}/{}", file.key.project_key, file.key.session_id);
    name.extend(file.key.subpath.iter().flat_map(|it| ["/", it]));
    SourceFile {
        path: format!("{name}.{extension}").into(),
        size: bytes.end - bytes.start,
        modified: Duration::from_millis(file.modified.as_millis().try_into().unwrap_or(0)),
        stored: Some(Box::new(StoredFile::new(Arc::clone(&file.content), bytes))),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use chatalog_domain::Timestamp;
    use chatalog_domain::sdk::claude::TranscriptKey;
    use chatalog_ports::Content;
    use serde_json::json;

    use super::*;
    use crate::testing::lines;

    #[derive(Debug)]
    struct Counted(Vec<u8>, Arc<AtomicU64>);

    #[async_trait]
    impl Content for Counted {
        async fn read(&self, bytes: Range<u64>) -> Result<Vec<u8>, Problem> {
            self.1.fetch_add(bytes.end - bytes.start, Relaxed);
            self.0.read(bytes).await
        }
    }

    fn file(turns: usize, fetched: &Arc<AtomicU64>) -> EntryFile {
        let record = |at: usize| {
            let kind = ["user", "assistant"][at % 2];
            json!({
                "type": kind, "uuid": at.to_string(), "parentUuid": at.checked_sub(1).map(|it| it.to_string()),
                "timestamp": format!("2026-01-01T10:{at:02}:00Z"), "message": {"content": "word ".repeat(1000)},
            })
        };
        let text = lines(&(0..2 * turns).map(record).collect::<Vec<_>>());
        EntryFile {
            key: TranscriptKey {
                project_key: "shop".into(),
                session_id: "s".parse().unwrap(),
                subpath: None,
            },
            size: text.len() as u64,
            modified: Timestamp::default(),
            metadata: None,
            content: Arc::new(Counted(text.into_bytes(), Arc::clone(fetched))),
        }
    }

    #[test]
    fn only_the_end_of_a_transcript_that_has_grown_is_fetched() {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        let (folder, fetched) = (tempfile::tempdir().unwrap(), Arc::default());
        let entries = ClaudeEntries {
            spill_folder: folder.path().to_owned(),
        };
        let first = runtime
            .block_on(entries.reader(vec![file(29, &fetched)], "").read())
            .unwrap();
        let grown = entries.reader(vec![file(30, &fetched)], &first.reader_state);
        let whole_bytes = fetched.swap(0, Relaxed);
        let tail = runtime.block_on(grown.read_tail()).unwrap();
        assert!(fetched.load(Relaxed) < whole_bytes / 4);

        let whole = runtime.block_on(grown.read()).unwrap();
        assert_eq!(
            tail.transcript.history.turns,
            whole.transcript.history.turns[28..]
        );
    }
}
