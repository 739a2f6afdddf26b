//! Every record with words is in a turn, is left out by a named rule, or is reported.
//!
//! This knows no format. It adds a word of its own to whatever looks like speech in each record,
//! and then looks for that word in what the readers make of the files.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use chatalog_adapters_transcripts::AgentFolders;
use chatalog_ports::Reading;
use serde_json::Value;

use crate::sandbox::{Sandbox, files, fixtures};

const SPEECH: [&str; 4] = ["content", "message", "prompt", "text"];
/// What tools are given and return is nobody's speech.
#[rustfmt::skip]
const TOOL_DATA: [&str; 15] = [
    "args", "arguments", "changes", "display", "functionResponse", "input", "output", "result", "return_value",
    "state", "toolCallResult", "toolCallResults", "toolCalls", "toolRequests", "toolUseResult",
];
/// The members by which a result names its call.
const CALL_IDS: [&str; 2] = ["tool_call_id", "tool_use_id"];
const MARK: &str = "zqmark";

/// The file and line of each marked record, by the number in its mark.
#[derive(Default)]
struct Marks(Vec<(PathBuf, u64)>);

impl Marks {
    /// The record as one line, marked if it has speech.
    fn record(&mut self, mut record: Value, path: &Path, line: u64) -> Vec<u8> {
        if mark(&mut record, false, &format!(" {MARK}{}.", self.0.len())) {
            self.0.push((path.to_owned(), line));
        }
        record.to_string().into_bytes()
    }

    fn file(&mut self, path: &Path, content: &[u8]) -> Vec<u8> {
        let ending = path.extension().and_then(|it| it.to_str());
        match (ending, serde_json::from_slice::<Value>(content)) {
            _ if path.ends_with("session_index.jsonl") => content.to_vec(),
            (Some("jsonl"), _) => {
                let lines = content.split(|byte| *byte == b'\n').zip(1..);
                let lines = lines.map(|(line, number)| match serde_json::from_slice(line) {
                    Ok(record) => self.record(record, path, number),
                    Err(_) => line.to_vec(),
                });
                lines.collect::<Vec<_>>().join(&b'\n')
            }
            // A chat in one document, which is written with a line for each message.
            (Some("json"), Ok(Value::Object(mut chat)))
                if chat.get("messages").is_some_and(Value::is_array) && chat.len() > 1 =>
            {
                let messages: Vec<_> =
                    serde_json::from_value(chat.remove("messages").unwrap()).unwrap();
                let lines = (messages.into_iter().zip(2..)).map(|(it, n)| self.record(it, path, n));
                let lines = lines.collect::<Vec<_>>().join(&b",\n"[..]);
                let rest = Value::Object(chat).to_string();
                [
                    &b"{\"messages\":[\n"[..],
                    &lines,
                    b"],",
                    &rest.as_bytes()[1..],
                ]
                .concat()
            }
            (Some("json"), Ok(part)) if path.iter().any(|it| it == "part") => {
                self.record(part, path, 1)
            }
            _ => content.to_vec(),
        }
    }
}

/// A text with tags or in brackets is the harness's, or has only a part that is a person's.
fn mark(value: &mut Value, is_speech: bool, word: &str) -> bool {
    let members: Vec<_> = match value {
        Value::String(text) if is_speech && !text.is_empty() && !text.contains(['<', '[']) => {
            text.insert_str(text.find('\n').unwrap_or(text.len()), word);
            return true;
        }
        Value::Array(items) => items.iter_mut().map(|it| (it, is_speech)).collect(),
        Value::Object(members) if !CALL_IDS.iter().any(|it| members.contains_key(*it)) => (members
            .iter_mut())
        .filter(|(name, _)| !TOOL_DATA.contains(&name.as_str()))
        .map(|(name, it)| (it, SPEECH.contains(&name.as_str())))
        .collect(),
        _ => Vec::new(),
    };
    let marked =
        (members.into_iter()).filter_map(|(it, is_speech)| mark(it, is_speech, word).then_some(()));
    marked.count() > 0
}

async fn read_all(home: &Path) -> Vec<Reading> {
    let mut readings = Vec::new();
    for source in AgentFolders::under(home).into_sources(&std::env::temp_dir(), Ok(false)) {
        let discovery = source.discover([].into()).await;
        for candidate in discovery.candidates {
            let reported = |problem| Reading {
                problems: vec![problem],
                ..Reading::default()
            };
            readings.push(candidate.reader.read().await.unwrap_or_else(reported));
        }
        readings.push(Reading {
            problems: discovery.problems,
            ..Reading::default()
        });
    }
    readings
}

/// What became of the records with speech.
pub(crate) struct Account {
    pub(crate) marked: usize,
    /// How many of them are in turns.
    pub(crate) shown: usize,
    /// The place and text of each that has neither a turn, nor a rule, nor a report.
    pub(crate) dropped: Vec<String>,
}

/// Checks the files of a home, by their paths in it.
pub(crate) async fn account_for(home: &BTreeMap<PathBuf, Vec<u8>>) -> Account {
    let (sandbox, mut marks) = (Sandbox::new(), Marks::default());
    for (path, content) in home {
        sandbox.write(path, marks.file(&sandbox.home().join(path), content));
    }
    let readings = read_all(&sandbox.home()).await;

    let mut shown = HashSet::new();
    for transcript in readings.iter().map(|it| &it.transcript) {
        let subagents = transcript.subagents.iter().map(|it| &it.history);
        for history in subagents.chain([&transcript.history]) {
            let turns = serde_json::to_string(&(&history.turns, &history.rewound)).unwrap();
            let numbers = turns.split(MARK).skip(1);
            shown.extend(numbers.filter_map(|it| it.split('.').next()?.parse::<usize>().ok()));
        }
    }
    let unshown = (marks.0.iter().enumerate()).filter(|(number, _)| !shown.contains(number));
    let mut dropped = Vec::new();
    for (_, (path, line)) in unshown {
        let mut rules = readings.iter().flat_map(|it| &it.left_out);
        let mut problems = readings.iter().flat_map(|it| &it.problems);
        if !rules
            .any(|it| *it.path == **path && it.lines.as_ref().is_none_or(|it| it.contains(line)))
            && !problems.any(|it| it.path == *path && it.line.is_none_or(|it| it == *line))
        {
            dropped.push(format!(
                "{}:{line}: {}",
                path.display(),
                line_of(path, *line)
            ));
        }
    }
    Account {
        marked: marks.0.len(),
        shown: shown.len(),
        dropped,
    }
}

fn line_of(path: &Path, line: u64) -> String {
    let text = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
    let found = text.split('\n').zip(1..).find(|it| it.1 == line).unwrap();
    found.0.chars().take(1500).collect()
}

#[tokio::test]
async fn no_record_of_a_fixture_is_dropped_in_silence() {
    let transcripts = files(&fixtures().join("vscode/transcripts")).into_iter();
    let of_vscode = transcripts.map(|(path, it)| (Path::new(".claude/projects").join(path), it));
    let homes =
        ["home", "home-more", "home-others", "misread/home"].map(|it| files(&fixtures().join(it)));
    let mut unshown = 0;
    for home in homes.into_iter().chain([of_vscode.collect()]) {
        let Account {
            marked,
            shown,
            dropped,
        } = account_for(&home).await;
        assert_eq!(dropped, [""; 0]);
        assert!(shown > 0, "none of {marked} is shown");
        unshown += marked - shown;
    }
    assert!(unshown > 0, "no record needed a rule or a report");
}
