//! Work as Claude Code records it. Most results are written twice, and so are a subagent's messages.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::work::{Call, Step, Turn};
use crate::Result;
use crate::corpus::{Corpus, claude_path};

struct Transcript<'a> {
    corpus: &'a mut Corpus,
    /// The session's own file.
    path: PathBuf,
    /// The members that every record has.
    common: Value,
    records: Vec<Value>,
}

pub(super) fn write(corpus: &mut Corpus, home: &Path, cwd: &str, turns: &[Turn]) -> Result {
    let session = corpus.id();
    let mut transcript = Transcript {
        corpus,
        path: home.join(claude_path(cwd, &session)),
        common: json!({
            "isSidechain": false, "userType": "external", "cwd": cwd, "sessionId": session,
            "version": "2.1.34", "gitBranch": "feature/checkout", "slug": "quiet-folding-lantern",
        }),
        records: Vec::new(),
    };
    turns.iter().try_for_each(|turn| transcript.turn(turn))?;
    transcript
        .corpus
        .save(&transcript.path, &transcript.records)
}

impl Transcript<'_> {
    fn turn(&mut self, turn: &Turn) -> Result {
        self.record(
            "user",
            json!({"message": {"role": "user", "content": turn.prompt}}),
        );
        turn.steps.iter().try_for_each(|step| self.step(step))?;
        let response = self.corpus.id();
        self.assistant(
            &response,
            &json!({"type": "text", "text": turn.reply}),
            "end_turn",
        );
        Ok(())
    }

    fn step(&mut self, step: &Step) -> Result {
        let (response, id) = (
            self.corpus.id(),
            format!("toolu_{}", &self.corpus.id()[..23]),
        );
        let thinking = step.reasoning.iter().map(
            |(text, signature)| json!({"type": "thinking", "thinking": text, "signature": signature}),
        );
        let remark = step
            .remark
            .iter()
            .map(|text| json!({"type": "text", "text": text}));
        let (name, input) = match &step.call {
            Call::Read { path, .. } => ("Read", json!({"file_path": path})),
            Call::Edit { path, old, new, .. } => (
                "Edit",
                json!({"file_path": path, "old_string": old, "new_string": new}),
            ),
            Call::Shell { command, .. } => (
                "Bash",
                json!({"command": command, "description": self.corpus.text(5)}),
            ),
            Call::Screenshot(_) => ("Read", json!({"file_path": "/srv/screenshot.png"})),
            Call::Subagent(turn) => (
                "Task",
                json!({"description": self.corpus.text(4), "prompt": turn.prompt}),
            ),
        };
        let call = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        for block in thinking.chain(remark).chain([call]) {
            self.assistant(&response, &block, "tool_use");
        }
        let (content, details) = self.run(&id, &step.call)?;
        let content = json!([{"tool_use_id": id, "type": "tool_result", "content": content}]);
        self.record(
            "user",
            json!({"message": {"role": "user", "content": content}, "toolUseResult": details}),
        );
        Ok(())
    }

    /// Records a call's progress. Returns its result for the model, and the details for the terminal.
    fn run(&mut self, id: &str, call: &Call) -> Result<(Value, Value)> {
        Ok(match call {
            Call::Read { path, text } => {
                let mut numbered = String::new();
                for (line, number) in text.lines().zip(1..) {
                    writeln!(numbered, "{number:6}→{line}")?;
                }
                (
                    json!(numbered),
                    json!({"type": "text", "file": {"filePath": path, "content": text}}),
                )
            }
            Call::Edit {
                path,
                file,
                old,
                new,
            } => {
                let removed = old.lines().map(|it| format!("-{it}"));
                let lines: Vec<_> = removed
                    .chain(new.lines().map(|it| format!("+{it}")))
                    .collect();
                let details = json!({
                    "filePath": path, "oldString": old, "newString": new, "originalFile": file,
                    "structuredPatch": [{"oldStart": 1, "newStart": 1, "lines": lines}],
                });
                (
                    json!(format!("The file {path} has been updated successfully.")),
                    details,
                )
            }
            Call::Shell { output, .. } => {
                for seconds in 1..=2 {
                    self.progress(id, &json!({"type": "bash_progress", "output": "", "elapsedTimeSeconds": seconds}));
                }
                (
                    json!(output),
                    json!({"stdout": output, "stderr": "", "interrupted": false}),
                )
            }
            Call::Screenshot(data) => (
                json!([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}]),
                json!({"type": "image", "file": {"base64": data, "type": "image/png"}}),
            ),
            Call::Subagent(turn) => {
                let content = json!([{"type": "text", "text": turn.reply}]);
                let agent = self.subagent(id, turn)?;
                (
                    content.clone(),
                    json!({"status": "completed", "agentId": agent, "content": content}),
                )
            }
        })
    }

    /// Writes a subagent's file, and returns its id.
    fn subagent(&mut self, call: &str, turn: &Turn) -> Result<String> {
        let agent = self.corpus.id()[..8].to_owned();
        let mut common = self.common.clone();
        (common["isSidechain"], common["agentId"]) = (json!(true), json!(agent));
        let path = self
            .path
            .with_extension("")
            .join(format!("subagents/agent-{agent}.jsonl"));
        let mut own = Transcript {
            corpus: self.corpus,
            path,
            common,
            records: Vec::new(),
        };
        own.turn(turn)?;
        own.corpus.save(&own.path, &own.records)?;
        for message in own
            .records
            .into_iter()
            .filter(|it| it["type"] != "progress")
        {
            self.progress(call, &json!({"type": "agent_progress", "agentId": agent, "prompt": turn.prompt, "message": message}));
        }
        Ok(agent)
    }

    fn assistant(&mut self, response: &str, block: &Value, stop: &str) {
        let usage = json!({
            "input_tokens": 10, "output_tokens": 90, "service_tier": "standard",
            "cache_creation_input_tokens": 1200, "cache_read_input_tokens": 40 * self.records.len(),
            "cache_creation": {"ephemeral_5m_input_tokens": 1200, "ephemeral_1h_input_tokens": 0},
        });
        let message = json!({
            "model": "claude-opus-4-5-20251101", "id": format!("msg_{response}"), "type": "message", "role": "assistant",
            "content": [block], "stop_reason": stop, "stop_sequence": null, "usage": usage,
        });
        self.record(
            "assistant",
            json!({"message": message, "requestId": format!("req_{response}")}),
        );
    }

    fn progress(&mut self, call: &str, data: &Value) {
        self.record(
            "progress",
            json!({"data": data, "toolUseID": call, "parentToolUseID": call}),
        );
    }

    fn record(&mut self, kind: &str, mut record: Value) {
        for (name, value) in self.common.as_object().into_iter().flatten() {
            record[name] = value.clone();
        }
        record["type"] = json!(kind);
        record["parentUuid"] = json!(self.records.last().map(|it| &it["uuid"]));
        record["uuid"] = json!(self.corpus.id());
        record["timestamp"] = json!(self.corpus.tick());
        self.records.push(record);
    }
}
