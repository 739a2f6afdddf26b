//! Builders of Codex records.

mod threads;
mod turns;
mod unusual;

use std::fs;

use chatalog_domain::Transcript;
use serde_json::{Value, json};

use super::*;
use crate::testing::{
    Home, fact, lines, outline, read_again, read_all, read_one, rewound, subagents, tokens, with,
};

const A: &str = "aaaaaaaa-0000-7000-8000-000000000000";
const B: &str = "bbbbbbbb-0000-7000-8000-000000000000";
const C: &str = "cccccccc-0000-7000-8000-000000000000";

fn path(ids: &str) -> String {
    format!("sessions/2026/01/01/rollout-2026-01-01T10-00-00-{ids}.jsonl")
}

fn line(kind: &str, payload: &Value) -> Value {
    json!({"timestamp": "2026-01-01T10:00:00Z", "type": kind, "payload": payload})
}

fn meta(id: &str, more: Value) -> Value {
    line(
        "session_meta",
        &with(json!({"id": id, "cwd": "/srv/shop"}), more),
    )
}

fn event(kind: &str, more: Value) -> Value {
    line("event_msg", &with(json!({"type": kind}), more))
}

fn response(kind: &str, more: Value) -> Value {
    line("response_item", &with(json!({"type": kind}), more))
}

fn said(role: &str, text: &str) -> Value {
    response(
        "message",
        json!({"role": role, "content": [{"text": text}]}),
    )
}

fn shown(kind: &str, text: &str) -> Value {
    event(kind, json!({"message": text}))
}

fn item(kind: &str, more: Value) -> Value {
    event(
        "item_completed",
        json!({"item": with(json!({"type": kind}), more)}),
    )
}

fn marked(id: &str, records: &[Value]) -> Vec<Value> {
    let start = event("task_started", json!({"turn_id": id}));
    [&[start], records, &[event("task_complete", json!({}))]].concat()
}

/// Six records of the third generation, with the prompt as the turn's id.
fn turn(prompt: &str) -> Vec<Value> {
    let text = |text| json!({"content": [{"text": text}]});
    let typed = item("UserMessage", text(prompt));
    let answer = item("AgentMessage", text("Ok"));
    marked(
        prompt,
        &[said("user", prompt), typed, answer, said("assistant", "Ok")],
    )
}

fn numbered(first: u64, header: Value, turns: &[Vec<Value>]) -> Vec<Value> {
    let records = iter::once(header).chain(turns.concat()).zip(first..);
    records
        .map(|(it, n)| with(it, json!({"ordinal": n})))
        .collect()
}

fn based_on(rollout: &str, ordinal: u64) -> Value {
    json!({"history_base": {"thread_id": rollout, "end_ordinal_exclusive": ordinal}})
}

fn codex(home: &Home) -> Codex {
    Codex {
        root: home.root(),
        databases: home.root(),
    }
}

fn read(records: &[Value]) -> Transcript {
    let home = Home::new();
    home.write_records(&path(A), &[&[meta(A, json!({}))], records].concat());
    read_one(&codex(&home))
}
