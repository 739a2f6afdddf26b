mod unusual;

use std::fs;

use chatalog_domain::Transcript;
use chatalog_ports::Reading;
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::*;
use crate::digest::digest;
use crate::testing::{Home, fact, outline, read_again, read_all, rewound, subagents, tokens, with};

const START: i64 = 1_767_225_600_000;

/// A message and its parts.
type Entity = (Value, Vec<Value>);

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn user(prompt: &str) -> Entity {
    (json!({"role": "user"}), vec![text(prompt)])
}

fn assistant(more: Value, parts: &[Value]) -> Entity {
    let parts = [&[json!({"type": "step-start"})], parts].concat();
    (with(json!({"role": "assistant"}), more), parts)
}

fn reply(answer: &str) -> Entity {
    assistant(json!({"finish": "stop"}), &[text(answer)])
}

fn tool(name: &str, state: Value) -> Value {
    let state = with(json!({"status": "completed", "output": "Out"}), state);
    json!({"type": "tool", "tool": name, "callID": name, "state": state})
}

struct Store {
    home: Home,
    database: Connection,
}

impl Store {
    fn new() -> Self {
        let home = Home::new();
        let database = Connection::open(home.root().join("opencode-stable.db")).unwrap();
        let store = Self { home, database };
        store.execute(
            "PRAGMA synchronous = OFF;
             CREATE TABLE session (id, parent_id, directory, title, revert, time_created, time_archived);
             CREATE TABLE message (id, session_id, time_created, time_updated, data);
             CREATE TABLE part (id, message_id, session_id, time_created, time_updated, data);",
        );
        store
    }

    fn with(entities: &[Entity]) -> Self {
        let store = Self::new();
        store.insert("s", None, entities);
        store
    }

    fn execute(&self, sql: &str) {
        self.database.execute_batch(sql).unwrap();
    }

    /// The messages are `<id>0`, `<id>1` and so on.
    fn insert(&self, id: &str, parent: Option<&str>, entities: &[Entity]) {
        let run =
            |sql, values: &[&dyn rusqlite::ToSql]| self.database.execute(sql, values).unwrap();
        let title = "New session - 2026-01-01T00:00:00.000Z";
        let sql = "INSERT INTO session VALUES (?, ?, '/srv/shop', ?, NULL, ?, NULL)";
        run(sql, params![id, parent, title, START]);
        for ((data, parts), n) in entities.iter().zip(0..) {
            let message = format!("{id}{n}");
            let at = START + n;
            let sql = "INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)";
            run(sql, params![message, id, at, data.to_string()]);
            for (part, n) in parts.iter().zip(0..) {
                let sql = "INSERT INTO part VALUES (?1 || ?2, ?1, ?3, ?4, ?4, ?5)";
                run(sql, params![message, n, id, at, part.to_string()]);
            }
        }
    }

    fn write_files(&self, id: &str, entities: &[Entity]) {
        let write = |name: String, json: &Value| {
            (self.home).write(&format!("storage/{name}.json"), format!("{json:#}"));
        };
        let session = json!({"id": id, "title": "Filed", "directory": "/srv/shop"});
        write(format!("session/global/{id}"), &session);
        for ((data, parts), n) in entities.iter().zip(0..) {
            let data = with(data.clone(), json!({"time": {"created": START + n}}));
            write(format!("message/{id}/{id}{n}"), &data);
            for (part, m) in parts.iter().zip(0..) {
                write(format!("part/{id}{n}/{id}{n}{m}"), part);
            }
        }
    }

    fn format(&self) -> OpenCode {
        OpenCode::at(self.home.root())
    }

    fn reading(&self, id: &str) -> Reading {
        read_all(&self.format()).remove(id).unwrap()
    }

    fn read(&self) -> Transcript {
        let reading = self.reading("s");
        assert_eq!((reading.problems, reading.unknown_records), (vec![], 0));
        reading.transcript
    }
}

#[test]
fn calls_and_turns_end_as_their_records_say() {
    let calls = [
        tool("read", json!({})),
        tool("bash", json!({"metadata": {"exit": 1}})),
        tool("invalid", json!({})),
        tool(
            "edit",
            json!({"status": "error", "output": null, "error": "No"}),
        ),
    ];
    let error = |name| json!({"error": {"name": name, "data": {"message": "Why"}}});
    let transcript = Store::with(&[
        user("One"),
        assistant(json!({"finish": "tool-calls"}), &calls),
        reply("Done"),
        user("Two"),
        assistant(error("MessageAbortedError"), &[text("Half")]),
        user("Three"),
        assistant(error("APIError"), &[]),
        user("Four"),
        assistant(json!({}), &[tool("bash", json!({"status": "running"}))]),
    ])
    .read();
    let expected = [
        "One > read=Out | bash!=Out | invalid!=Out | edit!=No | Done",
        "Two > Half [Cancelled]",
        "Three > !Why [Error]",
        "Four > bash= [InProgress]",
    ];
    assert_eq!(outline(&transcript.history), expected);
    assert_eq!(fact(&transcript, "title"), None);
}

#[test]
fn reasoning_and_cached_tokens_count_once() {
    let counted = |total: Value| {
        let counts = json!({"total": total, "input": 1, "output": 20, "reasoning": 5, "cache": {"read": 2, "write": 4}});
        assistant(json!({"finish": "stop", "tokens": counts}), &[])
    };
    let store = Store::with(&[user("A"), counted(json!(32)), user("B"), counted(json!(27))]);
    assert_eq!(tokens(&store.read().history), [(7, 25), (7, 20)]);
}

#[test]
fn a_compaction_is_one_notice_and_injected_text_is_no_prompt() {
    let injected = |words| with(text(words), json!({"synthetic": true}));
    let from_user = |parts: &[Value]| (json!({"role": "user"}), parts.to_vec());
    let file = json!({"type": "file", "url": "file:///srv/shop/a.txt"});
    let summary = json!({"summary": true, "time": {"completed": START}});
    let history = Store::with(&[
        from_user(&[text("Read @a.txt"), injected("Called the Read tool"), file]),
        reply("Read"),
        from_user(&[json!({"type": "compaction"})]),
        assistant(summary, &[text("So far")]),
        from_user(&[injected("Continue")]),
        reply("More"),
    ])
    .read()
    .history;
    let expected = [
        "Read @a.txt > Read | (Conversation compacted: So far)",
        "Automation: Continue > More",
    ];
    assert_eq!(outline(&history), expected);
    assert_eq!(history.turns[0].message.attachments.len(), 1);
}

#[test]
fn a_revert_is_a_rewind_and_the_row_has_the_rest() {
    let store = Store::with(&[user("One"), reply("1"), user("Two"), reply("2")]);
    store.execute(
        r#"UPDATE session SET revert = '{"messageID":"s2"}', title = 'Named', time_archived = 1"#,
    );
    let transcript = store.read();
    assert_eq!(outline(&transcript.history), ["One > 1"]);
    assert_eq!(rewound(&transcript.history), ["Two > 2"]);
    assert_eq!(fact(&transcript, "title"), Some("Named"));
    assert_eq!(fact(&transcript, "archived"), Some("true"));
}

#[test]
fn a_child_session_is_a_chat_of_its_root() {
    let task = tool("task", json!({"metadata": {"sessionId": "child"}}));
    let store = Store::with(&[user("Go"), assistant(json!({}), &[task])]);
    store.insert("child", Some("s"), &[user("Audit"), reply("Fine")]);
    let expected = ["subagent/child () from default task: Agent: Audit > Fine"];
    assert_eq!(subagents(&store.read()), expected);
    assert!(!read_all(&store.format()).contains_key("child"));
}

#[test]
fn files_and_rows_are_merged_by_id() {
    let store = Store::with(&[user("One, migrated"), reply("1")]);
    store.write_files("s", &[user("One"), reply("1"), user("Two"), reply("2")]);
    store.write_files("left", &[user("Never migrated"), reply("Here")]);
    assert_eq!(
        outline(&store.read().history),
        ["One, migrated > 1", "Two > 2"]
    );
    let left = store.reading("left").transcript;
    assert_eq!(outline(&left.history), ["Never migrated > Here"]);
    assert_eq!(fact(&left, "title"), Some("Filed"));
}

#[test]
fn the_newest_table_continues_the_older_ones_and_never_repeats_them() {
    let store = Store::with(&[user("One"), reply("1")]);
    store.execute(
        "CREATE TABLE session_message (id, session_id, type, time_created, time_updated, data)",
    );
    let call = json!({"type": "tool", "id": "c", "name": "bash", "state": {"status": "completed", "content": [text("Out")]}});
    let entries = [
        ("user", json!({"text": "One"})),
        ("assistant", json!({"content": [text("1")]})),
        ("model-switched", json!({})),
        ("user", json!({"text": "Two"})),
        (
            "assistant",
            json!({"content": [call, text("2")], "finish": "stop"}),
        ),
        ("compaction", json!({"summary": "So far"})),
    ];
    for ((kind, data), n) in entries.into_iter().zip(0..) {
        let sql = "INSERT INTO session_message VALUES ('e' || ?1, 's', ?2, ?1, ?1, ?3)";
        let values = params![START + n, kind, data.to_string()];
        store.database.execute(sql, values).unwrap();
    }
    let expected = [
        "One > 1",
        "Two > bash=Out | 2 | (Conversation compacted: So far)",
    ];
    assert_eq!(outline(&store.read().history), expected);
}

#[test]
fn a_damaged_row_or_file_does_not_affect_the_others() {
    let talk = [user("One"), reply("1"), user("Two"), reply("a week")];
    let (rows, files) = (Store::with(&talk), Store::new());
    rows.execute(
        r#"UPDATE message SET data = 'killed' WHERE id IN ('s1', 's2');
           UPDATE part SET data = replace(data, 'we', CAST(x'77e9' AS TEXT));
           UPDATE part SET data = '{"type":"from-the-future"}' WHERE id = 's30'"#,
    );
    files.write_files("s", &talk);
    files.home.write("storage/message/s/s1.json", [0; 40]);
    files.home.write("storage/message/s/s2.json", "{\"ro");
    (files.home).write("storage/part/s3/s30.json", r#"{"type":"from-the-future"}"#);
    (files.home).write(
        "storage/part/s3/s31.json",
        b"{\"type\":\"text\",\"text\":\"a w\xe9ek\"}",
    );

    for store in [rows, files] {
        let reading = store.reading("s");
        let expected = ["One > 1 [Cancelled]", "Two > a w\u{fffd}ek"];
        assert_eq!(outline(&reading.transcript.history), expected);
        assert_eq!((reading.problems.len(), reading.unknown_records), (3, 1));
    }
}

#[test]
fn a_prompt_whose_files_are_gone_is_reported() {
    let store = Store::new();
    store.write_files("s", &[user("One"), reply("1")]);
    fs::remove_dir_all(store.home.root().join("storage/part/s0")).unwrap();
    assert_eq!(store.reading("s").problems.len(), 1);
}

#[test]
fn a_change_to_a_part_changes_its_session_and_no_other() {
    let store = Store::with(&[user("One"), reply("1")]);
    store.insert("t", None, &[user("Other")]);
    let fingerprints = || {
        let found = store.format().discover(&[], &mut ReadProblems::default());
        let digests = found.iter().map(|(id, it)| (id.clone(), digest(it)));
        digests.collect::<BTreeMap<_, _>>()
    };
    let before = fingerprints();
    store.execute("UPDATE part SET time_updated = time_updated + 1 WHERE id = 's11'");
    let after = fingerprints();
    assert!(before["s"] != after["s"] && before["t"] == after["t"]);
}

#[test]
fn an_unchanged_database_is_not_opened() {
    let store = Store::with(&[user("One")]);
    let earlier = read_all(&store.format());
    let path = store.home.root().join("opencode-stable.db");
    let metadata = fs::metadata(&path).unwrap();
    fs::write(&path, vec![7; metadata.len().try_into().unwrap()]).unwrap();
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_modified(metadata.modified().unwrap()).unwrap();

    assert!(read_again(&store.format(), &earlier).contains_key("s"));
    assert!(read_all(&store.format()).is_empty());
}

#[test]
fn an_empty_row_is_reported_and_messages_outlive_their_sessions_row() {
    let store = Store::with(&[user("Look"), reply("Seen")]);
    store.execute("UPDATE part SET data = '' WHERE id = 's10'; DELETE FROM session");
    let reading = store.reading("s");
    assert_eq!(outline(&reading.transcript.history), ["Look > Seen"]);
    assert!(
        reading
            .problems
            .iter()
            .any(|it| it.message.contains("part s10"))
    );
}

#[test]
fn messages_outlive_their_sessions_file() {
    let store = Store::new();
    store.write_files("s", &[user("Look"), reply("Seen")]);
    fs::remove_dir_all(store.home.root().join("storage/session")).unwrap();
    fs::create_dir(store.home.root().join("storage/message/emptied")).unwrap();
    assert_eq!(outline(&store.read().history), ["Look > Seen"]);
    assert!(!read_all(&store.format()).contains_key("emptied"));
}
