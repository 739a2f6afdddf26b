//! What Qwen Code writes.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Agent, Chain, Script};
use crate::dialect::InFolder;
use crate::format::Format;
use crate::providers::qwen;
use crate::testing::with;

#[derive(Default)]
pub(crate) struct Qwen(Chain);

impl Qwen {
    fn record(&mut self, out: &mut Script, record: Value) {
        let links = json!({"type": "system", "uuid": out.id(), "parentUuid": self.0.last.replace(out.id())});
        out.write(Self::MAIN, with(links, record));
    }
}

fn message(kind: &str, part: &Value) -> Value {
    json!({"type": kind, "message": {"parts": [part]}, "usageMetadata": {"promptTokenCount": 7}})
}

impl Agent for Qwen {
    const MAIN: &str = "p/chats/s.jsonl";

    fn format(root: PathBuf) -> impl Format {
        InFolder::<qwen::Qwen>::at(root)
    }

    fn prompt(&mut self, out: &mut Script) {
        self.0.before_prompts.push(self.0.last.clone());
        self.record(out, message("user", &json!({"text": out.text("Prompt")})));
    }

    fn reply(&mut self, out: &mut Script) {
        self.record(
            out,
            message("assistant", &json!({"text": out.text("Reply")})),
        );
    }

    fn call(&mut self, out: &mut Script, call: &str) {
        let arguments = json!({"file_path": out.text("file"), "content": "a"});
        self.record(
            out,
            message(
                "assistant",
                &json!({"functionCall": {"id": call, "name": "write_file", "args": arguments}}),
            ),
        );
    }

    fn result(&mut self, out: &mut Script, call: &str, _: Option<&str>) {
        self.record(
            out,
            message(
                "tool_result",
                &json!({"functionResponse": {"id": call, "response": {"output": "Out"}}}),
            ),
        );
    }

    fn spawn(&mut self, out: &mut Script, call: &str, agent: &str) {
        self.call(out, call);
        out.write(
            &format!("p/subagents/s/agent-{agent}.meta.json"),
            json!({"toolUseId": call}),
        );
        self.result(out, call, None);
    }

    fn subagent_speaks(&mut self, out: &mut Script, agent: &str) {
        for kind in ["user", "assistant"] {
            let record = with(
                message(kind, &json!({"text": "Words"})),
                json!({"uuid": out.id()}),
            );
            out.write(&format!("p/subagents/s/agent-{agent}.jsonl"), record);
        }
    }

    fn rewind(&mut self, out: &mut Script, prompts: usize) {
        self.0.rewind(prompts);
        self.record(out, json!({"subtype": "rewind"}));
    }

    fn compact(&mut self, out: &mut Script) {
        self.record(out, json!({"subtype": "chat_compression"}));
    }

    fn rename(&mut self, out: &mut Script) {
        self.record(
            out,
            json!({"subtype": "custom_title", "systemPayload": {"customTitle": out.text("Name")}}),
        );
    }
}
