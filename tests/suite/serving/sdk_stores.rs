//! The methods behind the Python and TypeScript packages, whose own tests are in `sdk/`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{Process, Sandbox, files, fixtures, items, transcript};

struct Client {
    process: Process,
    output: BufReader<ChildStdout>,
}

impl Client {
    fn start(sandbox: &Sandbox, more: &[&str]) -> Self {
        let mut command = sandbox.command(&[&["serve", "--stdio", "--no-import"], more].concat());
        let mut process = Process::start(command.stdin(Stdio::piped()));
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut client = Self { process, output };
        client.request(
            "initialize",
            &json!({"clientId": "a", "protocolVersions": ["1.0.0"]}),
        );
        client
    }

    fn request(&mut self, method: &str, params: &Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.process.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn append(&mut self, session: &str, subpath: Option<&str>, entries: &[Value]) {
        let key = json!({"projectKey": "shop", "sessionId": session, "subpath": subpath});
        let response = self.request(
            "chatalog/claude/append",
            &json!({"key": key, "entries": entries}),
        );
        assert_eq!(response["result"], json!([]), "{response}");
    }
}

fn entries(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|it| serde_json::from_str(it).unwrap())
        .collect()
}

#[test]
fn recordings_that_arrive_in_batches_give_the_chats_of_an_import() {
    let (imported, stored) = (Sandbox::new(), Sandbox::new());
    let mut client = Client::start(&stored, &[]);
    let root = fixtures().join("home/.claude/projects");
    let mut sessions = Vec::new();
    for (path, content) in files(&root) {
        imported.write(Path::new(".claude/projects").join(&path), &content);
        let name = path.to_str().unwrap().split_once('/').unwrap().1;
        let Some(name) = name.strip_suffix(".jsonl") else {
            continue;
        };
        let (session, subpath) = name
            .split_once('/')
            .map_or((name, None), |it| (it.0, Some(it.1)));
        let mut entries = entries(str::from_utf8(&content).unwrap());
        if let Ok(sidecar) = fs::read(root.join(&path).with_extension("meta.json")) {
            let mut metadata: Value = serde_json::from_slice(&sidecar).unwrap();
            metadata["type"] = "agent_metadata".into();
            entries.push(metadata);
        }
        for batch in entries.chunks(25) {
            client.append(session, subpath, batch);
        }
        sessions.extend(subpath.is_none().then(|| format!("claude:/{session}")));
    }
    imported.import();

    assert!(sessions.len() > 3);
    for session in &sessions {
        let [ours, theirs] = [&stored, &imported].map(|it| it.json(&["show", session]));
        for member in [
            "title",
            "turnCount",
            "usage",
            "workingDirectory",
            "modifiedAt",
        ] {
            assert_eq!(
                ours["session"][member], theirs["session"][member],
                "{session} {member}"
            );
        }
        assert_eq!(ours["chats"], theirs["chats"], "{session}");
    }
    stored.assert_healthy();
}

#[test]
fn a_session_from_the_store_and_from_disk_is_one_whichever_comes_first() {
    let sandbox = Sandbox::with_imported("disk", &["One"]);
    let mut client = Client::start(&sandbox, &[]);
    let all = entries(&transcript(&["One", "Two"]));
    for session in ["disk", "store"] {
        client.append(session, None, &all);
        client.append(session, None, &all[1..]);
        sandbox.write_session(session, &["One", "Two", "Three"]);
    }
    assert_eq!(sandbox.import(), [0, 2, 0]);
    // The store may also start in the middle of a session, and lag behind the file.
    sandbox.write_session("late", &["One", "Two", "Three"]);
    sandbox.import();
    client.append("late", None, &all[2..]);
    let counts: Vec<_> = sandbox
        .rows()
        .iter()
        .map(|it| it["turnCount"].clone())
        .collect();
    assert_eq!(counts, [3, 3, 3]);
    let key = json!({"projectKey": "shop", "sessionId": "disk"});
    let loaded = client.request("chatalog/claude/load", &json!({"key": key}));
    assert_eq!(items(&loaded["result"]), all);
}

#[test]
fn a_read_only_server_refuses_every_write_and_errors_name_their_kind() {
    let sandbox = Sandbox::with_imported("s", &["One"]);
    let mut client = Client::start(&sandbox, &["--read-only"]);
    let params = json!({
        "channel": "claude:/s", "provider": "local", "id": null, "text": "Hi", "values": {}, "sessionId": "s",
        "turn": {"id": "t", "state": "complete", "message": super::message("Hi"), "responseParts": []},
    });
    for method in [
        "createSession",
        "deleteSession",
        "appendTurn",
        "send",
        "cancel",
        "setHostValues",
        "claude/append",
        "claude/saveSummary",
        "claude/delete",
        "openai/addItems",
        "openai/popItem",
        "openai/clear",
        "openai/addUsage",
    ] {
        let response = client.request(&format!("chatalog/{method}"), &params);
        assert_eq!(
            response["error"]["message"], "the server is read-only",
            "{method}"
        );
    }
    let recording = client.request(
        "chatalog/startRecording",
        &json!({"id": 1, "channel": "claude:/s"}),
    );
    assert_eq!(recording["error"]["message"], "the server is read-only");
    let missing = client.request("chatalog/read", &json!({"channel": "claude:/other"}));
    assert_eq!(missing["error"]["data"]["kind"], "sessionNotFound");
}
