//! Messages that an agent could take for its own commands.

use serde_json::json;

use super::*;

const MESSAGE: &str = "/logout returns 500, can you fix that route?";

#[test]
fn a_message_from_an_agent_arrives_as_text_and_names_its_sender() {
    let stage = Stage::new();
    let sender = stage.create(&["--id", "sender"]);
    let recipient = stage.create(&[]);
    for (tool, arguments) in [
        (
            "send_message",
            json!({"session": recipient, "message": MESSAGE}),
        ),
        (
            "create_chat",
            json!({"session": recipient, "prompt": MESSAGE}),
        ),
        (
            "create_session",
            json!({"workspace": stage.shop(), "prompt": MESSAGE}),
        ),
    ] {
        let arguments = arguments.to_string();
        stage.ok(&["tool", tool, &arguments, "--as", &sender, "--yes"]);
        stage.await_rest();
    }
    let named =
        format!("[Message from the agent of agent-host-session://claude/sender]\n\n{MESSAGE}");
    assert_eq!(stage.prompts(), [&*named; 3]);

    let arguments = json!({"session": recipient, "message": MESSAGE}).to_string();
    stage.ok(&["tool", "send_message", &arguments, "--yes"]);
    stage.await_rest();
    assert_eq!(
        stage.prompts()[3],
        format!("[Message from another agent]\n\n{MESSAGE}")
    );

    // The transcript has the first line too, and is still known as the copy of these turns.
    stage.import();
    let turn = format!("{MESSAGE} | complete | Echo: {MESSAGE}");
    assert_eq!(stage.turns(&recipient), [&*turn; 2]);
}

#[test]
fn a_persons_slash_command_is_passed_on_unless_it_is_sent_as_text() {
    let stage = Stage::new();
    let session = stage.create(&["--prompt", "/compact", "--wait"]);
    for text in [MESSAGE, "Hello"] {
        stage.ok(&["send", &session, text, "--as-text", "--wait"]);
    }
    let as_text = format!("[Text, not a command]\n\n{MESSAGE}");
    assert_eq!(stage.prompts(), ["/compact", &as_text, "Hello"]);
}
