//! Incremental reads: parsing only the end of a transcript that has grown.
//!
//! Each read saves a bookmark, with the state that the reader needs to resume. The bookmark is at
//! the prompt of the last turn or, in a long turn, at a checkpoint near its end. The next read parses
//! only the tail from there on, with the same result as a full read. If the tail refers to earlier
//! records, as a rewind does, the tail is discarded and the whole file is read.

pub(crate) mod reader_state;
mod subagents;

use std::collections::HashSet;
use std::hash::Hash;
use std::io::{self, Read, Seek, SeekFrom};

use chatalog_domain::{ChatId, Timestamp, Transcript, TurnId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::subagents::{EarlierSubagents, Status};
use crate::build::{ChatBuilder, Checkpoint, ChildChat, Facts, ToolVocabulary, has_unclaimed_call};
use crate::digest::digest;
use crate::parse::lines::LineStart;
use crate::problems::verdict::Verdict;
use crate::scan::files::SourceFile;
use crate::spill::Spill;

/// Below this offset, reading the file again is cheaper than storing a bookmark.
const MIN_OFFSET: u64 = if cfg!(test) { 1 } else { 256 << 10 };
/// The least distance from a resume point to a checkpoint.
const CHECKPOINT_BYTES: u64 = if cfg!(test) { 1 } else { 64 << 10 };
/// How many bytes are hashed at each end of the part already read, to detect a rewritten file.
const SAMPLE_BYTES: u64 = 4 << 10;

/// Tracks where this read starts and where the next can start. `S` is the state that the format
/// needs to resume.
#[derive(Default)]
pub(crate) struct IncrementalRead<S> {
    pub(crate) spill: Spill,
    start: Option<Bookmark<S>>,
    needs_full_read: bool,
    is_history_missing: bool,
    resume_points: Vec<ResumePoint<S>>,
    /// The offset from which another checkpoint is worth its cost.
    next_checkpoint: u64,
    /// The offset from which every checkpoint is taken. A whole read may be due to a record near the
    /// end, and would recur until the bookmark has passed that record.
    dense_checkpoints: Option<u64>,
    next: Option<Bookmark<S>>,
    /// How many of the subagents from before the bookmark still exist.
    earlier_subagents: usize,
    read_subagents: usize,
    /// The subagents that this read has not skipped.
    opened_subagents: Vec<String>,
    /// The subagents that this read has added to the next bookmark.
    added_subagents: Vec<String>,
}

/// An append-only transcript file, and a digest of the other inputs that its earlier turns depend
/// on (0 if there are none). A change to the digest forces a full read.
pub(crate) type Log<'a> = (&'a SourceFile, u64);

/// A record that may start a turn, or that follows a checkpoint. It is a candidate for the bookmark.
pub(crate) struct ResumePoint<S> {
    pub(crate) line_start: LineStart,
    pub(crate) time: Timestamp,
    /// The index of the record's turn.
    pub(crate) turn: usize,
    pub(crate) checkpoint: Option<Box<Checkpoint>>,
    /// The number of edits before the record.
    pub(crate) edits: usize,
    pub(crate) state: S,
}

#[derive(Serialize, Deserialize)]
struct Bookmark<S> {
    #[serde(rename = "place")]
    line_start: LineStart,
    time: Timestamp,
    turn: TurnId,
    checkpoint: Option<Box<Checkpoint>>,
    /// The facts of the whole file, which the tail may safely repeat. The change counts cover only
    /// the edits before the bookmark.
    facts: Facts,
    subagents: EarlierSubagents,
    /// Whether no call is known for one of those subagents.
    #[serde(default)]
    has_unlinked: bool,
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
    /// A read of the whole file.
    pub(crate) fn new(spill: Spill) -> Self {
        Self {
            spill,
            next_checkpoint: CHECKPOINT_BYTES,
            ..Self::default()
        }
    }

    /// Says how long the file is, which a whole read needs to place its bookmark near the end.
    pub(crate) fn with_size(self, size: u64) -> Self {
        let dense_checkpoints = (size >= MIN_OFFSET).then(|| size.saturating_sub(CHECKPOINT_BYTES));
        Self {
            dense_checkpoints,
            ..self
        }
    }

    /// A read of the whole of another file of the same conversation, such as a subagent's.
    pub(crate) fn of_other_file(&self) -> Self {
        Self {
            next_checkpoint: u64::MAX,
            ..Self::new(self.spill.clone())
        }
    }

    /// Returns `None` if the log has changed other than by appending since the bookmark was saved.
    pub(crate) fn resume(bookmark: &str, log: Log<'_>, spill: Spill) -> Option<Self> {
        let bookmark: Bookmark<S> = serde_json::from_str(bookmark).ok()?;
        let old = &bookmark.snapshot;
        let new = LogSnapshot::new(log, bookmark.line_start).ok()?;
        let is_valid = new.samples == old.samples && (new.size > old.size || new.file == old.file);
        is_valid.then(|| Self {
            spill,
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

    /// Starts `chat` in the middle of a turn, if the bookmark is there.
    pub(crate) fn continue_turn(&self, chat: &mut ChatBuilder) {
        if let Some(checkpoint) = self.start.as_ref().and_then(|it| it.checkpoint.clone()) {
            chat.continue_turn(*checkpoint);
        }
    }

    /// Whether a checkpoint at this line would spare the next read enough work.
    pub(crate) fn wants_checkpoint(&self, line: Option<LineStart>) -> bool {
        let from = self
            .next_checkpoint
            .min(self.dense_checkpoints.unwrap_or(u64::MAX));
        line.is_some_and(|it| it.offset >= from)
    }

    /// Prevents another checkpoint soon after this line.
    pub(crate) fn postpone_checkpoint(&mut self, line: LineStart) {
        self.next_checkpoint = self.next_checkpoint.max(line.offset + CHECKPOINT_BYTES);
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
        self.postpone_checkpoint(point.line_start);
        self.resume_points.push(point);
    }

    /// Chooses the next bookmark after the last record. Returns its state for the format to
    /// complete.
    pub(crate) fn end(&mut self, chat: &ChatBuilder, facts: &Facts) -> Option<&mut S> {
        self.needs_full_read |= self.is_tail() && chat.refers_back();
        let turn = |it: &ResumePoint<S>| match &it.checkpoint {
            // The tail is matched with the stored turn by its first part.
            Some(at) => (chat.parts_of(it.turn) > at.parts).then(|| at.turn.id.clone()),
            None => chat.user_turn_id(it.turn).cloned(),
        };
        self.resume_points.sort_by_key(|it| it.line_start.offset);
        let mut resume_points = std::mem::take(&mut self.resume_points).into_iter().rev();
        let (turn, point) = resume_points.find_map(|it| Some((turn(&it)?, it)))?;
        let mut facts = facts.clone();
        facts.changes.truncate(point.edits);
        let earlier = self.start.as_ref().map(|it| it.subagents.clone());
        let next = self.next.insert(Bookmark {
            line_start: point.line_start,
            time: point.time,
            turn,
            checkpoint: point.checkpoint,
            facts,
            subagents: earlier.unwrap_or_default(),
            has_unlinked: self.start.as_ref().is_some_and(|it| it.has_unlinked),
            state: point.state,
            snapshot: LogSnapshot::default(),
        });
        Some(&mut next.state)
    }

    /// Whether to skip the subagent with these files: it started before the tail and is unchanged,
    /// or the tail has been abandoned.
    pub(crate) fn skips_subagent(&mut self, id: &str, files: &impl Hash) -> bool {
        let status = self
            .start
            .as_ref()
            .map_or(Status::New, |it| it.subagents.status(id, files));
        self.earlier_subagents += usize::from(!matches!(status, Status::New));
        self.needs_full_read |= matches!(status, Status::ChangedAndDependent);
        let skips = self.needs_full_read || matches!(status, Status::Unchanged);
        self.opened_subagents
            .extend((!skips).then(|| id.to_owned()));
        skips
    }

    pub(crate) fn opened_subagents(&self) -> &[String] {
        &self.opened_subagents
    }

    /// Records a subagent that was read, and adds its `own` facts to the `session`'s. Call this after
    /// [`end`](Self::end).
    pub(crate) fn record_subagent(
        &mut self,
        files: &impl Hash,
        child: &mut ChildChat,
        own: Facts,
        session: &mut Facts,
    ) {
        self.read_subagents += usize::from(!child.history.is_empty());
        let earlier = self
            .start
            .as_ref()
            .and_then(|it| it.subagents.lines(&child.id));
        let started_at = child.history.turns.first().and_then(|turn| turn.started_at);
        child.is_linked = earlier.is_some();
        if let Some(next) = &mut self.next
            && (child.is_linked || started_at.is_some_and(|it| it < next.time))
        {
            next.subagents
                .insert(&child.id, files, !child.needs_call, &own);
            self.added_subagents
                .extend((!child.is_linked).then(|| child.id.clone()));
            next.facts.changes.subtract(earlier.unwrap_or_default());
            next.facts.merge(own.clone());
        }
        session.changes.subtract(earlier.unwrap_or_default());
        session.merge(own);
    }

    /// Records that a subagent repeats records of its parent, which only a full read can tell from
    /// its own. Call this after [`record_subagent`](Self::record_subagent).
    pub(crate) fn note_inheritance(&mut self, subagent: &str) {
        self.needs_full_read |= self.is_tail();
        if let Some(next) = &mut self.next {
            next.subagents.make_dependent(subagent);
        }
    }

    /// Whether the result is valid without the records before the bookmark.
    pub(crate) fn is_self_contained(
        &self,
        read: &Transcript,
        vocabularies: &[ToolVocabulary],
    ) -> bool {
        self.start.as_ref().is_none_or(|start| {
            !self.needs_full_read
                && (read.history.turns.first()).is_some_and(|turn| turn.id == start.turn)
                && self.earlier_subagents == start.subagents.len()
                && !(start.has_unlinked && has_unclaimed_call(read, vocabularies, &self.spill))
                && self.read_subagents <= read.subagents.len()
                && read
                    .subagents
                    .iter()
                    .all(|it| it.spawn.is_some() || start.subagents.has_chat(&it.chat))
        })
    }

    /// Serializes the bookmark for the next read, if it would save any work.
    pub(crate) fn into_bookmark(self, log: Log<'_>, read: &Transcript) -> Option<String> {
        let saves_work =
            |it: &Bookmark<S>| it.line_start.offset >= MIN_OFFSET || it.subagents.len() > 0;
        let mut bookmark = self
            .next
            .filter(|it| saves_work(it) && !self.is_history_missing)?;
        let linked: HashSet<_> = read
            .subagents
            .iter()
            .filter(|it| it.spawn.is_some())
            .map(|it| &it.chat)
            .collect();
        let chat = |id: &String| ChatId::subagent(&id.parse().ok()?).ok();
        bookmark.has_unlinked |= self
            .added_subagents
            .iter()
            .filter_map(chat)
            .any(|it| !linked.contains(&it));
        bookmark.snapshot = LogSnapshot::new(log, bookmark.line_start).ok()?;
        Some(reader_state::encode(&bookmark))
    }
}

impl LogSnapshot {
    fn new((file, context): Log<'_>, end: LineStart) -> io::Result<Self> {
        if file.is_compressed() || file.is_document() {
            return Err(io::ErrorKind::NotSeekable.into());
        }
        let mut input = file.open()?;
        let mut samples = Vec::new();
        let length = SAMPLE_BYTES.min(end.offset);
        for start in [0, end.offset - length] {
            input.seek(SeekFrom::Start(start))?;
            (&mut input).take(length).read_to_end(&mut samples)?;
        }
        Ok(Self {
            file: digest(file),
            size: file.size,
            samples: digest(&(samples, &file.path, context)),
        })
    }
}
