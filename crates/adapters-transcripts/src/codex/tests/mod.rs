use std::fs;

use chatalog_domain::Transcript;
use serde_json::{Value, json};

use super::*;
use crate::testing::{
    Home, fact, lines, outline, read_again, read_all, read_one, rewound, subagents, tokens, with,
};

const A: &str = "aaaaaaaa-0000-7000-8000-000000000000";
const B: &str = "bbbbbbbb-0000-7000-8000-000000000000";
const C: &str = "cccccccc-0000-7000-8000-000000000000";

fn path(ids: &str) -> String {
    format!("sessions/2026/01/01/rollout-2026-01-01T10-00-00-{ids}.jsonl")
}

fn line(kind: &str, payload: &Value) -> Value {
    json!({"timestamp": "2026-01-01T10:00:00Z", "type": kind, "payload": payload})
}

fn meta(id: &str, more: Value) -> Value {
    line(
        "session_meta",
        &with(json!({"id": id, "cwd": "/srv/shop"}), more),
    )
}

fn event(kind: &str, more: Value) -> Value {
    line("event_msg", &with(json!({"type": kind}), more))
}

fn response(kind: &str, more: Value) -> Value {
    line("response_item", &with(json!({"type": kind}), more))
}

fn said(role: &str, text: &str) -> Value {
    response(
        "message",
        json!({"role": role, "content": [{"text": text}]}),
    )
}

fn shown(kind: &str, text: &str) -> Value {
    event(kind, json!({"message": text}))
}

fn item(kind: &str, more: Value) -> Value {
    event(
        "item_completed",
        json!({"item": with(json!({"type": kind}), more)}),
    )
}

fn marked(id: &str, records: &[Value]) -> Vec<Value> {
    let start = event("task_started", json!({"turn_id": id}));
    [&[start], records, &[event("task_complete", json!({}))]].concat()
}

/// Six records of the third generation, with the prompt as the turn's id.
fn turn(prompt: &str) -> Vec<Value> {
    let text = |text| json!({"content": [{"text": text}]});
    let (typed, answer) = (
        item("UserMessage", text(prompt)),
        item("AgentMessage", text("Ok")),
    );
    marked(
        prompt,
        &[said("user", prompt), typed, answer, said("assistant", "Ok")],
    )
}

fn numbered(first: u64, header: Value, turns: &[Vec<Value>]) -> Vec<Value> {
    let records = iter::once(header).chain(turns.concat()).zip(first..);
    records
        .map(|(it, n)| with(it, json!({"ordinal": n})))
        .collect()
}

fn based_on(rollout: &str, ordinal: u64) -> Value {
    json!({"history_base": {"thread_id": rollout, "end_ordinal_exclusive": ordinal}})
}

fn codex(home: &Home) -> Codex {
    Codex {
        root: home.root(),
        databases: home.root(),
    }
}

fn read(records: &[Value]) -> Transcript {
    let home = Home::new();
    home.write_records(&path(A), &[&[meta(A, json!({}))], records].concat());
    read_one(&codex(&home))
}

#[test]
fn the_first_generation_has_only_response_items() {
    let bare = |record: Value| record["payload"].clone();
    let output = json!({"output": "no", "metadata": {"exit_code": 1}}).to_string();
    let home = Home::new();
    home.write_records(
        &path(A),
        &[
            json!({"id": A, "timestamp": "2025-08-01T10:00:00Z", "git": {"branch": "main"}}),
            json!({"record_type": "state"}),
            bare(said(
                "user",
                "<environment_context><cwd>/srv/old</cwd></environment_context>",
            )),
            bare(said("user", "Run it")),
            bare(response("reasoning", json!({"summary": [{"text": "Hm"}]}))),
            bare(response(
                "function_call",
                json!({"name": "shell", "call_id": "1", "arguments": "{}"}),
            )),
            bare(response(
                "function_call_output",
                json!({"call_id": "1", "output": output}),
            )),
            bare(said("assistant", "Failed")),
            bare(said("user", "Run it")),
            bare(said("assistant", "Failed")),
        ],
    );
    let transcript = read_one(&codex(&home));
    let expected = [
        format!("Run it > ~Hm | shell!={output} | Failed"),
        "Run it > Failed".into(),
    ];
    assert_eq!(outline(&transcript.history), expected);
    assert_eq!(
        fact(&transcript, "workingDirectories"),
        Some(r#"["file:///srv/old"]"#)
    );
    assert_eq!(fact(&transcript, "git"), Some(r#"{"branch":"main"}"#));
}

#[test]
fn the_second_generation_says_everything_twice_in_any_order() {
    let editor = "# Context from my IDE setup:\n\n## My request for Codex:\nTwo\n";
    let transcript = read(&[
        said("developer", "Rules"),
        said("user", "# AGENTS.md instructions for /srv"),
        said("user", "One"),
        shown("user_message", "One"),
        shown("agent_message", "Same"),
        said("assistant", "Same"),
        said("assistant", "Same"),
        shown("agent_message", "Same"),
        shown("user_message", editor),
        said("user", editor),
        event("turn_aborted", json!({})),
        said("user", "<turn_aborted>"),
        said("user", "Three"),
        said("assistant", "Only here"),
    ]);
    let expected = [
        "One > Same | Same",
        "Two >  [Cancelled]",
        "Three > Only here",
    ];
    assert_eq!(outline(&transcript.history), expected);
}

#[test]
fn a_marked_turn_ends_only_with_its_marker() {
    let failed = event("task_complete", json!({"error": {"message": "400"}}));
    let transcript = read(
        &[
            &turn("killed")[..5],
            &turn("failed")[..3],
            &[shown("error", "400"), failed],
            &turn("running")[..4],
        ]
        .concat(),
    );
    let expected = [
        "killed > Ok [InProgress]",
        "failed > !400 [Error]",
        "running > Ok [InProgress]",
    ];
    assert_eq!(outline(&transcript.history), expected);
}

#[test]
fn a_rollback_counts_prompts_and_not_spans() {
    let back = |turns: u32| vec![event("thread_rolled_back", json!({"num_turns": turns}))];
    let steered = ["b", "c"].map(|it| [shown("user_message", it), shown("agent_message", "Ok")]);
    let history = read(
        &[
            turn("a"),
            marked("t", &steered.concat()),
            back(1),
            turn("d"),
            turn("e"),
            back(2),
        ]
        .concat(),
    )
    .history;
    assert_eq!(outline(&history), ["a > Ok", "b > Ok"]);
    assert_eq!(rewound(&history), ["c > Ok", "d > Ok", "e > Ok"]);
}

#[test]
fn a_compaction_is_one_notice() {
    let compaction = [
        said("assistant", "Summary"),
        line(
            "compacted",
            &json!({"message": "Summary", "replacement_history": [said("user", "a")]}),
        ),
        event("context_compacted", json!({})),
    ];
    let history = read(&[turn("a"), marked("c", &compaction), turn("b")].concat()).history;
    assert_eq!(
        outline(&history),
        ["a > Ok | (Conversation compacted: Summary)", "b > Ok"]
    );
}

#[test]
fn a_call_shows_once_and_code_mode_adds_the_inner_ones() {
    let call = |id, name| response("custom_tool_call", json!({"call_id": id, "name": name}));
    let output = |id| {
        response(
            "custom_tool_call_output",
            json!({"call_id": id, "output": [{"text": "out"}]}),
        )
    };
    let change = json!({"/a": {"type": "update", "unified_diff": "--- a\n+++ a\n@@\n-x\n+y"}});
    let transcript = read(&marked(
        "t",
        &[
            shown("user_message", "Go"),
            item(
                "CommandExecution",
                json!({"id": "1", "exit_code": 2, "aggregated_output": "raw"}),
            ),
            call("1", "exec_command"),
            output("1"),
            call("2", "exec"),
            item(
                "FileChange",
                json!({"id": "inner", "changes": change, "stdout": "M a"}),
            ),
            output("2"),
        ],
    ));
    assert_eq!(
        outline(&transcript.history),
        ["Go > exec_command!=out | exec=out | apply_patch=M a"]
    );
    assert_eq!(
        fact(&transcript, "changes"),
        Some(r#"{"files":1,"additions":1,"deletions":1}"#)
    );
}

#[test]
fn each_request_counts_once() {
    let usage = json!({"input_tokens": 10, "output_tokens": 1});
    let count = |total: u64| {
        let info = json!({"last_token_usage": usage, "total_token_usage": {"input_tokens": total}});
        event("token_count", json!({"info": info}))
    };
    let record = line(
        "token_usage_record",
        &json!({"response_id": "r", "usage": usage}),
    );
    let prompt = || shown("user_message", "Go");
    let old = marked("a", &[prompt(), count(510), count(510), count(520)]);
    let new = marked("b", &[prompt(), record.clone(), record, count(530)]);
    assert_eq!(
        tokens(&read(&[old, new].concat()).history),
        [(20, 2), (10, 1)]
    );
}

#[test]
fn a_fork_by_reference_shows_the_inherited_turns_once() {
    let home = Home::new();
    let parent = numbered(0, meta(A, json!({})), &[turn("a"), turn("later")]);
    let compressed = zstd::encode_all(lines(&parent).as_bytes(), 1).unwrap();
    let parent = home.write(&(path(A) + ".zst"), compressed);
    home.write_records(
        &path(B),
        &numbered(7, meta(B, based_on(A, 7)), &[turn("b")]),
    );
    home.write_records(
        &path(C),
        &numbered(14, meta(C, based_on(B, 14)), &[turn("c")]),
    );

    let all = read_all(&codex(&home));
    assert_eq!(
        outline(&all[A].transcript.history),
        ["a > Ok", "later > Ok"]
    );
    assert_eq!(
        outline(&all[C].transcript.history),
        ["a > Ok", "b > Ok", "c > Ok"]
    );

    fs::remove_file(parent).unwrap();
    let orphan = &read_again(&codex(&home), &all)[B];
    assert_eq!(
        (orphan.transcript.history.turns.len(), orphan.problems.len()),
        (1, 1)
    );
}

#[test]
fn a_copied_fork_keeps_its_own_id_and_folder() {
    let home = Home::new();
    let own = meta(B, json!({"cwd": "/srv/fork", "forked_from_id": A}));
    home.write_records(
        &path(B),
        &[vec![own, meta(A, json!({}))], turn("a"), turn("b")].concat(),
    );
    let transcript = &read_all(&codex(&home))[B].transcript;
    assert_eq!(outline(&transcript.history), ["a > Ok", "b > Ok"]);
    assert_eq!(
        fact(transcript, "workingDirectories"),
        Some(r#"["file:///srv/fork"]"#)
    );
}

#[test]
fn a_reverted_thread_is_one_session_that_keeps_what_was_undone() {
    let home = Home::new();
    home.write_records(
        &path(&format!("{A}_{B}")),
        &numbered(7, meta(A, based_on(A, 7)), &[turn("new")]),
    );
    home.write_records(
        &path(A),
        &numbered(0, meta(A, json!({})), &[turn("a"), turn("old")]),
    );
    let history = read_one(&codex(&home)).history;
    assert_eq!(outline(&history), ["a > Ok", "new > Ok"]);
    assert_eq!(rewound(&history), ["old > Ok"]);
}

#[test]
fn subagents_join_their_root_without_what_they_inherited() {
    let spawn = |call: &str, child: &str| {
        let arguments = json!({"message": "The task"}).to_string();
        let output = json!({"agent_id": child}).to_string();
        [
            response(
                "function_call",
                json!({"call_id": call, "name": "spawn_agent", "arguments": arguments}),
            ),
            response(
                "function_call_output",
                json!({"call_id": call, "output": output}),
            ),
        ]
    };
    let child_of = |parent| json!({"subagent": {"thread_spawn": {"parent_thread_id": parent, "agent_nickname": "Worker"}}});
    let root = marked(
        "root",
        &[&[shown("user_message", "Go")], &spawn("1", B)[..]].concat(),
    );
    let own = marked(
        "own",
        &[&[shown("user_message", "Audit")], &spawn("2", C)[..]].concat(),
    );
    let mail = response(
        "agent_message",
        json!({"content": [{"text": "Header"}, {"encrypted_content": "x"}]}),
    );
    let deepest = meta(
        C,
        json!({"source": child_of(B), "subagent_history_start_ordinal": 7}),
    );

    let home = Home::new();
    home.write_records(&path(A), &[vec![meta(A, json!({}))], root.clone()].concat());
    let forked = meta(B, json!({"source": child_of(A), "forked_from_id": A}));
    home.write_records(&path(B), &[&[forked], &root[..2], &own].concat());
    home.write_records(
        &path(C),
        &numbered(
            0,
            deepest,
            &[
                turn("inherited"),
                marked("t", &[mail, said("assistant", "Done")]),
            ],
        ),
    );

    assert_eq!(
        subagents(&read_one(&codex(&home))),
        [
            format!(
                r#"subagent/{B} (Worker) from default 1: Agent: Audit > spawn_agent={{"agent_id":"{C}"}}"#
            ),
            format!("subagent/{C} (Worker) from subagent/{B} 2: Agent: The task > Done"),
        ]
    );
}

#[test]
fn the_name_comes_from_the_best_index_which_is_left_untouched() {
    let home = Home::new();
    let renamed = event("thread_name_updated", json!({"thread_name": "Event"}));
    home.write_records(
        "archived_sessions/any.jsonl",
        &[vec![meta(A, json!({})), renamed], turn("a")].concat(),
    );
    let title = || fact(&read_one(&codex(&home)), "title").unwrap().to_owned();
    assert_eq!(fact(&read_one(&codex(&home)), "archived"), Some("true"));
    assert_eq!(title(), "Event");

    let entry = |name| json!({"id": A, "thread_name": name});
    home.write_records("session_index.jsonl", &[entry("Old"), entry("Log")]);
    assert_eq!(title(), "Log");

    let state = rusqlite::Connection::open(home.root().join("state_5.sqlite")).unwrap();
    let create = "PRAGMA journal_mode = WAL; CREATE TABLE threads (id, name)";
    state.execute_batch(create).unwrap();
    state
        .execute("INSERT INTO threads VALUES (?, 'State')", [A])
        .unwrap();
    assert_eq!(title(), "State");
    drop(state);
    assert_eq!(title(), "State");
    assert_eq!(fs::read_dir(home.root()).unwrap().count(), 3);
}

#[test]
fn without_a_header_the_id_comes_from_the_name() {
    let home = Home::new();
    home.write_records(&path(A), &turn("a"));
    assert_eq!(
        outline(&read_all(&codex(&home))[A].transcript.history),
        ["a > Ok"]
    );
}

#[test]
fn a_prompt_ahead_of_a_marker_is_that_turns_unless_it_has_its_own() {
    let transcript = read(
        &[
            &[
                event("task_started", json!({})),
                said("user", "Killed"),
                said("assistant", "Half"),
                said("user", "Early"),
            ][..],
            &marked("2", &[said("assistant", "Ok")]),
            &[said("user", "Unanswered")],
            &turn("Own"),
        ]
        .concat(),
    );
    let expected = [
        "Killed > Half [InProgress]",
        "Early > Ok",
        "Unanswered >  [InProgress]",
        "Own > Ok",
    ];
    assert_eq!(outline(&transcript.history), expected);
}

#[test]
fn a_compaction_that_is_under_way_is_no_turn() {
    let begun = [
        event("task_started", json!({})),
        said("assistant", "The summary"),
    ];
    assert_eq!(
        outline(&read(&[&turn("One")[..], &begun].concat()).history),
        ["One > Ok"]
    );
}

#[test]
fn each_result_and_plan_shows_once_in_its_fullest_form() {
    let failure = json!({"content": [{"text": "No"}], "isError": true});
    let transcript = read(&marked(
        "1",
        &[
            said("user", "Go"),
            response("function_call", json!({"name": "shell", "call_id": "1"})),
            item(
                "CommandExecution",
                json!({"id": "1", "aggregated_output": "All of it"}),
            ),
            response(
                "function_call_output",
                json!({"call_id": "1", "output": "All…"}),
            ),
            item(
                "McpToolCall",
                json!({"id": "2", "server": "s", "tool": "t", "result": failure}),
            ),
            item("Plan", json!({"text": "Steps"})),
            said("assistant", "<proposed_plan>Steps</proposed_plan>"),
        ],
    ));
    assert_eq!(
        outline(&transcript.history),
        ["Go > shell=All of it | mcp__s__t!=No | Steps"]
    );
}

#[test]
fn a_forked_subagent_without_turn_ids_keeps_its_own_turns() {
    let exchange = |prompt| vec![said("user", prompt), said("assistant", "Ok")];
    let spawn = json!({"subagent": {"thread_spawn": {"parent_thread_id": A}}});
    let child = meta(B, json!({"forked_from_id": A, "source": spawn}));
    let home = Home::new();
    home.write_records(
        &path(A),
        &[vec![meta(A, json!({}))], exchange("One"), exchange("Two")].concat(),
    );
    home.write_records(
        &path(B),
        &[vec![child], exchange("One"), exchange("Task")].concat(),
    );
    assert_eq!(
        outline(&read_one(&codex(&home)).subagents[0].history),
        ["Agent: Task > Ok"]
    );
}
