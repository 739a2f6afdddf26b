//! Incremental reads: parsing only the end of a transcript that has grown.
//!
//! Each read saves a bookmark at the prompt of the last turn, with the state that the reader needs
//! to resume. The next read parses only the tail: that turn and the later ones, with the same
//! result as a full read. If the tail refers to earlier records, as a rewind does, the tail is
//! discarded and the whole file is read.

pub(crate) mod reader_state;

use std::collections::BTreeSet;
use std::fs::File;
use std::hash::Hash;
use std::io::{self, Read, Seek, SeekFrom};

use chatalog_domain::{History, Timestamp, Transcript, TurnId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::build::{ChatBuilder, Facts};
use crate::digest::digest;
use crate::parse::lines::LineStart;
use crate::problems::verdict::Verdict;
use crate::scan::files::SourceFile;

/// Below this offset, reading the file again is cheaper than storing a bookmark.
const MIN_OFFSET: u64 = if cfg!(test) { 1 } else { 256 << 10 };
/// How many bytes are hashed at each end of the part already read, to detect a rewritten file.
const SAMPLE_BYTES: u64 = 4 << 10;

/// Tracks where this read starts and where the next can start. `S` is the state that the format
/// needs to resume.
#[derive(Default)]
pub(crate) struct IncrementalRead<S> {
    start: Option<Bookmark<S>>,
    needs_full_read: bool,
    is_history_missing: bool,
    resume_points: Vec<ResumePoint<S>>,
    next: Option<Bookmark<S>>,
    skipped_subagents: usize,
    read_subagents: usize,
}

/// An append-only transcript file, and a digest of the other inputs that its earlier turns depend
/// on (0 if there are none). A change to the digest forces a full read.
pub(crate) type Log<'a> = (&'a SourceFile, u64);

/// A record that may start a turn, and is therefore a candidate for the bookmark.
pub(crate) struct ResumePoint<S> {
    pub(crate) line_start: LineStart,
    pub(crate) time: Timestamp,
    /// The numbers of turns and edits before the record.
    pub(crate) turns: usize,
    pub(crate) edits: usize,
    pub(crate) state: S,
}

#[derive(Serialize, Deserialize)]
struct Bookmark<S> {
    #[serde(rename = "place")]
    line_start: LineStart,
    time: Timestamp,
    turn: TurnId,
    /// The facts of the whole file, which the tail may safely repeat. The change counts cover only
    /// the edits before the bookmark.
    facts: Facts,
    /// Digests of the files of the subagents that started before the bookmark.
    subagents: BTreeSet<u64>,
    state: S,
    #[serde(rename = "seal")]
    snapshot: LogSnapshot,
}

/// Identifies the log's content at the time of the read.
#[derive(Default, Serialize, Deserialize)]
struct LogSnapshot {
    file: u64,
    size: u64,
    samples: u64,
}

impl<S: Default + Serialize + DeserializeOwned> IncrementalRead<S> {
    /// Returns `None` if the log has changed other than by appending since the bookmark was saved.
    pub(crate) fn resume(bookmark: &str, log: Log<'_>) -> Option<Self> {
        let bookmark: Bookmark<S> = serde_json::from_str(bookmark).ok()?;
        let old = &bookmark.snapshot;
        let new = LogSnapshot::new(log, bookmark.line_start).ok()?;
        let is_valid = new.samples == old.samples && (new.size > old.size || new.file == old.file);
        is_valid.then(|| Self {
            start: Some(bookmark),
            ..Self::default()
        })
    }

    pub(crate) fn is_tail(&self) -> bool {
        self.start.is_some()
    }

    pub(crate) fn start_line(&self) -> LineStart {
        self.start
            .as_ref()
            .map(|it| it.line_start)
            .unwrap_or_default()
    }

    /// Returns the facts and the format's state from the bookmark, or the defaults in a full read.
    pub(crate) fn take_saved_state(&mut self) -> (Facts, S) {
        let take = |it: &mut Bookmark<S>| (it.facts.clone(), std::mem::take(&mut it.state));
        self.start.as_mut().map(take).unwrap_or_default()
    }

    /// Whether `time` is before the start of the tail, so that its record may repeat an earlier
    /// one.
    pub(crate) fn is_before_tail(&self, time: Option<Timestamp>) -> bool {
        (self.start.as_ref().zip(time)).is_some_and(|(start, time)| time < start.time)
    }

    /// Abandons the tail, so that the whole file is read.
    pub(crate) fn require_full_read(&mut self) -> Verdict {
        self.needs_full_read = true;
        Verdict::Stop
    }

    /// Saves no bookmark, because history that precedes the log is missing and a later full read
    /// may find it.
    pub(crate) fn skip_bookmark(&mut self) {
        self.is_history_missing = true;
    }

    pub(crate) fn add_resume_point(&mut self, point: ResumePoint<S>) {
        self.resume_points.push(point);
    }

    /// Chooses the next bookmark after the last record. Returns its state for the format to
    /// complete.
    pub(crate) fn end(&mut self, chat: &ChatBuilder, facts: &Facts) -> Option<&mut S> {
        self.needs_full_read |= self.is_tail() && chat.has_leading_content();
        let mut resume_points = std::mem::take(&mut self.resume_points).into_iter().rev();
        let (turn, point) =
            resume_points.find_map(|it| Some((chat.user_turn_id(it.turns)?.clone(), it)))?;
        let mut facts = facts.clone();
        facts.changes.truncate(point.edits);
        let earlier = self.start.as_ref().map(|it| it.subagents.clone());
        let next = self.next.insert(Bookmark {
            line_start: point.line_start,
            time: point.time,
            turn,
            facts,
            subagents: earlier.unwrap_or_default(),
            state: point.state,
            snapshot: LogSnapshot::default(),
        });
        Some(&mut next.state)
    }

    /// Whether to skip the subagent with these files: it started before the tail and is unchanged,
    /// or the tail has been abandoned.
    pub(crate) fn skips_subagent(&mut self, files: &impl Hash) -> bool {
        let is_known = |start: &Bookmark<S>| start.subagents.contains(&digest(files));
        let skips = self.needs_full_read || self.start.as_ref().is_some_and(is_known);
        self.skipped_subagents += usize::from(skips);
        skips
    }

    /// Records a subagent that was read. Call this after [`end`](Self::end).
    pub(crate) fn record_subagent(&mut self, files: &impl Hash, history: &History, facts: &Facts) {
        self.read_subagents += usize::from(!history.is_empty());
        let started_at = history.turns.first().and_then(|turn| turn.started_at);
        if let Some((next, started_at)) = self.next.as_mut().zip(started_at)
            && started_at < next.time
        {
            next.subagents.insert(digest(files));
            next.facts.merge(facts.clone());
        }
    }

    /// Whether the result is valid without the records before the bookmark.
    pub(crate) fn is_self_contained(&self, read: &Transcript) -> bool {
        self.start.as_ref().is_none_or(|start| {
            !self.needs_full_read
                && (read.history.turns.first()).is_some_and(|turn| turn.id == start.turn)
                && self.skipped_subagents == start.subagents.len()
                && self.read_subagents <= read.subagents.len()
                && read.subagents.iter().all(|it| it.spawn.is_some())
        })
    }

    /// Serializes the bookmark for the next read, if it would save any work.
    pub(crate) fn into_bookmark(self, log: Log<'_>) -> Option<String> {
        let saves_work =
            |it: &Bookmark<S>| it.line_start.offset >= MIN_OFFSET || !it.subagents.is_empty();
        let mut bookmark = self
            .next
            .filter(|it| saves_work(it) && !self.is_history_missing)?;
        bookmark.snapshot = LogSnapshot::new(log, bookmark.line_start).ok()?;
        Some(reader_state::encode(&bookmark))
    }
}

impl LogSnapshot {
    fn new((file, context): Log<'_>, end: LineStart) -> io::Result<Self> {
        if file.is_compressed() || file.is_document() {
            return Err(io::ErrorKind::NotSeekable.into());
        }
        let mut input = File::open(&file.path)?;
        let mut samples = Vec::new();
        let length = SAMPLE_BYTES.min(end.offset);
        for start in [0, end.offset - length] {
            input.seek(SeekFrom::Start(start))?;
            (&input).take(length).read_to_end(&mut samples)?;
        }
        Ok(Self {
            file: digest(file),
            size: file.size,
            samples: digest(&(samples, &file.path, context)),
        })
    }
}
