//! Building a chat's turns from a transcript's events, in file order.

mod calls;
mod checkpoint;

use std::collections::{HashMap, HashSet};

use chatalog_domain::handoff::without_brief;
use chatalog_domain::{
    ErrorInfo, History, Message, MessageOrigin, ResponsePart, Timestamp, Turn, TurnId, TurnState,
    Usage,
};

pub(crate) use self::checkpoint::Checkpoint;
use super::tree::{Node, TurnTree};
use super::vocabulary::ToolVocabulary;
use crate::problems::verdict::Verdict;
use crate::spill::Spill;

const PREAMBLE_ID: &str = "preamble";

/// Refers to a started turn. The default value is the position before the first turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TurnRef(Option<usize>);

/// Builds a chat.
#[derive(Default)]
pub(crate) struct ChatBuilder {
    is_subagent: bool,
    vocabularies: &'static [ToolVocabulary],
    tree: TurnTree,
    first_message: Option<String>,
    /// How many parts the first turn lacks, because it was [continued](Self::continue_turn).
    earlier_parts: u32,
    /// Digests of the ids of the calls among those parts that have no result.
    earlier_open_calls: Vec<u64>,
    pending: Option<PendingPrompt>,
    /// Injected text that starts a turn if the agent answers it, and is dropped otherwise.
    injected: Option<PendingPrompt>,
    /// Notices that are not yet attached to a turn.
    notices: Vec<ResponsePart>,
    /// The notices before the first prompt, and the time of the earliest.
    preamble: (Vec<ResponsePart>, Option<Timestamp>),
    /// The node index and part index of each tool call, by the digest of its id.
    calls: HashMap<u64, (usize, usize)>,
    /// The calls whose dialog answer has been recorded, as node index and part index.
    answered_calls: HashSet<(usize, usize)>,
    now: Option<Timestamp>,
    last_activity: Option<Timestamp>,
    record_times: Vec<Timestamp>,
    refers_back: bool,
    received: usize,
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
    pub(crate) fn new(
        is_subagent: bool,
        vocabularies: &'static [ToolVocabulary],
        spill: &Spill,
    ) -> Self {
        Self {
            is_subagent,
            vocabularies,
            tree: TurnTree::new(spill.clone()),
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

    /// Records that the agent was at work until `time`, in a chat whose records have no times.
    pub(crate) fn note_activity(&mut self, time: Option<Timestamp>) {
        self.last_activity = self.last_activity.max(time);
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
        TurnRef(self.tree.current)
    }

    pub(crate) fn first_turn(&self) -> TurnRef {
        TurnRef((!self.tree.nodes.is_empty()).then_some(0))
    }

    /// How many turns have been started, rewound ones included.
    pub(crate) fn turn_count(&self) -> usize {
        self.tree.nodes.len()
    }

    /// The id of the turn at index `earlier`, if it starts with a person's message and no buffered
    /// notices.
    pub(crate) fn user_turn_id(&self, earlier: usize) -> Option<&TurnId> {
        let node = self
            .tree
            .nodes
            .get(earlier)
            .filter(|node| !node.starts_with_notices)?;
        (node.turn.message.origin == MessageOrigin::User).then_some(&node.turn.id)
    }

    pub(crate) fn first_message(&self) -> Option<&str> {
        self.first_message.as_deref()
    }

    /// Whether something belongs to a turn or a call that the builder has not seen. In a tail, that
    /// is an earlier one.
    pub(crate) fn refers_back(&self) -> bool {
        self.refers_back || self.has_calls_to_close()
    }

    /// Records that the latest event needs something that the builder has not seen.
    pub(crate) fn refer_back(&mut self) {
        self.refers_back = true;
    }

    pub(crate) fn state(&self) -> Option<TurnState> {
        self.tree.current.map(|at| self.tree.nodes[at].turn.state)
    }

    pub(crate) fn is_running(&self) -> bool {
        self.state() == Some(TurnState::InProgress)
    }

    /// Whether the current turn directly follows `turn`, and has no answer.
    pub(crate) fn is_unanswered_after(&self, turn: TurnRef) -> bool {
        (self.tree.current)
            .is_some_and(|at| self.tree.nodes[at].parent == turn.0 && self.parts_of(at) == 0)
    }

    /// Starts a turn.
    pub(crate) fn prompt(&mut self, id: Option<String>, message: Message) {
        self.received += 1;
        self.withdraw_pending();
        self.start(self.new_pending(id, message));
    }

    /// Says that the current turn is a copy of another conversation's.
    pub(crate) fn copy_of(&mut self, original: String) {
        if let Some(node) = self.tree.current_node() {
            node.turn.add_alias(TurnId::new(original));
        }
    }

    /// Starts a turn with a message that reached the agent while it was working.
    pub(crate) fn steer(&mut self, id: Option<String>, message: Message) {
        if let Some(node) = self.tree.current_node() {
            node.was_steered = true;
        }
        self.prompt(id, message);
    }

    /// Whether a later message took over from `turn` while the agent was working.
    pub(crate) fn was_steered(&self, turn: TurnRef) -> bool {
        turn.0.is_some_and(|at| self.tree.nodes[at].was_steered)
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

    fn push_notice(&mut self, notice: ResponsePart) {
        self.received += 1;
        self.refers_back |= self.tree.nodes.is_empty();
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

    pub(crate) fn usage(&mut self, turn: TurnRef, usage: Usage) {
        self.usage_at(turn, usage, self.now);
    }

    /// The time of the latest event.
    pub(crate) fn now(&self) -> Option<Timestamp> {
        self.now
    }

    pub(crate) fn usage_at(&mut self, turn: TurnRef, usage: Usage, time: Option<Timestamp>) {
        self.refers_back |= self.tree.nodes.is_empty() && usage != Usage::default();
        if let Some(node) = turn.0 {
            add_usage(&mut self.tree.nodes[node].turn, usage, time);
        }
    }

    /// Ends the current turn. Further output reopens it.
    pub(crate) fn end(&mut self, state: TurnState) {
        if let Some(node) = self.tree.current_node() {
            node.turn.state = state;
        }
    }

    /// Marks the running or pending turn as cancelled.
    pub(crate) fn cancel(&mut self) {
        self.injected = None;
        self.withdraw_finished_command();
        if self.pending.is_some() || self.tree.current.is_some() {
            self.running_turn().state = TurnState::Cancelled;
        }
    }

    pub(crate) fn fail(&mut self, error: ErrorInfo) {
        self.received += 1;
        self.running_turn().fail(error);
    }

    /// Whether `turn` is the current turn or one of its ancestors.
    pub(crate) fn descends_from(&self, turn: TurnRef) -> bool {
        let mut path = self.tree.path().take_while(|at| Some(*at) >= turn.0);
        turn.0.is_none() || path.any(|at| Some(at) == turn.0)
    }

    /// Makes `turn` current. Its descendants are rewound, unless the chat later returns to them.
    pub(crate) fn continue_from(&mut self, turn: TurnRef) {
        if turn.0 != self.tree.current {
            self.withdraw_pending();
            self.tree.current = turn.0;
        }
    }

    /// Undoes the last `prompts` prompts, scheduled ones included, and everything after them.
    pub(crate) fn rewind(&mut self, prompts: usize) {
        let origins = [self.prompt_origin(), MessageOrigin::Automation];
        let typed = self.tree.path().map(|at| &self.tree.nodes[at]);
        let typed = typed.filter(|node| origins.contains(&node.turn.message.origin));
        if let Some(earliest) = typed.take(prompts).last().map(|node| node.parent) {
            self.continue_from(TurnRef(earliest));
        }
    }

    /// Keeps `turn` and its ancestors in the chat, whichever branch is current at the end.
    pub(crate) fn keep(&mut self, turn: TurnRef) {
        self.tree.keep(turn.0);
    }

    pub(crate) fn finish(mut self) -> History {
        let is_from_agent = |it: &mut PendingPrompt| it.message.origin == MessageOrigin::Agent;
        let has_no_turns = self.tree.nodes.is_empty();
        if let Some(only_message) = self.pending.take_if(|it| has_no_turns && is_from_agent(it)) {
            self.start(only_message);
        }
        self.withdraw_pending();
        let mut history = History {
            turns: Vec::from_iter(self.take_preamble()),
            last_activity: self.last_activity,
            record_times: self.record_times,
            ..History::default()
        };
        // A session has many subagents, but only one main chat.
        self.tree.finish(&mut history, self.is_subagent);
        history.start.part = self.earlier_parts;
        history
    }

    /// Returns the notices before the first prompt as a turn with an empty message. A chat without
    /// other turns gets no preamble.
    fn take_preamble(&mut self) -> Option<Turn> {
        let (mut notices, started_at) = std::mem::take(&mut self.preamble);
        notices.append(&mut self.notices);
        notices.retain(|notice| !is_blank(notice));
        if notices.is_empty() || self.tree.nodes.is_empty() {
            return None;
        }
        let first_prompt = self.tree.nodes[0].turn.started_at;
        let message = Message::new(MessageOrigin::SystemNotification, "");
        let mut turn = Turn::new(self.tree.unique_id(Some(PREAMBLE_ID.into()), None), message);
        turn.started_at = started_at.into_iter().chain(first_prompt).min();
        (turn.response_parts, turn.state) = (notices, TurnState::Complete);
        Some(turn)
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

    fn start(&mut self, pending: PendingPrompt) -> usize {
        let mut message = pending.message;
        self.injected = None;
        if self.tree.current.is_none() && !self.is_subagent && !message.is_empty() {
            let earlier = self
                .notices
                .drain(..pending.notices_before.min(self.notices.len()));
            self.preamble.0.extend(earlier);
        }
        let id = self.tree.unique_id(pending.id, pending.at);
        if message.origin == MessageOrigin::User {
            message.origin = self.prompt_origin();
        }
        self.first_message
            .get_or_insert_with(|| message.text.clone());
        // Chatalog put the brief there, and has stored the message without it.
        if let Some(own) = without_brief(&message.text).map(str::to_owned) {
            message.text = own;
        }
        let mut turn = Turn::new(id, message);
        turn.started_at = pending.at;
        let number = self.tree.push(turn, !self.notices.is_empty());
        self.flush_notices();
        self.update_times();
        number
    }

    /// Returns the turn that receives the agent's output, starting one if necessary, and marks it
    /// as running.
    fn running_turn(&mut self) -> &mut Turn {
        let injected = self.injected.take();
        let current = match (self.pending.take().or(injected), self.tree.current) {
            (Some(pending), _) => self.start(pending),
            (None, Some(current)) => current,
            (None, None) => {
                let unprompted = Message::new(MessageOrigin::SystemNotification, "");
                self.start(self.new_pending(None, unprompted))
            }
        };
        self.update_times();
        let node = &mut self.tree.nodes[current];
        (node.turn.state, node.was_superseded) = (TurnState::InProgress, false);
        self.tree.content(current)
    }

    fn flush_notices(&mut self) {
        if let Some(current) = self.tree.current.filter(|_| !self.notices.is_empty()) {
            let notices = self.notices.drain(..).filter(|it| !is_blank(it));
            self.tree.content(current).response_parts.extend(notices);
        }
    }

    fn update_times(&mut self) {
        self.last_activity = self.last_activity.max(self.now);
        if let Some(Node { turn, .. }) = self.tree.current_node() {
            let elapsed = (self.now.zip(turn.started_at)).map(|(now, start)| now.since(start));
            let millis = elapsed.and_then(|elapsed| elapsed.as_millis().try_into().ok());
            turn.duration = turn.duration.max(millis);
        }
    }
}

/// Adds to a turn's usage, unless there are no tokens.
pub(crate) fn add_usage(turn: &mut Turn, usage: Usage, time: Option<Timestamp>) {
    if usage.input_tokens > 0 || usage.output_tokens > 0 {
        *turn.usage.get_or_insert_default() += usage.made_at(time, turn.started_at);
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
