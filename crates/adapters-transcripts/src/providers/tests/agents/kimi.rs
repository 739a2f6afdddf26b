//! What Kimi Code writes.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Agent, Script};
use crate::format::Format;
use crate::providers::kimi;
use crate::testing::with;

#[derive(Default)]
pub(crate) struct Kimi;

fn write(out: &mut Script, agent: &str, record: Value) {
    let record = with(json!({"time": out.now(), "promptId": out.id()}), record);
    out.write(&format!("sessions/p/s/agents/{agent}/wire.jsonl"), record);
}

fn event(out: &mut Script, agent: &str, event: &Value) {
    write(
        out,
        agent,
        json!({"type": "context.append_loop_event", "event": event}),
    );
}

fn prompt(out: &mut Script, agent: &str) {
    write(
        out,
        agent,
        json!({"type": "turn.prompt", "input": out.text("Prompt")}),
    );
}

fn reply(out: &mut Script, agent: &str) {
    write(
        out,
        agent,
        json!({"type": "llm.request", "model": out.text("model")}),
    );
    write(
        out,
        agent,
        json!({"type": "usage.record", "usage": {"inputOther": 7}}),
    );
    event(
        out,
        agent,
        &json!({"type": "content.part", "part": {"text": out.text("Reply")}}),
    );
    write(
        out,
        agent,
        json!({"type": "turn.ended", "reason": "completed"}),
    );
}

impl Agent for Kimi {
    const MAIN: &str = "sessions/p/s/agents/main/wire.jsonl";

    fn format(root: PathBuf) -> impl Format {
        kimi::Kimi::at(root)
    }

    fn prompt(&mut self, out: &mut Script) {
        prompt(out, "main");
    }

    fn reply(&mut self, out: &mut Script) {
        reply(out, "main");
    }

    fn call(&mut self, out: &mut Script, call: &str) {
        event(
            out,
            "main",
            &json!({"type": "tool.call", "toolCallId": call, "name": "Read"}),
        );
    }

    fn result(&mut self, out: &mut Script, call: &str, _: Option<&str>) {
        event(
            out,
            "main",
            &json!({"type": "tool.result", "toolCallId": call, "result": {"output": "Out"}}),
        );
    }

    fn spawn(&mut self, out: &mut Script, call: &str, agent: &str) {
        self.call(out, call);
        write(
            out,
            "main",
            json!({"type": "subagent.spawned", "subagentId": agent, "parentToolCallId": call}),
        );
        self.result(out, call, None);
    }

    fn subagent_speaks(&mut self, out: &mut Script, agent: &str) {
        prompt(out, agent);
        reply(out, agent);
    }

    fn rewind(&mut self, out: &mut Script, prompts: usize) {
        write(
            out,
            "main",
            json!({"type": "context.undo", "count": prompts}),
        );
    }

    fn compact(&mut self, out: &mut Script) {
        write(
            out,
            "main",
            json!({"type": "context.apply_compaction", "summary": "So far"}),
        );
    }
}
