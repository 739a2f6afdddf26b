//! `chatalog serve`, driven by the official client of the Agent Host Protocol.

mod access;
mod following;
mod peer;
mod sdk_stores;
mod sessions;
mod turns;

use std::io::{BufRead, BufReader};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use self::peer::Peer;
use crate::sandbox::{Process, Sandbox};

const ROOT: &str = "ahp-root://";

struct Server {
    process: Process,
    url: String,
}

impl Server {
    fn start(sandbox: &Sandbox, more: &[&str]) -> Self {
        let mut command = sandbox.command(&[&["serve", "--json"], more].concat());
        let mut process = Process::start(&mut command);
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let url = serde_json::from_str::<Value>(&line).unwrap()["url"]
            .as_str()
            .unwrap()
            .to_owned();
        Self { process, url }
    }

    async fn join(&self, id: &str) -> Peer {
        let mut peer = Peer::connect(&self.url, id).await;
        peer.initialize("1.0.0").await;
        peer
    }

    fn stop(&mut self) {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
        assert!(self.process.wait().unwrap().success());
    }
}

fn message(text: &str) -> Value {
    json!({"text": text, "origin": {"kind": "user"}})
}

fn start(turn: &str, text: &str) -> Value {
    json!({"type": "chat/turnStarted", "turnId": turn, "startedAt": "2026-01-01T00:00:00Z", "message": message(text)})
}

fn rename(title: &str) -> Value {
    json!({"type": "session/titleChanged", "title": title})
}
