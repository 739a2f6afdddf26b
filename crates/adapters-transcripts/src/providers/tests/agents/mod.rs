//! What each agent writes for the same steps of a session.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod kimi;
mod pi;
mod qwen;

use std::collections::BTreeMap;
use std::path::PathBuf;

use chatalog_domain::Timestamp;
use serde_json::{Value, json};

use crate::format::Format;
use crate::testing::with;
pub(super) use claude::Claude;
pub(super) use codex::Codex;
pub(super) use copilot::Copilot;
pub(super) use gemini::Gemini;
pub(super) use kimi::Kimi;
pub(super) use pi::Pi;
pub(super) use qwen::Qwen;

pub(super) const SESSION: &str = "s";

/// One step of a session. A variant's number counts back from the latest item of its kind.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    /// A prompt and its reply.
    Exchange,
    /// A prompt that gets no reply.
    Prompt,
    /// A turn that changes a file.
    Edit,
    /// A turn that changes four files, one after another.
    Work,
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
    fn spawn(&mut self, _: &mut Script, _call: &str, _agent: &str) {}
    fn subagent_speaks(&mut self, _: &mut Script, _agent: &str) {}
    fn rewind(&mut self, _: &mut Script, _prompts: usize) {}
    fn compact(&mut self, _: &mut Script) {}
    fn rename(&mut self, _: &mut Script) {}
    fn restart(&mut self, _: &mut Script) {}
}

/// The ids of records that each name the one before.
#[derive(Default)]
struct Chain {
    last: Option<String>,
    before_prompts: Vec<Option<String>>,
}

impl Chain {
    fn rewind(&mut self, prompts: usize) {
        let kept = self.before_prompts.len().saturating_sub(prompts);
        if let Some(last) = self.before_prompts.split_off(kept).first() {
            self.last.clone_from(last);
        }
    }
}

impl Script {
    pub(super) fn of<A: Agent>(steps: &[Step]) -> Self {
        let mut script = Self::default();
        let mut agent = A::default();
        let mut open_calls = Vec::new();
        let mut subagents = Vec::new();
        let out = &mut script;
        agent.begin(out);
        for (n, step) in [Step::Exchange].iter().chain(steps).enumerate() {
            let (call, subagent) = (format!("call{n}"), format!("agent{n}"));
            match *step {
                Step::Prompt => agent.prompt(out),
                Step::Exchange | Step::Edit | Step::Work | Step::Call | Step::Spawn => {
                    agent.prompt(out);
                    match step {
                        Step::Edit => {
                            agent.call(out, &call);
                            agent.result(out, &call, Some(&format!("file{}", n % 3)));
                        }
                        Step::Work => {
                            for (file, call) in
                                (0..4).map(|it| (format!("file{it}"), format!("{call}-{it}")))
                            {
                                agent.call(out, &call);
                                agent.result(out, &call, Some(&file));
                            }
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
