//! The decoders, with the state machine and both reducers behind them.

mod lines;
#[path = "../../../crates/adapters-transcripts/src/testing/outline.rs"]
mod outline;
mod phases;
mod recordings;

use std::collections::BTreeMap;

use ahp::reducers::apply_action_to_chat;
use ahp_types::actions::StateAction;
use ahp_types::state::ChatState;
use chatalog_adapters_transcripts::live::Decoder;
use chatalog_domain::stream::{ActionRecord, Fact, Spawned, StreamMachine, Update};
use chatalog_domain::{
    Chat, ChatEntry, ChatId, ChatKind, ChatRecord, History, SessionUri, StorageId, Timestamp,
};
use serde_json::Value;

/// All that a host learns from a stream.
#[derive(Default)]
struct Recording {
    chats: BTreeMap<ChatId, (Chat, ChatState)>,
    spawned: Vec<Spawned>,
    facts: Vec<Fact>,
    log: String,
    faults: Vec<String>,
}

impl Recording {
    fn of(mut decoder: Decoder, stream: &str, seed: &str) -> Self {
        let mut machine = StreamMachine::new(session(), ChatId::default_chat(), seed);
        let (mut recording, now) = (Self::default(), Timestamp::from_millis(0));
        for line in stream.lines() {
            match decoder.decode(line) {
                Ok(events) => (events.into_iter().flat_map(|it| machine.feed(it, now)))
                    .for_each(|update| recording.take(update)),
                Err(fault) => recording.faults.push(fault.to_string()),
            }
        }
        (machine.finish(now).into_iter()).for_each(|update| recording.take(update));
        recording
    }

    /// Decodes records that must all be valid.
    fn of_records(decoder: Decoder, records: &[Value]) -> Self {
        let lines: Vec<_> = records.iter().map(Value::to_string).collect();
        let recording = Self::of(decoder, &lines.join("\n"), "turn");
        assert_eq!(recording.faults, [""; 0]);
        recording
    }

    fn take(&mut self, update: Update) {
        match update {
            Update::Action { chat, action, .. } => {
                let (ours, theirs) = self.chats.entry(chat).or_insert_with_key(blank_chat);
                ours.apply(&action).unwrap();
                let decoded: StateAction = convert(&action);
                assert!(!format!("{decoded:?}").contains("Unknown("), "{decoded:?}");
                apply_action_to_chat(theirs, &decoded);
                if action.ends_turn() {
                    assert_eq!(convert::<ChatState>(ours), *theirs);
                }
                let record = ActionRecord::new(ours.resource.clone(), action);
                self.log += &(serde_json::to_string(&record).unwrap() + "\n");
            }
            Update::TurnNamed { chat, alias, .. } => {
                let (chat, _) = self.chats.get_mut(&chat).unwrap();
                chat.active_turn.as_mut().unwrap().add_alias(alias);
            }
            Update::Spawned(spawned) => self.spawned.push(spawned),
            Update::Fact(fact) => self.facts.push(fact),
            other => self.faults.push(format!("{other:?}")),
        }
    }

    fn history(&self, chat: &ChatId) -> History {
        History {
            turns: self.chats[chat].0.turns.clone(),
            ..History::default()
        }
    }

    /// The turns of the root, then those of each subagent.
    fn outline(&self) -> Vec<String> {
        let turns = |chat| outline::outline(&self.history(chat));
        self.chats.keys().flat_map(turns).collect()
    }
}

/// A line of Copilot's output.
fn event(kind: &str, data: Value) -> Value {
    Value::from_iter([("type", kind.into()), ("data", data)])
}

fn session() -> SessionUri {
    "agent:/s".parse().unwrap()
}

fn blank_chat(id: &ChatId) -> (Chat, ChatState) {
    let entry = ChatEntry::new(id.clone(), ChatKind::Default, StorageId::new("storage"));
    let record = ChatRecord::new(session(), entry, Timestamp::default());
    let chat = Chat::at(Timestamp::default(), record, Vec::new());
    let official = convert(&chat);
    (chat, official)
}

fn convert<T: serde::de::DeserializeOwned>(ours: &impl serde::Serialize) -> T {
    serde_json::from_value(serde_json::to_value(ours).unwrap()).unwrap()
}
