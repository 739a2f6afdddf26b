//! Every test drives a [`Host`], which checks each action with our reducer and the official one.

mod boundaries;
mod calls;
mod interleaving;
mod quarantine;
mod reducer;
mod snapshots;

use std::collections::BTreeMap;

use ahp::reducers::{ReduceOutcome, apply_action_to_chat};
use ahp_types::actions::StateAction;
use ahp_types::state::ChatState;
use serde_json::Value;

use super::*;
use crate::{
    Chat, ChatEntry, ChatId, ChatKind, ChatRecord, Message, ResponsePart, SessionUri, StorageId,
    Timestamp, Title, ToolCallId, ToolContent, ToolStatus, Turn, TurnState,
};

/// The name of the root agent in tests.
const ROOT: &str = "root";

struct Host {
    machine: StreamMachine,
    now: i64,
    chats: BTreeMap<ChatId, (Chat, ChatState)>,
    log: Vec<ActionRecord>,
    /// The updates that are no actions.
    other_updates: Vec<Update>,
}

impl Host {
    fn new(seed: &str) -> Self {
        let root = ChatId::default_chat();
        let mut host = Self {
            machine: StreamMachine::new(session(), root.clone(), seed),
            now: 0,
            chats: BTreeMap::new(),
            log: Vec::new(),
            other_updates: Vec::new(),
        };
        host.add(root);
        host
    }

    /// A root turn, and a subagent `a` that it has started.
    fn with_child() -> Self {
        let mut host = Self::new("turn");
        host.send(ROOT, [EventKind::prompt("Go")]).spawn(ROOT, "a");
        host
    }

    fn add(&mut self, id: ChatId) {
        let chat = blank_chat(id.clone());
        let official = official(&chat);
        assert!(self.chats.insert(id, (chat, official)).is_none());
    }

    fn send(&mut self, agent: &str, events: impl IntoIterator<Item = EventKind>) -> &mut Self {
        for kind in events {
            let event = AgentEvent::new(kind).by((agent != ROOT).then(|| agent.parse().unwrap()));
            self.now += 1;
            let updates = self.machine.feed(event, Timestamp::from_millis(self.now));
            self.take(updates);
        }
        self
    }

    fn spawn(&mut self, parent: &str, agent: &str) -> &mut Self {
        let call = format!("spawn-{agent}");
        self.send(parent, [EventKind::ToolReady(request(&call))]);
        self.send(agent, [EventKind::SubagentStarted(start(&call))])
    }

    fn wait(&mut self, millis: i64) -> &mut Self {
        self.now += millis;
        let updates = self.machine.tick(Timestamp::from_millis(self.now));
        self.take(updates)
    }

    fn finish(&mut self) -> &mut Self {
        let updates = self.machine.finish(Timestamp::from_millis(self.now));
        self.take(updates)
    }

    fn take(&mut self, updates: Vec<Update>) -> &mut Self {
        for update in updates {
            if let Update::Spawned(spawned) = &update {
                self.add(spawned.chat.clone());
            }
            match update {
                Update::Action { chat, action } => self.apply(&chat, action),
                other => self.other_updates.push(other),
            }
        }
        self
    }

    fn apply(&mut self, chat: &ChatId, action: Action) {
        let (ours, theirs) = self.chats.get_mut(chat).unwrap();
        ours.apply(&action).unwrap();

        let json = serde_json::to_value(&action).unwrap();
        let decoded: StateAction = serde_json::from_value(json.clone()).unwrap();
        assert!(!format!("{decoded:?}").contains("Unknown("), "{decoded:?}");
        let outcome = apply_action_to_chat(theirs, &decoded);
        assert!(matches!(outcome, ReduceOutcome::Applied), "{json}");
        assert_eq!(official(ours), *theirs, "after {json}");

        assert_eq!(serde_json::from_value::<Action>(json).unwrap(), action);
        (self.log).push(ActionRecord::new(ours.resource.clone(), action));
    }

    fn chat(&self, agent: &str) -> &Chat {
        &self.chats[&chat_id(agent)].0
    }

    /// Each turn as `message > part | part`, with the state behind unless it is running.
    fn outline(&self, agent: &str) -> Vec<String> {
        self.chat(agent).all_turns().map(outline).collect()
    }

    /// How many deltas the agent's chat has had.
    fn appends(&self, agent: &str) -> usize {
        let own = self
            .log
            .iter()
            .filter(|it| it.channel == self.chat(agent).resource);
        own.filter(|it| matches!(it.action, Action::Delta { .. } | Action::Reasoning { .. }))
            .count()
    }
}

fn session() -> SessionUri {
    "agent:/s".parse().unwrap()
}

fn chat_id(agent: &str) -> ChatId {
    match agent {
        ROOT => ChatId::default_chat(),
        _ => ChatId::subagent(&agent.parse().unwrap()).unwrap(),
    }
}

fn blank_chat(id: ChatId) -> Chat {
    let entry = ChatEntry::new(id, ChatKind::Default, StorageId::new("storage"));
    let record = ChatRecord::new(session(), entry, Timestamp::default());
    Chat::at(Timestamp::default(), record, Vec::new())
}

/// Our chat as the official types read it. Where they have no message yet, we have an empty one.
fn official(chat: &Chat) -> ChatState {
    let mut json = serde_json::to_value(chat).unwrap();
    let parts = json.pointer_mut("/activeTurn/responseParts");
    for part in parts.and_then(Value::as_array_mut).into_iter().flatten() {
        if part["toolCall"]["status"] == "streaming" {
            assert_eq!(part["toolCall"]["invocationMessage"].take(), "");
        }
    }
    serde_json::from_value(json).unwrap()
}

fn outline(turn: &Turn) -> String {
    let part = |part: &ResponsePart| match part {
        ResponsePart::Markdown { content, .. } => content.clone(),
        ResponsePart::Reasoning { content, .. } => format!("~{content}"),
        ResponsePart::SystemNotification { content, .. } => format!("({content})"),
        ResponsePart::Error { error, .. } => format!("!{}", error.error_type),
        ResponsePart::ToolCall { tool_call } => {
            let state = match tool_call.status {
                _ if tool_call.was_denied() => "denied",
                ToolStatus::Streaming { .. } => "streaming",
                ToolStatus::PendingConfirmation => "waiting",
                ToolStatus::Running { .. } => "running",
                ToolStatus::Completed { success: true, .. } => "done",
                ToolStatus::Completed { .. } => "failed",
                ToolStatus::Cancelled { .. } => "skipped",
            };
            format!("{}:{state}", tool_call.tool_call_id)
        }
    };
    let parts: Vec<_> = turn.response_parts.iter().map(part).collect();
    let state = match turn.state {
        TurnState::InProgress => String::new(),
        state => format!(" [{state:?}]"),
    };
    format!("{} > {}{state}", turn.message.text, parts.join(" | "))
}

fn delta(text: &str) -> EventKind {
    EventKind::TextDelta(text.into())
}

fn thought(text: &str) -> EventKind {
    EventKind::ReasoningDelta(text.into())
}

fn whole(text: &str) -> EventKind {
    EventKind::Text(text.into())
}

fn requested(text: &str) -> EventKind {
    EventKind::turn_requested(None, Message::user(text))
}

fn request(call: &str) -> ToolRequest {
    ToolRequest::new(ToolCallId::new(call), "tool")
}

fn input(call: &str) -> EventKind {
    EventKind::tool_input(ToolCallId::new(call), Some("tool".into()), "{")
}

fn result(call: &str, success: bool) -> EventKind {
    let content = vec![ToolContent::text("out")];
    EventKind::tool_finished(ToolCallId::new(call), success, content)
}

fn start(call: &str) -> SubagentStart {
    SubagentStart {
        call: Some(ToolCallId::new(call)),
        title: Title::shortened("Worker"),
        prompt: Some("Task".into()),
        is_phase: false,
    }
}
