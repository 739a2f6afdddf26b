//! One agent's chain of records, linked by `parentUuid`, as a chat.
//!
//! Records are taken in the order of their file, and the links serve only to notice a rewind.
//! Walking them from the leaf instead would lose parallel tool results, and everything before a
//! parent that was never written.

use std::collections::{HashMap, VecDeque};

use chatalog_domain::{ErrorInfo, History, Message, MessageOrigin, ToolContent, TurnState, Usage};

use super::input::{self, Input};
use crate::files::digest;
use crate::json::{Json, Object};
use crate::lines::Verdict;
use crate::session::{ChatBuilder, TurnRef, compaction_notice, tool_output};

/// How many records back a parent without conversation can be.
const RECENT_LINKS: usize = 1024;

pub(super) struct Chain {
    pub(super) chat: ChatBuilder,
    /// The turn that the chat was in after each record.
    turns: Vec<TurnRef>,
    /// Each record's index in `turns`, by uuid. A replayed record has that of its original.
    positions: HashMap<String, usize>,
    /// The same, by a digest of parent, time and content.
    originals: HashMap<u64, usize>,
    /// The latest records that are merely links, such as `progress`. A file can have millions, so
    /// one gets a position only when the conversation goes on from it.
    links: VecDeque<(String, TurnRef)>,
    /// The session of the first prompt, if that has no parent and the chain is linked.
    root: Root,
    /// Each API response once, since its records repeat its usage.
    responses: Vec<(TurnRef, Usage)>,
    response_ids: HashMap<String, usize>,
    /// Whether a compaction is waiting for its summary.
    compacted: bool,
    /// Whether the latest record is a prompt that no turn before it carries on under.
    pub(super) is_at_prompt: bool,
    /// The session that wrote the last record, and where each of the others stands.
    session: String,
    other_sessions: HashMap<String, TurnRef>,
}

/// What is needed to tell an edit of the first prompt from a chain that merely lacks its links.
#[derive(Default)]
struct Root {
    session: Option<String>,
    is_linked: bool,
}

/// A tool's result on its way into the chat.
pub(super) struct ToolResult {
    pub(super) call: String,
    pub(super) content: Vec<ToolContent>,
}

type OnResult<'a> = &'a mut dyn FnMut(&mut ToolResult);

fn holds_conversation(kind: &str) -> bool {
    matches!(kind, "user" | "assistant" | "attachment" | "system")
}

impl Chain {
    pub(super) fn new(chat: ChatBuilder) -> Self {
        Self {
            chat,
            turns: Vec::new(),
            positions: HashMap::new(),
            originals: HashMap::new(),
            links: VecDeque::new(),
            root: Root::default(),
            responses: Vec::new(),
            response_ids: HashMap::new(),
            compacted: false,
            is_at_prompt: false,
            session: String::new(),
            other_sessions: HashMap::new(),
        }
    }

    pub(super) fn position_of(&self, uuid: &str) -> Option<usize> {
        self.positions.get(uuid).copied()
    }

    /// Each record's uuid and position.
    pub(super) fn records(&self) -> impl Iterator<Item = (&String, usize)> {
        let positions = self.positions.iter().map(|(uuid, at)| (uuid, *at));
        positions.chain(self.links.back().map(|(uuid, _)| (uuid, self.turns.len())))
    }

    pub(super) fn record(
        &mut self,
        kind: &str,
        record: &Object<'_>,
        on_result: OnResult<'_>,
    ) -> Verdict {
        self.is_at_prompt = false;
        let uuid = record.text("uuid");
        if uuid
            .as_ref()
            .is_some_and(|it| self.positions.contains_key(it))
        {
            return Verdict::Understood;
        }
        if !holds_conversation(kind) {
            self.link(uuid, record);
            return Verdict::Understood;
        }
        let parent = self.parent(&record.str("parentUuid"));
        let message = record.object("message");
        let content = match message.get("content") {
            content if content.is_null() => record.get("message"),
            content => content,
        };
        if let Some(original) = self.original(kind, record, parent, content) {
            self.positions.extend(uuid.map(|uuid| (uuid, original)));
            return Verdict::Understood;
        }
        self.enter_session(&record.str("sessionId"));
        self.root.is_linked |= parent.is_some();
        self.chat.at(record.time("timestamp"));

        let (before, parent) = (self.chat.current(), parent.map(|at| self.turns[at]));
        let mut verdict = Verdict::Understood;
        let mut is_side_record = false;
        match kind {
            "user" | "assistant" if !content.raw().starts_with(['"', '[']) => {
                verdict = Verdict::Malformed("the message has no content, and was left out");
            }
            "user" => is_side_record = self.user(record, content, parent, on_result),
            "assistant" => {
                self.rejoin(parent);
                self.assistant(record, &message, content);
            }
            "attachment" => is_side_record = !self.attachment(record),
            _ => {
                is_side_record = true;
                self.system(record);
            }
        }

        // A side record can be the first of a new branch, so it stands where its parent does.
        let turn = parent
            .filter(|_| is_side_record)
            .unwrap_or(self.chat.current());
        if let Some(uuid) = uuid {
            self.place(uuid, turn);
        } else if let Some(last) = self.turns.last_mut().filter(|last| **last == before) {
            // Nothing can name this record, so what follows it will name the one before.
            *last = turn;
        }
        verdict
    }

    /// Whether a record may mean something else in a chain that has earlier records than this one.
    /// `is_old` says whether its time is that of such a record.
    pub(super) fn may_refer_back(&self, record: &Object<'_>, is_old: bool) -> bool {
        if self.chat.started() == 0 {
            return false;
        }
        let kind = record.str("type");
        let is_known =
            |uuid: &str| self.positions.contains_key(uuid) || self.find_link(uuid).is_some();
        let is_placed = match record.text("parentUuid") {
            // Where a link stands does not depend on its parent.
            _ if !holds_conversation(&kind) && (!is_old || !record.has("uuid")) => true,
            Some(uuid) => is_known(&uuid),
            None => !is_old && (kind != "user" || !record.is_null("parentUuid")),
        };
        !is_placed
            || record
                .text("sessionId")
                .is_some_and(|it| it != self.session)
    }

    pub(super) fn finish(mut self) -> History {
        self.note_compaction("");
        for (turn, usage) in self.responses {
            self.chat.usage(turn, usage);
        }
        for turn in self.other_sessions.into_values() {
            self.chat.keep(turn);
        }
        self.chat.finish()
    }

    fn place(&mut self, uuid: String, turn: TurnRef) {
        self.positions.insert(uuid, self.turns.len());
        self.turns.push(turn);
    }

    fn link(&mut self, uuid: Option<String>, record: &Object<'_>) {
        self.enter_session(&record.str("sessionId"));
        self.chat.at(record.time("timestamp"));
        if let Some(uuid) = uuid {
            if self.links.len() == RECENT_LINKS {
                self.links.pop_front();
            }
            self.links.push_back((uuid, self.chat.current()));
        }
    }

    fn find_link(&self, uuid: &str) -> Option<&(String, TurnRef)> {
        self.links.iter().rfind(|(link, _)| link == uuid)
    }

    /// The position of a record's parent. That and the link just before the record get theirs now.
    fn parent(&mut self, uuid: &str) -> Option<usize> {
        if !uuid.is_empty()
            && !self.positions.contains_key(uuid)
            && let Some((link, turn)) = self.find_link(uuid).cloned()
        {
            self.place(link, turn);
        }
        let latest = self
            .links
            .back()
            .filter(|it| !self.positions.contains_key(&it.0));
        if let Some((link, turn)) = latest.cloned() {
            self.place(link, turn);
        }
        self.position_of(uuid)
    }

    /// Sessions that run side by side can write into one file. Neither rewinds the other.
    fn enter_session(&mut self, session: &str) {
        if session.is_empty() || session == self.session {
            return;
        }
        let left = std::mem::replace(&mut self.session, session.to_owned());
        if !left.is_empty() {
            self.other_sessions.insert(left, self.chat.current());
        }
        if let Some(turn) = self.other_sessions.remove(session) {
            self.chat.continue_from(turn);
        }
    }

    /// The record that this one repeats under a new uuid, as happens at a compaction.
    fn original(
        &mut self,
        kind: &str,
        record: &Object<'_>,
        parent: Option<usize>,
        content: Json<'_>,
    ) -> Option<usize> {
        if !record.has("uuid") || !record.has("timestamp") {
            return None;
        }
        let (time, attachment) = (record.get("timestamp"), record.get("attachment"));
        // A prompt can be replayed as a block where it was a string.
        let block = (kind == "user").then(|| content.objects().next()).flatten();
        let text = block.map(|it| it.get("text")).filter(|it| !it.is_null());
        let content = text
            .filter(|_| content.items().nth(1).is_none())
            .unwrap_or(content);
        let key = digest(&(parent, kind, [time, content, attachment].map(Json::raw)));
        let original = *self.originals.entry(key).or_insert(self.turns.len());
        (original < self.turns.len()).then_some(original)
    }

    /// Returns to a branch that had been left, if the record continues it.
    fn rejoin(&mut self, parent: Option<TurnRef>) {
        if let Some(parent) = parent.filter(|parent| !self.chat.follows(*parent)) {
            self.chat.continue_from(parent);
        }
    }

    /// Returns whether the record is a side record.
    fn user(
        &mut self,
        record: &Object<'_>,
        content: Json<'_>,
        parent: Option<TurnRef>,
        on_result: OnResult<'_>,
    ) -> bool {
        let (results, blocks): (Vec<_>, Vec<_>) = content
            .objects()
            .partition(|it| it.str("type") == "tool_result");
        for block in &results {
            let mut result = ToolResult {
                call: block.str("tool_use_id").into_owned(),
                content: tool_output(block.get("content")),
            };
            on_result(&mut result);
            (self.chat).tool_result(&result.call, result.content, !block.flag("is_error"));
        }

        let (inputs, mid_turn) = (
            input::classify(record, content, &blocks),
            !results.is_empty(),
        );
        let is_typed = |it: &Input| matches!(it, Input::Prompt(_) | Input::Command(_));
        let is_side_record =
            !mid_turn && inputs.iter().all(|it| matches!(it, Input::LocalOutput(_)));
        if !mid_turn && inputs.iter().any(is_typed) {
            self.note_compaction("");
            self.branch(record, parent);
        }
        for input in inputs {
            self.accept(record, input, mid_turn);
        }
        is_side_record
    }

    /// A prompt that follows an earlier turn than the current one is a rewind or an edit.
    fn branch(&mut self, record: &Object<'_>, parent: Option<TurnRef>) {
        if let Some(parent) = parent {
            self.chat.continue_from(parent);
        } else if record.is_null("parentUuid") {
            let session = record.str("sessionId");
            if self.chat.current() == TurnRef::default() {
                self.root.session = Some(session.into_owned());
            } else if self.root.is_linked && self.root.session.as_deref() == Some(&session) {
                self.chat.continue_from(TurnRef::default());
            }
        }
    }

    fn accept(&mut self, record: &Object<'_>, input: Input, mid_turn: bool) {
        let id = record.text("uuid");
        match input {
            Input::Nothing => {}
            Input::Prompt(message) if mid_turn => self.chat.steer(id, message),
            Input::Prompt(message) => {
                self.is_at_prompt = true;
                self.chat.prompt(id, message);
            }
            Input::Command(line) => self.chat.offer(id, Message::user(line)),
            Input::Automatic(origin, text) => self.chat.offer(id, Message::new(origin, text)),
            Input::Interruption => self.chat.cancel(),
            Input::LocalOutput(text) => self.chat.command_output(text),
            Input::Summary(summary) => {
                self.compacted = true;
                self.note_compaction(&summary);
            }
        }
    }

    /// Returns whether the attachment is a message that was queued during a turn.
    fn attachment(&mut self, record: &Object<'_>) -> bool {
        let attachment = record.object("attachment");
        if attachment.str("type") != "queued_command" {
            return false;
        }
        let prompt = attachment.get("prompt");
        let blocks: Vec<_> = prompt.objects().collect();
        for input in input::classify(&attachment, prompt, &blocks) {
            let input = match input {
                Input::Prompt(message) if attachment.str("commandMode") == "task-notification" => {
                    Input::Automatic(MessageOrigin::SystemNotification, message.text)
                }
                input => input,
            };
            self.accept(record, input, true);
        }
        true
    }

    fn system(&mut self, record: &Object<'_>) {
        match &*record.str("subtype") {
            "compact_boundary" => self.compacted = true,
            "turn_duration" if self.chat.is_running() => self.chat.end(TurnState::Complete),
            "local_command" => {
                for input in input::classify(record, record.get("content"), &[]) {
                    if let Input::Command(text) | Input::LocalOutput(text) = input {
                        self.chat.command_output(text);
                    }
                }
            }
            _ => {}
        }
    }

    fn note_compaction(&mut self, summary: &str) {
        if std::mem::take(&mut self.compacted) {
            self.chat.notice(compaction_notice(summary));
        }
    }

    fn assistant(&mut self, record: &Object<'_>, message: &Object<'_>, content: Json<'_>) {
        self.note_compaction("");
        let all_text = || {
            let texts = content.objects().filter_map(|block| block.text("text"));
            content
                .str()
                .map_or_else(|| texts.collect::<Vec<_>>().join("\n"), Into::into)
        };
        if record.flag("isApiErrorMessage") {
            let kind = record.first_text(&["apiErrorType", "error"]);
            return (self.chat).fail(ErrorInfo::new(kind.as_deref().unwrap_or("api"), all_text()));
        }
        // The harness wrote it, to fill a gap that the API would not accept.
        if message.str("model") == "<synthetic>" {
            if all_text() != "No response requested." {
                self.chat.notice(all_text());
            }
            return;
        }

        // A queued prompt can fall between two records of one response.
        let response = self.response_ids.get(&*message.str("id")).copied();
        let latest = response.filter(|at| at + 1 == self.responses.len());
        let current = self.chat.current();
        let steered = latest.map(|at| self.responses[at].0);
        let steered = steered.filter(|turn| *turn != current && self.chat.was_steered(*turn));
        self.chat.continue_from(steered.unwrap_or(current));

        let ends_with_text = self.blocks(content);
        match &*message.str("stop_reason") {
            _ if record.flag("isAbortedMidStream") => self.chat.cancel(),
            "tool_use" | "pause_turn" => {}
            // Older versions write each block before the reason is known.
            "" if !ends_with_text => {}
            _ => self.chat.end(TurnState::Complete),
        }
        self.usage(message, response);
        if steered.is_some() {
            self.chat.continue_from(current);
        }
    }

    /// Adds a response's blocks, and returns whether the last one is text.
    fn blocks(&mut self, content: Json<'_>) -> bool {
        self.chat.resume();
        if let Some(text) = content.str() {
            self.chat.text(text.into_owned());
            return true;
        }
        let mut ends_with_text = false;
        for block in content.objects() {
            let kind = block.str("type");
            ends_with_text = kind == "text";
            match &*kind {
                "text" => self.chat.text(block.str("text").into_owned()),
                "thinking" => self.chat.reasoning(block.str("thinking").into_owned()),
                kind if kind.ends_with("tool_use") => {
                    let input = block.get("input").text_or_json();
                    self.chat
                        .tool_call(&block.str("id"), &block.str("name"), input);
                }
                // The results of tools that run on the server.
                kind if kind.ends_with("tool_result") => {
                    let output = tool_output(block.get("content"));
                    (self.chat).tool_result(&block.str("tool_use_id"), output, true);
                }
                _ => {}
            }
        }
        ends_with_text
    }

    /// Keeps the largest output that any record of the response reports.
    fn usage(&mut self, message: &Object<'_>, response: Option<usize>) {
        let (counts, mut usage) = (message.object("usage"), Usage::default());
        usage.output_tokens = counts.count("output_tokens");
        usage.cache_read_tokens = counts.count("cache_read_input_tokens");
        usage.cache_write_tokens = counts.count("cache_creation_input_tokens");
        usage.input_tokens = (counts.count("input_tokens"))
            .saturating_add(usage.cache_read_tokens)
            .saturating_add(usage.cache_write_tokens);
        usage.model = message.text("model");

        if let Some((_, known)) = response.map(|at| &mut self.responses[at]) {
            if usage.output_tokens >= known.output_tokens {
                *known = usage;
            }
        } else {
            let id = message.text("id");
            self.response_ids
                .extend(id.map(|id| (id, self.responses.len())));
            self.responses.push((self.chat.current(), usage));
        }
    }
}
