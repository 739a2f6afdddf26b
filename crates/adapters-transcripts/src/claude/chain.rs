//! One agent's chain of records, linked by `parentUuid`, as a chat.
//!
//! Records are taken in the order of their file, and the links serve only to notice a rewind.
//! Walking them from the leaf instead would lose parallel tool results, and everything before a
//! parent that was never written.

use std::collections::HashMap;

use chatalog_domain::{History, Message, MessageOrigin, ToolContent, TurnState};

use super::input::{self, Input};
use super::places::Places;
use super::responses::Responses;
use crate::json::{Json, Object};
use crate::lines::Verdict;
use crate::session::{ChatBuilder, TurnRef, compaction_notice, tool_output};

pub(super) struct Chain {
    pub(super) chat: ChatBuilder,
    pub(super) places: Places,
    /// The session of the first prompt, if that has no parent and the chain is linked.
    root: Root,
    responses: Responses,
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
            places: Places::default(),
            root: Root::default(),
            responses: Responses::default(),
            compacted: false,
            is_at_prompt: false,
            session: String::new(),
            other_sessions: HashMap::new(),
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
        if uuid
            .as_ref()
            .is_some_and(|it| self.places.position_of(it).is_some())
        {
            return Verdict::Understood;
        }
        if !holds_conversation(kind) {
            self.link(uuid, record);
            return Verdict::Understood;
        }
        let parent = self.places.parent(&record.str("parentUuid"));
        let message = record.object("message");
        let content = match message.get("content") {
            content if content.is_null() => record.get("message"),
            content => content,
        };
        if let Some(original) = self.places.original(kind, record, parent, content) {
            self.places.place_repeat(uuid, original);
            return Verdict::Understood;
        }
        self.enter_session(&record.str("sessionId"));
        self.root.is_linked |= parent.is_some();
        self.chat.at(record.time("timestamp"));

        let (before, parent) = (
            self.chat.current(),
            parent.map(|at| self.places.turn_at(at)),
        );
        let mut verdict = Verdict::Understood;
        let mut is_side_record = false;
        match kind {
            "user" | "assistant" if !content.raw().starts_with(['"', '[']) => {
                verdict = Verdict::Malformed("the message has no content, and was left out");
            }
            "user" => is_side_record = self.user(record, content, parent, on_result),
            "assistant" => {
                self.rejoin(parent);
                self.note_compaction("");
                self.responses
                    .record(&mut self.chat, record, &message, content);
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
        match uuid {
            Some(uuid) => self.places.place(uuid, turn),
            None => self.places.place_unnamed(before, turn),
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
        let is_placed = match record.text("parentUuid") {
            // Where a link stands does not depend on its parent.
            _ if !holds_conversation(&kind) && (!is_old || !record.has("uuid")) => true,
            Some(uuid) => self.places.knows(&uuid),
            None => !is_old && (kind != "user" || !record.is_null("parentUuid")),
        };
        !is_placed
            || record
                .text("sessionId")
                .is_some_and(|it| it != self.session)
    }

    pub(super) fn finish(mut self) -> History {
        self.note_compaction("");
        self.responses.finish(&mut self.chat);
        for turn in self.other_sessions.into_values() {
            self.chat.keep(turn);
        }
        self.chat.finish()
    }

    fn link(&mut self, uuid: Option<String>, record: &Object<'_>) {
        self.enter_session(&record.str("sessionId"));
        self.chat.at(record.time("timestamp"));
        if let Some(uuid) = uuid {
            self.places.link(uuid, self.chat.current());
        }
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
            Input::Command(message) => self.chat.offer(id, message),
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
                    if let Input::Command(Message { text, .. }) | Input::LocalOutput(text) = input {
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
}
