use serde_json::{Value, json};

use super::*;
use crate::testing::{Home, fact, outline, read_all, read_one, rewound, subagents, tokens, with};

const SESSION: &str = "User/workspaceStorage/w/chatSessions/s";

fn format(home: &Home) -> VsCodeChat {
    VsCodeChat::at(home.root())
}

fn request(number: i64, text: &str, response: Value) -> Value {
    let fields = json!({"requestId": format!("r{number}"), "timestamp": 1_770_000_000_000 + number, "message": {"text": text}});
    with(fields, Value::from_iter([("response", response)]))
}

fn exchange(number: i64, text: &str, reply: &str) -> Value {
    request(number, text, json!([{"value": reply}]))
}

fn document(requests: &[Value]) -> Value {
    json!({"version": 3, "sessionId": "s", "creationDate": 1_770_000_000_000_i64, "requests": requests})
}

fn home_with(requests: &[Value]) -> Home {
    let home = Home::new();
    home.write(&format!("{SESSION}.json"), document(requests).to_string());
    home
}

fn turns(requests: &[Value]) -> Vec<String> {
    outline(&read_one(&format(&home_with(requests))).history)
}

fn part(id: &str, tool: &str) -> Value {
    json!({"kind": "toolInvocationSerialized", "toolCallId": id, "toolId": tool, "isConfirmed": true, "isComplete": true})
}

#[test]
fn a_reply_is_joined_around_file_names_and_without_the_fences_of_edits() {
    let file = json!({"scheme": "file", "path": "/srv/shop/tax.rs"});
    let response = json!([
        {"kind": "thinking", "value": ["Rates", " first"]},
        {"value": "See "},
        {"kind": "inlineReference", "inlineReference": file},
        {"value": " now.\n```rust\n"},
        {"kind": "codeblockUri", "uri": file},
        {"kind": "textEditGroup", "uri": file, "edits": [[{"text": "19"}]]},
        {"value": "\n```\nRun:\n```sh\n"},
        {"kind": "codeblockUri", "uri": file},
        {"value": "make\n```"},
    ]);
    assert_eq!(
        turns(&[request(1, "Fix", response)]),
        ["Fix > ~Rates first | See `tax.rs` now. | textEdit= | Run:\n```sh\nmake\n```"]
    );
}

#[test]
fn calls_get_their_results_by_id_or_by_name_and_one_without_a_part_keeps_its_place() {
    let call = |id: &str, name: &str| json!({"id": id, "name": name, "arguments": "{}"});
    let tree = json!({"node": {"children": [{"text": "a"}, {"children": [{"text": "b", "lineBreakBefore": true}]}]}});
    let metadata = json!({
        "toolCallRounds": [
            {"toolCalls": [call("c1", "grep_search"), call("c2", "manage_todo_list")]},
            {"toolCalls": [call("c3__vscode-1", "read_file"), call("c4__vscode-2", "read_file")]},
        ],
        "toolCallResults": {
            "c1": {"content": [{"value": tree}]},
            "c2": {"content": [{"value": "ERROR: Your input to the tool"}]},
            "c3__vscode-1": {"content": [{"value": "three"}]},
            "c4__vscode-2": {"content": [{"value": "four"}]},
        },
    });
    let response = json!([
        part("own", "copilot_findTextInFiles"),
        part("step", "vscode_editFile_internal"),
        part("c4", "copilot_readFile"),
        {"value": "Done"},
    ]);
    let request = with(
        request(1, "Go", response),
        json!({"result": {"metadata": metadata}}),
    );
    assert_eq!(
        turns(&[request]),
        [
            "Go > grep_search=a\nb | manage_todo_list!=ERROR: Your input to the tool | read_file=three | read_file=four | Done"
        ]
    );
}

#[test]
fn each_state_of_a_request_ends_its_turn() {
    let terminal = json!({"toolSpecificData": {"commandLine": {"original": "make"}, "terminalCommandOutput": {"text": "no"}, "terminalCommandState": {"exitCode": 2}}});
    let denied = with(
        part("d", "copilot_createFile"),
        json!({"isConfirmed": {"type": 0}}),
    );
    let calls = json!([with(part("t", "run_in_terminal"), terminal), denied]);
    let requests = [
        with(request(1, "A", calls), json!({"modelState": {"value": 2}})),
        with(exchange(2, "B", "b"), json!({"isCanceled": true})),
        with(
            exchange(3, "C", "c"),
            json!({"result": {"errorDetails": {"message": "Quota"}}}),
        ),
        with(
            exchange(4, "Exited", "d"),
            json!({"isSystemInitiated": true}),
        ),
        with(exchange(5, "E", "e"), json!({"modelState": {"value": 0}})),
    ];
    let expected = [
        "A > run_in_terminal!=no | create_file!= [Cancelled]",
        "B > b [Cancelled]",
        "C > c | !Quota [Error]",
        "SystemNotification: Exited > d",
        "E > e [InProgress]",
    ];
    assert_eq!(turns(&requests), expected);
}

#[test]
fn a_subagent_takes_its_calls_out_of_the_parents_response() {
    let data =
        json!({"kind": "subagent", "description": "Survey", "prompt": "Look", "result": "Found"});
    let response = json!([
        with(
            part("sub", "runSubagent"),
            json!({"toolSpecificData": data})
        ),
        with(
            part("in", "copilot_readFile"),
            json!({"subAgentInvocationId": "sub"})
        ),
    ]);
    let read = read_one(&format(&home_with(&[request(1, "Go", response)])));
    assert_eq!(outline(&read.history), ["Go > runSubagent=Found"]);
    assert_eq!(
        subagents(&read),
        ["subagent/sub (Survey) from default sub: Agent: Look > read_file= | Found"]
    );
}

#[test]
fn a_log_is_replayed_and_keeps_the_requests_that_it_removed() {
    let home = Home::new();
    let folder = json!({"folder": "file:///srv/my%20shop"});
    home.write("User/workspaceStorage/w/workspace.json", folder.to_string());
    let result = json!({"metadata": {"promptTokens": 90, "outputTokens": 2}});
    let changes = [
        json!({"kind": 0, "v": document(&[exchange(1, "A", "draft")])}),
        json!({"kind": 2, "k": ["requests", 0, "response"], "i": 0, "v": [{"value": "a"}]}),
        json!({"kind": 1, "k": ["requests", 0, "result"], "v": result}),
        json!({"kind": 1, "k": ["requests", 0, "completionTokens"], "v": 7}),
        json!({"kind": 2, "k": ["requests"], "v": [exchange(2, "B", "b")]}),
        json!({"kind": 2, "k": ["requests"], "i": 1}),
        json!({"kind": 2, "k": ["requests"], "v": [with(exchange(3, "C", "c"), json!({"isCanceled": true}))]}),
        json!({"kind": 3, "k": ["requests", 1, "isCanceled"]}),
        json!({"kind": 1, "k": ["inputState", "inputText"], "v": "Never sent"}),
        json!({"kind": 1, "k": ["customTitle"], "v": "Tax"}),
    ];
    home.write_records(&format!("{SESSION}.jsonl"), &changes);
    let read = read_one(&format(&home));
    assert_eq!(outline(&read.history), ["A > a", "C > c"]);
    assert_eq!(rewound(&read.history), ["B > b"]);
    assert_eq!(tokens(&read.history), [(90, 7), (0, 0)]);
    assert_eq!(fact(&read, "title"), Some("Tax"));
    let folders = read
        .metadata
        .get(&chatalog_domain::keys::WORKING_DIRECTORIES);
    assert_eq!(folders.unwrap()[0].display_path(), "/srv/my shop");
}

#[test]
fn no_damaged_change_wipes_the_requests() {
    for (change, problems) in [
        (
            json!({"kind": 1, "k": ["requests", "first", "modelState"], "v": 1}),
            1,
        ),
        (json!({"kind": 1, "k": ["requests", 0, 0], "v": 1}), 1),
        (json!({"kind": 2, "k": ["requests", 0], "v": [1]}), 1),
        (json!({"kind": 1, "k": ["requests"], "v": []}), 0),
        (json!({"kind": 0, "v": document(&[])}), 0),
    ] {
        let home = Home::new();
        let start = json!({"kind": 0, "v": document(&[exchange(1, "A", "a")])});
        home.write_records(&format!("{SESSION}.jsonl"), &[start, change]);
        let read = &read_all(&format(&home))["s"];
        let history = &read.transcript.history;
        assert_eq!([outline(history), rewound(history)].concat(), ["A > a"]);
        assert_eq!(read.problems.len(), problems);
    }
}

#[test]
fn copies_are_one_session_that_follows_the_latest_request() {
    let home = home_with(&[exchange(1, "A", "a"), exchange(3, "C", "c")]);
    let stale = document(&[exchange(1, "A", "a"), exchange(2, "B", "b")]);
    let renamed = "User/globalStorage/emptyWindowChatSessions/copy.jsonl";
    home.write_records(renamed, &[json!({"kind": 0, "v": stale})]);
    let read = read_one(&format(&home));
    assert_eq!(outline(&read.history), ["A > a", "C > c"]);
    assert_eq!(rewound(&read.history), ["B > b"]);
}

#[test]
fn damage_and_unknown_words_are_reported_and_the_rest_is_read() {
    let unknown = json!([{"kind": "new", "text": "Words"}, {"value": "a"}]);
    let whole = document(&[request(1, "A", unknown), exchange(2, "B", "b")]).to_string();
    let cut = &whole[..whole.find("r2").unwrap()];
    let log = crate::testing::lines(&[
        json!({"kind": 2, "k": ["requests", 0, "response"], "v": [{"value": "a"}]}),
        json!({"kind": 1, "k": ["requests", 4_000_000_000_u32, "response"], "v": []}),
        json!({"kind": 2, "k": ["turns"], "v": [exchange(2, "B", "b")]}),
    ]);
    for (ending, content, expected, problems) in [
        ("json", cut, "A > a", 2),
        ("jsonl", &log, "SystemNotification:  > a", 2),
    ] {
        let home = Home::new();
        home.write(&format!("{SESSION}.{ending}"), content);
        let reading = &read_all(&format(&home))["s"];
        assert_eq!(outline(&reading.transcript.history), [expected]);
        assert_eq!(reading.problems.len(), problems);
    }
}

#[test]
fn a_document_with_words_but_no_requests_is_reported() {
    let home = Home::new();
    home.write(
        &format!("{SESSION}.json"),
        json!({"turns": [exchange(1, "A", "a")]}).to_string(),
    );
    assert_eq!(read_all(&format(&home))["s"].problems.len(), 1);
}

#[test]
fn every_systems_folder_and_the_variables_are_searched() {
    let variable = |name: &str| (name == "VSCODE_PORTABLE").then(|| "/stick".into());
    let found = VsCodeChat::locate(&Environment::new(Path::new("/h"), variable));
    for expected in [
        "/stick/user-data",
        "/h/.config/Code",
        "/h/Library/Application Support/Code - Insiders",
        "/h/AppData/Roaming/VSCodium",
        "/h/.vscode-server/data",
    ] {
        assert!(found.roots.contains(&expected.into()), "{expected}");
    }
    assert_eq!(found.locations(), [Path::new("/stick/user-data/User")]);
}

#[test]
fn a_prompt_in_an_unknown_member_is_reported() {
    let request = with(
        exchange(1, "", "Yes"),
        json!({"message": {"body": "Words"}}),
    );
    let problems = &read_all(&format(&home_with(&[request])))["s"].problems;
    assert!(
        problems[0].message.starts_with("request 1:"),
        "{problems:?}"
    );
}
