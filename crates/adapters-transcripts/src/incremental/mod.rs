//! Reading a grown transcript from the prompt at which its last turn began.
//!
//! A reading leaves a bookmark there, with the little that a reader needs to start afresh. What it
//! then reads is the tail: that turn and those after it, exactly as a whole reading gives them. If
//! the tail refers to anything earlier, as a rewind does, it is dropped and the file is read whole.

pub(crate) mod memo;

use std::collections::BTreeSet;
use std::fs::File;
use std::hash::Hash;
use std::io::{self, Read, Seek, SeekFrom};

use chatalog_domain::{History, Timestamp, Transcript, TurnId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::build::{ChatBuilder, Facts};
use crate::digest::digest;
use crate::parse::lines::Place;
use crate::problems::verdict::Verdict;
use crate::scan::files::SourceFile;

/// Less than this is read again faster than a bookmark is kept.
const LEAST_OFFSET: u64 = if cfg!(test) { 1 } else { 256 << 10 };
/// How much at each end of what has been read is compared, to notice a file that was rewritten.
const SAMPLE_BYTES: u64 = 4 << 10;

/// Where a reading starts, and where the next one can. `S` is the format's own state there.
#[derive(Default)]
pub(crate) struct IncrementalRead<S> {
    start: Option<Bookmark<S>>,
    has_reached_back: bool,
    lacks_beginning: bool,
    marks: Vec<Mark<S>>,
    next: Option<Bookmark<S>>,
    skipped_subagents: usize,
    read_subagents: usize,
}

/// The file that grows, and a digest of whatever else its earlier turns depend on.
pub(crate) type Log<'a> = (&'a SourceFile, u64);

/// A record at which a turn may begin.
pub(crate) struct Mark<S> {
    pub(crate) place: Place,
    pub(crate) time: Timestamp,
    /// How many turns and edits come before it.
    pub(crate) turns: usize,
    pub(crate) edits: usize,
    pub(crate) state: S,
}

#[derive(Serialize, Deserialize)]
struct Bookmark<S> {
    place: Place,
    time: Timestamp,
    turn: TurnId,
    /// What the whole file said, which its tail can safely say again, and the changes before it.
    facts: Facts,
    /// Digests of the files of the subagents that began before it.
    subagents: BTreeSet<u64>,
    state: S,
    seal: Seal,
}

/// The log as it was read.
#[derive(Default, Serialize, Deserialize)]
struct Seal {
    file: u64,
    size: u64,
    samples: u64,
}

impl<S: Default + Serialize + DeserializeOwned> IncrementalRead<S> {
    /// `None` unless the log has only grown since the bookmark was made.
    pub(crate) fn resume(bookmark: &str, log: Log<'_>) -> Option<Self> {
        let bookmark: Bookmark<S> = serde_json::from_str(bookmark).ok()?;
        let (old, new) = (&bookmark.seal, Seal::new(log, bookmark.place).ok()?);
        let holds = new.samples == old.samples && (new.size > old.size || new.file == old.file);
        holds.then(|| Self {
            start: Some(bookmark),
            ..Self::default()
        })
    }

    pub(crate) fn is_tail(&self) -> bool {
        self.start.is_some()
    }

    pub(crate) fn place(&self) -> Place {
        self.start.as_ref().map(|it| it.place).unwrap_or_default()
    }

    /// What is known at the start.
    pub(crate) fn take_known(&mut self) -> (Facts, S) {
        let take = |it: &mut Bookmark<S>| (it.facts.clone(), std::mem::take(&mut it.state));
        self.start.as_mut().map(take).unwrap_or_default()
    }

    /// Whether a record of this time can be a repeat of one before the tail.
    pub(crate) fn predates(&self, time: Option<Timestamp>) -> bool {
        (self.start.as_ref().zip(time)).is_some_and(|(start, time)| time < start.time)
    }

    /// Gives the tail up.
    pub(crate) fn reach_back(&mut self) -> Verdict {
        self.has_reached_back = true;
        Verdict::Stop
    }

    /// Something before the log is missing, which a later whole reading may find.
    pub(crate) fn leave_no_bookmark(&mut self) {
        self.lacks_beginning = true;
    }

    pub(crate) fn mark(&mut self, mark: Mark<S>) {
        self.marks.push(mark);
    }

    /// Ends the log, and returns the state in the new bookmark for anything to be added.
    pub(crate) fn end(&mut self, chat: &ChatBuilder, facts: &Facts) -> Option<&mut S> {
        self.has_reached_back |= self.is_tail() && chat.has_preface();
        let mut marks = std::mem::take(&mut self.marks).into_iter().rev();
        let (turn, mark) = marks.find_map(|it| Some((chat.typed_turn(it.turns)?.clone(), it)))?;
        let mut facts = facts.clone();
        facts.changes.truncate(mark.edits);
        let earlier = self.start.as_ref().map(|it| it.subagents.clone());
        let next = self.next.insert(Bookmark {
            place: mark.place,
            time: mark.time,
            turn,
            facts,
            subagents: earlier.unwrap_or_default(),
            state: mark.state,
            seal: Seal::default(),
        });
        Some(&mut next.state)
    }

    /// Whether a subagent with these files is from before the tail and unchanged.
    pub(crate) fn skips(&mut self, files: &impl Hash) -> bool {
        let is_known = |start: &Bookmark<S>| start.subagents.contains(&digest(files));
        let skips = self.has_reached_back || self.start.as_ref().is_some_and(is_known);
        self.skipped_subagents += usize::from(skips);
        skips
    }

    /// Notes a subagent that was read, after the [end](Self::end) of the log.
    pub(crate) fn subagent(&mut self, files: &impl Hash, history: &History, facts: &Facts) {
        self.read_subagents += usize::from(!history.is_empty());
        let started_at = history.turns.first().and_then(|turn| turn.started_at);
        if let Some((next, started_at)) = self.next.as_mut().zip(started_at)
            && started_at < next.time
        {
            next.subagents.insert(digest(files));
            next.facts.merge(facts.clone());
        }
    }

    /// Whether the reading needed nothing from before its start.
    pub(crate) fn stands_alone(&self, read: &Transcript) -> bool {
        self.start.as_ref().is_none_or(|start| {
            !self.has_reached_back
                && (read.history.turns.first()).is_some_and(|turn| turn.id == start.turn)
                && self.skipped_subagents == start.subagents.len()
                && self.read_subagents <= read.subagents.len()
                && read.subagents.iter().all(|it| it.spawn.is_some())
        })
    }

    /// The bookmark for the next reading, if one is worth keeping.
    pub(crate) fn into_bookmark(self, log: Log<'_>) -> Option<String> {
        let saves_work =
            |it: &Bookmark<S>| it.place.offset >= LEAST_OFFSET || !it.subagents.is_empty();
        let mut bookmark = self
            .next
            .filter(|it| saves_work(it) && !self.lacks_beginning)?;
        bookmark.seal = Seal::new(log, bookmark.place).ok()?;
        Some(memo::encode(&bookmark))
    }
}

impl Seal {
    fn new((file, context): Log<'_>, end: Place) -> io::Result<Self> {
        if file.is_compressed() || file.is_document() {
            return Err(io::ErrorKind::NotSeekable.into());
        }
        let (mut input, mut samples) = (File::open(&file.path)?, Vec::new());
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
