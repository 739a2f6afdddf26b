//! What Copilot CLI writes.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Agent, Script};
use crate::format::Format;
use crate::providers::copilot;

#[derive(Default)]
pub(crate) struct Copilot {
    messages: u64,
    edited: Vec<String>,
}

impl Copilot {
    fn event(out: &mut Script, agent: Option<&str>, kind: &str, data: &Value) {
        let event = json!({"type": kind, "id": out.id(), "agentId": agent, "data": data});
        out.write(Self::MAIN, event);
    }
}

impl Agent for Copilot {
    const MAIN: &str = "session-state/s/events.jsonl";

    fn format(root: PathBuf) -> impl Format {
        copilot::Copilot::at(root)
    }

    fn begin(&mut self, out: &mut Script) {
        Self::event(
            out,
            None,
            "session.start",
            &json!({"context": {"cwd": "/srv"}}),
        );
        let name = (
            "session-state/s/workspace.yaml".into(),
            "name: Prompt 2\n".into(),
        );
        out.lines.push(name);
    }

    fn prompt(&mut self, out: &mut Script) {
        Self::event(
            out,
            None,
            "user.message",
            &json!({"content": out.text("Prompt")}),
        );
        Self::event(out, None, "assistant.turn_start", &json!({}));
    }

    fn reply(&mut self, out: &mut Script) {
        self.messages += 1;
        let message = json!({"content": out.text("Reply"), "outputTokens": 3});
        Self::event(out, None, "assistant.message", &message);
        Self::event(out, None, "assistant.turn_end", &json!({}));
    }

    fn call(&mut self, out: &mut Script, call: &str) {
        let start = json!({"toolCallId": call, "toolName": "edit"});
        Self::event(out, None, "tool.execution_start", &start);
    }

    fn result(&mut self, out: &mut Script, call: &str, edited: Option<&str>) {
        self.edited.extend(edited.map(str::to_owned));
        let end = json!({"toolCallId": call, "result": {"content": "Out"}});
        Self::event(out, None, "tool.execution_complete", &end);
    }

    fn spawn(&mut self, out: &mut Script, call: &str, agent: &str) {
        self.call(out, call);
        let start = json!({"toolCallId": call, "agentName": "scout"});
        Self::event(out, Some(agent), "subagent.started", &start);
        self.result(out, call, None);
    }

    fn subagent_speaks(&mut self, out: &mut Script, agent: &str) {
        for kind in ["user.message", "assistant.message"] {
            Self::event(out, Some(agent), kind, &json!({"content": "Words"}));
        }
    }

    fn compact(&mut self, out: &mut Script) {
        let summary = json!({"summaryContent": "So far"});
        Self::event(out, None, "session.compaction_complete", &summary);
    }

    fn restart(&mut self, out: &mut Script) {
        let usage = json!({"inputTokens": 7 * self.messages, "outputTokens": 3 * self.messages});
        let totals = json!({
            "modelMetrics": {"model": {"requests": {"count": self.messages}, "usage": usage}},
            "codeChanges": {"filesModified": self.edited, "linesAdded": self.edited.len()},
        });
        Self::event(out, None, "session.shutdown", &totals);
        let context = json!({"context": {"branch": out.text("branch")}});
        Self::event(out, None, "session.resume", &context);
    }
}
