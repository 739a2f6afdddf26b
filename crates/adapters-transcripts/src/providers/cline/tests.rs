//! Cline's sessions.

use serde_json::{Value, json};

use super::Cline;
use crate::dialect::InFolder;
use crate::format::Format;
use crate::testing::{Home, outline, read_all, read_one, with};

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "ts": 1_800_000_000_000_u64, "content": [{"type": "text", "text": text}]})
}

fn write(home: &Home, messages: &[Value]) -> String {
    let text = format!("{:#}", json!({"messages": messages}));
    home.write("s/s.messages.json", &text);
    text
}

#[test]
fn only_what_is_within_the_wrapper_was_typed() {
    let home = Home::new();
    let results = json!([{"query": "ls", "result": "a"}, {"query": "rm", "result": "", "error": "No", "success": false}]);
    write(
        &home,
        &[
            said(
                "user",
                "<user_input mode=\"act\"><mode_notice>Now act</mode_notice>\nIs a > b?</user_input>",
            ),
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "run_commands"}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": results}]}),
            with(
                said("user", "You have not finished"),
                json!({"metadata": {"kind": "completion_reminder"}}),
            ),
            said("user", "[TASK RESUMPTION] Go on"),
            said("assistant", "Yes"),
            said("user", "<user_command slash=\"team\">Audit</user_command>"),
            with(
                said("user", "Call a final tool"),
                json!({"metadata": {"userRunSpan": 0}}),
            ),
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": "d", "name": "submit_and_exit"}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "d", "name": "submit_and_exit", "content": "Done"}]}),
        ],
    );
    assert_eq!(
        outline(&read_one(&InFolder::<Cline>::at(home.root())).history),
        [
            "Is a > b? > run_commands!=aNo | Yes",
            "/team Audit > submit_and_exit=Done"
        ]
    );
}

#[test]
fn a_file_that_is_cut_off_gives_its_whole_messages_and_a_problem() {
    let home = Home::new();
    let text = write(
        &home,
        &[
            said("user", "One"),
            said("assistant", "Yes"),
            said("user", "Two"),
        ],
    );
    home.write("s/s.messages.json", &text[..text.find("Two").unwrap()]);
    let read = &read_all(&InFolder::<Cline>::at(home.root()))["s"];
    assert_eq!(
        (outline(&read.transcript.history), read.problems.len()),
        (vec!["One > Yes".to_owned()], 1)
    );
}

#[test]
fn an_import_from_another_agent_is_a_session_only_once_it_is_continued() {
    let home = Home::new();
    write(&home, &[said("user", "One")]);
    for (imported_at, is_session) in [
        ("2030-01-01T00:00:00Z", false),
        ("2020-01-01T00:00:00Z", true),
    ] {
        home.write(
            "s/s.json",
            json!({"metadata": {"importedFrom": {"importedAt": imported_at}}}).to_string(),
        );
        assert_eq!(
            read_one(&InFolder::<Cline>::at(home.root())).has_conversation(),
            is_session
        );
    }
}
