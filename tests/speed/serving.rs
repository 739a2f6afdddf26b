//! `chatalog serve` on a store of 10,000 sessions.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::{fs, thread};

use chatalog::{ChatId, SessionUri};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::stream::MaybeTlsStream;
use tokio_tungstenite::tungstenite::{Message, WebSocket, connect};
use wait4::Wait4;

use crate::Result;
use crate::home::Home;
use crate::measure::{bound, medians, megabytes, time};

const SESSIONS: usize = 10_000;
const DELTAS: usize = 50_000;

struct Client(WebSocket<MaybeTlsStream<TcpStream>>);

pub(crate) fn run(work: &Path) -> Result {
    let home = Home::imported(work, SESSIONS)?;
    let agent = json!(env!("CARGO_BIN_EXE_scripted-agent"));
    fs::write(
        home.data().join("config.toml"),
        format!("[agents.claude]\ncommand = {agent}\n"),
    )?;

    let (mut server, url) = start(&home)?;
    let listing = list(&url);
    server.kill()?;
    server.wait()?;
    listing?;

    let (mut server, url) = start(&home)?;
    let following = follow(&url);
    server.kill()?;
    let peak = server.wait4()?.rusage.maxrss;
    following?;
    bound(
        "Memory of a server while 100 clients follow one turn",
        megabytes(peak),
        100.0,
    )
}

fn start(home: &Home) -> Result<(Child, String)> {
    let mut server = home.chatalog("serve").stdout(Stdio::piped()).spawn()?;
    let mut line = String::new();
    BufReader::new(server.stdout.take().ok_or("no output")?).read_line(&mut line)?;
    let url = serde_json::from_str::<Value>(&line)?["url"]
        .as_str()
        .ok_or("no URL")?
        .to_owned();
    Ok((server, url))
}

fn list(url: &str) -> Result {
    let mut client = Client::join(url, "lister")?;
    let mut response = Message::text("");
    let [duration] = medians(51, |_| {
        time(|| {
            client
                .call("listSessions", &json!({}))
                .map(|it| response = it)
        })
    })?;
    let listed = serde_json::from_str::<Value>(response.to_text()?)?["result"]["items"]
        .as_array()
        .map(Vec::len);
    if listed != Some(SESSIONS) {
        return Err(format!("{listed:?} sessions were listed").into());
    }
    bound("Listing 10,000 sessions over WebSocket", duration, 100.0)
}

fn follow(url: &str) -> Result {
    let chat = "claude:/new"
        .parse::<SessionUri>()?
        .chat(&ChatId::default_chat());
    let mut clients = (0..100)
        .map(|it| Client::join(url, &format!("client{it}")))
        .collect::<Result<Vec<_>>>()?;
    clients[0].call("createSession", &json!({"channel": "claude:/new"}))?;
    for client in &mut clients {
        client.call("subscribe", &json!({"channel": chat}))?;
    }
    let message = json!({"text": format!("STREAM {DELTAS}"), "origin": {"kind": "user"}});
    let action =
        json!({"type": "chat/turnStarted", "turnId": "t", "startedAt": "", "message": message});
    clients[0].call(
        "dispatchAction",
        &json!({"channel": chat, "clientSeq": 1, "action": action}),
    )?;

    let readers: Vec<_> = clients
        .into_iter()
        .map(|it| thread::spawn(|| it.reply_size().ok()))
        .collect();
    let is_whole = |it: thread::JoinHandle<_>| it.join().is_ok_and(|size| size >= Some(DELTAS * 8));
    readers
        .into_iter()
        .all(is_whole)
        .then_some(())
        .ok_or("a client lost a part of the reply".into())
}

impl Client {
    fn join(url: &str, id: &str) -> Result<Self> {
        let mut client = Self(connect(url)?.0);
        client.call(
            "initialize",
            &json!({"clientId": id, "protocolVersions": ["1.0.0"]}),
        )?;
        Ok(client)
    }

    /// Sends a request, and returns the next message.
    fn call(&mut self, method: &str, params: &Value) -> Result<Message> {
        self.0.send(Message::text(
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string(),
        ))?;
        Ok(self.0.read()?)
    }

    /// Reads to the end of a turn, and returns the bytes of its text.
    fn reply_size(mut self) -> Result<usize> {
        let mut size = 0;
        loop {
            let message: Value = serde_json::from_str(self.0.read()?.to_text()?)?;
            let action = &message["params"]["action"];
            size += action["content"]
                .as_str()
                .or(action["part"]["content"].as_str())
                .map_or(0, str::len);
            if action["duration"].is_number() {
                return Ok(size);
            }
        }
    }
}
