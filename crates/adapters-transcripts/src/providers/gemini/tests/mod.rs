mod unusual;

use std::collections::BTreeMap;

use chatalog_domain::Transcript;
use serde_json::{Value, json};

use super::*;
use crate::testing::{
    Home, fact, outline, read_again, read_all, read_one, rewound, subagents, tokens, with,
};

const CHAT: &str = "tmp/shop/chats/session-2026-01-01T10-00-abcdefgh.jsonl";

fn header(id: &str) -> Value {
    json!({"sessionId": id, "projectHash": "0", "startTime": "2026-01-01T10:00:00Z"})
}

fn message(kind: &str, id: &str, content: impl Into<Value>) -> Value {
    json!({"id": id, "timestamp": "2026-01-01T10:00:01Z", "type": kind, "content": content.into()})
}

fn user(id: &str, text: &str) -> Value {
    message("user", id, json!([{"text": text}]))
}

fn reply(id: &str, text: &str) -> Value {
    with(message("gemini", id, text), json!({"model": "gemini-pro"}))
}

fn calling(id: &str, call: Value) -> Value {
    let call = with(json!({"id": "call", "name": "run_shell_command"}), call);
    with(reply(id, ""), json!({"toolCalls": [call]}))
}

fn result(response: &Value) -> Value {
    json!([{"functionResponse": {"id": "call", "name": "run_shell_command", "response": response}}])
}

fn gemini(home: &Home) -> Gemini {
    Gemini::at(home.root())
}

fn read(records: &[Value]) -> Transcript {
    let home = Home::new();
    home.write_records(CHAT, &[&[header("s")], records].concat());
    read_one(&gemini(&home))
}

#[test]
fn a_repeated_id_replaces_its_message_and_a_patch_does_not() {
    let counts = json!({"tokens": {"input": 10, "tool": 1, "output": 2, "thoughts": 3}});
    let thoughts = json!({"thoughts": [{"subject": "Plan", "description": "List"}]});
    let output = result(&json!({"output": "a.txt"}));
    let done = calling("b", json!({"status": "success", "result": output}));
    let history = read(&[
        user("context", "<session_context>\nLinux"),
        user("a", "Look"),
        with(calling("b", json!({"status": "scheduled"})), counts.clone()),
        with(with(done, counts), thoughts),
        message("user", "c", output),
        reply("d", "One file"),
        json!({"$patch": {"updates": [{"id": "d", "content": [{"text": "[masked]"}]}]}}),
    ])
    .history;
    let expected = ["Look > ~**Plan**\nList | run_shell_command=a.txt | One file"];
    assert_eq!(outline(&history), expected);
    assert_eq!(tokens(&history), [(11, 5)]);
}

#[test]
fn only_what_a_person_typed_is_a_prompt() {
    let parts = json!([
        {"text": "Read @a"}, {"text": "\n--- Content from referenced files ---"}, {"text": "A"},
        {"inlineData": {"mimeType": "image/png", "data": "AA"}},
    ]);
    let history = read(&[
        message("user", "a", parts),
        reply("b", "Read"),
        message("user", "c", "/stats"),
        message("info", "d", "3 calls"),
        with(user("e", "Expanded"), json!({"displayContent": "/review"})),
        reply("f", "Fine"),
        user("g", "System: Please continue."),
        reply("h", "More"),
    ])
    .history;
    let expected = [
        "Read @a > Read | (/stats) | (3 calls)",
        "/review > Fine",
        "Automation: System: Please continue. > More",
    ];
    assert_eq!(outline(&history), expected);
    assert_eq!(history.turns[0].message.attachments.len(), 1);
}

#[test]
fn calls_and_turns_fail_as_their_records_say() {
    let exit = result(&json!({"output": "Output: no\nExit Code: 2\nSignal: 0"}));
    let denied = result(&json!({"error": "Denied"}));
    let history = read(&[
        user("a", "One"),
        calling("b", json!({"status": "success", "result": exit})),
        message("error", "c", "Quota"),
        user("d", "Two"),
        calling("e", json!({"status": "cancelled", "result": denied})),
        message("info", "f", "Request cancelled."),
    ])
    .history;
    let expected = [
        "One > run_shell_command!=Output: no\nExit Code: 2\nSignal: 0 | !Quota [Error]",
        "Two > run_shell_command!=Denied [Cancelled]",
    ];
    assert_eq!(outline(&history), expected);
}

#[test]
fn a_removal_from_the_end_is_a_rewind_in_any_spelling() {
    let kept = [user("a", "One"), reply("b", "1")];
    for removal in [
        json!({"$rewindTo": "c"}),
        json!({"$patch": {"removeIds": ["d", "c"]}}),
        json!({"$set": {"messages": kept}}),
    ] {
        let undone = [user("c", "Two"), reply("d", "2"), removal];
        let after = [json!({"$rewindTo": "lost"}), user("e", "Three")];
        let history = read(&[&kept[..], &undone, &after].concat()).history;
        assert_eq!(outline(&history), ["One > 1", "Three >  [InProgress]"]);
        assert_eq!(rewound(&history), ["Two > 2"]);
    }
}

#[test]
fn a_compaction_is_one_notice_and_its_copies_show_once() {
    let model = |id, text| message("gemini", id, json!([{"text": text}]));
    let summary = "<state_snapshot>Two asked</state_snapshot>";
    let talk = [
        user("a", "One"),
        reply("b", "Yes"),
        user("c", "Two"),
        reply("d", "Yes"),
    ];
    let restated = [
        user("e", summary),
        model("f", "Got it. Thanks for the additional context!"),
        user("g", "Two"),
        model("h", "Yes"),
    ];
    let under_way = read(&[talk.clone(), restated.clone()].concat());
    assert_eq!(outline(&under_way.history), ["One > Yes", "Two > Yes"]);
    let patch = json!({"$patch": {"removeIds": ["a", "b", "c", "d"]}});
    for compaction in [
        [&restated[..], &[patch]].concat(),
        vec![json!({"$set": {"messages": restated}})],
    ] {
        let mut records = [&talk[..], &compaction].concat();
        let second = format!("Two > Yes | (Conversation compacted: {summary})");
        assert_eq!(outline(&read(&records).history), ["One > Yes", &second]);
        records.push(json!({"$rewindTo": "g"}));
        assert_eq!(outline(&read(&records).history), ["One > Yes"]);
    }
}

#[test]
fn all_files_with_one_id_are_one_session() {
    let home = Home::new();
    let document = |messages: &[Value]| with(header("s"), json!({"messages": messages}));
    let first = document(&[user("a", "One"), reply("b", "1")]);
    home.write("tmp/shop/chats/session-1.json", format!("{first:#}"));
    let stale = document(&[user("x", "Undone")]);
    home.write("tmp/shop/chats/session-2.json", stale.to_string());
    let summary = json!({"$set": {"summary": "Counting"}});
    let resumed = [header("s"), user("c", "Two"), reply("d", "2"), summary];
    home.write_records("tmp/shop/chats/session-2.jsonl", &resumed);
    home.write("tmp/shop/chats/notes.json", "no chat");
    home.write("tmp/shop/logs.json", "[]");

    let transcript = read_one(&gemini(&home));
    assert_eq!(outline(&transcript.history), ["One > 1", "Two > 2"]);
    assert_eq!(fact(&transcript, "title"), Some("Counting"));
}

#[test]
fn a_damaged_document_gives_its_whole_messages() {
    let home = Home::new();
    let (one, two) = (user("a", "One"), reply("b", "1"));
    let cut = format!("{{\"sessionId\":\"s\",\"messages\":[\n{one},\n{two},\n{{\"id\":\"c\",\"ty");
    home.write("tmp/shop/chats/session-1.json", cut);
    let reading = read_all(&gemini(&home)).remove("s").unwrap();
    assert_eq!(outline(&reading.transcript.history), ["One > 1"]);
    assert_eq!(reading.problems[0].line, Some(4));

    home.write(
        "tmp/shop/chats/session-1.json",
        r#"{"sessionId":"s","turns":[]}"#,
    );
    assert_eq!(read_all(&gemini(&home))["s"].problems.len(), 1);
}

#[test]
fn a_file_that_loses_its_header_stays_the_same_session() {
    let home = Home::new();
    home.write_records(CHAT, &[header("abcdefgh-1234"), user("a", "One")]);
    let earlier = read_all(&gemini(&home));
    home.write_records(CHAT, &[user("a", "One")]);
    assert!(
        read_again(&gemini(&home), &earlier)
            .keys()
            .eq(earlier.keys())
    );
}

#[test]
fn a_file_without_a_header_gets_its_id_from_its_subagents_unless_it_was_listed_before_them() {
    for (was_listed, sessions) in [(false, 1), (true, 2)] {
        let home = Home::new();
        let mut earlier = BTreeMap::new();
        home.write_records(CHAT, &[user("a", "One")]);
        if was_listed {
            earlier = read_all(&gemini(&home));
        }
        home.write_records(
            "tmp/shop/chats/abcdefgh-1234/x.jsonl",
            &[user("a", "Audit")],
        );
        let first = read_again(&gemini(&home), &earlier);
        assert_eq!(first.len(), sessions);

        home.write_records(CHAT, &[user("a", "One"), user("b", "Two")]);
        assert!(read_again(&gemini(&home), &first).keys().eq(first.keys()));
    }
}

#[test]
fn the_folder_comes_from_a_marker_or_from_the_list_of_projects() {
    let hash = "378eb1d5acf73692905efee09acb102e47de758356e38625e52ada252be824f6";
    for (project, expected) in [("marked", "marked"), ("shop", "shop"), (hash, "shop")] {
        let home = Home::new();
        home.write("projects.json", r#"{"projects":{"/srv/demo/shop":"shop"}}"#);
        home.write("tmp/marked/.project_root", "/srv/demo/marked\n");
        home.write_records(&CHAT.replace("shop", project), &[user("a", "Hi")]);
        let expected = format!(r#"["file:///srv/demo/{expected}"]"#);
        let transcript = read_one(&gemini(&home));
        assert_eq!(fact(&transcript, "workingDirectories"), Some(&*expected));
    }
}

#[test]
fn subagents_at_any_depth_join_their_session_and_outlive_it() {
    let home = Home::new();
    let spawn = |call, agent| {
        let more = json!({"id": call, "name": "invoke_agent", "agentId": agent});
        calling("b", with(more, json!({"args": {"agent_name": "auditor"}})))
    };
    let end = json!({"name": "complete_task", "result": result(&json!({"output": "Ok"}))});
    let main = home.write_records(CHAT, &[header("s"), user("a", "Go"), spawn("c1", "x")]);
    home.write_records(
        "tmp/shop/chats/s/x.jsonl",
        &[user("a", "Audit"), spawn("c2", "y")],
    );
    home.write_records(
        "tmp/shop/chats/x/y.jsonl",
        &[user("a", "Dig"), calling("b", end)],
    );
    let expected = [
        "subagent/x (auditor) from default c1: Agent: Audit > invoke_agent= [InProgress]",
        "subagent/y (auditor) from subagent/x c2: Agent: Dig > complete_task=Ok",
    ];
    assert_eq!(subagents(&read_one(&gemini(&home))), expected);

    std::fs::remove_file(main).unwrap();
    assert_eq!(read_all(&gemini(&home))["s"].transcript.subagents.len(), 2);
}

#[test]
fn odd_records_neither_hide_nor_invent_turns() {
    let home = Home::new();
    let records = [
        header("s"),
        user("a", "Look"),
        json!({"type": "user", "content": "An argument"}),
        reply("b", "Seen"),
        json!({"$set": {"messages": 7}}),
    ];
    home.write_records(CHAT, &records);
    let reading = &read_all(&gemini(&home))["s"];
    assert_eq!(outline(&reading.transcript.history), ["Look > Seen"]);
    assert!(reading.problems.iter().map(|it| it.line).eq([Some(3)]));
}

#[test]
fn a_truncated_header_still_names_its_session_and_overwritten_text_is_reported() {
    let home = Home::new();
    home.write(
        CHAT,
        format!("{{\"sessionId\":\"torn\",\"proj\n{}\n", user("a", "Look")),
    );
    let document = json!({"sessionId": "zeroed", "messages": [user("a", "Look here")]});
    home.write(
        "tmp/shop/chats/session-1.json",
        document.to_string().replace("here", "\0\0"),
    );
    let all = read_all(&gemini(&home));
    assert_eq!(outline(&all["torn"].transcript.history).len(), 1);
    assert_eq!(all["zeroed"].problems.len(), 1);
}
