//! An ACP agent for the suites. It keeps its history as Claude Code does, and appends every message
//! that it gets to `$HOME/heard.jsonl`.
//!
//! It echoes each prompt. Before that, the prompt's first word can make it do more:
//!
//! - `HOLD file`: wait until that file is in `$HOME`, or the turn is cancelled.
//! - `EDIT path`: ask for permission to edit a file.
//! - `STREAM count`: say that many words.
//! - `LATE`: send output for calls that are already complete.
//! - `RELAY to back`: message another session through the session tools.
//! - `CUT`: send half a surrogate pair.
//! - `FAIL`, `CRASH`, `DEAF` or `GARBAGE`: answer with an error, exit, hang, or print what is not JSON.
//!
//! The agent's argument can be the absolute path of a trace to play back, or:
//!
//! - `hang` or `crash`: it does so at the start.
//! - `basic`: it cannot load or fork.
//! - `resuming`: it resumes instead of loading, takes further folders, and has its mode as an option.
//! - `late`: it replays a conversation after `session/load` has returned.
//! - `offline` or `signed-out`: `session/load` fails for that reason.

#![expect(
    clippy::unwrap_used,
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "test support"
)]

use std::fs::{self, OpenOptions};
use std::io::{BufRead, BufReader, Write, stdin};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, thread};

use serde_json::{Value, json};

/// A failed test leaves no process for longer than this.
const LIFETIME: Duration = Duration::from_mins(3);

/// A result, or an error's code and message.
type Answer = Result<Value, (i32, &'static str)>;

struct Agent {
    inbox: Receiver<Value>,
    session: String,
    /// The MCP server that it was given.
    server: Value,
    /// What it has said in this turn.
    said: String,
}

fn main() {
    let mode = env::args().nth(1).unwrap_or_default();
    append(&home("pids"), &json!(process::id()));
    match &*mode {
        "hang" => hang(),
        "crash" => crash(),
        _ => {}
    }
    let (sender, inbox) = mpsc::channel();
    thread::spawn(move || {
        for line in stdin().lines() {
            let message: Value = serde_json::from_str(&line.unwrap()).unwrap();
            append(&home("heard.jsonl"), &message);
            sender.send(message).unwrap();
        }
    });
    let mut agent = Agent {
        inbox,
        session: String::new(),
        server: Value::Null,
        said: String::new(),
    };
    if Path::new(&mode).is_absolute() {
        return agent.play(&fs::read_to_string(mode).unwrap());
    }
    while let Ok(request) = agent.inbox.recv() {
        let answer = agent.answer(
            request["method"].as_str().unwrap(),
            &request["params"],
            &mode,
        );
        match answer {
            _ if request["id"].is_null() => {}
            Ok(result) => send(json!({"id": request["id"], "result": result})),
            Err((code, text)) => {
                send(json!({"id": request["id"], "error": {"code": code, "message": text}}));
            }
        }
        if mode == "late" && request["method"] == "session/load" {
            thread::sleep(Duration::from_millis(400));
            agent.replay(Duration::from_millis(5));
        }
    }
}

impl Agent {
    fn answer(&mut self, method: &str, params: &Value, mode: &str) -> Answer {
        let asked = params["sessionId"].as_str().unwrap_or_default();
        let new_id = || format!("talk-{}", jiff::Timestamp::now().as_nanosecond());
        if let Some(server) = params["mcpServers"].get(0) {
            self.server = server.clone();
        }
        match method {
            "initialize" => {
                let able = match mode {
                    "basic" => json!({}),
                    "resuming" => {
                        json!({"sessionCapabilities": {"resume": {}, "additionalDirectories": {}}})
                    }
                    _ => json!({"loadSession": true, "sessionCapabilities": {"fork": {}}}),
                };
                let login =
                    json!({"id": "login", "name": "Log in", "description": "Run `agent login`"});
                return Ok(
                    json!({"protocolVersion": 1, "agentCapabilities": able, "authMethods": [login]}),
                );
            }
            "session/new" => self.session = new_id(),
            "session/load" if mode == "offline" => return Err((-32603, "The network is down")),
            "session/load" | "session/prompt" if mode == "signed-out" => {
                return Err((-32000, "Authentication required"));
            }
            "session/load" | "session/resume" => {
                fs::metadata(transcript(asked)).map_err(|_| (-32002, "No such session"))?;
                asked.clone_into(&mut self.session);
                if mode.is_empty() {
                    self.replay(Duration::ZERO);
                }
            }
            "session/fork" => {
                self.session = new_id();
                let copy = fs::read_to_string(transcript(asked))
                    .unwrap()
                    .replace(r#""uuid":""#, r#""uuid":"new-"#);
                fs::write(transcript(&self.session), copy).unwrap();
            }
            "session/prompt" => return self.turn(params["prompt"][0]["text"].as_str().unwrap()),
            _ => {}
        }
        let mut result = json!({"sessionId": self.session});
        if mode == "resuming" {
            result["configOptions"] = json!([{
                "id": "care", "name": "Care", "category": "mode", "type": "select",
                "currentValue": "bold", "options": [{"value": "careful", "name": "Careful"}],
            }]);
        }
        Ok(result)
    }

    fn replay(&mut self, pause: Duration) {
        for _ in fs::read_to_string(transcript(&self.session))
            .unwrap()
            .lines()
        {
            thread::sleep(pause);
            self.say("A replay. ");
        }
    }

    fn turn(&mut self, prompt: &str) -> Answer {
        self.said.clear();
        self.write_record("user", &json!({"content": prompt}));
        // The line that names the sender is no instruction.
        let prompt = prompt.split_once("]\n\n").map_or(prompt, |(_, text)| text);
        let (word, rest) = prompt.split_once(' ').unwrap_or((prompt, ""));
        if word.chars().all(|it| it.is_ascii_uppercase()) {
            self.say("So far. ");
        }
        match word {
            "HOLD" if !self.hold(rest) => return Ok(json!({"stopReason": "cancelled"})),
            "CUT" => {
                println!(r#"{{"jsonrpc":"2.0","method":"_note","params":{{"text":"\ud83d"}}}}"#);
            }
            "EDIT" => self.edit(rest),
            "STREAM" => self.stream(rest.parse().unwrap()),
            "LATE" => self.late_output(),
            "RELAY" => self.relay(rest),
            "FAIL" => return Err((-32603, "The model is down")),
            "CRASH" => crash(),
            "DEAF" => hang(),
            "GARBAGE" => {
                println!("Segmentation fault, or so");
                hang();
            }
            _ => {}
        }
        self.say("Echo: ");
        self.say(prompt);
        self.write_record(
            "assistant",
            &json!({"content": self.said, "stop_reason": "end_turn"}),
        );
        Ok(json!({"stopReason": "end_turn"}))
    }

    /// Says this many words, about ten each millisecond.
    fn stream(&mut self, words: u32) {
        for number in 0..words {
            self.say(&format!("{number:07} "));
            if number % 10 == 0 {
                thread::sleep(Duration::from_millis(1));
            }
        }
    }

    /// Waits for a file to appear. `false` if the turn is cancelled first.
    fn hold(&self, gate: &str) -> bool {
        while !home(gate).exists() {
            match self.inbox.recv_timeout(Duration::from_millis(10)) {
                Ok(_) => return false,
                Err(RecvTimeoutError::Disconnected) => process::exit(0),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        true
    }

    fn edit(&self, path: &str) {
        let diff =
            json!({"type": "diff", "path": path, "oldText": "a\nb\n", "newText": "a\nc\nd\n"});
        let call = json!({"toolCallId": "edit-1", "title": format!("Edit {path}"), "kind": "edit", "content": [diff]});
        let option =
            |kind| json!({"optionId": format!("id of {kind}"), "name": kind, "kind": kind});
        let options = ["allow_always", "reject_once", "allow_once"].map(option);
        let params = json!({"sessionId": self.session, "toolCall": call, "options": options});
        send(json!({"id": "ask", "method": "session/request_permission", "params": params}));
        let answer = self.inbox.iter().find(|message| message["id"] == "ask");
        let is_allowed =
            answer.is_some_and(|it| it["result"]["outcome"]["optionId"] == "id of allow_once");
        let status = if is_allowed { "completed" } else { "failed" };
        self.update(
            &json!({"sessionUpdate": "tool_call_update", "toolCallId": "edit-1", "status": status}),
        );
    }

    /// Runs two calls with one id. Each has more to show after it is complete.
    fn late_output(&mut self) {
        let update = |kind: &str, mut fields: Value| {
            (fields["sessionUpdate"], fields["toolCallId"]) = (json!(kind), json!("run"));
            fields
        };
        let text = json!([{"type": "content", "content": {"type": "text", "text": "3 passed"}}]);
        let terminal = |data| json!({"terminal_output_delta": {"data": data}});
        for (first, late) in [
            (
                json!({"title": "Test", "status": "completed"}),
                json!({"content": text}),
            ),
            (
                json!({"title": "Build", "status": "completed", "_meta": terminal("one ")}),
                json!({"_meta": terminal("two")}),
            ),
        ] {
            self.update(&update("tool_call", first));
            self.say("Meanwhile. ");
            self.update(&update("tool_call_update", late));
            self.update(&update("tool_call_update", json!({"status": "completed"})));
        }
    }

    /// Asks the first of two sessions to do the same for the second, and says what the tool answered.
    fn relay(&mut self, sessions: &str) {
        let (to, back) = sessions.split_once(' ').unwrap();
        let arguments = json!({"session": to, "message": format!("RELAY {back} {to}")});
        let args = self.server["args"].as_array().unwrap().iter();
        let mut server = Command::new(self.server["command"].as_str().unwrap())
            .args(args.filter_map(Value::as_str))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let client = json!({"name": "scripted", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        let call = json!({"name": "send_message", "arguments": arguments});
        for message in [
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}),
        ] {
            writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
        }
        let answer = BufReader::new(server.stdout.take().unwrap()).lines().nth(1);
        server.wait().unwrap();
        self.say(&answer.unwrap().unwrap());
    }

    fn say(&mut self, text: &str) {
        self.said.push_str(text);
        self.update(&json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}));
    }

    fn update(&self, update: &Value) {
        send(
            json!({"method": "session/update", "params": {"sessionId": self.session, "update": update}}),
        );
    }

    fn write_record(&self, kind: &str, message: &Value) {
        let now = jiff::Timestamp::now();
        let record = json!({
            "type": kind, "uuid": format!("{kind}-{}", now.as_nanosecond()), "message": message,
            "timestamp": now.to_string(), "cwd": env::current_dir().unwrap(),
        });
        append(&transcript(&self.session), &record);
    }

    /// Says what the agent of a trace said, and waits wherever its client spoke.
    fn play(&self, trace: &str) {
        while !home("play").exists() {
            thread::sleep(Duration::from_millis(10));
        }
        let mut request = Value::Null;
        for line in trace.lines() {
            let mut entry: Value = serde_json::from_str(line).unwrap();
            let mut message = entry["message"].take();
            if entry["from"] == "client" {
                let heard = self.inbox.recv().unwrap();
                assert_eq!(heard["method"], message["method"]);
                assert_eq!(
                    (&heard["result"], &heard["error"]["code"]),
                    (&message["result"], &message["error"]["code"])
                );
                if heard["method"].is_string() && !heard["id"].is_null() {
                    request = heard;
                }
            } else {
                if message["method"].is_null() {
                    message["id"] = request["id"].clone();
                }
                send(message);
            }
        }
        self.inbox.iter().for_each(drop);
    }
}

/// Ignores its input from now on, and starts a child that does too.
fn hang() -> ! {
    eprintln!("Stuck.");
    if env::var_os("IS_CHILD").is_none() {
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("hang").env("IS_CHILD", "1").status().unwrap();
    } else {
        thread::sleep(LIFETIME);
    }
    process::exit(0)
}

fn crash() -> ! {
    eprintln!("{}Out of memory.", "Chatter.\n".repeat(20_000));
    process::exit(3)
}

fn send(mut message: Value) {
    message["jsonrpc"] = json!("2.0");
    println!("{message}");
}

fn home(name: &str) -> PathBuf {
    Path::new(&env::var_os("HOME").unwrap()).join(name)
}

fn transcript(session: &str) -> PathBuf {
    home(&format!(".claude/projects/shop/{session}.jsonl"))
}

fn append(path: &Path, value: &Value) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    file.write_all(format!("{value}\n").as_bytes()).unwrap();
}
