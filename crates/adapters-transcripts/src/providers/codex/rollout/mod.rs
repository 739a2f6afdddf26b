//! Reads the records of one Codex thread, in any of the format's three generations.

mod events;

use std::collections::{HashMap, HashSet};

use chatalog_domain::{History, Problem, Timestamp};

use super::duplicates::DuplicateFilter;
use super::entry::{Channel, Entry, TimedEntry};
use super::header::Base;
use super::resume::ResumeState;
use super::turn_buffer::TurnBuffer;
use super::{edits, items};
use crate::build::{ChatBuilder, Facts};
use crate::digest::digest;
use crate::incremental::{IncrementalRead, ResumePoint};
use crate::json::Object;
use crate::parse::lines::{self, LineStart, Record};
use crate::problems::verdict::{Rule, Verdict};
use crate::problems::{Position, ReadProblems};
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::files::SourceFile;
use crate::spill::Spill;

#[derive(Default)]
pub(super) struct Rollout {
    chat: ChatBuilder,
    turn: TurnBuffer,
    /// The time and the position of the latest record.
    now: Option<(Option<Timestamp>, Position)>,
    /// Whether the latest record produced an entry.
    has_entry: bool,
    left_out: Vec<(Position, Rule)>,
    out: ParsedChat,
    /// Whether the current file's header has been read. Any later header is a copy from the parent
    /// thread.
    has_header: bool,
    /// Records below this ordinal are a subagent's inherited context.
    first_own_ordinal: u64,
    duplicates: DuplicateFilter,
    /// Digests of the responses whose usage is counted.
    counted: HashSet<u64>,
    state: ResumeState,
    /// The state at the start of a tail.
    earlier: ResumeState,
    /// The line and the time of the latest record, if a checkpoint is wanted there.
    wanted_checkpoint: Option<(LineStart, Timestamp)>,
    /// The resume points within turns. Each gets its checkpoint when its turn is written.
    points: Vec<ResumePoint<ResumeState>>,
    /// Whether the latest record is the first of its turn.
    began_turn: bool,
    /// Patches by call, until it is known whether they were applied.
    patches: HashMap<String, String>,
}

#[derive(Default)]
pub(super) struct ParsedChat {
    pub(super) facts: Facts,
    pub(super) history: History,
    /// The call that started each subagent.
    pub(super) spawns: HashMap<String, String>,
    pub(super) agent_name: Option<String>,
    pub(super) is_fork: bool,
    /// Whether ordinals identify the records that the thread inherited.
    pub(super) marks_inherited: bool,
}

impl Rollout {
    pub(super) fn new(is_subagent: bool, spill: &Spill) -> Self {
        Self {
            chat: ChatBuilder::new(is_subagent, VOCABULARIES, spill),
            ..Self::default()
        }
    }

    /// Reads the prefix of `file` that `base` refers to. Returns whether the prefix is complete.
    pub(super) fn read_base(
        &mut self,
        file: &SourceFile,
        base: Option<&Base>,
        problems: &mut ReadProblems,
    ) -> Result<bool, Problem> {
        self.has_header = false;
        let (end_ordinal, end_offset) =
            base.map_or((None, None), |it| (it.end_ordinal, it.end_offset));
        let mut is_whole = end_ordinal.is_none();
        lines::read(file, problems, |record, _| {
            // Prefer ordinals: unlike offsets, they stay valid when a file is repaired or
            // converted.
            let ordinals = record.fields.integer::<u64>("ordinal").zip(end_ordinal);
            is_whole = ordinals.is_none_or(|(ordinal, end)| ordinal >= end.saturating_sub(1));
            let is_past = match ordinals {
                Some((ordinal, end)) => ordinal >= end,
                None => end_offset.is_some_and(|end| record.offset >= end),
            };
            if is_past {
                return Verdict::Stop;
            }
            self.own_record(record, record.fields.time("timestamp"))
        })?;
        Ok(is_whole)
    }

    /// Reads the thread's own file. Call this after reading its bases.
    pub(super) fn finish(
        mut self,
        file: &SourceFile,
        incremental: &mut IncrementalRead<ResumeState>,
        problems: &mut ReadProblems,
    ) -> Result<ParsedChat, Problem> {
        self.has_header = incremental.is_tail();
        if incremental.is_tail() {
            (self.out.facts, self.state) = incremental.take_saved_state();
            incremental.continue_turn(&mut self.chat);
            self.turn = self
                .state
                .channels
                .take()
                .map(TurnBuffer::continued)
                .unwrap_or_default();
            self.earlier = self.state.clone();
        }
        lines::read_from(file, incremental.start_line(), problems, |record, _| {
            let time = record.fields.time("timestamp");
            if incremental.is_before_tail(time) {
                return incremental.require_full_read();
            }
            self.began_turn = false;
            let wanted = record
                .line_start
                .filter(|it| incremental.wants_checkpoint(Some(*it)));
            self.wanted_checkpoint = wanted.zip(time);
            let verdict = self.own_record(record, time);
            if let Some(point) = self.points.last() {
                incremental.postpone_checkpoint(point.line_start);
            }
            if let Some((line_start, time)) =
                record.line_start.zip(time).filter(|_| self.began_turn)
            {
                incremental.add_resume_point(ResumePoint {
                    line_start,
                    time,
                    turn: self.chat.turn_count(),
                    checkpoint: None,
                    edits: self.out.facts.changes.recorded(),
                    state: self.state.clone(),
                });
            }
            verdict
        })?;
        self.flush();
        for (position, rule) in &self.left_out {
            problems.leave_out(position, *rule);
        }
        for point in self.points.into_iter().filter(|it| it.checkpoint.is_some()) {
            incremental.add_resume_point(point);
        }
        incremental.end(&self.chat, &self.out.facts);
        self.out.history = self.chat.finish();
        Ok(self.out)
    }

    fn own_record(&mut self, record: &Record<'_>, time: Option<Timestamp>) -> Verdict {
        let ordinal: Option<u64> = record.fields.integer("ordinal");
        let inherited = ordinal.is_some_and(|it| self.has_header && it < self.first_own_ordinal);
        self.chat.note_record(time);
        if inherited {
            return Verdict::LeftOut(Rule::Inherited);
        }
        if self.duplicates.is_duplicate(record, time) {
            return Verdict::LeftOut(Rule::Duplicate);
        }
        (self.now, self.has_entry) = (Some((time, record.position.clone())), false);
        match self.record(&record.fields, time) {
            Verdict::Unused if self.has_entry => Verdict::Used,
            verdict => verdict,
        }
    }

    fn record(&mut self, fields: &Object<'_>, time: Option<Timestamp>) -> Verdict {
        let kind = fields.str("type");
        if kind.is_empty() && fields.has("id") {
            self.header(fields, time);
            return Verdict::LeftOut(Rule::Status);
        }
        let payload = fields.object("payload");
        match &*kind {
            "event_msg" | "response_item" if !fields.get("payload").raw().starts_with('{') => {
                return Verdict::Malformed("the record has no payload, and was left out");
            }
            "event_msg"
                if (self.duplicates)
                    .is_duplicate_event(&payload.str("type"), fields.get("payload").raw()) =>
            {
                return Verdict::LeftOut(Rule::Duplicate);
            }
            "event_msg" => return self.event(&payload),
            "response_item" if fields.object("metadata").flag("compaction_output") => {
                return Verdict::LeftOut(Rule::Housekeeping);
            }
            "response_item" => return self.response_item(&payload),
            "session_meta" => self.header(&payload, time),
            "turn_context" => self.settings(&payload),
            "compacted" => {
                let summary = payload.str("message").into_owned();
                self.push(Entry::Compaction(Channel::Item, summary));
                // The rest of the record repeats the history that the model keeps.
                return Verdict::LeftOut(Rule::Duplicate);
            }
            "inter_agent_communication" => {
                let message = payload.text("content");
                self.extend(message.map(|text| Entry::AgentMessage(text, false)));
                return Verdict::Unused;
            }
            "token_usage_record" => {
                let response = payload.text("response_id");
                if response.is_none_or(|id| self.counted.insert(digest(&id))) {
                    let model = payload.text("model").or(self.state.model.clone());
                    let usage = items::usage(&payload.object("usage"), model);
                    self.push(Entry::Usage(Channel::Item, usage));
                }
            }
            "world_state" | "inter_agent_communication_metadata" => {}
            "" if fields.has("record_type") => {}
            // The first generation has response items without a `payload` wrapper.
            _ => return self.response_item(fields),
        }
        Verdict::LeftOut(Rule::Status)
    }

    /// Updates the model and the folder. A thread that is resumed in another folder moves to that
    /// folder.
    fn settings(&mut self, settings: &Object<'_>) {
        self.state.model = settings.text("model").or(self.state.model.take());
        let folder = &mut self.out.facts.folder;
        *folder = settings.text("cwd").or(folder.take());
    }

    fn header(&mut self, meta: &Object<'_>, time: Option<Timestamp>) {
        if std::mem::replace(&mut self.has_header, true) {
            return;
        }
        let facts = &mut self.out.facts;
        let git = meta.object("git");
        facts.started_at = meta.time("timestamp").or(time);
        facts.folder = meta.text("cwd");
        facts.branch = git.text("branch");
        if let Some((_, path)) = git.str("repository_url").split_once("github.com") {
            facts.repository(path.trim_matches([':', '/']).trim_end_matches(".git"));
        }

        let source = meta.object("source");
        let spawn = source.object("subagent").object("thread_spawn");
        let field = |name| meta.text(name).or_else(|| spawn.text(name));
        let task = field("agent_path").and_then(|path| Some(path.rsplit_once('/')?.1.to_owned()));
        let name = task
            .or_else(|| field("agent_nickname"))
            .or_else(|| field("agent_role"));
        self.out.agent_name = name.or_else(|| source.text("subagent"));
        self.out.is_fork = meta.has("forked_from_id");
        self.duplicates.has_rewritten_times = self.out.is_fork;
        self.first_own_ordinal = meta.count("subagent_history_start_ordinal");
        self.out.marks_inherited = self.first_own_ordinal > 0;
    }

    fn response_item(&mut self, item: &Object<'_>) -> Verdict {
        let folder = &mut self.out.facts.folder;
        *folder = folder.take().or_else(|| items::environment_folder(item));
        let is_partly_read = item.has("role") && items::has_unknown_part(item);
        let entries = match items::response_item(item) {
            Ok(entries) => entries,
            Err(Verdict::LeftOut(_)) if is_partly_read => return Verdict::UNKNOWN_PART,
            Err(verdict) => return verdict,
        };
        for entry in entries {
            match &entry {
                Entry::Call {
                    id,
                    input: Some(input),
                    ..
                } => {
                    self.patches
                        .extend(edits::patch_in(input).map(|it| (id.clone(), it)));
                }
                Entry::Output {
                    id,
                    success,
                    content,
                } => {
                    if let Some(patch) = self.patches.remove(id).filter(|_| *success) {
                        edits::record_patch(&mut self.out.facts.changes, id, &patch);
                    }
                    if let Some(child) = items::spawned_agent(content) {
                        self.out.spawns.entry(child).or_insert(id.clone());
                    }
                }
                _ => {}
            }
            self.push(entry);
        }
        if is_partly_read {
            Verdict::UNKNOWN_PART
        } else {
            Verdict::Unused
        }
    }

    fn extend(&mut self, entry: Option<Entry>) {
        if let Some(entry) = entry {
            self.push(entry);
        }
    }

    fn push(&mut self, entry: Entry) {
        if self.turn.is_followed_by(&entry) {
            self.flush();
        } else if let Some(unanswered) = self.turn.take_unanswered(&entry) {
            self.write(unanswered);
        }
        self.began_turn =
            matches!(entry, Entry::Prompt(..)) && self.turn.is_blank() && !self.turn.is_marked();
        // An empty reply does not count, so that a record with text in an unexpected member is
        // reported.
        self.has_entry |= !matches!(&entry, Entry::Reply(_, text) if text.is_empty());
        if self.earlier.is_finished_by(&entry) {
            self.chat.refer_back();
        }
        let resume_point = self.add_resume_point(&entry);
        self.state.note(&entry);
        if let Some((at, position)) = self.now.clone() {
            self.turn.push(TimedEntry {
                at,
                position,
                entry,
                resume_point,
            });
        }
    }

    /// Adds a resume point if one is wanted, and its record starts with a call. Returns its index.
    fn add_resume_point(&mut self, entry: &Entry) -> Option<usize> {
        let wanted = self.wanted_checkpoint.take();
        let (line_start, time) = wanted.filter(|_| matches!(entry, Entry::Call { .. }))?;
        self.points.push(ResumePoint {
            line_start,
            time,
            turn: 0,
            checkpoint: None,
            edits: self.out.facts.changes.recorded(),
            state: self.state.clone(),
        });
        Some(self.points.len() - 1)
    }

    fn flush(&mut self) {
        let turn = std::mem::take(&mut self.turn);
        self.write(turn);
    }

    fn write(&mut self, turn: TurnBuffer) {
        let written = turn.write(&mut self.chat);
        self.left_out.extend(written.left_out);
        for (at, turn, checkpoint) in written.checkpoints {
            let point = &mut self.points[at];
            (point.turn, point.checkpoint) = (turn, Some(Box::new(checkpoint)));
            point.state.channels = Some(written.best);
        }
    }
}
