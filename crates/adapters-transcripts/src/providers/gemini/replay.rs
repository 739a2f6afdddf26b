//! Replays Gemini's log of changes to its message list.
//!
//! The list is also the model's context, so the user does not see every change. Removing messages
//! from the end is a rewind. Other removals, and all patches to messages, are ignored.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chatalog_domain::{Problem, TitleSource};

use super::content;
use super::messages::{self, ParsedChat, Writer};
use crate::build::{ChatBuilder, Facts};
use crate::digest::digest;
use crate::incremental::{IncrementalRead, ResumePoint};
use crate::json::{Json, Object};
use crate::parse::document::Document;
use crate::parse::lines::{self, LineStart};
use crate::problems::verdict::{Rule, Verdict, contains_prose};
use crate::problems::{Position, ReadProblems, Within};
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::files::SourceFile;
use crate::spill::{Spill, Text};

#[derive(Default)]
pub(super) struct Replay {
    is_subagent: bool,
    spill: Spill,
    facts: Facts,
    steps: Vec<Step>,
    /// The step index of each message currently in the list, by message id.
    listed: HashMap<String, usize>,
    /// Digests of the messages so far, so that a line written twice counts once.
    seen: HashSet<u64>,
    /// The first step of an unfinished compaction, which is still writing copies of the messages
    /// that it keeps.
    compaction_start: Option<usize>,
    /// Whether the latest file is a JSON document, which is rewritten on each change.
    is_rewritten: bool,
    /// The line on which each message of the latest file first appears, by step index.
    line_starts: HashMap<usize, LineStart>,
    /// The messages that were superseded, or that are copies of earlier messages.
    duplicates: Vec<Position>,
}

enum Step {
    /// The latest version of a message, as JSON.
    Message(Text, Position),
    /// A message that turned out to be a copy of an earlier message.
    Copy,
    /// Removes the message at this step index and all later messages.
    Rewind(usize),
}

impl Replay {
    pub(super) fn new(is_subagent: bool, spill: Spill) -> Self {
        Self {
            is_subagent,
            spill,
            ..Self::default()
        }
    }

    pub(super) fn read(
        &mut self,
        file: &SourceFile,
        incremental: &mut IncrementalRead<()>,
        problems: &mut ReadProblems,
    ) -> Result<(), Problem> {
        self.line_starts.clear();
        self.is_rewritten = file.is_document();
        if file.is_document() {
            return self.read_document(file, problems);
        }
        if incremental.is_tail() {
            (self.facts, ()) = incremental.take_saved_state();
        }
        lines::read_from(file, incremental.start_line(), problems, |record, _| {
            if incremental.is_tail() && self.may_refer_back(&record.fields, incremental) {
                return incremental.require_full_read();
            }
            let step = self.steps.len();
            let verdict = self.record(&record.fields, record.text, &record.position);
            if record.fields.has("type") && self.steps.len() > step {
                self.line_starts
                    .extend(record.line_start.map(|line_start| (step, line_start)));
            }
            verdict
        })
    }

    fn may_refer_back(&self, record: &Object<'_>, incremental: &IncrementalRead<()>) -> bool {
        incremental.is_before_tail(record.time("timestamp"))
            || (record.text("$rewindTo")).is_some_and(|id| !self.listed.contains_key(&id))
            || record.object("$patch").has("removeIds")
            || record.object("$set").has("messages")
            || record.has("messages")
    }

    fn read_document(
        &mut self,
        file: &SourceFile,
        problems: &mut ReadProblems,
    ) -> Result<(), Problem> {
        let document = Document::read(file, problems)?;
        let session = document.fields();
        self.session(&session);
        if !file.is_empty() && !self.is_subagent && !session.has("messages") && document.is_whole()
        {
            problems.damaged(&file.path, "the chat has no `messages`, and was left out");
        }
        let mut messages: Vec<_> = session.get("messages").items().collect();
        messages.extend(document.intact_objects().into_iter().filter(is_message));
        let path = Arc::from(file.path.as_path());
        for (message, line) in document.lines_of(messages) {
            let position = Position {
                path: Arc::clone(&path),
                within: Within::Line(line),
            };
            let fields = message.object();
            let verdict = self.message(&fields, message.raw(), &position);
            problems.add_verdict(&position, &fields, verdict);
        }
        Ok(())
    }

    pub(super) fn finish(
        mut self,
        incremental: &mut IncrementalRead<()>,
        problems: &mut ReadProblems,
    ) -> Result<ParsedChat, Problem> {
        self.drop_compaction_copies();
        for position in &self.duplicates {
            problems.leave_out(position, Rule::Duplicate);
        }
        let mut chat = ChatBuilder::new(self.is_subagent, VOCABULARIES, &self.spill);
        incremental.continue_turn(&mut chat);
        let mut writer = Writer::new(chat, self.facts);
        // The chat's current turn before and after each step.
        let mut turns = Vec::with_capacity(self.steps.len());
        for (at, step) in self.steps.into_iter().enumerate() {
            let before = writer.chat.current();
            let started = writer.chat.turn_count();
            match step {
                Step::Message(json, position) => {
                    let json = json.get();
                    problems.check_memory(&position.path, json.len())?;
                    let message = Object::parse(&json).unwrap_or_default();
                    let line_start = self.line_starts.get(&at).copied();
                    let edits = writer.facts.changes.recorded();
                    let is_reply =
                        incremental.wants_checkpoint(line_start) && message.str("type") == "gemini";
                    let checkpoint = is_reply
                        .then(|| writer.chat.checkpoint())
                        .flatten()
                        .map(Box::new);
                    problems.add_verdict(&position, &message, writer.message(&message));
                    let is_prompt =
                        writer.chat.turn_count() > started && message.str("type") == "user";
                    if (is_prompt || checkpoint.is_some())
                        && let Some((line_start, time)) = line_start.zip(message.time("timestamp"))
                    {
                        incremental.add_resume_point(ResumePoint {
                            line_start,
                            time,
                            turn: if is_prompt { started } else { started - 1 },
                            checkpoint,
                            edits,
                            state: (),
                        });
                    }
                }
                Step::Copy => {}
                Step::Rewind(to) => writer.rewind(turns[to]),
            }
            turns.push((before, writer.chat.current()));
        }
        incremental.end(&writer.chat, &writer.facts);
        let mut finished = writer.finish();
        finished.history.rewinds_by_removal = self.is_rewritten;
        Ok(finished)
    }

    fn record(&mut self, record: &Object<'_>, json: &str, at: &Position) -> Verdict {
        if let Some(id) = record.text("$rewindTo") {
            self.rewind(self.listed.get(&id).copied());
        } else if record.has("$patch") {
            let ids = record.object("$patch").get("removeIds").items();
            self.remove(&ids.filter_map(Json::str).map(Into::into).collect());
        } else if record.has("$set") {
            let changes = record.object("$set");
            self.session(&changes);
            return self.snapshot(changes.get("messages"), at);
        } else if record.has("sessionId") && !record.has("type") {
            self.session(record);
            return self.snapshot(record.get("messages"), at);
        } else if !record.has("id") && !record.has("timestamp") {
            // Not a message. It may be a tool's arguments, recovered from a truncated line.
            return Verdict::Unknown;
        } else {
            return self.message(record, json, at);
        }
        Verdict::LeftOut(Rule::Status)
    }

    fn session(&mut self, session: &Object<'_>) {
        let facts = &mut self.facts;
        facts.started_at = facts.started_at.or_else(|| session.time("startTime"));
        if let Some(summary) = session.text("summary") {
            facts.title = Some((summary, TitleSource::Agent));
        }
        if let Some(folder) = session.get("directories").items().find_map(Json::str) {
            facts.folder.get_or_insert(folder.into());
        }
        self.is_subagent |= session.str("kind") == "subagent";
    }

    /// Adds a message, or replaces the earlier message with the same id.
    fn message(&mut self, message: &Object<'_>, json: &str, position: &Position) -> Verdict {
        let verdict = messages::verdict(message);
        if verdict != Verdict::Used {
            return verdict;
        }
        if message.has("id") && !self.seen.insert(digest(json)) {
            return Verdict::LeftOut(Rule::Duplicate);
        }
        if message.has("model") {
            self.compaction_start = None;
        } else if messages::is_summary(message) {
            self.compaction_start = Some(self.steps.len());
        }
        let step = Step::Message(self.spill.offer_text(json.into()), position.clone());
        let id = message.text("id");
        if let Some(at) = id.as_ref().and_then(|id| self.listed.get(id)) {
            self.replace(*at, step);
        } else {
            self.listed.extend(id.map(|id| (id, self.steps.len())));
            self.steps.push(step);
        }
        verdict
    }

    /// Applies a snapshot of the whole list. A snapshot has the model's copies of the messages, so
    /// only new messages are taken from it.
    fn snapshot(&mut self, messages: Json<'_>, position: &Position) -> Verdict {
        if !messages.raw().starts_with('[') {
            return Verdict::LeftOut(Rule::Status);
        }
        let mut verdict = Verdict::LeftOut(Rule::Duplicate);
        let mut removed: HashSet<_> = self.listed.keys().cloned().collect();
        for json in messages.items() {
            let message = json.object();
            if !removed.remove(&*message.str("id"))
                && matches!(
                    self.message(&message, json.raw(), position),
                    Verdict::Unknown | Verdict::Malformed(_)
                )
                && contains_prose(&message)
            {
                verdict = Verdict::UNKNOWN_PART;
            }
        }
        // A resumed or cleared session starts a new list, which is not a rewind.
        let is_kept = |(id, at): (&String, &usize)| !removed.contains(id) && self.has_text(*at);
        if self.listed.iter().any(is_kept) || !removed.iter().any(|it| self.is_reply(it)) {
            self.remove(&removed);
        }
        verdict
    }

    /// Gemini would clear its list for an unknown id. Here an unknown id means a lost line, and is
    /// ignored.
    fn rewind(&mut self, to: Option<usize>) {
        if let Some(to) = to {
            self.listed.retain(|_, at| *at < to);
            self.steps.push(Step::Rewind(to));
        }
    }

    fn remove(&mut self, ids: &HashSet<String>) {
        self.compaction_start = None;
        let removed = ids.iter().filter_map(|id| self.listed.remove(id));
        let mut removed: Vec<_> = removed.collect();
        removed.retain(|at| self.content_digest(*at).is_some());
        removed.sort_unstable();
        let last_kept = self.listed.values().max().copied();
        if removed.last().copied() > last_kept {
            self.rewind(removed.into_iter().find(|at| Some(*at) > last_kept));
        } else {
            self.find_copies(&removed);
        }
    }

    /// Marks the copies of `removed` messages. A compaction adds the messages that it keeps under
    /// new ids, and then removes all earlier messages.
    fn find_copies(&mut self, removed: &[usize]) {
        let mut originals: HashMap<u64, Vec<usize>> = HashMap::new();
        for at in removed {
            let content_digest = self.content_digest(*at).unwrap_or_default();
            originals.entry(content_digest).or_default().push(*at);
        }
        let is_later = |at: &usize| removed.last().is_some_and(|last| at > last);
        let later = self.listed.iter().filter(|(_, at)| is_later(at));
        let mut later: Vec<_> = later.map(|(id, at)| (*at, id.clone())).collect();
        later.sort_unstable();
        for (at, id) in later.into_iter().rev() {
            let original = self
                .content_digest(at)
                .and_then(|it| originals.get_mut(&it)?.pop());
            if let Some(original) = original {
                self.replace(at, Step::Copy);
                self.listed.insert(id, original);
            }
        }
    }

    /// Leaves out the summary and the copied messages of an unfinished compaction. Any other
    /// message after the summary is new.
    fn drop_compaction_copies(&mut self) {
        let Some(summary) = self.compaction_start.filter(|_| !self.is_rewritten) else {
            return;
        };
        let earlier: HashSet<_> = (0..summary)
            .filter_map(|at| self.content_digest(at))
            .collect();
        for at in summary..self.steps.len() {
            if at == summary
                || self
                    .content_digest(at)
                    .is_some_and(|it| earlier.contains(&it))
            {
                self.replace(at, Step::Copy);
            }
        }
    }

    fn replace(&mut self, at: usize, step: Step) {
        let old = self.steps.get_mut(at).map(|it| std::mem::replace(it, step));
        if let Some(Step::Message(_, position)) = old {
            self.duplicates.push(position);
        }
    }

    /// Applies `read` to the message at a step, if there is one.
    fn read_message<T>(&self, at: usize, read: impl FnOnce(&Object<'_>) -> Option<T>) -> Option<T> {
        match &self.steps[at] {
            Step::Message(json, _) => read(&Object::parse(&json.get())?),
            Step::Copy | Step::Rewind(_) => None,
        }
    }

    fn content_digest(&self, at: usize) -> Option<u64> {
        self.read_message(at, messages::content_digest)
    }

    fn has_text(&self, at: usize) -> bool {
        let text =
            |it: &Object<'_>| messages::content_digest(it).map(|_| content::text(it, "content"));
        self.read_message(at, text).is_some_and(|it| !it.is_empty())
    }

    fn is_reply(&self, id: &str) -> bool {
        let is_reply = |at: &usize| self.read_message(*at, |it| Some(it.str("type") == "gemini"));
        self.listed.get(id).and_then(is_reply) == Some(true)
    }
}

fn is_message(json: &Json<'_>) -> bool {
    let object = json.object();
    object.has("type") && object.has("timestamp")
}
