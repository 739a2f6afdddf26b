//! The state machine that routes events to agents, and starts and ends their turns.

use std::collections::{BTreeMap, HashMap};

use super::early_events::EarlyEvents;
use super::writer::{Output, Writer};
use super::{AgentEvent, EventKind, Fact, Outcome, Spawned, SubagentStart, Update};
use crate::{
    ChatId, ChatOrigin, ErrorInfo, Message, MessageOrigin, NativeId, SessionUri, Timestamp, Title,
    ToolCallId, ToolContent, TurnId,
};

/// How long a subagent must be silent, after it reported an end, before its turn ends.
const QUIET_PERIOD_MS: i64 = 250;
/// The index of the root agent.
const ROOT: usize = 0;

/// Turns the events of an agent and its subagents into actions on their chats.
///
/// The machine accepts any events in any order, and [`Chat::apply`](crate::Chat::apply) accepts
/// every action that it returns. The machine does not store the streamed text.
#[derive(Debug)]
pub struct StreamMachine {
    session: SessionUri,
    seed: String,
    /// The root, then the subagents in the order in which they started.
    agents: Vec<Agent>,
    subagents: HashMap<NativeId, usize>,
    /// The agent that made each call. A subagent can start after its parent's turn has ended.
    callers: HashMap<ToolCallId, usize>,
    /// The subagents that have reported an end, and are in their quiet period.
    pending_ends: BTreeMap<usize, PendingEnd>,
    early_events: EarlyEvents,
    revision: u64,
    /// Whether the next `Idle` belongs to a run that has already failed.
    ignore_next_idle: bool,
    /// How far the provider's clock is ahead of the caller's, in milliseconds. Large when a
    /// recording is replayed.
    clock_skew: i64,
}

#[derive(Debug)]
struct Agent {
    writer: Writer,
    /// Whether the agent was cancelled and has not begun new work since. Output from a quarantined
    /// agent belongs to the cancelled turn, and is dropped.
    is_quarantined: bool,
    is_phase: bool,
    /// The machine's revision when the agent last began new work.
    revision: u64,
}

#[derive(Debug)]
struct PendingEnd {
    outcome: Outcome,
    deadline: Timestamp,
}

impl StreamMachine {
    /// A machine whose root agent writes to `chat`, in which no turn may be running.
    ///
    /// Generated turn ids begin with `seed`, so each machine needs a unique seed.
    pub fn new(session: SessionUri, chat: ChatId, seed: impl Into<String>) -> Self {
        let seed = seed.into();
        Self {
            session,
            agents: vec![Agent::new(chat, &seed)],
            seed,
            subagents: HashMap::new(),
            callers: HashMap::new(),
            pending_ends: BTreeMap::new(),
            early_events: EarlyEvents::default(),
            revision: 0,
            ignore_next_idle: false,
            clock_skew: 0,
        }
    }

    /// Handles an event that arrived at `now`, after an implicit [`tick`](Self::tick).
    pub fn feed(&mut self, event: impl Into<AgentEvent>, now: Timestamp) -> Vec<Update> {
        let mut event = event.into();
        let mut out = self.advance(now);
        out.at = *event.at.get_or_insert(out.at);
        self.clock_skew = out.at.as_millis() - now.as_millis();
        self.route(event, now, &mut out);
        out.updates
    }

    /// Handles the deadlines that have passed.
    pub fn tick(&mut self, now: Timestamp) -> Vec<Update> {
        self.advance(now).updates
    }

    /// Ends the stream. A running turn fails unless its end was already reported. Its text is kept.
    pub fn finish(&mut self, now: Timestamp) -> Vec<Update> {
        let mut out = self.advance(now);
        let message = "The agent stopped before the turn ended.";
        for agent in (0..self.agents.len()).rev() {
            let error = ErrorInfo::new(ErrorInfo::STREAM_ENDED, message);
            self.end_as_reported(agent, Outcome::Failed(error), &mut out);
        }
        out.updates.extend(self.early_events.discard(|_| true));
        out.updates
    }

    /// Whether any chat has a running turn.
    pub fn is_running(&self) -> bool {
        self.agents.iter().any(|agent| agent.writer.is_running())
    }

    /// Whether the root agent has a running turn.
    pub fn is_root_running(&self) -> bool {
        self.agents[ROOT].writer.is_running()
    }

    /// The chat and the running turn of the agent that made a call, and the call's id there.
    pub fn locate(&self, call: &ToolCallId) -> Option<(ChatId, TurnId, ToolCallId)> {
        let writer = &self.agents[*self.callers.get(call)?].writer;
        let (turn, call) = writer.locate(call)?;
        Some((writer.chat().clone(), turn, call))
    }

    /// Notes that these turns of the root agent were erased.
    pub fn forget(&mut self, turns: &[TurnId]) {
        for turn in turns {
            self.agents[ROOT].writer.forget(turn);
        }
    }

    /// A number that rises whenever an agent begins new work. See [`EventKind::SubagentListed`].
    pub fn revision(&self) -> u64 {
        self.revision
    }

    fn advance(&mut self, now: Timestamp) -> Output {
        let mut out = Output {
            at: Timestamp::from_millis(now.as_millis() + self.clock_skew),
            updates: self.early_events.discard(|deadline| deadline <= now),
        };
        let due = self.pending_ends.extract_if(.., |_, it| it.deadline <= now);
        for (agent, end) in due.collect::<Vec<_>>() {
            self.end(agent, end.outcome, &mut out);
        }
        out
    }

    fn route(&mut self, event: AgentEvent, now: Timestamp, out: &mut Output) {
        let Some(id) = &event.agent else {
            return self.root_event(event.kind, out);
        };
        if self.agents[ROOT].is_quarantined {
            return;
        }
        match (self.subagents.get(id), event.kind) {
            (Some(&agent), kind) => self.subagent_event(agent, kind, now, out),
            (None, EventKind::SubagentStarted(start)) => self.spawn(id, start, now, out),
            (None, kind) => {
                let id = id.clone();
                let event = AgentEvent { kind, ..event };
                out.updates.extend(self.early_events.hold(id, event, now));
            }
        }
    }

    fn root_event(&mut self, event: EventKind, out: &mut Output) {
        let root = &mut self.agents[ROOT];
        match event {
            EventKind::Fact(fact) => {
                if let Fact::Model(model) = &fact {
                    root.writer.set_model(model.clone());
                }
                out.updates.push(Update::Fact(fact));
            }
            EventKind::Aborted if root.writer.awaits_echo() => {}
            EventKind::Aborted | EventKind::Cancelled => self.cancel_all(out),
            EventKind::Idle
                if std::mem::take(&mut self.ignore_next_idle) || root.is_quarantined => {}
            EventKind::Idle => {
                root.writer.touch(out.at);
                self.end(ROOT, Outcome::Complete, out);
            }
            // A requested turn can fail before the provider has started it.
            EventKind::Failed(_) if root.is_quarantined && !root.writer.is_running() => {}
            EventKind::Failed(error) => {
                self.ignore_next_idle = true;
                self.fail(ROOT, error, out);
            }
            event => self.common_event(ROOT, event, out),
        }
    }

    fn subagent_event(&mut self, agent: usize, event: EventKind, now: Timestamp, out: &mut Output) {
        let deadline = Timestamp::from_millis(now.as_millis() + QUIET_PERIOD_MS);
        let child = &mut self.agents[agent];
        let outcome = match event {
            EventKind::SubagentStarted(start) => return self.assign(agent, start.prompt, out),
            EventKind::Fact(Fact::Model(model)) => return child.writer.set_model(model),
            EventKind::SubagentListed { revision, .. } if revision < child.revision => return,
            EventKind::SubagentListed { outcome, .. } => outcome,
            EventKind::SubagentEnded(outcome) => Some(outcome),
            EventKind::Idle => Some(Outcome::Complete),
            EventKind::Aborted | EventKind::Cancelled => {
                child.writer.touch(out.at);
                return self.end(agent, Outcome::Cancelled, out);
            }
            EventKind::Failed(_) if child.is_quarantined => return,
            EventKind::Failed(error) => return self.fail(agent, error, out),
            event => {
                if let Some(end) = self.pending_ends.get_mut(&agent) {
                    end.deadline = deadline;
                }
                return self.common_event(agent, event, out);
            }
        };
        let Some(outcome) = outcome else {
            self.pending_ends.remove(&agent);
            return;
        };
        if child.writer.has_no_turns() && !child.is_quarantined {
            self.ensure_turn(agent, MessageOrigin::Agent, out);
        }
        let writer = &mut self.agents[agent].writer;
        if writer.is_running() {
            writer.touch(out.at);
            // A failure is often followed by a plain report that the agent is done.
            let earlier = self.pending_ends.remove(&agent).map(|end| end.outcome);
            let failure = earlier.filter(|it| *it != Outcome::Complete);
            let outcome = failure.unwrap_or(outcome);
            let end = PendingEnd { outcome, deadline };
            self.pending_ends.insert(agent, end);
        }
    }

    /// Handles the events that mean the same for the root agent and for subagents.
    fn common_event(&mut self, agent: usize, event: EventKind, out: &mut Output) {
        match event {
            EventKind::TurnRequested { turn, message } => {
                self.end_as_reported(agent, Outcome::Complete, out);
                self.agents[agent].writer.request(turn, message, out);
            }
            EventKind::UserMessage { turn, message } => self.message(agent, turn, message, out),
            EventKind::RoundStarted => {
                self.begin_work(agent);
                self.ensure_turn(agent, MessageOrigin::User, out);
                let writer = &mut self.agents[agent].writer;
                if agent == ROOT {
                    writer.expect_no_echo();
                }
                writer.write(event, out);
            }
            _ if self.agents[agent].is_quarantined => {}
            event => {
                if is_output(&event) {
                    self.ignore_next_idle &= agent != ROOT;
                    self.ensure_turn(agent, MessageOrigin::SystemNotification, out);
                    self.agents[agent].writer.expect_no_echo();
                }
                if let EventKind::ToolStarted(call)
                | EventKind::ToolReady(call)
                | EventKind::PermissionRequested(call) = &event
                {
                    self.callers.insert(call.id.clone(), agent);
                }
                self.agents[agent].writer.write(event, out);
            }
        }
    }

    fn message(
        &mut self,
        agent: usize,
        id: Option<TurnId>,
        mut message: Message,
        out: &mut Output,
    ) {
        let writer = &mut self.agents[agent].writer;
        if message.origin == MessageOrigin::SystemNotification && writer.is_running() {
            return self.common_event(agent, EventKind::Notice(message.text), out);
        }
        if !writer.take_echo(&message) {
            if agent != ROOT && message.origin == MessageOrigin::User {
                message.origin = MessageOrigin::Agent;
            }
            self.end_as_reported(agent, Outcome::Complete, out);
            self.agents[agent].writer.start(id, message, out);
        } else if let Some(id) = id {
            writer.write(EventKind::TurnNamed(id), out);
        }
        self.begin_work(agent);
    }

    fn spawn(&mut self, id: &NativeId, start: SubagentStart, now: Timestamp, out: &mut Output) {
        let Ok(chat) = ChatId::subagent(id) else {
            let agent = id.clone();
            return out.updates.push(Update::Discarded { agent, events: 1 });
        };
        let parent = start.call.as_ref().and_then(|call| self.callers.get(call));
        let parent = &mut self.agents[parent.copied().unwrap_or(ROOT)];
        // A subagent started by a cancelled agent is late output of the cancelled turn.
        if parent.is_quarantined {
            return;
        }
        let parent_uri = self.session.chat(parent.writer.chat());
        let origin = (start.call.clone()).map(|call| ChatOrigin::tool(parent_uri, call));
        let title = start.title.as_ref().map_or("Subagent", Title::as_str);
        let link = ToolContent::subagent(self.session.chat(&chat), title);
        out.updates.push(Update::Spawned(Spawned {
            chat: chat.clone(),
            origin,
            title: start.title,
        }));
        if let Some(call) = &start.call {
            parent.writer.link(call, link, out);
        }

        let agent = self.agents.len();
        self.subagents.insert(id.clone(), agent);
        self.agents.push(Agent {
            is_phase: start.is_phase,
            ..Agent::new(chat, &self.seed)
        });
        self.assign(agent, start.prompt, out);
        for event in self.early_events.release(id) {
            self.subagent_event(agent, event.kind, now, out);
        }
    }

    /// Gives a subagent its task. Without a prompt, the first message or output starts the turn.
    fn assign(&mut self, agent: usize, prompt: Option<String>, out: &mut Output) {
        if self.pending_ends.contains_key(&agent) {
            self.end_as_reported(agent, Outcome::Complete, out);
        }
        self.begin_work(agent);
        let writer = &mut self.agents[agent].writer;
        if let Some(prompt) = prompt.filter(|it| !it.trim().is_empty() && !writer.is_running()) {
            writer.request(None, Message::new(MessageOrigin::Agent, prompt), out);
        }
    }

    /// Records that the agent began new work, which ends its quarantine and any pending end.
    fn begin_work(&mut self, agent: usize) {
        self.revision += 1;
        self.ignore_next_idle &= agent != ROOT;
        self.pending_ends.remove(&agent);
        let agent = &mut self.agents[agent];
        (agent.is_quarantined, agent.revision) = (false, self.revision);
    }

    /// Starts a turn with an empty message if none is running. `origin` applies only to the root
    /// agent.
    fn ensure_turn(&mut self, agent: usize, origin: MessageOrigin, out: &mut Output) {
        let writer = &mut self.agents[agent].writer;
        if !writer.is_running() {
            let origin = if agent == ROOT {
                origin
            } else {
                MessageOrigin::Agent
            };
            writer.start(None, Message::new(origin, ""), out);
        }
    }

    fn fail(&mut self, agent: usize, error: ErrorInfo, out: &mut Output) {
        self.ensure_turn(agent, MessageOrigin::SystemNotification, out);
        self.agents[agent].writer.touch(out.at);
        self.end(agent, Outcome::Failed(error), out);
    }

    fn cancel_all(&mut self, out: &mut Output) {
        if !self.is_running() {
            return;
        }
        for agent in (0..self.agents.len()).rev() {
            let writer = &mut self.agents[agent].writer;
            if agent == ROOT || writer.is_running() || writer.has_no_turns() {
                writer.touch(out.at);
                self.end_as_reported(agent, Outcome::Cancelled, out);
                self.agents[agent].is_quarantined = true;
            }
        }
        out.updates.extend(self.early_events.discard(|_| true));
    }

    /// Ends a turn now, with the outcome that the agent reported earlier, or else with `otherwise`.
    fn end_as_reported(&mut self, agent: usize, otherwise: Outcome, out: &mut Output) {
        let reported = self.pending_ends.remove(&agent).map(|end| end.outcome);
        self.end(agent, reported.unwrap_or(otherwise), out);
    }

    fn end(&mut self, agent: usize, outcome: Outcome, out: &mut Output) {
        self.pending_ends.remove(&agent);
        if agent == ROOT && self.agents[ROOT].writer.is_running() {
            for phase in 1..self.agents.len() {
                if self.agents[phase].is_phase {
                    self.end_as_reported(phase, outcome.clone(), out);
                    self.agents[phase].is_quarantined = true;
                }
            }
        }
        let agent = &mut self.agents[agent];
        agent.is_quarantined |= outcome == Outcome::Cancelled;
        agent.writer.end(outcome, out);
    }
}

impl Agent {
    fn new(chat: ChatId, seed: &str) -> Self {
        Self {
            writer: Writer::new(chat, seed.to_owned()),
            is_quarantined: false,
            is_phase: false,
            revision: 0,
        }
    }
}

/// Whether the event has visible content, and so starts a turn if none is running.
fn is_output(event: &EventKind) -> bool {
    match event {
        EventKind::TextDelta(text) | EventKind::ReasoningDelta(text) => !text.is_empty(),
        EventKind::Text(text) | EventKind::Reasoning(text) => !text.trim().is_empty(),
        EventKind::ToolInput { name, .. } => name.is_some(),
        EventKind::ToolStarted(_) | EventKind::ToolReady(_) | EventKind::PermissionRequested(_) => {
            true
        }
        _ => false,
    }
}
