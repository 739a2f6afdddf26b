//! Runs the real program with a scratch home and an empty environment.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct Sandbox(TempDir);

pub(crate) fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

pub(crate) fn fixture(name: &str) -> String {
    fs::read_to_string(fixtures().join(name)).unwrap()
}

/// The path from `root` of every file below it. No file is opened, so a store may be using them.
pub(crate) fn names(root: &Path) -> BTreeSet<PathBuf> {
    let (mut found, mut folders) = (BTreeSet::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else {
                found.insert(path.strip_prefix(root).unwrap().to_owned());
            }
        }
    }
    found
}

/// The content of every file below `root`, by its path from there.
///
/// A store closes its connections in the background, so no store of this process may be using them.
pub(crate) fn files(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |name: PathBuf| (name.clone(), fs::read(root.join(name)).unwrap());
    names(root).into_iter().map(read).collect()
}

/// A Claude Code transcript with a reply to each prompt.
pub(crate) fn transcript(prompts: &[&str]) -> String {
    let turn = |(n, prompt): (usize, &&str)| {
        let record = |kind: &str, text: &str| {
            json!({
                "type": kind, "uuid": format!("{kind}-{n}"), "cwd": "/srv/shop",
                "timestamp": format!("2026-01-01T10:{n:02}:00Z"), "message": {"content": text},
            })
        };
        format!(
            "{}\n{}\n",
            record("user", prompt),
            record("assistant", "Done.")
        )
    };
    prompts.iter().enumerate().map(turn).collect()
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A turn's response parts of one kind.
pub(crate) fn parts<'a>(turn: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    let parts = items(&turn["responseParts"]).iter();
    parts.filter(move |part| part["kind"] == kind)
}

/// The text of a turn's reply.
pub(crate) fn reply(turn: &Value) -> String {
    let texts = parts(turn, "markdown").map(|part| part["content"].as_str().unwrap());
    texts.collect()
}

/// Runs statements on a database, as another program would.
pub(crate) fn run_sql(database: &Path, sql: &str) {
    let connection = rusqlite::Connection::open(database).unwrap();
    connection.execute_batch(sql).unwrap();
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A sandbox that has imported one session.
    pub(crate) fn with_imported(id: &str, prompts: &[&str]) -> Self {
        let sandbox = Self::new();
        sandbox.write_session(id, prompts);
        sandbox.import();
        sandbox
    }

    pub(crate) fn with_recordings() -> Self {
        Self::with_home("home")
    }

    /// With a copy of one of the fixtures' homes.
    pub(crate) fn with_home(name: &str) -> Self {
        let sandbox = Self::new();
        sandbox.copy_home(name);
        sandbox
    }

    /// Adds the files of one of the fixtures' homes.
    pub(crate) fn copy_home(&self, name: &str) {
        for (path, content) in files(&fixtures().join(name)) {
            self.write(path, content);
        }
    }

    pub(crate) fn root(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.0.path().join("data")
    }

    pub(crate) fn catalog(&self) -> PathBuf {
        self.data().join("agent-host.db")
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub(crate) fn write_session(&self, id: &str, prompts: &[&str]) -> PathBuf {
        self.write(
            format!(".claude/projects/shop/{id}.jsonl"),
            transcript(prompts),
        )
    }

    /// Gives a session of Claude Code the subagent `x`, whose task is `Task`.
    pub(crate) fn write_subagent(&self, session: &str) -> PathBuf {
        let path = format!(".claude/projects/shop/{session}/subagents/agent-x.jsonl");
        self.write(path, transcript(&["Task"]))
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        self.launch(&[], args)
    }

    /// A command that `launcher`, a program with its arguments, starts.
    pub(crate) fn launch(&self, launcher: &[&str], args: &[&str]) -> Command {
        let words = [launcher, &[env!("CARGO_BIN_EXE_chatalog-under-test")], args].concat();
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .env_clear()
            .env("HOME", self.home())
            .env("USERPROFILE", self.home())
            .env("CHATALOG_DATA_DIR", self.data())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// The exit status and standard error of a command.
    pub(crate) fn failure(&self, args: &[&str]) -> (Option<i32>, String) {
        outcome(self.command(args))
    }

    /// Runs a command that must exit with 1 and name `cause` on standard error.
    #[track_caller]
    pub(crate) fn assert_fails(&self, args: &[&str], cause: &str) {
        let (status, said) = self.failure(args);
        assert!(status == Some(1) && said.contains(cause), "{said}");
    }

    /// Runs a command that must have `text` on standard error, whatever its exit status.
    #[track_caller]
    pub(crate) fn assert_says(&self, args: &[&str], text: &str) {
        let (_, said) = self.failure(args);
        assert!(said.contains(text), "{said}");
    }

    /// Runs a command that must succeed without a warning.
    pub(crate) fn ok(&self, args: &[&str]) {
        let (status, said) = self.failure(args);
        assert!(
            status == Some(0) && !said.contains("warning"),
            "{args:?}: {said}"
        );
    }

    /// Like [`ok`](Self::ok), for commands whose arguments are separated by spaces.
    pub(crate) fn all_ok(&self, lines: &[&str]) {
        for line in lines {
            self.ok(&line.split(' ').collect::<Vec<_>>());
        }
    }

    pub(crate) fn assert_healthy(&self) {
        let output = self.run(&["doctor"]);
        assert!(output.status.success(), "{output:?}");
    }

    /// The standard output of a command that must succeed.
    pub(crate) fn text(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn json(&self, args: &[&str]) -> Value {
        document(&self.run(&[&["--json"], args].concat()))
    }

    /// Imports, and returns the numbers added, updated and unchanged.
    pub(crate) fn import(&self) -> [u64; 3] {
        let report = self.json(&["import"]);
        assert_eq!(report["problems"], json!([]));
        ["added", "updated", "unchanged"].map(|count| report[count].as_u64().unwrap())
    }

    pub(crate) fn rows(&self) -> Vec<Value> {
        items(&self.json(&["list", "--all", "--include-archived"])["sessions"]).to_vec()
    }

    /// A session's row, as `show` gives it.
    pub(crate) fn shown_row(&self, session: &str) -> Value {
        self.json(&["show", session])["session"].take()
    }

    /// Every session with all its chats.
    pub(crate) fn everything(&self) -> Vec<Value> {
        let show = |row: &Value| self.json(&["show", row["session"].as_str().unwrap()]);
        self.rows().iter().map(show).collect()
    }

    /// The session and chat databases.
    pub(crate) fn databases(&self) -> Vec<PathBuf> {
        let folder = self.data().join("sessions");
        let all = names(&folder).into_iter().map(|path| folder.join(path));
        all.filter(|path| path.extension().is_some_and(|it| it == "db"))
            .collect()
    }
}

/// The exit status and standard error of a command.
pub(crate) fn outcome(mut command: Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    (output.status.code(), said)
}

pub(crate) fn document(output: &Output) -> Value {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// A process that is killed when this is dropped, so that a failing test leaves none behind.
pub(crate) struct Process(Child);

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }
}

impl Deref for Process {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.0
    }
}

impl DerefMut for Process {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Checks each case on its own thread. It is for cases that mostly wait for a timeout.
#[cfg(target_os = "linux")]
pub(crate) fn in_parallel<T: Send>(cases: impl IntoIterator<Item = T>, check: impl Fn(T) + Sync) {
    thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| check(case));
        }
    });
}

/// Waits for something that another process will bring about. Only a failing test waits long.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    for _ in 0..2000 {
        if holds() {
            return;
        }
        thread::sleep(std::time::Duration::from_millis(25));
    }
    panic!("it never happened");
}
