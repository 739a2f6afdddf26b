//! A seeded history: half Claude Code and half Codex, with words drawn by Zipf's law.
//!
//! A turn is a 30-word prompt, a tool call with 400 words of output, and a 120-word reply.

use std::fs;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Result;

/// One prompt of every 101st session has it.
pub(crate) const RARE_WORD: &str = "zebrafinch";

pub(crate) struct Corpus {
    pub(crate) random: fastrand::Rng,
    /// Each word, with the sum of the weights up to it.
    words: Vec<(String, f64)>,
    millis: i64,
}

struct Turn {
    prompt: String,
    command: String,
    output: String,
    reply: String,
}

impl Corpus {
    pub(crate) fn new() -> Self {
        let (mut random, mut total) = (fastrand::Rng::with_seed(1), 0.0);
        let word = |rank| {
            total += 1.0 / f64::from(rank);
            (
                (0..random.usize(3..=9))
                    .map(|_| random.lowercase())
                    .collect(),
                total,
            )
        };
        let words = (1..=20_000).map(word).collect();
        Self {
            random,
            words,
            millis: 1_767_225_600_000,
        }
    }

    pub(crate) fn commonest_word(&self) -> &str {
        &self.words[0].0
    }

    pub(crate) fn text(&mut self, words: usize) -> String {
        self.words_among(self.words.len(), words).join(" ")
    }

    /// Draws `count` of the `commonest` words.
    pub(crate) fn words_among(&mut self, commonest: usize, count: usize) -> Vec<&str> {
        let total = self.words[commonest - 1].1;
        let word = |_| {
            let point = self.random.f64() * total;
            &*self.words[self.words.partition_point(|it| it.1 < point)].0
        };
        (0..count).map(word).collect()
    }

    pub(crate) fn write(&mut self, home: &Path, sessions: usize, length: usize) -> Result {
        for number in 0..sessions {
            let (id, cwd) = (self.id(), format!("/srv/project{}", number % 40));
            let mut turns: Vec<_> = (0..length).map(|_| self.turn()).collect();
            if number % 101 == 0 {
                turns[length / 2].prompt.extend([" ", RARE_WORD]);
            }
            let (path, records) = if number % 2 == 0 {
                (claude_path(&cwd, &id), self.claude(&id, &cwd, &turns))
            } else {
                (self.codex_path(&id), self.codex(&id, &cwd, &turns))
            };
            self.save(&home.join(path), &records)?;
        }
        Ok(())
    }

    pub(crate) fn codex_path(&mut self, session: &str) -> String {
        let time = self.tick();
        let (day, moment) = (time[..10].replace('-', "/"), time[..19].replace(':', "-"));
        format!(".codex/sessions/{day}/rollout-{moment}-{session}.jsonl")
    }

    /// Writes a transcript, which was last modified at the time of its last record.
    pub(crate) fn save(&self, path: &Path, records: &[Value]) -> Result {
        path.parent().map(fs::create_dir_all).transpose()?;
        let lines: String = records.iter().map(|it| it.to_string() + "\n").collect();
        fs::write(path, lines)?;
        let written = UNIX_EPOCH + Duration::from_millis(self.millis.try_into()?);
        let file = fs::File::options().write(true).open(path)?;
        Ok(file.set_modified(written)?)
    }

    fn turn(&mut self) -> Turn {
        let [prompt, command, output, reply] = [30, 5, 400, 120].map(|words| self.text(words));
        Turn {
            prompt,
            command,
            output,
            reply,
        }
    }

    pub(crate) fn id(&mut self) -> String {
        let hex = format!("{:032x}", self.random.u128(..));
        format!(
            "{}-{}-4{}-8{}-{}",
            &hex[..8],
            &hex[8..12],
            &hex[13..16],
            &hex[17..20],
            &hex[20..]
        )
    }

    pub(crate) fn tick(&mut self) -> String {
        self.millis += 3000;
        format!(
            "{:.3}",
            Timestamp::from_millisecond(self.millis).unwrap_or_default()
        )
    }

    fn claude(&mut self, session: &str, cwd: &str, turns: &[Turn]) -> Vec<Value> {
        let (mut records, mut parent) = (Vec::new(), None);
        for turn in turns {
            let call = format!("toolu_{}", &self.id()[..13]);
            let mut assistant = |block: Value, stop: &str| {
                json!({
                    "id": format!("msg_{}", &self.id()[..13]), "type": "message", "role": "assistant",
                    "model": "claude-sonnet-4-5", "content": [block], "stop_reason": stop,
                    "usage": {"input_tokens": 100, "output_tokens": 50},
                })
            };
            let messages = [
                json!({"role": "user", "content": turn.prompt}),
                assistant(
                    json!({"type": "tool_use", "id": call, "name": "Bash", "input": {"command": turn.command}}),
                    "tool_use",
                ),
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call, "content": turn.output}]}),
                assistant(json!({"type": "text", "text": turn.reply}), "end_turn"),
            ];
            for message in messages {
                let id = self.id();
                records.push(json!({
                    "parentUuid": parent.replace(id.clone()), "isSidechain": false, "userType": "external",
                    "cwd": cwd, "sessionId": session, "version": "2.1.114", "gitBranch": "main",
                    "type": message["role"], "message": message, "uuid": id, "timestamp": self.tick(),
                }));
            }
        }
        records
    }

    fn codex(&mut self, session: &str, cwd: &str, turns: &[Turn]) -> Vec<Value> {
        let mut payloads = vec![(
            "session_meta",
            json!({
                "id": session, "timestamp": self.tick(), "cwd": cwd, "originator": "codex-tui",
                "cli_version": "0.130.0", "source": "cli", "model_provider": "mock", "git": {"branch": "main"},
            }),
        )];
        for Turn {
            prompt,
            command,
            output,
            reply,
        } in turns
        {
            let (turn, call) = (self.id(), format!("call_{}", &self.id()[..13]));
            let (event, item, arguments) = (
                "event_msg",
                "response_item",
                json!({"cmd": command}).to_string(),
            );
            payloads.extend([
                (event, json!({"type": "task_started", "turn_id": turn})),
                (item, json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt}]})),
                (event, json!({"type": "user_message", "message": prompt, "images": []})),
                (item, json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": call})),
                (item, json!({"type": "function_call_output", "call_id": call, "output": output})),
                (event, json!({"type": "agent_message", "message": reply})),
                (item, json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]})),
                (event, json!({"type": "task_complete", "turn_id": turn, "last_agent_message": reply})),
            ]);
        }
        let record =
            |(kind, payload)| json!({"timestamp": self.tick(), "type": kind, "payload": payload});
        payloads.into_iter().map(record).collect()
    }
}

pub(crate) fn claude_path(cwd: &str, session: &str) -> String {
    format!(".claude/projects/{}/{session}.jsonl", cwd.replace('/', "-"))
}
