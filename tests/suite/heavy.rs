//! What commands cost on a large session, counted in the bytes that they read and write.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use chatalog::Timestamp;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, document, items};

/// More than a command needs for a small session, and a fraction of each large one here.
const SMALL_COST: u64 = 2 << 20;

/// Writes one of Claude Code's transcripts.
struct Transcript {
    path: PathBuf,
    name: String,
    records: i64,
    /// The record that the next one follows.
    parent: Option<String>,
    random: fastrand::Rng,
}

impl Transcript {
    fn new(sandbox: &Sandbox, name: &str) -> Self {
        Self {
            path: sandbox.write(format!(".claude/projects/shop/{name}.jsonl"), ""),
            name: name.replace('/', "-"),
            records: 0,
            parent: None,
            random: fastrand::Rng::with_seed(1),
        }
    }

    fn append(&self, record: &Value) {
        let mut file = File::options().append(true).open(&self.path).unwrap();
        file.write_all(format!("{record}\n").as_bytes()).unwrap();
    }

    fn message(&mut self, kind: &str, content: &Value) -> &mut Self {
        self.records += 1;
        let (id, time) = (
            format!("{}-{}", self.name, self.records),
            1_767_225_600 + self.records,
        );
        let parent = self.parent.replace(id.clone());
        self.append(&json!({
            "type": kind, "uuid": id, "parentUuid": parent, "timestamp": Timestamp::from_millis(time * 1000),
            "message": {"id": id, "content": content, "usage": {"input_tokens": 3, "output_tokens": 2}},
        }));
        self
    }

    fn prompt(&mut self, text: &str) -> &mut Self {
        self.message("user", &json!(text))
    }

    fn reply(&mut self, text: &str) -> &mut Self {
        self.message("assistant", &json!([{"type": "text", "text": text}]))
    }

    /// A call whose output has `bytes` that hardly compress.
    fn call(&mut self, name: &str, input: &Value, bytes: usize) -> &mut Self {
        let id = format!("{}-call{}", self.name, self.records);
        let mut output = String::new();
        while output.len() < bytes {
            write!(output, "{:032x}", self.random.u128(..)).unwrap();
        }
        self.message(
            "assistant",
            &json!([{"type": "tool_use", "id": id, "name": name, "input": input}]),
        );
        self.message(
            "user",
            &json!([{"type": "tool_result", "tool_use_id": id, "content": output}]),
        )
    }

    fn command(&mut self, command: &str, bytes: usize) -> &mut Self {
        self.call("Bash", &json!({"command": command}), bytes)
    }
}

/// The bytes that a command reads and writes.
fn cost(sandbox: &Sandbox, args: &[&str]) -> u64 {
    let mut child = sandbox.command(args).stdout(Stdio::null()).spawn().unwrap();
    let pid = Pid::from_child(&child);
    // A process that has ended keeps its counts until it is reaped.
    waitid(
        WaitId::Pid(pid),
        WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
    )
    .unwrap();
    let counts = fs::read_to_string(format!("/proc/{}/io", child.id())).unwrap();
    assert!(child.wait().unwrap().success(), "{args:?}");
    let counts = counts.lines().filter_map(|it| it.split_once("char: "));
    counts.map(|(_, count)| count.parse::<u64>().unwrap()).sum()
}

#[track_caller]
fn assert_cheap(sandbox: &Sandbox, args: &[&str]) {
    let cost = cost(sandbox, args);
    assert!(cost < SMALL_COST, "{args:?} took {cost} bytes");
}

fn is_found(sandbox: &Sandbox, words: &str) -> bool {
    !items(&sandbox.json(&["search", words])["sessions"]).is_empty()
}

/// Compares the session `s` with a first import of the same files.
#[track_caller]
fn assert_as_if_fresh(sandbox: &Sandbox) {
    let fresh = tempfile::tempdir().unwrap();
    let run = |args: &[&str]| {
        sandbox.run(&[args, &["--data-dir", fresh.path().to_str().unwrap()]].concat())
    };
    assert!(run(&["import"]).status.success());
    let expected = document(&run(&["export", "claude:/s", "--json"]));
    assert!(sandbox.json(&["show", "claude:/s"])["chats"] == expected["chats"]);
}

#[test]
fn a_long_session_costs_what_has_changed() {
    let sandbox = Sandbox::new();
    let mut session = Transcript::new(&sandbox, "s");
    for turn in 0..48 {
        session
            .prompt(&format!("prompt{turn}"))
            .command("ls", 300_000)
            .reply("Done");
    }
    let before_last = session.parent.clone();
    session.prompt("withdrawn").reply("Done");
    assert_eq!(sandbox.import(), [1, 0, 0]);

    session.prompt("appended");
    assert_cheap(&sandbox, &["import"]);
    assert_cheap(&sandbox, &["show", "claude:/s", "--last", "1"]);
    sandbox.ok(&["rename", "claude:/s", "renamed"]);
    assert_cheap(&sandbox, &["search", "renamed"]);
    assert!(is_found(
        &sandbox,
        "prompt0 prompt30 withdrawn appended renamed"
    ));

    // A rewind has the whole file read again.
    session.parent = before_last;
    session.prompt("instead").reply("Done");
    assert_eq!(sandbox.import(), [0, 1, 0]);
    assert!(is_found(&sandbox, "prompt47 instead") && !is_found(&sandbox, "withdrawn"));
    assert_as_if_fresh(&sandbox);
}

#[test]
fn many_turns_or_many_chats_cost_an_import_little() {
    let sandbox = Sandbox::new();
    let mut session = Transcript::new(&sandbox, "s");
    for turn in 0..2500 {
        session.prompt(&format!("prompt{turn}")).command("ls", 1000);
    }
    for number in 0..500 {
        let task = format!("task{number}");
        session.call("Agent", &json!({"prompt": task}), 10);
        Transcript::new(&sandbox, &format!("s/subagents/agent-{number}"))
            .prompt(&task)
            .reply("Done");
    }
    session.prompt("Wait");
    sandbox.import();
    session.prompt("More");
    assert_cheap(&sandbox, &["import"]);
}

#[test]
fn a_growing_turn_costs_what_has_changed() {
    let sandbox = Sandbox::new();
    let mut session = Transcript::new(&sandbox, "s");
    session.prompt("Work");
    for call in 0..500 {
        session
            .reply("Next")
            .command(&format!("step{call}"), 10_000);
    }
    sandbox.import();
    for call in 500..504 {
        session
            .reply("Next")
            .command(&format!("step{call}"), 50_000);
        assert_cheap(&sandbox, &["import"]);
    }
    assert!(is_found(&sandbox, "step0 step250 step499 step503"));
    assert_as_if_fresh(&sandbox);
}

#[test]
fn an_unanswered_call_or_an_odd_record_costs_one_whole_read_at_most() {
    let sandbox = Sandbox::new();
    let mut session = Transcript::new(&sandbox, "s");
    let unanswered = json!([{"type": "tool_use", "id": "lost", "name": "Bash", "input": {}}]);
    session.prompt("Work").message("assistant", &unanswered);
    for call in 0..500 {
        session
            .reply("Next")
            .command(&format!("step{call}"), 10_000);
    }
    sandbox.import();
    session.reply("Next").command("cheap", 10);
    assert_cheap(&sandbox, &["import"]);

    session.append(&json!({"type": "system", "uuid": "odd", "parentUuid": "unknown"}));
    session
        .reply("Next")
        .command("after", 10)
        .reply("Next")
        .command("later", 10);
    sandbox.import();
    session.reply("Next").command("cheap again", 10);
    assert_cheap(&sandbox, &["import"]);

    session.prompt("Stop");
    sandbox.import();
    assert_as_if_fresh(&sandbox);
}

#[test]
fn a_subagent_that_was_imported_before_its_call_is_linked_to_it() {
    let sandbox = Sandbox::new();
    Transcript::new(&sandbox, "s/subagents/agent-early")
        .prompt("Check the basket")
        .reply("Fine");
    let mut session = Transcript::new(&sandbox, "s");
    session
        .prompt("First")
        .reply("Done")
        .prompt("Second")
        .reply("Done")
        .prompt("Delegate");
    sandbox.import();
    session.call("Agent", &json!({"prompt": "Check the basket"}), 10);
    sandbox.import();
    assert_as_if_fresh(&sandbox);
}

#[test]
fn subagents_and_forks_that_have_not_changed_cost_nothing() {
    let sandbox = Sandbox::new();
    let mut session = Transcript::new(&sandbox, "s");
    let start = |number| {
        let task = format!("task{number}");
        session
            .prompt("Delegate")
            .call("Agent", &json!({"prompt": task}), 5000);
        let mut subagent = Transcript::new(&sandbox, &format!("s/subagents/agent-{number}"));
        subagent.prompt(&task).command("ls", 100_000);
        subagent
    };
    let mut subagents: Vec<_> = (0..70).map(start).collect();
    session.prompt("Wait");
    sandbox.import();
    session.reply("Waiting");
    subagents[7].reply("belated");
    assert_cheap(&sandbox, &["import"]);
    assert!(is_found(&sandbox, "belated task59"));
    assert_as_if_fresh(&sandbox);

    sandbox.all_ok(&["chat fork claude:/s"; 20]);
    sandbox.import();
    for prompt in ["More", "Yet more"] {
        session.prompt(prompt);
        assert_cheap(&sandbox, &["import"]);
    }
}

#[test]
fn a_summary_costs_only_the_session_that_it_is_about() {
    let sandbox = Sandbox::new();
    let write = |number| {
        let mut session = Transcript::new(&sandbox, &format!("s{number}"));
        session
            .prompt("First")
            .command("ls", 280_000)
            .reply("Done")
            .prompt("Second");
        session
    };
    let sessions: Vec<_> = (0..12).map(write).collect();
    sandbox.import();
    for about in ["s3", "s0"] {
        let title = format!("About {about}");
        sessions[0].append(
            &json!({"type": "summary", "summary": title, "leafUuid": format!("{about}-2")}),
        );
        assert_cheap(&sandbox, &["import"]);
        assert_eq!(
            sandbox.json(&["show", &format!("claude:/{about}")])["session"]["title"],
            title
        );
    }
    assert_eq!(sandbox.import(), [0, 0, 12]);
}

#[test]
fn a_session_that_exceeds_a_memory_limit_is_reported_and_the_others_are_imported() {
    let sandbox = Sandbox::new();
    sandbox.write_session("small", &["Fix the basket"]);
    let large = sandbox.write(".claude/projects/shop/large.jsonl", "x".repeat(60 << 20));
    let limited = ["/bin/sh", "-c", r#"ulimit -d 200000; exec "$@""#, "sh"];
    let report = document(
        &sandbox
            .launch(&limited, &["--json", "import"])
            .output()
            .unwrap(),
    );
    let problem = &report["problems"][0];
    assert_eq!(
        (&report["added"], &problem["path"]),
        (&json!(1), &json!(large))
    );
    assert!(
        problem["message"].as_str().unwrap().contains("more memory"),
        "{problem}"
    );
}
