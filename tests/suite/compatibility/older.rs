//! A running older build.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{Process, Sandbox};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Build {
    /// Era A, as it began.
    Early,
    /// Era A, as it ended.
    Late,
    /// Era B.
    Catalog,
}

/// Dropping it kills the process, so no build ever gets to shut down.
pub(super) struct Older(Process, BufReader<ChildStdout>);

pub(super) fn profile(sandbox: &Sandbox) -> PathBuf {
    sandbox.home().join(".config/Code")
}

impl Older {
    pub(super) fn start(build: Build, sandbox: &Sandbox) -> Self {
        let mut older = Self::spawn(build, sandbox);
        older.ask(&["start"]);
        older
    }

    pub(super) fn spawn(build: Build, sandbox: &Sandbox) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_older-build"));
        command
            .arg(format!("{build:?}").to_lowercase())
            .args([profile(sandbox), sandbox.home()])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = Process::start(&mut command);
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self(child, answers)
    }

    pub(super) fn ask(&mut self, request: &[&str]) -> Value {
        writeln!(self.0.stdin.as_ref().unwrap(), "{}", json!(request)).unwrap();
        let mut answer = String::new();
        self.1.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).unwrap_or_else(|_| panic!("{request:?} failed"))
    }

    /// Kills the build once a request has passed so many points, of which each commit has one before
    /// and one after it. Returns whether it was acknowledged before that.
    pub(super) fn die_during(mut self, request: &[&str], points: usize) -> bool {
        self.ask(&["stall-after", &points.to_string()]);
        self.ask(request) != "stalled"
    }
}
