//! Reads the records of one Codex thread, in any of the format's three generations.

use std::collections::{HashMap, HashSet};

use chatalog_domain::{ErrorInfo, History, Problem, Timestamp, TitleSource, TurnState};
use serde::{Deserialize, Serialize};

use super::duplicates::DuplicateFilter;
use super::entry::{Channel, Entry, TimedEntry};
use super::header::Base;
use super::turn_buffer::TurnBuffer;
use super::{edits, items, prompts};
use crate::build::{ChatBuilder, Facts};
use crate::digest::digest;
use crate::incremental::{IncrementalRead, ResumePoint};
use crate::json::{Json, Object};
use crate::parse::lines::{self, Record};
use crate::problems::verdict::{Rule, Verdict};
use crate::problems::{Position, ReadProblems};
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::files::SourceFile;

/// Substrings of the event and item names, in lower case and without `_`, that only report the
/// harness's state or repeat a call from the response items.
const STATUS: [&str; 25] = [
    "approvalrequest",
    "background",
    "begin",
    "collab",
    "delta",
    "deprecation",
    "exitedreviewmode",
    "extension",
    "guardian",
    "hook",
    "image",
    "itemstarted",
    "mcpstartup",
    "planupdate",
    "rawresponse",
    "reroute",
    "sessionconfigured",
    "streamerror",
    "subagentactivity",
    "threadgoal",
    "toolcall",
    "turndiff",
    "undo",
    "warning",
    "websearch",
];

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
    /// Whether the latest record is the first of its turn.
    began_turn: bool,
    /// Patches by call, until it is known whether they were applied.
    patches: HashMap<String, String>,
}

/// The state carried from one turn to the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ResumeState {
    model: Option<String>,
    total_tokens: Option<(u64, u64)>,
    /// A digest of the goal, which is written again whenever its status changes.
    goal: Option<u64>,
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
    pub(super) fn new(is_subagent: bool) -> Self {
        Self {
            chat: ChatBuilder::new(is_subagent, VOCABULARIES),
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
        }
        lines::read_from(file, incremental.start_line(), problems, |record, _| {
            let time = record.fields.time("timestamp");
            if incremental.is_before_tail(time) {
                return incremental.require_full_read();
            }
            self.began_turn = false;
            let verdict = self.own_record(record, time);
            if let Some((line_start, time)) =
                record.line_start.zip(time).filter(|_| self.began_turn)
            {
                incremental.add_resume_point(ResumePoint {
                    line_start,
                    time,
                    turns: self.chat.turn_count(),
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

    fn event(&mut self, event: &Object<'_>) -> Verdict {
        let text = |name| event.str(name).into_owned();
        match &*event.str("type") {
            "task_started" | "turn_started" => {
                let earlier = self.turn.start(event.text("turn_id"));
                self.write(earlier);
                self.began_turn = self.turn.is_blank();
                return Verdict::Used;
            }
            "task_complete" | "turn_complete" => {
                if event.has("error") {
                    self.push(Entry::Error(error(event.get("error"))));
                }
                self.push(Entry::Reply(Channel::Echo, text("last_agent_message")));
                self.turn.end(TurnState::Complete);
            }
            "turn_aborted" => self.turn.end(TurnState::Cancelled),
            "error" => self.push(Entry::Error(items::error(event))),
            "user_message" if event.get("message").str().is_none() => {}
            "user_message" => match prompts::from_event(event) {
                Some(prompt) => self.push(prompt),
                None => return Verdict::LeftOut(Rule::Injected),
            },
            "agent_message" => self.push(Entry::Reply(Channel::Event, text("message"))),
            "agent_reasoning" | "agent_reasoning_raw_content" => {
                self.push(Entry::Reasoning(Channel::Event, text("text")));
            }
            "context_compacted" => self.push(Entry::Compaction(Channel::Event, String::new())),
            "item_completed" => return self.completed(&event.object("item"), "id"),
            "token_count" => {
                self.token_count(&event.object("info"));
                return Verdict::Used;
            }
            "thread_settings_applied" => {
                self.settings(&event.object("thread_settings"));
                return Verdict::LeftOut(Rule::Status);
            }
            "thread_goal_updated" => {
                let goal = event.object("goal").text("objective");
                let known = std::mem::replace(&mut self.state.goal, goal.as_ref().map(digest));
                self.extend(goal.filter(|it| known != Some(digest(it))).map(Entry::Goal));
                return Verdict::LeftOut(Rule::Status);
            }
            "thread_name_updated" => {
                self.out.facts.title = event.text("thread_name").map(|it| (it, TitleSource::User));
                return Verdict::Used;
            }
            "thread_rolled_back" => {
                self.flush();
                self.chat.rewind(event.integer("num_turns").unwrap_or(0));
            }
            _ => return self.completed(event, "call_id"),
        }
        Verdict::Unused
    }

    /// Reads a completed third-generation item, or the equivalent second-generation `*_end` event.
    fn completed(&mut self, item: &Object<'_>, id_field: &str) -> Verdict {
        let call = item.first_text(&[id_field, "event_id"]).unwrap_or_default();
        let receivers = (item.get("receiver_thread_ids").items()).filter_map(Json::str);
        let receivers = receivers.filter(|_| item.str("tool").starts_with("spawn"));
        let started = item
            .text("agent_thread_id")
            .filter(|_| item.str("kind") == "started");
        let children = (receivers.map(Into::into))
            .chain(started)
            .chain(item.text("new_thread_id"));
        for child in children {
            self.out.spawns.entry(child).or_insert(call.clone());
        }

        let entry = items::completed(item, &call);
        if let Some(Entry::Outcome { success: true, .. }) = entry
            && item.has("changes")
        {
            self.patches.remove(&call);
            for (file, change) in item.object("changes").members() {
                let lines = edits::line_counts(&change.object());
                self.out.facts.changes.record(&call, &file, lines);
            }
        }
        let name = item.str("type").to_lowercase().replace('_', "");
        let verdict = match &entry {
            Some(Entry::Prompt(..) | Entry::Reply(..)) if items::has_unknown_part(item) => {
                Verdict::UNKNOWN_PART
            }
            None if name == "usermessage" && item.has("content") => {
                Verdict::LeftOut(Rule::Injected)
            }
            None if name.ends_with("message") => Verdict::Unused,
            None if STATUS.iter().any(|it| name.contains(it)) => Verdict::LeftOut(Rule::Status),
            _ => Verdict::Unused,
        };
        self.extend(entry);
        verdict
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

    /// Codex repeats this event without a new request, so usage is counted only when the total
    /// changes.
    fn token_count(&mut self, info: &Object<'_>) {
        let total = info.object("total_token_usage");
        let total = (total.count("input_tokens"), total.count("output_tokens"));
        if info.has("last_token_usage") && self.state.total_tokens.replace(total) != Some(total) {
            let usage = items::usage(&info.object("last_token_usage"), self.state.model.clone());
            self.push(Entry::Usage(Channel::Event, usage));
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
        if let Some((at, position)) = self.now.clone() {
            self.turn.push(TimedEntry {
                at,
                position,
                entry,
            });
        }
    }

    fn flush(&mut self) {
        let turn = std::mem::take(&mut self.turn);
        self.write(turn);
    }

    fn write(&mut self, turn: TurnBuffer) {
        self.left_out.extend(turn.write(&mut self.chat));
    }
}

fn error(json: Json<'_>) -> ErrorInfo {
    match json.str() {
        Some(message) => ErrorInfo::new("other", message),
        None => items::error(&json.object()),
    }
}
