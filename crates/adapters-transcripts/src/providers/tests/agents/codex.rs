//! What Codex writes.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Agent, SESSION, Script};
use crate::format::Format;
use crate::providers::codex;
use crate::testing::with;

#[derive(Default)]
pub(crate) struct Codex {
    total_tokens: u64,
}

impl Codex {
    fn event(out: &mut Script, payload: &Value) {
        out.write(Self::MAIN, json!({"type": "event_msg", "payload": payload}));
    }

    fn item(out: &mut Script, payload: &Value) {
        out.write(
            Self::MAIN,
            json!({"type": "response_item", "payload": payload}),
        );
    }

    fn count_tokens(&self, out: &mut Script) {
        let total = json!({"input_tokens": self.total_tokens});
        let info = json!({"total_token_usage": total, "last_token_usage": {"input_tokens": 7}});
        Self::event(out, &json!({"type": "token_count", "info": info}));
    }
}

impl Agent for Codex {
    const MAIN: &str = "sessions/rollout-s.jsonl";

    fn format(root: PathBuf) -> impl Format {
        let databases = root.clone();
        codex::Codex { root, databases }
    }

    fn begin(&mut self, out: &mut Script) {
        let meta = json!({"id": SESSION, "cwd": "/srv", "git": {"branch": "main"}});
        out.write(Self::MAIN, json!({"type": "session_meta", "payload": meta}));
        self.restart(out);
    }

    fn prompt(&mut self, out: &mut Script) {
        let text = out.text("Prompt");
        Self::event(out, &json!({"type": "task_started", "turn_id": out.id()}));
        Self::item(
            out,
            &json!({"type": "message", "role": "user", "content": [{"text": text}]}),
        );
        Self::event(out, &json!({"type": "user_message", "message": text}));
        if self.total_tokens > 0 {
            self.count_tokens(out);
        }
    }

    fn reply(&mut self, out: &mut Script) {
        let text = out.text("Reply");
        Self::item(
            out,
            &json!({"type": "message", "role": "assistant", "content": text}),
        );
        Self::event(out, &json!({"type": "agent_message", "message": text}));
        self.total_tokens += 7;
        self.count_tokens(out);
        Self::event(
            out,
            &json!({"type": "task_complete", "last_agent_message": text}),
        );
    }

    fn call(&mut self, out: &mut Script, call: &str) {
        Self::item(
            out,
            &json!({"type": "function_call", "call_id": call, "name": "shell"}),
        );
    }

    fn result(&mut self, out: &mut Script, call: &str, edited: Option<&str>) {
        let changes = edited.map(|file| json!({file: {"type": "add", "content": "a\nb"}}));
        let end = json!({"type": "patch_apply_end", "stdout": "Out", "changes": changes});
        Self::event(out, &with(end, json!({"call_id": call})));
    }

    fn spawn(&mut self, out: &mut Script, call: &str, agent: &str) {
        self.call(out, call);
        let output = json!({"agent_id": agent}).to_string();
        Self::item(
            out,
            &json!({"type": "function_call_output", "call_id": call, "output": output}),
        );
        let meta = json!({"id": agent, "parent_thread_id": SESSION, "agent_nickname": "Scout"});
        let header = json!({"type": "session_meta", "payload": meta});
        out.write(&format!("sessions/rollout-{agent}.jsonl"), header);
    }

    fn subagent_speaks(&mut self, out: &mut Script, agent: &str) {
        for kind in ["user_message", "agent_message"] {
            let event = json!({"type": "event_msg", "payload": {"type": kind, "message": "Words"}});
            out.write(&format!("sessions/rollout-{agent}.jsonl"), event);
        }
    }

    fn rewind(&mut self, out: &mut Script, prompts: usize) {
        Self::event(
            out,
            &json!({"type": "thread_rolled_back", "num_turns": prompts}),
        );
    }

    fn compact(&mut self, out: &mut Script) {
        Self::event(out, &json!({"type": "task_started", "turn_id": out.id()}));
        out.write(
            Self::MAIN,
            json!({"type": "compacted", "payload": {"message": "So far"}}),
        );
        Self::event(out, &json!({"type": "task_complete"}));
    }

    fn rename(&mut self, out: &mut Script) {
        Self::event(
            out,
            &json!({"type": "thread_name_updated", "thread_name": out.text("Title")}),
        );
    }

    fn restart(&mut self, out: &mut Script) {
        let context = json!({"model": out.text("Model")});
        out.write(
            Self::MAIN,
            json!({"type": "turn_context", "payload": context}),
        );
    }
}
