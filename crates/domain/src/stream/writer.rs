//! Writing one agent's output into its own chat.
//!
//! Open parts and tool calls are state of the agent's running turn only. So another agent's events
//! cannot close them, and they change only together with the actions that report them.

use std::collections::HashSet;

use super::calls::Calls;
use super::{Action, ErrorPart, EventKind, Outcome, ToolRequest, Update};
use crate::{
    ChatId, Message, Meta, PartId, ResponsePart, Timestamp, ToolCallId, ToolContent, TurnId, Usage,
};

/// Turns one agent's events into the actions of its chat.
#[derive(Debug)]
pub(super) struct Writer {
    chat: ChatId,
    seed: String,
    turn_ids: HashSet<TurnId>,
    /// Turns that share an id or alias are treated as one turn, so an alias must not be reused.
    aliases: HashSet<TurnId>,
    turn: Option<RunningTurn>,
    /// The model for turns whose usage names no model.
    model: Option<String>,
}

#[derive(Debug)]
struct RunningTurn {
    id: TurnId,
    started_at: Timestamp,
    last_activity: Timestamp,
    /// The turn's message, while the provider may still echo it.
    echo: Option<String>,
    parts: usize,
    markdown: Option<PartId>,
    reasoning: Option<PartId>,
    /// Whether the complete text of the open markdown part has arrived.
    is_message_complete: bool,
    calls: Calls,
    usage: Usage,
}

#[derive(Clone, Copy)]
enum TextKind {
    Markdown,
    Reasoning,
}

/// The updates that one input causes, and the time of that input on the provider's clock.
pub(super) struct Output {
    pub(super) at: Timestamp,
    pub(super) updates: Vec<Update>,
}

impl Output {
    fn publish(&mut self, chat: &ChatId, actions: impl IntoIterator<Item = Action>) {
        let update = |action| Update::Action {
            chat: chat.clone(),
            action,
        };
        self.updates.extend(actions.into_iter().map(update));
    }
}

impl Writer {
    pub(super) fn new(chat: ChatId, seed: String) -> Self {
        Self {
            chat,
            seed,
            turn_ids: HashSet::new(),
            aliases: HashSet::new(),
            turn: None,
            model: None,
        }
    }

    pub(super) fn chat(&self) -> &ChatId {
        &self.chat
    }

    pub(super) fn set_model(&mut self, model: String) {
        self.model = Some(model);
    }

    pub(super) fn is_running(&self) -> bool {
        self.turn.is_some()
    }

    /// The running turn, and the id that one of its calls has in the chat.
    pub(super) fn locate(&self, call: &ToolCallId) -> Option<(TurnId, ToolCallId)> {
        let turn = self.turn.as_ref()?;
        Some((
            turn.id.clone(),
            turn.calls.published(call).unwrap_or_else(|| call.clone()),
        ))
    }

    /// Lets a new turn have the id of an erased one.
    pub(super) fn forget(&mut self, turn: &TurnId) {
        self.turn_ids.remove(turn);
    }

    /// Whether no turn has started yet.
    pub(super) fn has_no_turns(&self) -> bool {
        self.turn_ids.is_empty()
    }

    /// Whether a turn was requested that the provider has not started yet.
    pub(super) fn awaits_echo(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.echo.is_some())
    }

    pub(super) fn expect_no_echo(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.echo = None;
        }
    }

    /// Whether `message` is the echo of the requested turn's message. True at most once per turn.
    pub(super) fn take_echo(&mut self, message: &Message) -> bool {
        let expected = self.turn.as_mut().and_then(|turn| turn.echo.take());
        expected.is_some_and(|text| message.text.contains(text.trim()))
    }

    /// Starts a turn whose message the provider may echo. The previous turn must have ended.
    pub(super) fn request(&mut self, id: Option<TurnId>, message: Message, out: &mut Output) {
        let echo = message.text.clone();
        self.start(id, message, out);
        if let Some(turn) = &mut self.turn {
            turn.echo = Some(echo);
        }
    }

    /// Starts a turn. The previous turn must have ended.
    pub(super) fn start(&mut self, id: Option<TurnId>, message: Message, out: &mut Output) {
        let mut id = id.filter(|id| id.check().is_ok() && !self.aliases.contains(id));
        let mut number = self.turn_ids.len();
        let id = loop {
            match id.filter(|id| self.turn_ids.insert(id.clone())) {
                Some(id) => break id,
                None => number += 1,
            }
            id = Some(TurnId::new(format!("{}-{number}", self.seed)));
        };
        self.turn = Some(RunningTurn::new(id.clone(), out.at));
        let started = Action::TurnStarted {
            turn_id: id,
            started_at: out.at,
            message,
        };
        out.publish(&self.chat, [started]);
    }

    /// Extends the running turn's duration up to `at`.
    pub(super) fn touch(&mut self, at: Timestamp) {
        if let Some(turn) = &mut self.turn {
            turn.last_activity = turn.last_activity.max(at);
        }
    }

    pub(super) fn end(&mut self, outcome: Outcome, out: &mut Output) {
        let Some(turn) = self.turn.take() else {
            return;
        };
        if turn.usage.model.is_none() && self.model.is_some() {
            let usage = Usage {
                model: self.model.clone(),
                ..turn.usage
            };
            let turn_id = turn.id.clone();
            out.publish(&self.chat, [Action::Usage { turn_id, usage }]);
        }
        let elapsed = turn.last_activity.since(turn.started_at).as_millis();
        let turn_id = turn.id;
        let duration = elapsed.try_into().unwrap_or(u64::MAX);
        let end = match outcome {
            Outcome::Complete => Action::TurnComplete { turn_id, duration },
            Outcome::Cancelled => Action::TurnCancelled { turn_id, duration },
            Outcome::Failed(error) => Action::Error {
                turn_id,
                duration,
                part: ErrorPart { error },
            },
        };
        out.publish(&self.chat, [end]);
    }

    /// Adds a subagent link to one of the running turn's calls.
    pub(super) fn link(&mut self, call: &ToolCallId, link: ToolContent, out: &mut Output) {
        if let Some(turn) = &mut self.turn {
            out.publish(&self.chat, turn.calls.link(call, link));
        }
    }

    /// Adds an event to the running turn. Does nothing if no turn is running.
    pub(super) fn write(&mut self, event: EventKind, out: &mut Output) {
        self.touch(out.at);
        let Some(turn) = &mut self.turn else {
            return;
        };
        match event {
            EventKind::TurnNamed(alias) => {
                if !self.turn_ids.contains(&alias) && self.aliases.insert(alias.clone()) {
                    let chat = self.chat.clone();
                    let turn = turn.id.clone();
                    out.updates.push(Update::TurnNamed { chat, turn, alias });
                }
            }
            EventKind::LateToolOutput { call, content } => {
                let published = turn.calls.published(&call);
                let update = published.map(|call| Update::LateToolOutput {
                    chat: self.chat.clone(),
                    call,
                    content,
                });
                out.updates.extend(update);
            }
            event => out.publish(&self.chat, turn.write(event).into_iter().flatten()),
        }
    }
}

impl RunningTurn {
    fn new(id: TurnId, at: Timestamp) -> Self {
        Self {
            calls: Calls::new(id.clone()),
            id,
            started_at: at,
            last_activity: at,
            echo: None,
            parts: 0,
            markdown: None,
            reasoning: None,
            is_message_complete: false,
            usage: Usage::default(),
        }
    }

    /// Returns the action for a step that the provider skipped, if any, and then the event's
    /// action.
    fn write(&mut self, event: EventKind) -> [Option<Action>; 2] {
        let action = match event {
            EventKind::TextDelta(text) => self.append(TextKind::Markdown, text),
            EventKind::ReasoningDelta(text) => self.append(TextKind::Reasoning, text),
            EventKind::Text(text) => self.complete_markdown(text),
            EventKind::Reasoning(text) if self.reasoning.is_none() && !text.trim().is_empty() => {
                self.append(TextKind::Reasoning, text)
            }
            EventKind::MessageEnded => {
                self.close_parts();
                None
            }
            EventKind::RoundStarted => {
                self.calls.next_round();
                // Close a complete message, or the next message would be mistaken for its repeat.
                if self.is_message_complete {
                    self.close_parts();
                }
                None
            }
            EventKind::Notice(content) if !content.trim().is_empty() => {
                Some(self.add(ResponsePart::notice(content)))
            }
            EventKind::TurnMeta(meta) => Some(self.meta(None, None, meta)),
            EventKind::TextMeta(meta) => Some(self.end_part(TextKind::Markdown, meta)),
            EventKind::ReasoningMeta(meta) => Some(self.end_part(TextKind::Reasoning, meta)),
            EventKind::ToolMeta { call, meta } => self
                .calls
                .published(&call)
                .map(|call| self.meta(None, Some(call), meta)),
            EventKind::Usage(usage) => {
                self.usage += usage;
                let turn_id = self.id.clone();
                let usage = self.usage.clone();
                Some(Action::Usage { turn_id, usage })
            }
            event => return self.write_call(event),
        };
        [None, action]
    }

    fn write_call(&mut self, event: EventKind) -> [Option<Action>; 2] {
        match event {
            EventKind::ToolStarted(request) => [None, self.announce(request, false)],
            // Keep the open parts, because their complete message has not arrived yet.
            EventKind::ToolInput { call, name, delta } => {
                let request = name.map(|name| ToolRequest::new(call.clone(), name));
                let start = request.and_then(|request| {
                    self.calls.release_id(&request, false);
                    self.calls.announce(request)
                });
                self.parts += usize::from(start.is_some());
                [start, self.calls.input(&call, delta)]
            }
            EventKind::ToolReady(request) => self.ready(request, false),
            EventKind::PermissionRequested(request) => self.ready(request, true),
            EventKind::PermissionAnswered { call, permission } => {
                [None, self.calls.answer(&call, permission)]
            }
            EventKind::ToolFinished {
                call,
                success,
                content,
            } => [
                self.calls.run(&call),
                self.calls.finish(&call, success, content),
            ],
            EventKind::SubagentLinked { call, chat, title } => [
                None,
                self.calls.link(&call, ToolContent::subagent(chat, title)),
            ],
            _ => [None, None],
        }
    }

    /// Announces a call if it is new, and says that its input is complete.
    fn ready(&mut self, request: ToolRequest, needs_approval: bool) -> [Option<Action>; 2] {
        let start = self.announce(request.clone(), needs_approval);
        [start, self.calls.ready(request, needs_approval)]
    }

    fn announce(&mut self, request: ToolRequest, needs_approval: bool) -> Option<Action> {
        self.calls.release_id(&request, needs_approval);
        if !self.calls.knows(&request.id) {
            self.close_parts();
            self.parts += 1;
        }
        self.calls.announce(request)
    }

    /// Handles a complete message. If a part is open, the message was already streamed, so `text`
    /// is ignored.
    fn complete_markdown(&mut self, text: String) -> Option<Action> {
        if self.markdown.is_some() {
            self.is_message_complete = true;
            return None;
        }
        if text.trim().is_empty() {
            self.reasoning = None;
            return None;
        }
        let part = self.append(TextKind::Markdown, text);
        self.is_message_complete = true;
        part
    }

    fn append(&mut self, kind: TextKind, content: String) -> Option<Action> {
        if content.is_empty() {
            return None;
        }
        if let TextKind::Markdown = kind {
            self.is_message_complete = false;
        }
        if let Some(part_id) = self.open(kind).clone() {
            let turn_id = self.id.clone();
            return Some(match kind {
                TextKind::Markdown => Action::delta(turn_id, part_id, content),
                TextKind::Reasoning => Action::Reasoning {
                    turn_id,
                    part_id,
                    content,
                },
            });
        }
        Some(self.open_part(kind, content, Meta::new()))
    }

    fn open_part(&mut self, kind: TextKind, content: String, meta: Meta) -> Action {
        let id = PartId::at(self.parts);
        *self.open(kind) = Some(id.clone());
        self.add(match kind {
            TextKind::Markdown => ResponsePart::Markdown { id, content, meta },
            TextKind::Reasoning => ResponsePart::Reasoning { id, content, meta },
        })
    }

    /// Adds `meta` to the open part, or to a new and empty one, and closes that part.
    fn end_part(&mut self, kind: TextKind, meta: Meta) -> Action {
        let action = match self.open(kind).clone() {
            Some(part) => self.meta(Some(part), None, meta),
            None => self.open_part(kind, String::new(), meta),
        };
        *self.open(kind) = None;
        action
    }

    fn open(&mut self, kind: TextKind) -> &mut Option<PartId> {
        match kind {
            TextKind::Markdown => &mut self.markdown,
            TextKind::Reasoning => &mut self.reasoning,
        }
    }

    fn meta(
        &self,
        part_id: Option<PartId>,
        tool_call_id: Option<ToolCallId>,
        meta: Meta,
    ) -> Action {
        let turn_id = self.id.clone();
        Action::Meta {
            turn_id,
            part_id,
            tool_call_id,
            meta,
        }
    }

    fn add(&mut self, part: ResponsePart) -> Action {
        self.parts += 1;
        let turn_id = self.id.clone();
        Action::ResponsePart { turn_id, part }
    }

    fn close_parts(&mut self) {
        (self.markdown, self.reasoning, self.is_message_complete) = (None, None, false);
    }
}
