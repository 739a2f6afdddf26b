//! A client of `chatalog serve --stdio`, and a request for each of the server's methods.
//!
//! A script has a method and its params on each line.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

use crate::sandbox::Sandbox;

pub(crate) const HANDSHAKE: &str = r#"
    initialize {"clientId":"a","protocolVersions":["1.0.0"],"initialSubscriptions":["ahp-root://"]}
"#;

/// Stores some of everything that the agent SDKs store.
pub(crate) const SDK_WRITES: &str = r#"
    chatalog/claude/append {"key":{"projectKey":"shop","sessionId":"sdk"},"entries":[{"type":"user","uuid":"a","cwd":"/srv/shop","timestamp":"2026-01-01T10:00:00Z","message":{"content":"Count the stock"}},{"type":"assistant","uuid":"b","parentUuid":"a","message":{"content":[{"type":"tool_use","id":"c1","name":"Bash","input":{"command":"wc -l"}}]}},{"type":"user","uuid":"c","parentUuid":"b","message":{"content":[{"type":"tool_result","tool_use_id":"c1","content":"12"}]}}]}
    chatalog/claude/append {"key":{"projectKey":"shop","sessionId":"sdk","subpath":"subagents/agent-one"},"entries":[{"type":"user","uuid":"d","message":{"content":"Count again"}}]}
    chatalog/claude/append {"key":{"projectKey":"shop","sessionId":"sdk","subpath":"notes"},"entries":[{"type":"note"}]}
    chatalog/claude/delete {"key":{"projectKey":"shop","sessionId":"sdk","subpath":"notes"}}
    chatalog/openai/addItems {"sessionId":"sdk","items":[{"role":"user","content":"Forget this"},{"role":"assistant","content":"Yes."}]}
    chatalog/openai/clear {"sessionId":"sdk"}
    chatalog/openai/addItems {"sessionId":"sdk","items":[{"role":"user","content":"Price it"},{"type":"function_call","call_id":"c1","name":"price","arguments":"{}"},{"type":"function_call_output","call_id":"c1","output":"3"},{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Three."}]},{"role":"user","content":"A slip"}]}
    chatalog/openai/popItem {"sessionId":"sdk"}
    chatalog/openai/addUsage {"sessionId":"sdk","usage":{"inputTokens":9,"outputTokens":2,"model":"small"}}
"#;

pub(crate) const SDK_READS: &str = r#"
    chatalog/claude/load {"key":{"projectKey":"shop","sessionId":"sdk"}}
    chatalog/claude/listSubkeys {"key":{"projectKey":"shop","sessionId":"sdk"}}
    chatalog/claude/listSessions {"projectKey":"shop","format":"python"}
    chatalog/openai/getItems {"sessionId":"sdk","limit":10}
"#;

/// The other methods, except those that start an agent or end the handshake.
pub(crate) const SESSIONS: &str = r#"
    ping {}
    chatalog/claude/saveSummary {"key":{"projectKey":"shop","sessionId":"sdk"},"format":"other","version":"1","summary":{}}
    chatalog/createSession {"provider":"scripted","id":"served","title":"Served","metadata":{"note":"a"}}
    chatalog/appendTurn {"channel":"served","turn":{"id":"t1","state":"complete","message":{"text":"Weigh the parcel","origin":{"kind":"user"}},"responseParts":[{"kind":"markdown","id":"p1","content":"Two kilos."}],"usage":{"inputTokens":5,"outputTokens":1,"model":"small"}}}
    chatalog/followTurn {"id":1,"channel":"served","turnId":"t1"}
    chatalog/followChat {"id":2,"channel":"served","last":1}
    chatalog/startRecording {"id":1,"channel":"served"}
    chatalog/feed {"id":1,"events":[{"type":"userMessage","data":{"turn":"t2","message":{"text":"Again","origin":{"kind":"user"}}}},{"type":"reasoningDelta","data":"Hm."},{"type":"textDelta","data":"The same."},{"type":"turnMeta","data":{"run":1}},{"type":"idle"}]}
    chatalog/finishRecording {"id":1}
    chatalog/setMetadata {"channel":"served","values":{"chatalog.tags":"[\"bug\"]","note":null}}
    chatalog/followList {"id":3}
    chatalog/setHostValues {"channel":"served","values":{"ticket":42}}
    chatalog/getMetadata {"channel":"served"}
    chatalog/listSessions {"providers":["scripted"],"tags":["bug"],"host":{"ticket":42},"modifiedSince":"2001-01-01T00:00:00Z","limit":1}
    chatalog/search {"text":"parcel","everything":true,"regex":true,"limit":1}
    chatalog/search {"text":"\"the parc\"","asTyped":true}
    chatalog/usage {"by":"week","since":"2001-01-01T00:00:00Z","utcOffset":3600}
    chatalog/read {"channel":"served","last":1,"before":2,"rewound":true}
    chatalog/cancel {"channel":"served"}
    chatalog/listTools {}
    chatalog/callTool {"name":"get_session_context","arguments":{"session":"served","detail":"full","transcriptLimit":1},"caller":"agent-host-session://scripted/served"}
    listSessions {"channel":"ahp-root://","limit":1}
    resolveSessionConfig {"channel":"ahp-root://"}
    subscribe {"channel":"scripted:/served"}
    subscribe {"channel":"ahp-chat://default/c2NyaXB0ZWQ6L3NlcnZlZA","view":{"turns":1}}
    fetchTurns {"channel":"ahp-chat://default/c2NyaXB0ZWQ6L3NlcnZlZA"}
    dispatchAction {"channel":"scripted:/served","clientSeq":1,"action":{"type":"session/titleChanged","title":"Renamed"}}
    dispatchAction {"channel":"ahp-chat://default/c2NyaXB0ZWQ6L3NlcnZlZA","clientSeq":2,"action":{"type":"chat/draftChanged","draft":{"text":"Later","origin":{"kind":"user"}}}}
    dispatchAction {"channel":"ahp-chat://default/c2NyaXB0ZWQ6L3NlcnZlZA","clientSeq":3,"action":{"type":"chat/truncated","turnId":"t1"}}
    createChat {"channel":"scripted:/served","chat":"ahp-chat:/peer"}
    disposeChat {"channel":"ahp-chat:/peer"}
    unsubscribe {"channel":"scripted:/served"}
    createSession {"channel":"scripted:/unused","provider":"scripted"}
    disposeSession {"channel":"scripted:/unused"}
"#;

pub(crate) struct Client {
    process: Child,
    output: BufReader<ChildStdout>,
    notifications: Vec<Value>,
}

/// The method and the params of each line of a script.
pub(crate) fn parse(script: &str) -> Vec<(&str, Value)> {
    let lines = script.lines().filter_map(|it| it.trim().split_once(' '));
    let read = |(method, params)| (method, serde_json::from_str(params).unwrap());
    lines.map(read).collect()
}

/// A request as a line. The params are taken as they print, so they need not be valid.
pub(crate) fn request(method: &str, params: impl std::fmt::Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#) + "\n"
}

pub(crate) fn command(sandbox: &Sandbox) -> Command {
    sandbox.command(&["serve", "--stdio", "--no-import"])
}

impl Client {
    /// A client that has made its handshake.
    pub(crate) fn start(sandbox: &Sandbox) -> Self {
        let mut client = Self::connect(sandbox);
        client.run(HANDSHAKE);
        client
    }

    pub(super) fn connect(sandbox: &Sandbox) -> Self {
        let mut process = command(sandbox).stdin(Stdio::piped()).spawn().unwrap();
        Self {
            output: BufReader::new(process.stdout.take().unwrap()),
            process,
            notifications: Vec::new(),
        }
    }

    pub(crate) fn run(&mut self, script: &str) {
        for (method, params) in parse(script) {
            self.call(method, &params);
        }
    }

    /// The result of a request that must succeed.
    pub(crate) fn call(&mut self, method: &str, params: &Value) -> Value {
        let mut response = self.respond(method, params);
        assert!(response["error"].is_null(), "{method}: {response}");
        response["result"].take()
    }

    pub(super) fn respond(&mut self, method: &str, params: &Value) -> Value {
        let mut input = self.process.stdin.as_ref().unwrap();
        input.write_all(request(method, params).as_bytes()).unwrap();
        loop {
            match self.receive() {
                message if message["method"].is_null() => return message,
                message => self.notifications.push(message),
            }
        }
    }

    /// The params of the first event that `is_wanted`.
    pub(super) fn first_event(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let mut events = self.notifications.iter();
            let found =
                events.find(|it| it["method"] == "chatalog/event" && is_wanted(&it["params"]));
            if let Some(event) = found {
                return event["params"].clone();
            }
            let message = self.receive();
            self.notifications.push(message);
        }
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

impl Drop for Client {
    /// The server closes its databases once its input has ended.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        std::io::copy(&mut self.output, &mut std::io::sink()).unwrap();
        self.process.wait().unwrap();
    }
}
