//! What Gemini CLI writes.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Agent, SESSION, Script};
use crate::format::Format;
use crate::providers::gemini;
use crate::testing::with;

#[derive(Default)]
pub(crate) struct Gemini {
    /// Gemini's own list.
    messages: Vec<Value>,
}

impl Gemini {
    fn add(&mut self, out: &mut Script, kind: &str, more: Value) {
        let message = json!({"id": out.id(), "timestamp": out.now(), "type": kind, "content": ""});
        let message = with(message, more);
        self.messages.push(message.clone());
        out.write(Self::MAIN, message);
    }

    /// The message that made the call is written again.
    fn finish_call(&mut self, out: &mut Script, call: &str, more: Value) {
        let mut messages = self.messages.iter_mut();
        if let Some(message) = messages.find(|it| it["toolCalls"][0]["id"] == call) {
            let done = json!({"id": call, "name": "tool", "status": "success", "result": "Out"});
            message["toolCalls"][0] = with(done, more);
            out.write(Self::MAIN, message.clone());
        }
    }
}

impl Agent for Gemini {
    const MAIN: &str = "tmp/p/chats/session-1.jsonl";

    fn format(root: PathBuf) -> impl Format {
        gemini::Gemini::at(root)
    }

    fn begin(&mut self, out: &mut Script) {
        out.write(
            Self::MAIN,
            json!({"sessionId": SESSION, "startTime": out.now()}),
        );
    }

    fn prompt(&mut self, out: &mut Script) {
        self.add(out, "user", json!({"content": out.text("Prompt")}));
    }

    fn reply(&mut self, out: &mut Script) {
        let reply = json!({"content": out.text("Reply"), "model": "pro", "tokens": {"input": 7}});
        self.add(out, "gemini", reply);
    }

    fn call(&mut self, out: &mut Script, call: &str) {
        let calls = json!([{"id": call, "name": "tool", "status": "scheduled"}]);
        self.add(out, "gemini", json!({"model": "pro", "toolCalls": calls}));
    }

    fn result(&mut self, out: &mut Script, call: &str, edited: Option<&str>) {
        let edit = json!({"resultDisplay": {"filePath": edited, "fileDiff": "@@\n+a"}});
        self.finish_call(out, call, edit);
    }

    fn spawn(&mut self, out: &mut Script, call: &str, agent: &str) {
        self.call(out, call);
        self.finish_call(out, call, json!({"agentId": agent}));
    }

    fn subagent_speaks(&mut self, out: &mut Script, agent: &str) {
        for kind in ["user", "gemini"] {
            let message = json!({"id": out.id(), "type": kind, "content": "Words"});
            out.write(&format!("tmp/p/chats/s/{agent}.jsonl"), message);
        }
    }

    fn rewind(&mut self, out: &mut Script, prompts: usize) {
        let typed = (0..self.messages.len()).filter(|at| self.messages[*at]["type"] == "user");
        if let Some(at) = typed.rev().nth(prompts - 1) {
            out.write(Self::MAIN, json!({"$rewindTo": self.messages[at]["id"]}));
            self.messages.truncate(at);
        }
    }

    fn compact(&mut self, out: &mut Script) {
        let old = std::mem::take(&mut self.messages);
        let summary = json!({"content": "<state_snapshot>So far</state_snapshot>"});
        self.add(out, "user", summary);
        for kept in &old[old.len().saturating_sub(2)..] {
            self.add(
                out,
                kept["type"].as_str().unwrap(),
                json!({"content": kept["content"]}),
            );
        }
        let ids: Vec<_> = old.iter().map(|it| &it["id"]).collect();
        out.write(Self::MAIN, json!({"$patch": {"removeIds": ids}}));
    }

    fn rename(&mut self, out: &mut Script) {
        out.write(Self::MAIN, json!({"$set": {"summary": out.text("Title")}}));
    }
}
