//! The same conversation as each agent with a log writes it.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, items, reply};

/// Prompts and their replies.
pub(super) type Talk<'a> = [(&'a str, &'a str)];

pub(super) const TALK: [(&str, &str); 3] = [
    ("Why is the basket empty?", "The cookie expired."),
    ("Extend it.", "It now lasts a week."),
    ("Add a test.", "The test passes."),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Agent {
    Claude,
    Codex,
    Copilot,
    Gemini,
}

impl Agent {
    pub(super) const ALL: [Self; 4] = [Self::Claude, Self::Codex, Self::Copilot, Self::Gemini];

    pub(super) fn path(self, id: &str) -> String {
        match self {
            Self::Claude => format!(".claude/projects/-srv-shop/{id}.jsonl"),
            Self::Codex => format!(".codex/sessions/2026/01/01/rollout-{id}.jsonl"),
            Self::Copilot => format!(".copilot/session-state/{id}/events.jsonl"),
            Self::Gemini => format!(".gemini/tmp/shop/chats/session-{id}.jsonl"),
        }
    }

    pub(super) fn uri(self, id: &str) -> String {
        let provider = match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Copilot => "copilotcli",
            Self::Gemini => "gemini",
        };
        format!("{provider}:/{id}")
    }

    /// A header, and then a record for each prompt and each reply.
    pub(super) fn records(self, id: &str, talk: &Talk<'_>) -> Vec<Value> {
        let header = match self {
            Self::Claude => json!({"type": "queue-operation"}),
            Self::Codex => {
                json!({"type": "session_meta", "payload": {"id": id, "cwd": "/srv/shop"}})
            }
            Self::Copilot => json!({"type": "session.start", "data": {"sessionId": id}}),
            Self::Gemini => json!({"sessionId": id, "projectHash": "0"}),
        };
        let texts = talk.iter().flat_map(|(prompt, reply)| [prompt, reply]);
        let messages = texts.zip(1..).map(|(text, n)| self.message(id, n, text));
        let mut records: Vec<_> = [header].into_iter().chain(messages).collect();
        for (record, n) in records.iter_mut().zip(0..) {
            record["timestamp"] = format!("2026-01-01T10:{:02}:{:02}Z", n / 60, n % 60).into();
        }
        records
    }

    pub(super) fn write(self, sandbox: &Sandbox, id: &str, records: &[Value]) {
        sandbox.write(self.path(id), lines(records).concat());
    }

    /// The odd ones are prompts.
    fn message(self, id: &str, n: usize, text: &str) -> Value {
        let kind = |prompt, reply| if n % 2 == 1 { prompt } else { reply };
        let own = format!("m{n}");
        match self {
            Self::Claude => json!({
                "type": kind("user", "assistant"), "message": {"content": text},
                "uuid": own, "parentUuid": (n > 1).then(|| format!("m{}", n - 1)),
                "sessionId": id, "cwd": "/srv/shop",
            }),
            Self::Codex => json!({
                "type": "event_msg",
                "payload": {"type": kind("user_message", "agent_message"), "message": text},
            }),
            Self::Copilot => json!({
                "type": kind("user.message", "assistant.message"), "id": own,
                "data": {"content": text},
            }),
            Self::Gemini => json!({"type": kind("user", "gemini"), "id": own, "content": text}),
        }
    }
}

pub(super) fn lines(records: &[Value]) -> Vec<String> {
    records.iter().map(|it| format!("{it}\n")).collect()
}

/// Checks the prompts of a stored session, and the text of its replies.
#[track_caller]
pub(super) fn assert_talk(sandbox: &Sandbox, uri: &str, expected: &Talk<'_>) {
    let shown = sandbox.json(&["show", uri]);
    let chat = &shown["chats"][0];
    let turns = items(&chat["turns"]).iter().chain(chat.get("activeTurn"));
    let exchange = |turn: &Value| (turn["message"]["text"].clone(), reply(turn));
    let talk: Vec<_> = turns.map(exchange).collect();
    let talk: Vec<_> = talk
        .iter()
        .map(|it| (it.0.as_str().unwrap(), it.1.as_str()))
        .collect();
    assert_eq!(talk, expected, "{uri}");
}
