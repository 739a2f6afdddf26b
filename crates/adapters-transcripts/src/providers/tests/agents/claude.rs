//! What Claude Code writes.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Agent, SESSION, Script};
use crate::format::Format;
use crate::providers::claude;
use crate::testing::with;

#[derive(Default)]
pub(crate) struct Claude {
    leaf: Option<String>,
    /// The parent of each current prompt.
    before_prompts: Vec<Option<String>>,
}

impl Claude {
    fn record(&mut self, out: &mut Script, kind: &str, more: Value) {
        let uuid = out.id();
        let branch = out.text("branch");
        let record = json!({
            "type": kind, "uuid": uuid, "parentUuid": self.leaf.replace(out.id()),
            "sessionId": SESSION, "cwd": format!("/{uuid}"), "gitBranch": branch,
        });
        out.write(Self::MAIN, with(record, more));
    }

    fn assistant(&mut self, out: &mut Script, block: &Value) {
        let usage = json!({"input_tokens": 7, "output_tokens": 3});
        let message = json!({"id": out.id(), "content": [block], "usage": usage});
        self.record(out, "assistant", json!({"message": message}));
    }

    fn tool_result(&mut self, out: &mut Script, call: &str, details: &Value) {
        let content = json!([{"type": "tool_result", "tool_use_id": call, "content": "Out"}]);
        let more = json!({"message": {"content": content}, "toolUseResult": details});
        self.record(out, "user", more);
    }
}

impl Agent for Claude {
    const MAIN: &str = "projects/p/s.jsonl";

    fn format(root: PathBuf) -> impl Format {
        claude::Claude::at(root)
    }

    fn prompt(&mut self, out: &mut Script) {
        self.before_prompts.push(self.leaf.clone());
        let message = json!({"message": {"content": out.text("Prompt")}});
        self.record(out, "user", message);
        self.record(out, "progress", json!({}));
    }

    fn reply(&mut self, out: &mut Script) {
        self.assistant(out, &json!({"type": "text", "text": out.text("Reply")}));
    }

    fn call(&mut self, out: &mut Script, call: &str) {
        self.assistant(
            out,
            &json!({"type": "tool_use", "id": call, "name": "Edit"}),
        );
    }

    fn result(&mut self, out: &mut Script, call: &str, edited: Option<&str>) {
        let details = json!({"filePath": edited, "structuredPatch": [{"lines": ["+a", "-b"]}]});
        self.tool_result(out, call, &details);
    }

    fn spawn(&mut self, out: &mut Script, call: &str, agent: &str) {
        self.assistant(
            out,
            &json!({"type": "tool_use", "id": call, "name": "Agent"}),
        );
        self.tool_result(out, call, &json!({"agentId": agent}));
    }

    fn subagent_speaks(&mut self, out: &mut Script, agent: &str) {
        for kind in ["user", "assistant"] {
            let record = json!({"type": kind, "uuid": out.id(), "message": {"content": "Words"}});
            out.write(
                &format!("projects/p/s/subagents/agent-{agent}.jsonl"),
                record,
            );
        }
    }

    /// A rewind writes no record. It only changes the parent of the next prompt.
    fn rewind(&mut self, out: &mut Script, prompts: usize) {
        if let Some(kept) = self.before_prompts.len().checked_sub(prompts) {
            self.leaf = self.before_prompts.drain(kept..).next().flatten();
            self.prompt(out);
        }
    }

    fn compact(&mut self, out: &mut Script) {
        self.leaf = None;
        self.record(out, "system", json!({"subtype": "compact_boundary"}));
        let summary = json!({"isCompactSummary": true, "message": {"content": "So far"}});
        self.record(out, "user", summary);
    }

    fn rename(&mut self, out: &mut Script) {
        let title = out.text("Title");
        let record = match out.lines.len() % 3 {
            0 => json!({"type": "custom-title", "customTitle": title}),
            1 => json!({"type": "ai-title", "aiTitle": title}),
            _ => json!({"type": "summary", "summary": title, "leafUuid": "r0"}),
        };
        out.write(Self::MAIN, record);
    }

    fn restart(&mut self, out: &mut Script) {
        for content in [
            "<command-name>/model</command-name>",
            "<local-command-stdout>Set",
        ] {
            self.record(out, "user", json!({"message": {"content": content}}));
        }
    }
}
