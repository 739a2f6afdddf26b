//! Writes through the server, as the SDKs' stores and other clients make them.

use std::fs::File;
use std::io::{self, Seek};
use std::process::Command;

use serde_json::{Value, json};

use super::trial::{Savepoint, Trial};
use super::watch::Watch;
use crate::faults::contents::{self, WORD};
use crate::release::server::{self, Client};
use crate::sandbox::{Sandbox, items};

/// How many additions the killed server is sent. One more follows the kill.
const ADDITIONS: usize = 4;

/// A way to add to a conversation.
#[derive(Clone, Copy)]
enum Store {
    Claude,
    Openai,
    Turns,
}

impl Store {
    /// The request that adds the prompt with this number, and its reply.
    fn addition(self, number: usize) -> (&'static str, Value) {
        let text = format!("{WORD} {number}");
        match self {
            Self::Claude => {
                let entries = [("user", &*text), ("assistant", "Done.")].map(|(kind, text)| {
                    json!({"type": kind, "uuid": format!("{kind}{number}"), "message": {"content": text}})
                });
                let key = json!({"projectKey": "shop", "sessionId": "s"});
                (
                    "chatalog/claude/append",
                    json!({"key": key, "entries": entries}),
                )
            }
            Self::Openai => {
                let items = json!([{"role": "user", "content": text}, {"role": "assistant", "content": "Done."}]);
                (
                    "chatalog/openai/addItems",
                    json!({"sessionId": "s", "items": items}),
                )
            }
            Self::Turns => {
                let turn = chatalog::Turn::exchange(chatalog::TurnId::new(&*text), &*text, "Done.");
                (
                    "chatalog/appendTurn",
                    json!({"channel": "local:/s", "turn": turn}),
                )
            }
        }
    }

    /// What has been added, with an element for each addition.
    fn additions(self, client: &mut Client) -> Vec<Value> {
        let (method, params) = match self {
            Self::Claude => ("chatalog/claude/load", self.addition(0).1),
            Self::Openai => ("chatalog/openai/getItems", json!({"sessionId": "s"})),
            Self::Turns => {
                let read = client.call("chatalog/read", &json!({"channel": "local:/s"}));
                return items(&read["chats"][0]["turns"])
                    .iter()
                    .map(|it| it["id"].clone())
                    .collect();
            }
        };
        items(&client.call(method, &params))
            .chunks(2)
            .map(Value::from)
            .collect()
    }

    /// Makes the additions that are missing, and returns those that were there before and after.
    fn complete(self, sandbox: &Sandbox) -> [Vec<Value>; 2] {
        let mut client = Client::start(sandbox);
        let kept = self.additions(&mut client);
        for (method, params) in (kept.len()..=ADDITIONS).map(|it| self.addition(it)) {
            client.call(method, &params);
        }
        [kept, self.additions(&mut client)]
    }

    /// A server that has its requests waiting, and the file for its responses.
    fn server(self, sandbox: &Sandbox) -> (Command, File) {
        let additions = (0..ADDITIONS).map(|it| self.addition(it));
        let requests = server::parse(server::HANDSHAKE)
            .into_iter()
            .chain(additions);
        let requests: String = requests
            .map(|(method, params)| server::request(method, params))
            .collect();
        let (mut command, output) = (server::command(sandbox), tempfile::tempfile().unwrap());
        command.stdin(File::open(sandbox.write("requests", requests)).unwrap());
        command.stdout(output.try_clone().unwrap());
        (command, output)
    }
}

pub(super) fn scenario(trial: &mut Trial) {
    let sandbox = Sandbox::new();
    sandbox.all_ok(&["create --id s --no-workspace"]);
    while trial.wants_more() {
        for store in [Store::Claude, Store::Openai, Store::Turns] {
            let start = Savepoint::of(&sandbox.data());
            let (mut command, _) = store.server(&sandbox);
            let steps = Watch::start(sandbox.root()).record(command.spawn().unwrap());
            let ([_, whole], done) = (store.complete(&sandbox), contents::recover(&sandbox));
            start.restore();

            for _ in 0..4 {
                let start = Savepoint::of(&sandbox.data());
                let (mut command, mut output) = store.server(&sandbox);
                trial.kill_command(&sandbox, &mut command, &steps);
                output.rewind().unwrap();
                let responses = io::read_to_string(output).unwrap();
                let acknowledged = responses.matches("\"result\":").count().saturating_sub(1);

                let [kept, completed] = store.complete(&sandbox);
                assert!(kept.len() >= acknowledged, "{kept:?} after {responses}");
                assert_eq!(completed, whole);
                assert_eq!(contents::recover(&sandbox), done);
                start.restore();
            }
        }
    }
}
