//! What Pi writes.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Agent, Chain, Script};
use crate::dialect::InFolder;
use crate::format::Format;
use crate::providers::pi;
use crate::testing::with;

#[derive(Default)]
pub(crate) struct Pi(Chain);

impl Pi {
    fn entry(&mut self, out: &mut Script, entry: Value) {
        let links =
            json!({"type": "message", "id": out.id(), "parentId": self.0.last.replace(out.id())});
        out.write(Self::MAIN, with(links, entry));
    }
}

impl Agent for Pi {
    const MAIN: &str = "p/1_s.jsonl";

    fn format(root: PathBuf) -> impl Format {
        InFolder::<pi::Pi>::at(root)
    }

    fn prompt(&mut self, out: &mut Script) {
        self.0.before_prompts.push(self.0.last.clone());
        self.entry(
            out,
            json!({"message": {"role": "user", "content": out.text("Prompt")}}),
        );
    }

    fn reply(&mut self, out: &mut Script) {
        self.entry(out, json!({"message": {"role": "assistant", "content": out.text("Reply"), "usage": {"input": 7}}}));
    }

    fn call(&mut self, out: &mut Script, call: &str) {
        let block = json!({"type": "toolCall", "id": call, "name": "read"});
        self.entry(
            out,
            json!({"message": {"role": "assistant", "content": [block], "usage": {"input": 3}}}),
        );
    }

    fn result(&mut self, out: &mut Script, call: &str, _: Option<&str>) {
        self.entry(
            out,
            json!({"message": {"role": "toolResult", "toolCallId": call, "content": "Out"}}),
        );
    }

    fn rewind(&mut self, out: &mut Script, prompts: usize) {
        self.0.rewind(prompts);
        self.entry(out, json!({"type": "label"}));
    }

    fn compact(&mut self, out: &mut Script) {
        self.entry(out, json!({"type": "compaction", "summary": "So far"}));
    }

    fn rename(&mut self, out: &mut Script) {
        self.entry(
            out,
            json!({"type": "session_info", "name": out.text("Name")}),
        );
    }
}
