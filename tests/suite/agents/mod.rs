//! Turns on a scripted agent's process, through the real program.

mod capabilities;
mod commands;
mod continuing;
mod failures;
mod handing_off;
mod library;
mod permissions;
mod queueing;
mod stop_reasons;
mod traces;

use std::fs;
use std::ops::Deref;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::sandbox::{Sandbox, eventually, items, parts, reply};

const AGENT: &str = env!("CARGO_BIN_EXE_scripted-agent");

/// A sandbox in which the scripted agent stands for Claude Code.
pub(crate) struct Stage(Sandbox);

impl Deref for Stage {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Stage {
    pub(crate) fn new() -> Self {
        let stage = Self(Sandbox::new());
        stage.write("shop/cart.js", "");
        stage.configure("claude", "");
        stage
    }

    /// A stage and a session whose turn has begun to reply, and never ends.
    fn with_running_turn() -> (Self, String) {
        let stage = Self::new();
        let session = stage.create(&["--prompt", "HOLD never"]);
        stage.await_reply(&session, "So far.");
        (stage, session)
    }

    pub(crate) fn configure(&self, provider: &str, more: &str) {
        fs::create_dir_all(self.data()).unwrap();
        let config = format!(
            "default_provider = '{provider}'\n[agents.{provider}]\ncommand = '{AGENT}'\n{more}"
        );
        fs::write(self.data().join("config.toml"), config).unwrap();
    }

    pub(crate) fn shop(&self) -> String {
        self.home().join("shop").to_str().unwrap().to_owned()
    }

    pub(crate) fn create(&self, more: &[&str]) -> String {
        let created = self.json(&[&["create", "--workspace", &self.shop()], more].concat());
        created["session"].as_str().unwrap().to_owned()
    }

    /// The chat that a link or URI opens.
    fn chat(&self, link: &str) -> Value {
        self.json(&["show", link])["chats"][0].take()
    }

    /// Each finished turn as `prompt | state | reply`.
    pub(crate) fn turns(&self, link: &str) -> Vec<String> {
        let outline = |turn: &Value| {
            let (prompt, state) = (&turn["message"]["text"], &turn["state"]);
            format!(
                "{} | {} | {}",
                prompt.as_str().unwrap(),
                state.as_str().unwrap(),
                reply(turn)
            )
        };
        items(&self.chat(link)["turns"])
            .iter()
            .map(outline)
            .collect()
    }

    fn await_reply(&self, link: &str, start: &str) {
        eventually(|| reply(&self.chat(link)["activeTurn"]).starts_with(start));
    }

    /// Waits until no process is left, of ours or of an agent's.
    pub(crate) fn await_rest(&self) {
        eventually(|| self.workers().is_empty() && !self.agents().into_iter().any(is_alive));
    }

    /// The parameters of each message with this method that the agent got.
    pub(crate) fn heard(&self, method: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.home().join("heard.jsonl")).unwrap_or_default();
        let messages = log
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        messages
            .filter(|it| it["method"] == method)
            .map(|mut it| it["params"].take())
            .collect()
    }

    pub(crate) fn prompts(&self) -> Vec<String> {
        let text = |params: Value| params["prompt"][0]["text"].as_str().unwrap().to_owned();
        self.heard("session/prompt").into_iter().map(text).collect()
    }

    /// Every process that an agent has had.
    fn agents(&self) -> Vec<u32> {
        let pids = fs::read_to_string(self.home().join("pids")).unwrap_or_default();
        pids.lines().map(|pid| pid.parse().unwrap()).collect()
    }

    /// The detached workers of this sandbox.
    fn workers(&self) -> Vec<u32> {
        let command = format!("--data-dir\0{}\0run-queue", self.data().display());
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.filter(|pid| process_file(*pid, "cmdline").contains(&command))
            .collect()
    }

    /// Kills the worker that runs a chat, and first the one that stands by to take over.
    fn kill_both_workers(&self) {
        // The second may still be starting.
        let mut workers = Vec::new();
        eventually(|| {
            workers = self.workers();
            workers.len() == 2
        });
        let holder = self.holder();
        workers.sort_by_key(|pid| *pid == holder);
        for pid in workers {
            signal(pid, Signal::KILL);
        }
    }

    /// The process that started the latest agent.
    fn holder(&self) -> u32 {
        let status = process_file(*self.agents().last().unwrap(), "status");
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"));
        parent.unwrap().trim().parse().unwrap()
    }

    fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).spawn().unwrap()
    }
}

/// A file of a process in `/proc`, which is empty once the process is gone.
fn process_file(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

/// A zombie has no command line.
fn is_alive(pid: u32) -> bool {
    process_file(pid, "cmdline").starts_with(AGENT)
}

fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal).unwrap();
}
