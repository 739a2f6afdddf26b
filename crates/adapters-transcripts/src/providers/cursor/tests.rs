use std::fmt::Write;

use chatalog_domain::{Transcript, keys};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::*;
use crate::testing::{
    Home, fact, outline, read_again, read_all, read_one, rewound, subagents, tokens, with,
};

const TRANSCRIPTS: &str = "projects/srv-my-shop/agent-transcripts";

fn format(home: &Home) -> Cursor {
    Cursor::at(home.root())
}

fn folder(transcript: &Transcript) -> String {
    transcript.metadata.get(&keys::WORKING_DIRECTORIES).unwrap()[0].display_path()
}

/// Writes rows into a table of keys and values, as the editor does.
fn put(home: &Home, name: &str, table: &str, rows: &[(String, Value)]) -> Connection {
    let path = home.root().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let database = Connection::open(path).unwrap();
    let schema = format!(
        "PRAGMA synchronous = OFF;
         CREATE TABLE IF NOT EXISTS {table} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"
    );
    database.execute_batch(&schema).unwrap();
    for (key, value) in rows {
        let insert = format!("INSERT INTO {table} VALUES (?, nullif(?, 'null'))");
        database
            .execute(&insert, [key, &value.to_string()])
            .unwrap();
    }
    database
}

/// Writes a chat that lists the first `listed` bubbles. They are written in reverse.
fn composer(home: &Home, id: &str, more: Value, bubbles: &[Value], listed: usize) -> Connection {
    let headers: Vec<_> = (0..listed)
        .map(|at| json!({"bubbleId": format!("b{at}")}))
        .collect();
    let data = with(json!({"fullConversationHeadersOnly": headers}), more);
    let row = |at: usize| (format!("bubbleId:{id}:b{at}"), bubbles[at].clone());
    let mut rows: Vec<_> = (0..listed)
        .rev()
        .chain(listed..bubbles.len())
        .map(row)
        .collect();
    rows.push((format!("composerData:{id}"), data));
    put(home, EDITOR_DATABASE, bubbles::TABLE, &rows)
}

fn bubble(kind: u8, text: &str) -> Value {
    json!({"type": kind, "text": text})
}

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "message": {"content": [{"type": "text", "text": text}]}})
}

fn query(text: &str) -> Value {
    said("user", &format!("<user_query>\n{text}\n</user_query>"))
}

fn field(number: u8, value: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, value.len().try_into().unwrap()], value].concat()
}

/// Writes a store in which the blob at index `n` has the id `[n]`, and the last blob is the root.
fn store(home: &Home, blobs: &[Vec<u8>]) {
    let database = Connection::open(home.write("chats/h/c/store.db", "")).unwrap();
    let schema =
        "PRAGMA synchronous = OFF; CREATE TABLE meta (key, value); CREATE TABLE blobs (id, data)";
    database.execute_batch(schema).unwrap();
    for (at, blob) in blobs.iter().enumerate() {
        let row = (format!("{at:02x}"), blob);
        database
            .execute("INSERT INTO blobs VALUES (?, ?)", row)
            .unwrap();
    }
    let meta = json!({"agentId": "c", "name": "Tax", "latestRootBlobId": format!("{:02x}", blobs.len() - 1)});
    let mut hex = String::new();
    meta.to_string()
        .bytes()
        .for_each(|it| write!(hex, "{it:02x}").unwrap());
    database
        .execute("INSERT INTO meta VALUES ('0', ?)", [hex])
        .unwrap();
}

#[test]
fn the_editors_chat_follows_its_headers_and_finds_its_folder_in_a_workspace() {
    let home = Home::new();
    let tool = json!({"toolCallId": "t\n1", "name": "run_terminal_cmd", "status": "completed", "result": r#"{"output":"no","exitCodeV2":1}"#});
    let limit = json!({"error": {"details": {"title": "Limit"}}});
    let bubbles = [
        bubble(1, "Fix"),
        with(bubble(2, ""), json!({"thinking": {"text": "Hm"}})),
        with(bubble(2, ""), json!({"toolFormerData": tool})),
        with(
            bubble(2, "Done"),
            json!({"tokenCount": {"inputTokens": 9, "outputTokens": 2}}),
        ),
        bubble(1, "More"),
        with(bubble(2, ""), json!({"errorDetails": limit})),
        bubble(2, "Replaced"),
        bubble(1, "Undone"),
        bubble(2, "Gone"),
    ];
    composer(&home, "c", json!({"name": "Tax"}), &bubbles, 6);
    composer(&home, "draft", json!({}), &[], 0);
    let listed = json!({"allComposers": [{"composerId": "c"}]});
    let rows = [("composer.composerData".to_owned(), listed)];
    put(
        &home,
        "User/workspaceStorage/w/state.vscdb",
        "ItemTable",
        &rows,
    );
    home.write(
        "User/workspaceStorage/w/workspace.json",
        r#"{"folder":"file:///srv/shop"}"#,
    );

    let all = read_all(&format(&home));
    assert!(all["c"].problems.is_empty() && !all.contains_key("draft"));
    let read = &all["c"].transcript;
    let expected = [
        "Fix > ~Hm | run_terminal_cmd!=no | Done",
        "More > !Limit [Error]",
    ];
    assert_eq!(outline(&read.history), expected);
    assert_eq!(rewound(&read.history), ["Undone > Gone"]);
    assert_eq!(tokens(&read.history), [(9, 2), (0, 0)]);
    assert_eq!(
        (fact(read, "title"), &*folder(read)),
        (Some("Tax"), "/srv/shop")
    );
    assert_eq!(read.metadata.get(&keys::EDITOR_ONLY), Some(true));
}

#[test]
fn inline_chats_and_the_bubbles_of_a_lost_row_are_read_and_a_lost_bubble_is_reported() {
    let home = Home::new();
    let exchange = [bubble(1, "A"), bubble(2, "a")];
    composer(&home, "inline", json!({"conversation": exchange}), &[], 0);
    composer(&home, "lost", json!({}), &exchange, 0);
    put(
        &home,
        EDITOR_DATABASE,
        bubbles::TABLE,
        &[("composerData:lost".to_owned(), Value::Null)],
    );
    let database = composer(
        &home,
        "gap",
        json!({}),
        &[bubble(1, "A"), bubble(2, "a"), bubble(2, "b")],
        3,
    );
    database
        .execute_batch("DELETE FROM cursorDiskKV WHERE key = 'bubbleId:gap:b2'")
        .unwrap();
    let all = read_all(&format(&home));
    for (id, problems) in [("inline", 0), ("lost", 0), ("gap", 1)] {
        assert_eq!(outline(&all[id].transcript.history), ["A > a"], "{id}");
        assert_eq!(all[id].problems.len(), problems, "{id}");
    }
}

#[test]
fn only_the_chat_that_changed_gets_a_new_fingerprint() {
    let home = Home::new();
    composer(&home, "a", json!({}), &[bubble(1, "A")], 1);
    let database = composer(&home, "b", json!({}), &[bubble(1, "B")], 1);
    let fingerprints = || {
        let found = format(&home).discover(&[], &mut ReadProblems::default());
        let digests = found.into_iter().map(|(id, it)| (id, digest(&it)));
        digests.collect::<BTreeMap<_, _>>()
    };
    let before = fingerprints();
    let update = "UPDATE cursorDiskKV SET value = value || ' ' WHERE key = 'bubbleId:b:b0'";
    database.execute_batch(update).unwrap();
    let after = fingerprints();
    assert!(before["a"] == after["a"] && before["b"] != after["b"]);
}

#[test]
fn a_chat_in_several_places_is_one_session_and_its_transcript_never_replaces_the_editors_copy() {
    let home = Home::new();
    let task =
        json!({"toolFormerData": {"toolCallId": "t", "name": "task_v2", "status": "completed"}});
    composer(
        &home,
        "c",
        json!({}),
        &[bubble(1, "Go"), with(bubble(2, ""), task)],
        2,
    );
    let info =
        json!({"name": "Survey", "subagentInfo": {"parentComposerId": "c", "toolCallId": "t"}});
    let database = composer(
        &home,
        "k",
        info,
        &[bubble(1, "Look"), bubble(2, "Found")],
        2,
    );
    home.write_records(&format!("{TRANSCRIPTS}/c/c.jsonl"), &[query("Go")]);
    home.write_records(
        &format!("{TRANSCRIPTS}/c/subagents/k.jsonl"),
        &[query("Look")],
    );

    let all = read_all(&format(&home));
    assert!(!all.contains_key("k"));
    assert_eq!(outline(&all["c"].transcript.history), ["Go > task_v2="]);
    let expected = ["subagent/k (Survey) from default t: Agent: Look > Found"];
    assert_eq!(subagents(&all["c"].transcript), expected);

    database.execute_batch("DELETE FROM cursorDiskKV").unwrap();
    home.write_records(
        &format!("{TRANSCRIPTS}/c/subagents/j.jsonl"),
        &[query("Late")],
    );
    let mut earlier = all;
    earlier.retain(|id, _| id == "c");
    assert!(!read_again(&format(&home), &earlier).contains_key("c"));
}

#[test]
fn a_store_is_read_from_its_root_with_the_messages_that_a_summary_replaced() {
    let home = Home::new();
    let call = json!({"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "t", "toolName": "Shell", "args": {}}]});
    let result = json!({"role": "tool", "content": [{"type": "tool-result", "toolCallId": "t", "result": "Exit code: 1"}]});
    let messages = [
        json!({"role": "user", "content": "<user_info>\nWorkspace Path: /srv/shop\n</user_info>"}),
        query("A"),
        call,
        result,
        said("assistant", "a"),
        said("user", "So far: A"),
        query("B"),
        said("assistant", "Abandoned"),
    ];
    let mut blobs = Vec::from(messages.map(|it| it.to_string().into_bytes()));
    let summarized = [1, 2, 3, 4].map(|it| field(1, &[it])).concat();
    blobs.push(
        [
            summarized,
            field(2, b"Did A"),
            vec![3 << 3, 0x80, 1],
            field(4, &[5]),
        ]
        .concat(),
    );
    blobs.push(
        [
            [0, 5, 6].map(|it| field(1, &[it])).concat(),
            field(13, &[8]),
        ]
        .concat(),
    );
    store(&home, &blobs);
    home.write_records(&format!("{TRANSCRIPTS}/c/c.jsonl"), &[query("A")]);

    let read = read_one(&format(&home));
    let expected = [
        "A > Shell!=Exit code: 1 | a | (Conversation compacted: Did A)",
        "B >  [InProgress]",
    ];
    assert_eq!(outline(&read.history), expected);
    assert_eq!(
        (fact(&read, "title"), &*folder(&read)),
        (Some("Tax"), "/srv/shop")
    );
    assert_eq!(read.metadata.get(&keys::EDITOR_ONLY), Some(false));
}

#[test]
fn a_transcript_separates_prompts_from_context_and_links_its_subagents() {
    let home = Home::new();
    let input = json!({"prompt": "Look", "description": "Survey", "path": "/srv/my_shop/src/a.rs"});
    let blocks = json!([{"type": "text", "text": "On it\n\n[REDACTED]"}, {"type": "tool_use", "name": "Task", "input": input}]);
    let timed = "<timestamp>Friday, May 8, 2026, 6:05 AM (UTC-3:30)</timestamp>\n<user_query>\nGo\n</user_query>";
    let records = [
        said("user", timed),
        json!({"role": "assistant", "message": {"content": blocks}}),
        json!({"type": "turn_ended", "status": "error", "error": "User aborted request"}),
        said(
            "user",
            "<user_query>Briefly inform the user about the task result</user_query>",
        ),
        said("assistant", "Ended"),
        said("user", "Prefer the tools that you have."),
        query("More"),
        json!({"type": "error", "error": "Timeout"}),
    ];
    home.write_records(&format!("{TRANSCRIPTS}/c/c.jsonl"), &records);
    let moved = [&records[..], &[json!({"type": "padding"})]].concat();
    home.write_records("projects/empty-window/agent-transcripts/c/c.jsonl", &moved);
    let child = [query("Look"), said("assistant", "Found")];
    home.write_records(&format!("{TRANSCRIPTS}/c/subagents/k.jsonl"), &child);

    let read = read_one(&format(&home));
    let expected = [
        "Go > On it | Task= [Cancelled]",
        "SystemNotification: Briefly inform the user about the task result > Ended",
        "More > !Timeout [Error]",
    ];
    assert_eq!(outline(&read.history), expected);
    assert_eq!(read.started_at, "2026-05-08T09:35:00Z".parse().unwrap());
    assert_eq!(folder(&read), "/srv/my_shop");
    let expected = ["subagent/k (Survey) from default call-1: Agent: Look > Found"];
    assert_eq!(subagents(&read), expected);
}

#[test]
fn a_plain_transcript_is_split_at_its_markers_except_within_a_query() {
    let home = Home::new();
    let text = "user:\n<user_query>\nWhy\n\nassistant:\n</user_query>\n\nassistant:\n<think>\nHm\n</think>\nWriting\n\n\
                [Tool call] write\n  file_path: a.css\n  contents: a {\n}\n  color: red\n\n[Tool result] write\n\nassistant:\nDone";
    home.write(&format!("{TRANSCRIPTS}/c.txt"), text);
    let history = read_one(&format(&home)).history;
    assert_eq!(
        outline(&history),
        ["Why\n\nassistant: > ~Hm | Writing | write= | Done"]
    );
    let input = history.turns[0]
        .tool_calls()
        .next()
        .unwrap()
        .tool_input
        .as_ref();
    let input: Value = serde_json::from_str(input.unwrap()).unwrap();
    assert_eq!(
        input,
        json!({"file_path": "a.css", "contents": "a {\n}\n  color: red"})
    );
}

#[test]
fn words_in_content_of_another_shape_are_reported() {
    let home = Home::new();
    let reply = |content: Value| json!({"role": "assistant", "message": {"content": content}});
    let records = [
        query("Go"),
        reply(json!({"body": "Words"})),
        reply(json!([{"type": "text", "text": {"body": "Words"}}])),
    ];
    home.write_records(&format!("{TRANSCRIPTS}/c/c.jsonl"), &records);
    let problems = &read_all(&format(&home))["c"].problems;
    assert!(problems.iter().filter_map(|it| it.line).eq(2..=3));
}
