//! How the records of one file become turns.

use super::*;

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
        "killed > Ok [Cancelled]",
        "failed > !400 [Error]",
        "running > Ok [InProgress]",
    ];
    assert_eq!(outline(&transcript.history), expected);
}

#[test]
fn a_rollback_counts_prompts_and_not_turn_markers() {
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
        "Killed > Half [Cancelled]",
        "Early > Ok",
        "Unanswered >  [Cancelled]",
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
