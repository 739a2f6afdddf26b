//! The records of one Codex thread, in any of the three generations.

use std::collections::{HashMap, HashSet};

use chatalog_domain::{ErrorInfo, History, Problem, Timestamp, TitleSource, TurnState};
use serde::{Deserialize, Serialize};

use super::header::Base;
use super::items;
use super::repeats::Repeats;
use super::span::{Channel, Entry, Span};
use crate::files::SourceFile;
use crate::json::{Json, Object};
use crate::lines::{self, Record, Verdict};
use crate::losses::Losses;
use crate::memo::digest;
use crate::session::{ChatBuilder, Facts, LineCounts};
use crate::trail::{Mark, Trail};

pub(super) struct Rollout {
    chat: ChatBuilder,
    span: Span,
    now: Option<Timestamp>,
    out: Finished,
    /// Whether the file being read has had its header. Any later one is a copy of its parent's.
    has_header: bool,
    /// Records below this ordinal are a subagent's inherited context.
    first_own_ordinal: u64,
    repeats: Repeats,
    /// Digests of the responses whose usage is counted.
    counted: HashSet<u64>,
    context: Context,
    /// Whether the latest record is the first of its span.
    began_span: bool,
    /// Patches by call, until it is known whether they were applied.
    patches: HashMap<String, String>,
}

/// What one turn leaves for the next.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Context {
    model: Option<String>,
    total_tokens: Option<(u64, u64)>,
}

#[derive(Default)]
pub(super) struct Finished {
    pub(super) facts: Facts,
    pub(super) history: History,
    /// The call that started each subagent.
    pub(super) spawns: HashMap<String, String>,
    pub(super) agent_name: Option<String>,
    pub(super) is_fork: bool,
    /// Whether the records that it inherited are told apart by their ordinals.
    pub(super) marks_inherited: bool,
}

impl Rollout {
    pub(super) fn new(is_subagent: bool) -> Self {
        Self {
            chat: ChatBuilder::new(is_subagent),
            span: Span::default(),
            now: None,
            out: Finished::default(),
            has_header: false,
            first_own_ordinal: 0,
            repeats: Repeats::default(),
            counted: HashSet::new(),
            context: Context::default(),
            began_span: false,
            patches: HashMap::new(),
        }
    }

    /// Reads the part of a file that a later file has as its `base`. Returns whether all of that
    /// part is there.
    pub(super) fn read_base(
        &mut self,
        file: &SourceFile,
        base: Option<&Base>,
        losses: &mut Losses,
    ) -> Result<bool, Problem> {
        self.has_header = false;
        let (end_ordinal, end_offset) =
            base.map_or((None, None), |it| (it.end_ordinal, it.end_offset));
        let mut is_whole = end_ordinal.is_none();
        lines::read(file, losses, |record, _| {
            // An ordinal still holds after a file was mended or converted; an offset does not.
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

    /// Reads the thread's own file, which comes last.
    pub(super) fn finish(
        mut self,
        file: &SourceFile,
        trail: &mut Trail<Context>,
        losses: &mut Losses,
    ) -> Result<Finished, Problem> {
        self.has_header = trail.is_tail();
        if trail.is_tail() {
            (self.out.facts, self.context) = trail.take_known();
        }
        lines::read_from(file, trail.place(), losses, |record, _| {
            let time = record.fields.time("timestamp");
            if trail.predates(time) {
                return trail.reach_back();
            }
            self.began_span = false;
            let verdict = self.own_record(record, time);
            if let Some((place, time)) = record.place.zip(time).filter(|_| self.began_span) {
                trail.mark(Mark {
                    place,
                    time,
                    turns: self.chat.started(),
                    edits: self.out.facts.changes.recorded(),
                    state: self.context.clone(),
                });
            }
            verdict
        })?;
        self.flush();
        trail.end(&self.chat, &self.out.facts);
        self.out.history = self.chat.finish();
        Ok(self.out)
    }

    fn own_record(&mut self, record: &Record<'_>, time: Option<Timestamp>) -> Verdict {
        let ordinal: Option<u64> = record.fields.integer("ordinal");
        let inherited = ordinal.is_some_and(|it| self.has_header && it < self.first_own_ordinal);
        if inherited || self.repeats.includes(record, time) {
            return Verdict::Understood;
        }
        self.record(&record.fields, time)
    }

    fn record(&mut self, fields: &Object<'_>, time: Option<Timestamp>) -> Verdict {
        let kind = fields.str("type");
        if kind.is_empty() && fields.has("id") {
            self.header(fields);
            return Verdict::Understood;
        }
        self.now = time;
        let payload = fields.object("payload");
        match &*kind {
            "event_msg" | "response_item" if !fields.get("payload").raw().starts_with('{') => {
                return Verdict::Malformed("the record has no payload, and was left out");
            }
            "event_msg" => self.event(&payload),
            "response_item" if fields.object("metadata").flag("compaction_output") => {}
            "response_item" => return self.response_item(&payload),
            "session_meta" => self.header(&payload),
            "turn_context" => {
                self.context.model = payload.text("model").or(self.context.model.take());
                let folder = &mut self.out.facts.folder;
                *folder = folder.take().or_else(|| payload.text("cwd"));
            }
            "compacted" => self.push(Entry::Compaction(
                Channel::Item,
                payload.str("message").into(),
            )),
            "token_usage_record" => {
                let response = payload.text("response_id");
                if response.is_none_or(|id| self.counted.insert(digest(&id))) {
                    let model = payload.text("model").or(self.context.model.clone());
                    let usage = items::usage(&payload.object("usage"), model);
                    self.push(Entry::Usage(Channel::Item, usage));
                }
            }
            "world_state" | "inter_agent_communication_metadata" => {}
            "" if fields.has("record_type") => {}
            // The first generation has response items without an envelope.
            _ => return self.response_item(fields),
        }
        Verdict::Understood
    }

    fn header(&mut self, meta: &Object<'_>) {
        if std::mem::replace(&mut self.has_header, true) {
            return;
        }
        let (facts, git) = (&mut self.out.facts, meta.object("git"));
        facts.started_at = meta.time("timestamp").or(self.now);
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
        self.repeats.is_restamped = self.out.is_fork;
        self.first_own_ordinal = meta.count("subagent_history_start_ordinal");
        self.out.marks_inherited = self.first_own_ordinal > 0;
    }

    fn event(&mut self, event: &Object<'_>) {
        let text = |name| event.str(name).into_owned();
        match &*event.str("type") {
            "task_started" | "turn_started" => {
                self.span.start(event.text("turn_id")).write(&mut self.chat);
                self.began_span = self.span.is_blank();
            }
            "task_complete" | "turn_complete" => {
                if event.has("error") {
                    self.push(Entry::Error(error(event.get("error"))));
                }
                self.push(Entry::Reply(Channel::Echo, text("last_agent_message")));
                self.span.end(TurnState::Complete);
            }
            "turn_aborted" => self.span.end(TurnState::Cancelled),
            "error" => self.push(Entry::Error(items::error(event))),
            "user_message" => self.extend(items::typed_event(event)),
            "agent_message" => self.push(Entry::Reply(Channel::Event, text("message"))),
            "agent_reasoning" | "agent_reasoning_raw_content" => {
                self.push(Entry::Reasoning(Channel::Event, text("text")));
            }
            "context_compacted" => self.push(Entry::Compaction(Channel::Event, String::new())),
            "item_completed" => self.completed(&event.object("item"), "id"),
            "token_count" => self.token_count(&event.object("info")),
            "thread_name_updated" => {
                self.out.facts.title = event.text("thread_name").map(|it| (it, TitleSource::User));
            }
            "thread_rolled_back" => {
                self.flush();
                self.chat.rewind(event.integer("num_turns").unwrap_or(0));
            }
            _ => self.completed(event, "call_id"),
        }
    }

    /// A finished item of the third generation, or the `*_end` event that the second has for it.
    fn completed(&mut self, item: &Object<'_>, id_field: &str) {
        let call = item.first_text(&[id_field, "event_id"]).unwrap_or_default();
        let receivers = item
            .get("receiver_thread_ids")
            .items()
            .filter_map(Json::str);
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
                (self.out.facts.changes).record(&call, &file, line_counts(&change.object()));
            }
        }
        self.extend(entry);
    }

    fn response_item(&mut self, item: &Object<'_>) -> Verdict {
        let facts = &mut self.out.facts;
        facts.folder = facts
            .folder
            .take()
            .or_else(|| items::environment_folder(item));
        let Some(entries) = items::response_item(item) else {
            return Verdict::Unknown;
        };
        for entry in entries {
            match &entry {
                Entry::Call {
                    id,
                    input: Some(input),
                    ..
                } => {
                    self.patches
                        .extend(items::patch_in(input).map(|it| (id.clone(), it)));
                }
                Entry::Output {
                    id,
                    success,
                    content,
                } => {
                    if let Some(patch) = self.patches.remove(id).filter(|_| *success) {
                        self.out.facts.changes.record_patch(id, &patch);
                    }
                    if let Some(child) = items::spawned_agent(content) {
                        self.out.spawns.entry(child).or_insert(id.clone());
                    }
                }
                _ => {}
            }
            self.push(entry);
        }
        Verdict::Understood
    }

    /// The event is repeated without a new request, so it counts only when the total moves.
    fn token_count(&mut self, info: &Object<'_>) {
        let total = info.object("total_token_usage");
        let total = (total.count("input_tokens"), total.count("output_tokens"));
        if info.has("last_token_usage") && self.context.total_tokens.replace(total) != Some(total) {
            let usage = items::usage(&info.object("last_token_usage"), self.context.model.clone());
            self.push(Entry::Usage(Channel::Event, usage));
        }
    }

    fn extend(&mut self, entry: Option<Entry>) {
        if let Some(entry) = entry {
            self.push(entry);
        }
    }

    fn push(&mut self, entry: Entry) {
        if self.span.is_followed_by(&entry) {
            self.flush();
        } else if let Some(unanswered) = self.span.take_unanswered(&entry) {
            unanswered.write(&mut self.chat);
        }
        self.began_span =
            matches!(entry, Entry::Prompt(..)) && self.span.is_blank() && !self.span.is_marked();
        self.span.push(self.now, entry);
    }

    fn flush(&mut self) {
        std::mem::take(&mut self.span).write(&mut self.chat);
    }
}

fn error(json: Json<'_>) -> ErrorInfo {
    match json.str() {
        Some(message) => ErrorInfo::new("other", message),
        None => items::error(&json.object()),
    }
}

fn line_counts(change: &Object<'_>) -> LineCounts {
    let whole = LineCounts::of_new_file(&change.str("content"));
    match &*change.str("type") {
        "add" => whole,
        "delete" => LineCounts {
            added: 0,
            removed: whole.added,
        },
        _ => LineCounts::of_diff(&change.str("unified_diff")),
    }
}
