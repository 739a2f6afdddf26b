//! What each agent writes for the same steps of a session.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chatalog_domain::Timestamp;
use serde_json::{Value, json};

use crate::source::Format;
use crate::testing::with;
use crate::{claude, codex, copilot, gemini};

pub(super) const SESSION: &str = "s";

/// A number counts back from the latest of its kind.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    /// A prompt and its reply.
    Exchange,
    /// A prompt that gets no reply.
    Prompt,
    /// A turn that changes a file.
    Edit,
    /// A turn with a call whose result comes late or never.
    Call,
    Result(usize),
    /// A turn that starts a subagent.
    Spawn,
    SubagentSpeaks(usize),
    Rewind(usize),
    Compact,
    Rename,
    Restart,
    /// A line of the main file is written again.
    Repeat(usize),
    Garbage,
}

/// The lines of a session's files, in the order in which they were written.
#[derive(Default)]
pub(super) struct Script {
    lines: Vec<(String, String)>,
    pub(super) ends_of_steps: Vec<usize>,
}

/// Each method writes the records of one event. `call` and `agent` are ids.
pub(super) trait Agent: Default {
    const MAIN: &str;

    fn format(root: PathBuf) -> impl Format;
    fn begin(&mut self, _: &mut Script) {}
    fn prompt(&mut self, out: &mut Script);
    fn reply(&mut self, out: &mut Script);
    fn call(&mut self, out: &mut Script, call: &str);
    fn result(&mut self, out: &mut Script, call: &str, edited: Option<&str>);
    fn spawn(&mut self, out: &mut Script, call: &str, agent: &str);
    fn subagent_speaks(&mut self, out: &mut Script, agent: &str);
    fn rewind(&mut self, _: &mut Script, _prompts: usize) {}
    fn compact(&mut self, _: &mut Script) {}
    fn rename(&mut self, _: &mut Script) {}
    fn restart(&mut self, _: &mut Script) {}
}

impl Script {
    pub(super) fn of<A: Agent>(steps: &[Step]) -> Self {
        let (mut script, mut agent) = (Self::default(), A::default());
        let (mut open_calls, mut subagents) = (Vec::new(), Vec::new());
        let out = &mut script;
        agent.begin(out);
        for (n, step) in [Step::Exchange].iter().chain(steps).enumerate() {
            let (call, subagent) = (format!("call{n}"), format!("agent{n}"));
            match *step {
                Step::Prompt => agent.prompt(out),
                Step::Exchange | Step::Edit | Step::Call | Step::Spawn => {
                    agent.prompt(out);
                    match step {
                        Step::Edit => {
                            agent.call(out, &call);
                            agent.result(out, &call, Some(&format!("file{}", n % 3)));
                        }
                        Step::Call => {
                            agent.call(out, &call);
                            open_calls.insert(0, call);
                        }
                        Step::Spawn => {
                            agent.spawn(out, &call, &subagent);
                            agent.subagent_speaks(out, &subagent);
                            subagents.insert(0, subagent);
                        }
                        _ => {}
                    }
                    agent.reply(out);
                }
                Step::Result(back) if back < open_calls.len() => {
                    agent.result(out, &open_calls.remove(back), None);
                }
                Step::SubagentSpeaks(back) if back < subagents.len() => {
                    agent.subagent_speaks(out, &subagents[back]);
                }
                Step::Result(_) | Step::SubagentSpeaks(_) => {}
                Step::Rewind(back) => agent.rewind(out, back + 1),
                Step::Compact => agent.compact(out),
                Step::Rename => agent.rename(out),
                Step::Restart => agent.restart(out),
                Step::Repeat(back) => {
                    let mut main = out.lines.iter().rev().filter(|it| it.0 == A::MAIN);
                    out.lines.extend(main.nth(back).cloned());
                }
                Step::Garbage => out.lines.push((A::MAIN.into(), "killed\n".into())),
            }
            out.ends_of_steps.push(out.len());
        }
        script.ends_of_steps.remove(0);
        script
    }

    pub(super) fn len(&self) -> usize {
        self.lines.iter().map(|(_, line)| line.len()).sum()
    }

    pub(super) fn files_after(&self, mut bytes: usize) -> BTreeMap<&str, Vec<u8>> {
        let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (file, line) in &self.lines {
            let written = &line.as_bytes()[..line.len().min(bytes)];
            bytes -= written.len();
            if !written.is_empty() {
                files.entry(file.as_str()).or_default().extend(written);
            }
        }
        files
    }

    /// An id that no other record has.
    fn id(&self) -> String {
        format!("r{}", self.lines.len())
    }

    fn text(&self, kind: &str) -> String {
        format!("{kind} {}", self.lines.len())
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_millis(1000 * i64::try_from(self.lines.len() + 1).unwrap())
    }

    fn write(&mut self, file: &str, record: Value) {
        let record = with(json!({"timestamp": self.now()}), record);
        self.lines.push((file.to_owned(), format!("{record}\n")));
    }
}

#[derive(Default)]
pub(super) struct Claude {
    leaf: Option<String>,
    /// The parent of each current prompt.
    before_prompts: Vec<Option<String>>,
}

impl Claude {
    fn record(&mut self, out: &mut Script, kind: &str, more: Value) {
        let (uuid, branch) = (out.id(), out.text("branch"));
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
        claude::Claude { root }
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

    /// It leaves no record but the parent of the next prompt.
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

#[derive(Default)]
pub(super) struct Codex {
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

#[derive(Default)]
pub(super) struct Copilot {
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
        copilot::Copilot { root }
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

#[derive(Default)]
pub(super) struct Gemini {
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
        gemini::Gemini { root }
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
