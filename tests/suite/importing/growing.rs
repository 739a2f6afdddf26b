//! Transcripts that grow between imports, or while one is watching.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use chatalog::{
    Chatalog, ImportOptions, NativeId, Provider, ProviderConversation, ProviderEntry,
    ProviderError, ProviderId, Timestamp, Turn, TurnId, async_trait,
};
use rusqlite::Connection;
use serde_json::Value;

use super::agents::{Agent, TALK, assert_talk, lines};
use crate::library::{TIMEOUT, soon};
use crate::recordings::all_recordings;
use crate::sandbox::{Process, Sandbox, files};

/// Enough NULs after the first line for the rest of a file to be worth a bookmark.
fn padded(content: &[u8]) -> Vec<u8> {
    let (head, rest) = content.split_at(content.iter().position(|it| *it == b'\n').unwrap() + 1);
    [head, &vec![0; 300 << 10], rest].concat()
}

#[test]
fn a_grown_file_is_read_from_its_last_turn_unless_it_was_rewritten() {
    for agent in Agent::ALL {
        let (sandbox, lines) = (Sandbox::new(), lines(&agent.records("s", &TALK)));
        let write = |count: usize, change: fn(&mut Vec<u8>)| {
            let mut content = padded(lines[..count].concat().as_bytes());
            change(&mut content);
            sandbox.write(agent.path("s"), content);
        };
        write(5, |_| {});
        sandbox.import();
        // A reading that came across this would report it.
        write(7, |content| content[100 << 10] = b'!');
        assert_eq!(sandbox.import(), [0, 1, 0], "{agent:?}");
        assert_talk(&sandbox, &agent.uri("s"), &TALK);

        write(7, |content| content.insert(100 << 10, b'!'));
        assert_eq!(sandbox.json(&["import"])["problems"][0]["line"], 2);
    }
}

#[test]
fn long_recordings_that_are_read_by_their_tails_end_like_those_read_whole() {
    let (whole, growing) = (all_recordings(), Sandbox::new());
    whole.import();
    let sources = files(&whole.home());
    for tenths in [3, 5, 7, 8, 9, 10] {
        for (path, content) in &sources {
            if path.extension().is_some_and(|it| it == "jsonl") {
                let missing = content.len() * (10 - tenths) / 10;
                let content = padded(content);
                growing.write(path, &content[..content.len() - missing]);
            } else {
                growing.write(path, content);
            }
        }
        growing.json(&["import"]);
    }
    assert_eq!(growing.everything(), whole.everything());
}

/// `import --watch --json`, which is killed when this is dropped.
struct Watcher {
    _process: Process,
    reports: mpsc::Receiver<Value>,
}

impl Watcher {
    fn start(sandbox: &Sandbox) -> Self {
        let mut child = Process::start(&mut sandbox.command(&["import", "--watch", "--json"]));
        let (output, (sender, reports)) = (child.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self {
            _process: child,
            reports,
        }
    }

    /// The numbers added and updated in the next report.
    fn next(&self) -> [u64; 2] {
        let report = self.reports.recv_timeout(TIMEOUT).unwrap();
        ["added", "updated"].map(|count| report[count].as_u64().unwrap())
    }
}

#[test]
fn a_watch_imports_the_sessions_and_turns_of_agents_that_had_no_folder_yet() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.home()).unwrap();
    let watcher = Watcher::start(&sandbox);
    assert_eq!(watcher.next(), [0, 0]);
    for agent in Agent::ALL {
        let lines = lines(&agent.records("s", &TALK));
        let path = sandbox.write(agent.path("s"), lines[..5].concat());
        assert_eq!(watcher.next(), [1, 0]);
        let mut file = File::options().append(true).open(path).unwrap();
        file.write_all(lines[5..].concat().as_bytes()).unwrap();
        assert_eq!(watcher.next(), [0, 1]);
        assert_talk(&sandbox, &agent.uri("s"), &TALK);
    }
}

#[test]
fn a_watch_follows_a_database_that_is_in_use() {
    let sandbox = all_recordings();
    let path = sandbox.home().join(".local/share/opencode/opencode.db");
    let opencode = Connection::open(path).unwrap();
    let live = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; SELECT 1 FROM session";
    opencode.execute_batch(live).unwrap();
    let watcher = Watcher::start(&sandbox);
    watcher.next();
    let rename = "UPDATE session SET title = 'Renamed' WHERE title LIKE '%fork%'";
    opencode.execute_batch(rename).unwrap();
    assert_eq!(watcher.next(), [0, 1]);
}

/// A host's agent with one conversation.
struct Busy {
    turns: Arc<AtomicI64>,
    announced: AtomicI64,
}

#[async_trait]
impl Provider for Busy {
    fn id(&self) -> ProviderId {
        "busy".parse().unwrap()
    }

    async fn conversations(&self) -> Result<Vec<ProviderEntry>, ProviderError> {
        Ok(vec![ProviderEntry::new(
            "c".parse()?,
            self.turns.load(Ordering::SeqCst),
        )])
    }

    async fn read(&self, _: &NativeId) -> Result<ProviderConversation, ProviderError> {
        let turn = |n: i64| Turn::exchange(TurnId::new(n.to_string()), "Go", "Gone");
        let turns = (0..self.turns.load(Ordering::SeqCst)).map(turn).collect();
        Ok(ProviderConversation::new(Timestamp::default(), turns))
    }

    async fn changed(&self) {
        let turns = || self.turns.load(Ordering::SeqCst);
        while self.announced.load(Ordering::SeqCst) == turns() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        self.announced.store(turns(), Ordering::SeqCst);
    }
}

#[tokio::test]
async fn a_host_watches_its_own_provider() {
    let (sandbox, turns) = (Sandbox::new(), Arc::new(AtomicI64::new(1)));
    let provider = Busy {
        turns: Arc::clone(&turns),
        announced: AtomicI64::new(1),
    };
    let store = Chatalog::builder(sandbox.data()).provider(provider);
    let (store, mut reports) = (store.open().await.unwrap(), Vec::new());
    let watch = store.watch(ImportOptions::new(), |report| {
        reports.push([report.added, report.updated]);
        match turns.fetch_add(1, Ordering::SeqCst) {
            1 => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        }
    });
    soon(watch).await.unwrap();
    assert_eq!(reports, [[1, 0], [0, 1]]);
}

#[test]
fn a_grown_session_moves_to_the_top() {
    let sandbox = Sandbox::new();
    sandbox.write_session("a", &["One"]);
    sandbox.write_session("b", &["One", "Two"]);
    sandbox.import();
    sandbox.write_session("a", &["One", "Two", "Three"]);
    assert_eq!(sandbox.import(), [0, 1, 1]);
    let listed = sandbox.json(&["list", "--workspace", "/srv"]);
    assert_eq!(listed["sessions"][0]["session"], "claude:/a");
}
