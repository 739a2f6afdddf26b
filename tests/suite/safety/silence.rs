//! Logs, errors and reports of problems quote no conversation.

use std::fmt::{self, Write};
use std::fs;
use std::sync::Mutex;

use chatalog::{ImportOptions, ListQuery, NewSession, ProviderId};
use rusqlite::Connection;
use serde_json::json;
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};

use super::confined::confined;
use super::{lines, open, said};
use crate::agents::Stage;
use crate::sandbox::{Sandbox, transcript};

const SECRET: &str = "xylophonist";

static LOG: Mutex<String> = Mutex::new(String::new());

/// Writes the fields of every event and span, of any crate and level, to [`LOG`].
struct Listener;

fn note(field: &Field, value: &dyn fmt::Debug) {
    let line = format!("{field}={value:?}");
    writeln!(LOG.lock().unwrap(), "{line}").unwrap();
}

impl Subscriber for Listener {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut note);
    }

    fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
        span.record(&mut note);
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, values: &span::Record<'_>) {
        values.record(&mut note);
    }

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// Imports two sessions, and puts the secret where their databases must have something else.
fn damage(sandbox: &Sandbox) {
    for id in ["a", "b"] {
        sandbox.write_session(id, &[SECRET]);
    }
    sandbox.import();
    let edits = [
        format!(
            r#"REPLACE INTO metadata SELECT layer, column1, column2 FROM metadata, (VALUES
                   ('git', '"{SECRET}"'), ('titleSource', '{SECRET}'), ('read', '{SECRET}'),
                   ('github', '{{"pullRequestState":"{SECRET}"}}'), ('spawnDepth', '{SECRET}'),
                   ('workingDirectories', '["{SECRET}"]'))"#
        ),
        format!(r#"UPDATE records SET json = '"{SECRET}"'"#),
    ];
    let catalog = format!(r#"UPDATE sessions_v2 SET payload = '{{"data":"{SECRET}"}}'"#);
    let databases = sandbox.databases().into_iter().zip(edits);
    for (path, sql) in databases.chain([(sandbox.data().join("agent-host.db"), catalog)]) {
        assert!(Connection::open(path).unwrap().execute(&sql, []).unwrap() > 0);
    }
}

#[test]
fn a_damaged_transcript_or_stream_is_not_quoted() {
    let (sandbox, whole) = (Sandbox::new(), transcript(&[SECRET]));
    let wrong = ["user", "user.message", "event_msg", "gemini"].map(|kind| {
        json!({"type": kind, "message": SECRET, "data": SECRET, "payload": SECRET, "cwd": SECRET})
    });
    let content = format!(
        "{SECRET}\n\"{SECRET}\"\n{{\"{SECRET}\n{}{whole}",
        lines(&wrong)
    );
    let paths = [
        ".claude/projects/shop/s.jsonl",
        ".claude/projects/shop/s/custom-title.json",
        ".codex/sessions/rollout-s.jsonl",
        ".codex/sessions/rollout-z.jsonl.zst",
        ".codex/state_5.sqlite",
        ".copilot/session-state/s/events.jsonl",
        ".copilot/session-state/s/workspace.yaml",
        ".gemini/tmp/shop/chats/session-d.json",
        ".gemini/tmp/shop/chats/session-s.jsonl",
        ".local/share/opencode/opencode.db",
        ".local/share/opencode/storage/session/shop/s.json",
    ];
    let written = paths.map(|path| sandbox.write(path, &content));
    let mut reported = said(&sandbox, &["--json", "import"]);
    for agent in [".claude", ".codex", ".copilot", ".gemini", ".local"] {
        assert!(reported.contains(&format!(r#""path":"{}/{agent}"#, sandbox.home().display())));
    }
    for provider in ["claude", "copilot"] {
        let mut record = sandbox.command(&["record", "--from", provider]);
        let output = record.stdin(fs::File::open(&written[0]).unwrap()).output();
        reported += &String::from_utf8(output.unwrap().stderr).unwrap();
    }
    assert!(
        reported.contains("line 3") && !reported.contains(SECRET),
        "{reported}"
    );
}

#[test]
fn a_damaged_database_is_not_quoted() {
    let sandbox = Sandbox::new();
    damage(&sandbox);
    let mut reported = said(&sandbox, &["--json", "doctor"]);
    assert!(reported.contains("invalidValue") && reported.contains("databaseDamaged"));
    for id in ["a", "b"] {
        reported += &sandbox.failure(&["show", id]).1;
        reported += &sandbox
            .failure(&["meta", "set", id, "git", &format!("\"{SECRET}\"")])
            .1;
    }
    reported += &said(&sandbox, &["--json", "doctor", "--repair"]);
    assert!(!reported.contains(SECRET), "{reported}");
}

/// A process has one global subscriber.
#[test]
fn a_hosts_log_has_no_conversation_at_any_level() {
    confined("true", async {
        tracing::subscriber::set_global_default(Listener).unwrap();
        let stage = Stage::new();
        damage(&stage);
        stage.configure("claude", &format!("env = {{ HOME = {:?} }}", stage.home()));
        let store = open(&stage).await;
        store.list(ListQuery::new()).await.unwrap();
        store.import(ImportOptions::new()).await.unwrap();
        for word in ["Say", "EDIT", "FAIL", "GARBAGE"] {
            let new = NewSession::new(ProviderId::claude());
            let sent = store.start_session(new, &*format!("{word} {SECRET}")).await;
            sent.unwrap().wait().await.unwrap();
        }
        let log = LOG.lock().unwrap();
        assert!(log.contains("session=claude:/"), "{log}");
        assert_eq!(log.lines().find(|line| line.contains(SECRET)), None);
    });
}
