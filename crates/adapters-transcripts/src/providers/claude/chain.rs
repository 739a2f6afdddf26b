//! Builds a chat from one agent's chain of records, which are linked by `parentUuid`.
//!
//! Records are processed in file order, and the links are used only to detect rewinds. Walking the
//! links back from the last record would lose parallel tool results, and everything before a parent
//! that was never written.

use std::collections::{HashMap, HashSet};

use chatalog_domain::{History, Message, ToolContent};

use super::content::Content;
use super::input::{self, Input};
use super::queue::Queue;
use super::record_index::{Location, RecordIndex, RecordRole};
use super::responses::Responses;
use super::system;
use crate::build::{
    ChatBuilder, Checkpoint, TurnRef, block_attachment, compaction_notice, tool_output,
};
use crate::json::{Json, Object};
use crate::problems::verdict::{Rule, Verdict, contains_prose};

/// How many words a new root prompt must share with the first prompt to rewind several turns as an
/// edit.
const MIN_SHARED_WORDS: usize = 4;

#[derive(Default)]
pub(super) struct Chain {
    pub(super) chat: ChatBuilder,
    pub(super) index: RecordIndex,
    /// The session of the first prompt, and whether the chain has links.
    root: Root,
    responses: Responses,
    queue: Queue,
    /// The calls that a subagent inherited from its parent. Their results are skipped too.
    inherited_calls: HashSet<String>,
    /// Whether a compaction is waiting for its summary.
    compacted: bool,
    /// Whether the latest record is a prompt that starts a turn with the queue empty, so that a
    /// read can resume at it.
    pub(super) is_at_prompt: bool,
    /// Whether the next record should set `checkpoint`, if it starts a response.
    pub(super) wants_checkpoint: bool,
    pub(super) checkpoint: Option<Checkpoint>,
    /// The session that wrote the last record, and the current turn of each other session in the
    /// file.
    session: String,
    other_sessions: HashMap<String, TurnRef>,
}

/// Distinguishes an edit of the first prompt from a chain whose records merely lack parent links.
#[derive(Default)]
struct Root {
    session: Option<String>,
    is_linked: bool,
}

/// A tool's result, before it is added to the chat.
pub(super) struct ToolResult {
    pub(super) call: String,
    pub(super) content: Vec<ToolContent>,
}

type OnResult<'a> = &'a mut dyn FnMut(&mut ToolResult);

fn is_conversation_type(kind: &str) -> bool {
    matches!(kind, "user" | "assistant" | "attachment" | "system")
}

impl Chain {
    pub(super) fn new(chat: ChatBuilder) -> Self {
        Self {
            chat,
            ..Self::default()
        }
    }

    pub(super) fn record(
        &mut self,
        kind: &str,
        record: &Object<'_>,
        on_result: OnResult<'_>,
    ) -> Verdict {
        self.is_at_prompt = false;
        let uuid = record.text("uuid");
        let message = record.object("message");
        let content = &Content::of(record, &message);
        if (uuid.as_ref()).is_some_and(|uuid| self.index.is_repeat(uuid, content)) {
            return Verdict::LeftOut(Rule::Duplicate);
        }
        if !is_conversation_type(kind) {
            self.link(uuid, record);
            if kind == "queue-operation" {
                self.queue.operation(record, &mut self.chat);
                return Verdict::LeftOut(Rule::Queue);
            }
            return Verdict::Unused;
        }
        let parent = self.index.parent(&record.str("parentUuid"));
        if let Some(original) = self.index.original(kind, record, parent, content) {
            self.index.insert_repeat(uuid, original);
            return Verdict::LeftOut(Rule::Duplicate);
        }
        self.enter_session(&record.str("sessionId"));
        self.root.is_linked |= parent.is_some();
        self.chat.set_time(record.time("timestamp"));

        let before = self.chat.current();
        let parent = parent.and_then(|at| self.index.of_parent(at));
        let (verdict, role) = match kind {
            "user" | "assistant" if !content.json.raw().starts_with(['"', '[']) => {
                (Verdict::NO_CONTENT, RecordRole::Message)
            }
            "user" => self.user(record, content, parent, on_result),
            "assistant" => {
                let verdict = self.assistant(record, &message, content, parent);
                (verdict, RecordRole::Message)
            }
            "attachment" => self.attachment(record, parent),
            _ => {
                self.compacted |= record.str("subtype") == "compact_boundary";
                (system::system(record, &mut self.chat), RecordRole::Side)
            }
        };

        // A side record can be the first of a new branch, so it takes its parent's turn.
        let turn = (parent.filter(|_| role != RecordRole::Message))
            .map_or(self.chat.current(), |parent| parent.turn);
        match uuid {
            Some(uuid) => self.index.insert(&uuid, turn, (role, parent), content),
            None => self.index.insert_unnamed(before, turn),
        }
        verdict
    }

    /// Skips a record that a subagent copied from its parent.
    pub(super) fn skip_inherited(&mut self, record: &Object<'_>) {
        self.chat.note_record(record.time("timestamp"));
        let blocks = record.object("message").get("content").objects();
        (self.inherited_calls).extend(blocks.filter_map(|block| block.text("id")));
    }

    pub(super) fn has_responses(&self) -> bool {
        !self.responses.is_empty()
    }

    /// Whether a record in the tail may depend on records before the tail. `is_old` says whether
    /// its timestamp is before the tail.
    pub(super) fn may_refer_back(&self, record: &Object<'_>, is_old: bool) -> bool {
        if self.chat.turn_count() == 0 || self.chat.is_continued() && !self.has_responses() {
            return false;
        }
        let kind = record.str("type");
        let is_resolved = match record.text("parentUuid") {
            // A link record's location does not depend on its parent.
            _ if !is_conversation_type(&kind) && (!is_old || !record.has("uuid")) => true,
            Some(uuid) => self.index.knows(&uuid),
            None => !is_old && (kind != "user" || !record.is_null("parentUuid")),
        };
        let session = record.text("sessionId");
        !is_resolved || session.is_some_and(|it| it != self.session)
    }

    pub(super) fn finish(mut self) -> History {
        // The index is the largest part of a long read.
        self.index = RecordIndex::default();
        self.note_compaction("");
        self.queue.close(&mut self.chat);
        self.responses.finish(&mut self.chat);
        for turn in self.other_sessions.into_values() {
            self.chat.keep(turn);
        }
        self.chat.finish()
    }

    fn link(&mut self, uuid: Option<String>, record: &Object<'_>) {
        self.enter_session(&record.str("sessionId"));
        self.chat.set_time(record.time("timestamp"));
        if let Some(uuid) = uuid {
            self.index.link(uuid, self.chat.current());
        }
    }

    /// Switches to the branch of `session`. Concurrent sessions can write to one file, and must not
    /// rewind each other.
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

    fn assistant(
        &mut self,
        record: &Object<'_>,
        message: &Object<'_>,
        content: &Content<'_>,
        parent: Option<Location>,
    ) -> Verdict {
        // The record may continue a branch that was abandoned earlier.
        if let Some(parent) = parent.filter(|parent| !self.chat.descends_from(parent.turn)) {
            self.chat.continue_from(parent.turn);
        }
        self.note_compaction("");
        if self.wants_checkpoint && self.queue.is_empty() && self.responses.is_new(record, message)
        {
            self.checkpoint = self.responses.checkpoint(&self.chat);
        }
        if !self.queue.is_empty() && self.responses.is_new(record, message) {
            (self.queue).before_response(record.time("timestamp"), &mut self.chat);
        }
        (self.responses).record(&mut self.chat, record, message, content)
    }

    fn user(
        &mut self,
        record: &Object<'_>,
        content: &Content<'_>,
        parent: Option<Location>,
        on_result: OnResult<'_>,
    ) -> (Verdict, RecordRole) {
        let received = self.chat.received();
        let (results, blocks): (Vec<_>, Vec<_>) =
            (content.blocks.iter().cloned()).partition(|it| it.str("type") == "tool_result");
        let content = content.json;
        let mut inputs = input::classify(record, content, &blocks);
        for block in &results {
            inputs.extend(self.result(block, on_result));
        }
        let mid_turn = !results.is_empty();
        self.responses.note_input(!mid_turn);

        let mut role = role(&inputs, content).filter(|_| !mid_turn);
        let message = inputs.iter().find_map(Input::message);
        let is_typed = |it: &Input| matches!(it, Input::Prompt(_) | Input::Command(_));
        match message.filter(|_| !mid_turn) {
            Some(message) if inputs.iter().any(is_typed) => {
                self.note_compaction("");
                (self.queue).before_prompt(&message, record.time("timestamp"), &mut self.chat);
                // A local command can have a stale parent, so only a later prompt can prove a
                // rewind.
                if content.raw().starts_with("\"<command-name>")
                    && parent.is_some_and(|it| self.index.has_typed_after(it))
                {
                    self.rewind_withdrawn_prompt(parent);
                    role = Some(RecordRole::Side);
                } else {
                    self.branch(record, parent, &message);
                }
            }
            Some(message) => {
                self.queue.recorded(&message);
                self.rewind_withdrawn_prompt(parent);
            }
            None => {}
        }
        for input in inputs {
            self.accept(record, input, mid_turn);
        }

        let is_read =
            |it: &Object<'_>| it.get("text").str().is_some() || block_attachment(it).is_some();
        let verdict = if blocks.iter().any(|it| !is_read(it) && contains_prose(it)) {
            Verdict::UNKNOWN_PART
        } else {
            (self.chat.verdict_since(received)).or_left_out(Rule::Injected)
        };
        (verdict, role.unwrap_or(RecordRole::Message))
    }

    /// Adds a tool's result. Returns the prompts that the harness appended to it.
    fn result(&mut self, block: &Object<'_>, on_result: OnResult<'_>) -> Vec<Input> {
        let mut result = ToolResult {
            call: block.str("tool_use_id").into_owned(),
            content: tool_output(block.get("content")),
        };
        if self.inherited_calls.contains(&result.call) && !self.chat.has_call(&result.call) {
            return Vec::new();
        }
        let prompts = match result.content.last() {
            Some(ToolContent::Text { text, .. }) => input::steering(text),
            _ => Vec::new(),
        };
        on_result(&mut result);
        (self.chat).tool_result(&result.call, result.content, !block.flag("is_error"));
        prompts
    }

    /// Rewinds the chat if the prompt replaces an earlier prompt, as after a rewind or an edit. A
    /// link to any other earlier record may merely be stale.
    fn branch(&mut self, record: &Object<'_>, parent: Option<Location>, prompt: &Message) {
        if let Some(parent) = parent {
            if self.index.has_typed_after(parent) || !self.chat.descends_from(parent.turn) {
                self.chat.continue_from(parent.turn);
            }
        } else if record.is_null("parentUuid") {
            let session = record.str("sessionId");
            let start = TurnRef::default();
            let min_shared = if self.chat.turn_count() > 1 {
                MIN_SHARED_WORDS
            } else {
                1
            };
            let is_similar = |first| shared_words(first, &prompt.text) >= min_shared;
            let is_edit = self.chat.is_unanswered_after(start)
                || self.chat.first_message().is_some_and(is_similar);
            if self.chat.current() == start {
                self.root.session = Some(session.into_owned());
            } else if is_edit && self.root.is_linked && self.root.session == Some(session.into()) {
                self.chat.continue_from(start);
            }
        }
        self.index.note_typed(parent);
    }

    /// Rewinds an unanswered prompt when a harness message replaces it, which means that the person
    /// withdrew the prompt.
    fn rewind_withdrawn_prompt(&mut self, parent: Option<Location>) {
        if let Some(parent) = parent.filter(|it| self.index.has_typed_after(*it))
            && self.chat.is_unanswered_after(parent.turn)
        {
            self.chat.continue_from(parent.turn);
        }
    }

    fn accept(&mut self, record: &Object<'_>, input: Input, mid_turn: bool) {
        if mid_turn && input.message().is_some_and(|it| self.queue.recorded(&it)) {
            return;
        }
        let id = record.text("uuid");
        match input {
            Input::Nothing => {}
            Input::Injected(text) => {
                self.queue.injected(&text);
                self.chat.inject(id, text);
            }
            Input::Prompt(message) if mid_turn => self.chat.steer(id, message),
            Input::Prompt(message) => {
                self.is_at_prompt = self.queue.is_empty();
                self.chat.prompt(id, message);
                // A fork by the SDK gives its copies new ids.
                if let Some(original) = record.object("forkedFrom").text("messageUuid") {
                    self.chat.copy_of(original);
                }
            }
            Input::Command(message) => self.chat.offer_prompt(id, message),
            Input::Automatic(origin, text) => {
                self.chat.offer_prompt(id, Message::new(origin, text));
            }
            Input::Interruption => self.chat.cancel(),
            Input::LocalOutput(text) => self.chat.command_output(&text),
            Input::Summary(summary) => {
                self.compacted = true;
                self.note_compaction(&summary);
            }
        }
    }

    fn attachment(
        &mut self,
        record: &Object<'_>,
        parent: Option<Location>,
    ) -> (Verdict, RecordRole) {
        let attachment = record.object("attachment");
        let received = self.chat.received();
        let inputs = system::attached_messages(&attachment);
        if inputs.is_empty() {
            let verdict = if system::is_context(&attachment) {
                Verdict::LeftOut(Rule::Injected)
            } else {
                Verdict::Unused
            };
            return (verdict, RecordRole::Side);
        }
        if inputs.iter().any(|it| matches!(it, Input::Prompt(_))) {
            self.index.note_typed(parent);
        }
        for input in inputs {
            self.accept(record, input, true);
        }
        let verdict = self.chat.verdict_since(received);
        (verdict.or_left_out(Rule::Injected), RecordRole::Message)
    }

    fn note_compaction(&mut self, summary: &str) {
        if std::mem::take(&mut self.compacted) {
            self.chat.notice(compaction_notice(summary));
        }
    }
}

/// The role of a `user` record that has no message for the agent, or `None` if it has one.
fn role(inputs: &[Input], content: Json<'_>) -> Option<RecordRole> {
    let is_side = |it: &Input| matches!(it, Input::LocalOutput(_) | Input::Injected(_));
    let is_caveat = inputs.is_empty() && content.raw().contains(input::CAVEAT);
    let role = if is_caveat {
        RecordRole::Caveat
    } else {
        RecordRole::Side
    };
    inputs.iter().all(is_side).then_some(role)
}

/// The number of words that two prompts share, or 0 if that is less than half of either prompt.
fn shared_words(one: &str, other: &str) -> usize {
    let [one, other] = [one, other].map(|it| it.split_whitespace().collect::<HashSet<_>>());
    let shared = one.intersection(&other).count();
    if 2 * shared >= one.len().max(other.len()) {
        shared
    } else {
        0
    }
}
