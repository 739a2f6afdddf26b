//! Building a chat's turns from a transcript's events, in file order.

use std::collections::{HashMap, HashSet};
use std::iter;

use chatalog_domain::{
    ErrorInfo, History, Message, MessageOrigin, ResponsePart, Timestamp, ToolCall, ToolCallId,
    ToolContent, Turn, TurnId, TurnState, Usage,
};

use super::answers;
use super::content::{UNKNOWN_TOOL, running_call};
use super::vocabulary::ToolVocabulary;
use crate::problems::verdict::Verdict;

const PREAMBLE_ID: &str = "preamble";

/// Refers to a started turn. The default value is the position before the first turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TurnRef(Option<usize>);

/// Builds a chat. Rewinds make the turns a tree: the path from the root to the current turn is the
/// chat, and the other turns are rewound.
#[derive(Default)]
pub(crate) struct ChatBuilder {
    is_subagent: bool,
    vocabularies: &'static [ToolVocabulary],
    nodes: Vec<Node>,
    current: Option<usize>,
    kept: HashSet<usize>,
    pending: Option<PendingPrompt>,
    /// Injected text that starts a turn if the agent answers it, and is dropped otherwise.
    injected: Option<PendingPrompt>,
    /// Notices that are not yet attached to a turn.
    notices: Vec<ResponsePart>,
    /// The notices before the first prompt, and the time of the earliest.
    preamble: (Vec<ResponsePart>, Option<Timestamp>),
    /// The node index and part index of each tool call, by call id.
    calls: HashMap<String, (usize, usize)>,
    /// The calls whose dialog answer has been recorded, as node index and part index.
    answered_calls: HashSet<(usize, usize)>,
    /// How often each turn id has been used, to make duplicates unique.
    turn_ids: HashMap<TurnId, u32>,
    now: Option<Timestamp>,
    last_activity: Option<Timestamp>,
    record_times: Vec<Timestamp>,
    has_leading_content: bool,
    received: usize,
}

struct Node {
    turn: Turn,
    parent: Option<usize>,
    /// Whether a later message took over while the agent was working. The turn then counts as
    /// complete without an end marker.
    was_steered: bool,
    /// Whether another turn started after this turn's last output, even if that turn was later
    /// rewound.
    was_superseded: bool,
    /// Whether the turn starts with notices that were buffered before it began.
    starts_with_notices: bool,
}

/// A message that starts a turn only if the agent answers it.
struct PendingPrompt {
    id: Option<String>,
    message: Message,
    at: Option<Timestamp>,
    /// The number of buffered notices that precede the message.
    notices_before: usize,
    /// Whether the message is a command that has printed its output, and so probably gets no
    /// answer.
    has_run: bool,
}

impl ChatBuilder {
    /// In a subagent's chat, the prompts come from the parent agent and not from a person.
    pub(crate) fn new(is_subagent: bool, vocabularies: &'static [ToolVocabulary]) -> Self {
        Self {
            is_subagent,
            vocabularies,
            ..Self::default()
        }
    }

    /// Sets the time of the events that follow.
    pub(crate) fn set_time(&mut self, time: Option<Timestamp>) {
        self.now = time.or(self.now);
        self.note_record(time);
    }

    /// Records that the file has a record with this time, even if the record is left out.
    pub(crate) fn note_record(&mut self, time: Option<Timestamp>) {
        let new = time.filter(|time| self.record_times.last() != Some(time));
        self.record_times.extend(new);
    }

    /// The number of messages, texts, calls and results received so far. The builder keeps them
    /// all.
    pub(crate) fn received(&self) -> usize {
        self.received
    }

    /// The verdict on a record, given the value of [`received`](Self::received) before the record.
    pub(crate) fn verdict_since(&self, received: usize) -> Verdict {
        if self.received > received {
            Verdict::Used
        } else {
            Verdict::Unused
        }
    }

    pub(crate) fn current(&self) -> TurnRef {
        TurnRef(self.current)
    }

    /// How many turns have been started, rewound ones included.
    pub(crate) fn turn_count(&self) -> usize {
        self.nodes.len()
    }

    /// The id of the turn at index `earlier`, if it starts with a person's message and no buffered
    /// notices.
    pub(crate) fn user_turn_id(&self, earlier: usize) -> Option<&TurnId> {
        let node = self
            .nodes
            .get(earlier)
            .filter(|node| !node.starts_with_notices)?;
        (node.turn.message.origin == MessageOrigin::User).then_some(&node.turn.id)
    }

    pub(crate) fn first_message(&self) -> Option<&str> {
        Some(&self.nodes.first()?.turn.message.text)
    }

    /// Whether a notice or usage arrived before the first turn. In a tail, it belongs to an earlier
    /// turn.
    pub(crate) fn has_leading_content(&self) -> bool {
        self.has_leading_content
    }

    pub(crate) fn state(&self) -> Option<TurnState> {
        self.current.map(|at| self.nodes[at].turn.state)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.state() == Some(TurnState::InProgress)
    }

    /// Whether the current turn directly follows `turn`, and has no answer.
    pub(crate) fn is_unanswered_after(&self, turn: TurnRef) -> bool {
        let current = self.current.map(|at| &self.nodes[at]);
        current.is_some_and(|it| it.parent == turn.0 && it.turn.response_parts.is_empty())
    }

    /// Starts a turn.
    pub(crate) fn prompt(&mut self, id: Option<String>, message: Message) {
        self.received += 1;
        self.withdraw_pending();
        self.start(self.new_pending(id, message));
    }

    /// Starts a turn with a message that reached the agent while it was working.
    pub(crate) fn steer(&mut self, id: Option<String>, message: Message) {
        if let Some(current) = self.current {
            self.nodes[current].was_steered = true;
        }
        self.prompt(id, message);
    }

    /// Whether a later message took over from `turn` while the agent was working.
    pub(crate) fn was_steered(&self, turn: TurnRef) -> bool {
        turn.0.is_some_and(|at| self.nodes[at].was_steered)
    }

    /// Starts a turn if the agent goes on to answer `message`. Otherwise the message becomes a
    /// notice. Only a person's message can end a running turn.
    pub(crate) fn offer_prompt(&mut self, id: Option<String>, message: Message) {
        self.withdraw_finished_command();
        if message.origin != MessageOrigin::User && (self.is_running() || self.pending.is_some()) {
            return self.push_notice(into_notice(message));
        }
        self.received += 1;
        self.withdraw_pending();
        self.pending = Some(self.new_pending(id, message));
    }

    /// Adds injected text, which starts a turn only if the agent answers while no other message is
    /// pending.
    pub(crate) fn inject(&mut self, id: Option<String>, text: String) {
        if !self.is_running() && self.pending.is_none() && self.injected.is_none() {
            let message = Message::new(MessageOrigin::SystemNotification, text);
            self.injected = Some(self.new_pending(id, message));
        }
    }

    /// Adds a command's output as a notice, without terminal escapes. The command stays pending,
    /// because some commands go on to prompt the agent.
    pub(crate) fn command_output(&mut self, content: &str) {
        if self.is_running() {
            self.withdraw_pending();
        }
        if let Some(pending) = &mut self.pending {
            pending.has_run = true;
        }
        let plain = anstream::adapter::strip_str(content).to_string();
        self.notice(plain.trim().to_owned());
    }

    /// Turns the pending message into a notice, because it gets no answer.
    fn withdraw_pending(&mut self) {
        self.injected = None;
        if let Some(pending) = self.pending.take() {
            self.notices
                .insert(pending.notices_before, into_notice(pending.message));
            self.flush_notices();
        }
    }

    /// Adds a notice about something that the harness did. Notices do not count as activity.
    pub(crate) fn notice(&mut self, content: String) {
        self.push_notice(ResponsePart::notice(content));
    }

    /// Adds a notice for a message from a person or another agent that starts no turn.
    pub(crate) fn notice_from(&mut self, origin: MessageOrigin, content: String) {
        self.push_notice(ResponsePart::notice_from(origin, content));
    }

    /// Adds what a person answered in a call's dialog, once for each call.
    pub(crate) fn dialog_answer(&mut self, call: &str, answer: String) {
        let call = self.calls.get(call).copied();
        if call.is_none_or(|at| self.answered_calls.insert(at)) {
            self.notice_from(MessageOrigin::User, answer);
        }
    }

    fn push_notice(&mut self, notice: ResponsePart) {
        self.received += 1;
        self.has_leading_content |= self.nodes.is_empty();
        self.preamble.1 = self.preamble.1.or(self.now);
        self.notices.push(notice);
        if self.pending.is_none() {
            self.flush_notices();
        }
    }

    pub(crate) fn text(&mut self, content: String) {
        if !content.trim().is_empty() {
            self.received += 1;
            self.running_turn().push_markdown(content);
        }
    }

    pub(crate) fn reasoning(&mut self, content: String) {
        if !content.trim().is_empty() {
            self.received += 1;
            self.running_turn().push_reasoning(content);
        }
    }

    /// Marks the turn as running, as when a model call begins.
    pub(crate) fn resume(&mut self) {
        self.running_turn();
    }

    pub(crate) fn has_call(&self, id: &str) -> bool {
        self.calls.contains_key(id)
    }

    /// Adds a call, unless it is already running in this turn. Some models reuse the ids of
    /// finished calls.
    pub(crate) fn tool_call(&mut self, id: &str, name: &str, input: Option<String>) {
        self.received += 1;
        let mut call = running_call(ToolCallId::new(id), name, input);
        let node = self.calls.get(id).map(|(node, _)| *node);
        let in_this_turn = node.is_some() && node == self.current;
        match self.call(id).filter(|_| in_this_turn && !id.is_empty()) {
            Some(known) if known.tool_name == UNKNOWN_TOOL => {
                std::mem::swap(known, &mut call);
                (known.status, known.content) = (call.status, call.content);
            }
            Some(known) if known.is_running() => {}
            _ => {
                let turn = self.running_turn();
                let part = turn.response_parts.len();
                turn.push_tool_call(call);
                self.calls
                    .extend(self.current.map(|node| (id.to_owned(), (node, part))));
            }
        }
    }

    /// Completes a call in any turn. If the call already has a result, a failure and the longer
    /// output are kept.
    pub(crate) fn tool_result(&mut self, id: &str, content: Vec<ToolContent>, success: bool) {
        if !self.has_call(id) {
            self.tool_call(id, UNKNOWN_TOOL, None);
        }
        let vocabularies = self.vocabularies;
        if let Some(call) = self.call(id) {
            call.complete(success && !call.has_failed());
            call.keep_longer_result(content);
            if let Some(answer) = answers::in_result(call, vocabularies) {
                self.dialog_answer(id, answer);
            }
        }
        self.received += 1;
        self.update_times();
    }

    pub(crate) fn usage(&mut self, turn: TurnRef, usage: Usage) {
        self.has_leading_content |= self.nodes.is_empty() && usage != Usage::default();
        let has_tokens = usage.input_tokens > 0 || usage.output_tokens > 0;
        if let Some(node) = turn.0.filter(|_| has_tokens) {
            *self.nodes[node].turn.usage.get_or_insert_default() += usage;
        }
    }

    /// Ends the current turn. Further output reopens it.
    pub(crate) fn end(&mut self, state: TurnState) {
        if let Some(current) = self.current {
            self.nodes[current].turn.state = state;
        }
    }

    /// Marks the running or pending turn as cancelled.
    pub(crate) fn cancel(&mut self) {
        self.injected = None;
        self.withdraw_finished_command();
        if self.pending.is_some() || self.current.is_some() {
            self.running_turn().state = TurnState::Cancelled;
        }
    }

    pub(crate) fn fail(&mut self, error: ErrorInfo) {
        self.received += 1;
        self.running_turn().fail(error);
    }

    /// Whether `turn` is the current turn or one of its ancestors.
    pub(crate) fn descends_from(&self, turn: TurnRef) -> bool {
        let mut path = self.path().take_while(|at| Some(*at) >= turn.0);
        turn.0.is_none() || path.any(|at| Some(at) == turn.0)
    }

    /// Makes `turn` current. Its descendants are rewound, unless the chat later returns to them.
    pub(crate) fn continue_from(&mut self, turn: TurnRef) {
        if turn.0 != self.current {
            self.withdraw_pending();
            self.current = turn.0;
        }
    }

    /// Undoes the last `prompts` prompts, scheduled ones included, and everything after them.
    pub(crate) fn rewind(&mut self, prompts: usize) {
        let origins = [self.prompt_origin(), MessageOrigin::Automation];
        let typed = self.path().map(|at| &self.nodes[at]);
        let typed = typed.filter(|node| origins.contains(&node.turn.message.origin));
        if let Some(earliest) = typed.take(prompts).last().map(|node| node.parent) {
            self.continue_from(TurnRef(earliest));
        }
    }

    /// Keeps `turn` and its ancestors in the chat, whichever branch is current at the end.
    pub(crate) fn keep(&mut self, turn: TurnRef) {
        (self.kept).extend(iter::successors(turn.0, |at| self.nodes[*at].parent));
    }

    pub(crate) fn finish(mut self) -> History {
        let is_from_agent = |it: &mut PendingPrompt| it.message.origin == MessageOrigin::Agent;
        let has_no_turns = self.nodes.is_empty();
        if let Some(only_message) = self.pending.take_if(|it| has_no_turns && is_from_agent(it)) {
            self.start(only_message);
        }
        self.withdraw_pending();
        self.keep(self.current());
        let mut history = History {
            turns: Vec::from_iter(self.take_preamble()),
            last_activity: self.last_activity,
            record_times: self.record_times,
            ..History::default()
        };
        for (at, mut node) in self.nodes.into_iter().enumerate() {
            if node.was_steered && node.turn.state == TurnState::InProgress {
                node.turn.state = TurnState::Complete;
            }
            if node.was_superseded || node.turn.state != TurnState::InProgress {
                node.turn.close();
            }
            if self.kept.contains(&at) {
                history.turns.push(node.turn);
            } else {
                history.rewound.push(node.turn);
            }
        }
        history
    }

    /// Returns the notices before the first prompt as a turn with an empty message. A chat without
    /// other turns gets no preamble.
    fn take_preamble(&mut self) -> Option<Turn> {
        let (mut notices, started_at) = std::mem::take(&mut self.preamble);
        notices.append(&mut self.notices);
        notices.retain(|notice| !is_blank(notice));
        if notices.is_empty() || self.nodes.is_empty() {
            return None;
        }
        let first_prompt = self.nodes[0].turn.started_at;
        let message = Message::new(MessageOrigin::SystemNotification, "");
        let mut turn = Turn::new(self.unique_id(Some(PREAMBLE_ID.into()), None), message);
        turn.started_at = started_at.into_iter().chain(first_prompt).min();
        (turn.response_parts, turn.state) = (notices, TurnState::Complete);
        Some(turn)
    }

    /// The current turn and its ancestors, latest first.
    fn path(&self) -> impl Iterator<Item = usize> {
        iter::successors(self.current, |at| self.nodes[*at].parent)
    }

    fn prompt_origin(&self) -> MessageOrigin {
        if self.is_subagent {
            MessageOrigin::Agent
        } else {
            MessageOrigin::User
        }
    }

    fn new_pending(&self, id: Option<String>, message: Message) -> PendingPrompt {
        PendingPrompt {
            id,
            message,
            at: self.now,
            notices_before: self.notices.len(),
            has_run: false,
        }
    }

    fn withdraw_finished_command(&mut self) {
        if self.pending.as_ref().is_some_and(|pending| pending.has_run) {
            self.withdraw_pending();
        }
    }

    /// A turn without an id is named after its time, which, unlike its index, is unaffected by a
    /// lost line.
    fn unique_id(&mut self, id: Option<String>, at: Option<Timestamp>) -> TurnId {
        let unnamed = || TurnId::provisional(at.map_or(0, Timestamp::as_millis));
        let mut id = id.map_or_else(unnamed, TurnId::new);
        while let Some(uses) = self.turn_ids.get_mut(&id) {
            *uses += 1;
            id = TurnId::new(format!("{id}.{uses}"));
        }
        self.turn_ids.insert(id.clone(), 1);
        id
    }

    fn start(&mut self, pending: PendingPrompt) -> usize {
        let mut message = pending.message;
        self.injected = None;
        if self.current.is_none() && !self.is_subagent && !message.is_empty() {
            let earlier = self
                .notices
                .drain(..pending.notices_before.min(self.notices.len()));
            self.preamble.0.extend(earlier);
        }
        let number = self.nodes.len();
        let id = self.unique_id(pending.id, pending.at);
        if message.origin == MessageOrigin::User {
            message.origin = self.prompt_origin();
        }
        let mut turn = Turn::new(id, message);
        turn.started_at = pending.at;
        if let Some(current) = self.current {
            self.nodes[current].was_superseded = true;
        }
        self.nodes.push(Node {
            turn,
            parent: self.current.replace(number),
            was_steered: false,
            was_superseded: false,
            starts_with_notices: !self.notices.is_empty(),
        });
        self.flush_notices();
        self.update_times();
        number
    }

    /// Returns the turn that receives the agent's output, starting one if necessary, and marks it
    /// as running.
    fn running_turn(&mut self) -> &mut Turn {
        let injected = self.injected.take();
        let current = match (self.pending.take().or(injected), self.current) {
            (Some(pending), _) => self.start(pending),
            (None, Some(current)) => current,
            (None, None) => {
                let unprompted = Message::new(MessageOrigin::SystemNotification, "");
                self.start(self.new_pending(None, unprompted))
            }
        };
        self.update_times();
        let node = &mut self.nodes[current];
        (node.turn.state, node.was_superseded) = (TurnState::InProgress, false);
        &mut node.turn
    }

    fn call(&mut self, id: &str) -> Option<&mut ToolCall> {
        let (node, part) = *self.calls.get(id)?;
        match &mut self.nodes[node].turn.response_parts[part] {
            ResponsePart::ToolCall { tool_call, .. } => Some(tool_call),
            _ => None,
        }
    }

    fn flush_notices(&mut self) {
        if let Some(current) = self.current {
            let notices = self.notices.drain(..).filter(|it| !is_blank(it));
            self.nodes[current].turn.response_parts.extend(notices);
        }
    }

    fn update_times(&mut self) {
        self.last_activity = self.last_activity.max(self.now);
        if let Some(current) = self.current {
            let turn = &mut self.nodes[current].turn;
            let elapsed = (self.now.zip(turn.started_at)).map(|(now, start)| now.since(start));
            let millis = elapsed.and_then(|elapsed| elapsed.as_millis().try_into().ok());
            turn.duration = turn.duration.max(millis);
        }
    }
}

/// The notice for a message that started no turn. Another agent's message keeps its origin, so that
/// it counts as conversation.
fn into_notice(message: Message) -> ResponsePart {
    match message.origin {
        MessageOrigin::Agent => ResponsePart::notice_from(message.origin, message.text),
        _ => ResponsePart::notice(message.text),
    }
}

fn is_blank(notice: &ResponsePart) -> bool {
    matches!(notice, ResponsePart::SystemNotification { content, .. } if content.trim().is_empty())
}
