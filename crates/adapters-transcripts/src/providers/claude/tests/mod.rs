//! Builders of Claude Code records.

mod files;
mod turns;
mod unusual;

use chatalog_domain::Transcript;
use serde_json::{Value, json};

use super::*;
use crate::testing::{
    Home, fact, outline, read_again, read_all, read_one, rewound, subagents, tokens, with,
};

const MAIN: &str = "projects/-srv-shop/s.jsonl";

/// A chain record. `link` is `uuid<parent`, and the uuid's first letter sets the time.
fn record(kind: &str, link: &str, more: Value) -> Value {
    let (uuid, parent) = link
        .split_once('<')
        .map_or((link, None), |(a, b)| (a, Some(b)));
    let time = format!("2026-01-01T10:00:{:02}Z", uuid.as_bytes()[0] - b'a');
    let chain = json!({"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", "timestamp": time});
    with(chain, more)
}

fn user(link: &str, content: impl Into<Value>) -> Value {
    record(
        "user",
        link,
        json!({"message": {"content": content.into()}}),
    )
}

fn assistant(link: &str, block: &Value, stop: Option<&str>) -> Value {
    let message = json!({"id": link, "content": [block], "stop_reason": stop});
    record("assistant", link, json!({"message": message}))
}

fn reply(link: &str, text: &str) -> Value {
    assistant(
        link,
        &json!({"type": "text", "text": text}),
        Some("end_turn"),
    )
}

fn call(link: &str, id: &str, name: &str, prompt: &str) -> Value {
    let input = json!({"prompt": prompt, "description": "Job"});
    assistant(
        link,
        &json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        None,
    )
}

fn result(link: &str, id: &str, output: &str) -> Value {
    user(
        link,
        json!([{"type": "tool_result", "tool_use_id": id, "content": output}]),
    )
}

fn queued(prompt: &str) -> Value {
    json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}})
}

fn claude(home: &Home) -> Claude {
    Claude::at(home.root())
}

fn read(records: &[Value]) -> Transcript {
    let home = Home::new();
    home.write_records(MAIN, records);
    read_one(&claude(&home))
}
