//! The records of both of Kimi's programs.

use serde_json::{Value, json};

use super::Kimi;
use crate::format::Format;
use crate::testing::{Home, fact, outline, read_all, read_one, rewound, subagents};

const MAIN: &str = "sessions/p/s/agents/main/wire.jsonl";

fn prompt(kind: &str, text: &str, origin: &Value) -> Value {
    json!({"type": kind, "input": [{"type": "text", "text": text}], "origin": origin})
}

fn python(kind: &str, payload: &Value) -> Value {
    json!({"message": {"type": kind, "payload": payload}})
}

#[test]
fn undo_counts_prompts_but_not_what_was_typed_during_a_turn() {
    let home = Home::new();
    let skill = json!({"kind": "skill_activation", "trigger": "user-slash", "skillName": "tax", "skillArgs": "mugs"});
    let shell = |text| json!({"type": "context.append_message", "message": {"role": "user", "content": text, "origin": {"kind": "shell_command"}}});
    home.write_records(
        MAIN,
        &[
            prompt("turn.prompt", "The skill's rules", &skill),
            json!({"type": "turn.ended", "reason": "cancelled"}),
            shell("<bash-input>a &amp;&amp; b</bash-input>"),
            shell("<bash-stdout>c</bash-stdout><bash-stderr></bash-stderr>"),
            prompt("turn.prompt", "Two", &json!({"kind": "user"})),
            prompt(
                "turn.steer",
                "Quickly",
                &json!({"kind": "user", "inTurn": true}),
            ),
            json!({"type": "context.undo", "count": 1}),
        ],
    );
    let history = read_one(&Kimi::at(home.root())).history;
    assert_eq!(
        outline(&history),
        ["/tax mugs > (! a && b) | (c) [Cancelled]"]
    );
    assert_eq!(rewound(&history).len(), 2);
}

#[test]
fn a_migrated_session_supersedes_its_original() {
    let home = Home::new();
    home.write_records(
        "sessions/p/old/wire.jsonl",
        &[python("TurnBegin", &json!({"user_input": "Go"}))],
    );
    let turn = [
        json!({"type": "turn.prompt", "input": "Go", "time": 1}),
        json!({"type": "context.append_message", "message": {"role": "assistant", "content": "Gone"}}),
        json!({"type": "turn.ended", "reason": "completed", "time": 1}),
    ];
    home.write_records(
        "sessions/q/ses_old/agents/main/wire.jsonl",
        &[turn.clone(), turn].concat(),
    );
    home.write(
        "sessions/q/ses_old/state.json",
        r#"{"title": "Go", "titleKind": "replaceable", "custom": {"kimi_cli_session_id": "old"}}"#,
    );
    let all = read_all(&Kimi::at(home.root()));
    let (old, new) = (&all["old"].transcript, &all["ses_old"].transcript);
    assert!(old.is_superseded && !old.has_conversation());
    assert_eq!(outline(&new.history), ["Go > Gone"; 2]);
    assert_eq!(fact(new, "title"), None);
}

#[test]
fn a_subagent_of_the_python_program_is_read_once_with_or_without_a_file() {
    let home = Home::new();
    let call = |id| {
        python(
            "ToolCall",
            &json!({"id": id, "function": {"name": "Task", "arguments": r#"{"prompt": "Look"}"#}}),
        )
    };
    let text = python("ContentPart", &json!({"type": "text", "text": "Seen"}));
    home.write_records(
        "sessions/p/s/wire.jsonl",
        &[
            python("TurnBegin", &json!({"user_input": "Go"})),
            call("a"),
            python(
                "SubagentEvent",
                &json!({"task_tool_call_id": "a", "event": text["message"]}),
            ),
            call("b"),
            python(
                "SubagentEvent",
                &json!({"agent_id": "x", "parent_tool_call_id": "b", "event": text["message"]}),
            ),
        ],
    );
    home.write_records(
        "sessions/p/s/subagents/x/wire.jsonl",
        &[text, python("TurnEnd", &json!({}))],
    );
    let expected = [
        "subagent/x () from default b: Agent: Look > Seen",
        "subagent/a () from default a: Agent: Look > Seen",
    ];
    assert_eq!(subagents(&read_one(&Kimi::at(home.root()))), expected);
}

#[test]
fn arguments_in_pieces_go_to_the_latest_call() {
    let home = Home::new();
    let call = |id, start| {
        python(
            "ToolCall",
            &json!({"id": id, "function": {"name": "Shell", "arguments": start}}),
        )
    };
    home.write_records(
        "sessions/p/s/wire.jsonl",
        &[
            call("a", "{}"),
            call("b", r#"{"command": "ls -"#),
            python("ToolResult", &json!({"tool_call_id": "a"})),
            python("ToolCallPart", &json!({"arguments_part": r#"la"}"#})),
        ],
    );
    let history = read_one(&Kimi::at(home.root())).history;
    let call = history.turns[0].tool_calls().last().unwrap();
    assert_eq!(
        (call.tool_input.as_deref(), &*call.invocation_message),
        (Some(r#"{"command": "ls -la"}"#), "ls -la")
    );
}
