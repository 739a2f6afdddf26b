//! Requests for permission, and the edits that follow.

use std::fs::File;
use std::io::Write;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use super::*;

fn call(turn: &Value) -> &Value {
    &parts(turn, "toolCall").next().unwrap()["toolCall"]
}

/// The keyboard of a terminal, and the standard input that it feeds.
fn terminal() -> (File, File) {
    let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&keyboard)
        .and_then(|()| unlockpt(&keyboard))
        .unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let input = rustix::fs::open(
        ptsname(&keyboard, []).unwrap(),
        flags,
        rustix::fs::Mode::empty(),
    );
    (keyboard.into(), input.unwrap().into())
}

#[test]
fn without_a_terminal_a_request_is_denied_unless_all_are_approved() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    let denied = stage.json(&["send", &session, "EDIT /cart.js", "--wait"]);
    assert_eq!(call(&denied["turn"])["reason"], "denied");
    assert_eq!(stage.rows()[0]["changes"], Value::Null);
    let shown = stage.text(&["show", &session]);
    assert!(shown.contains("edit (denied)  Edit /cart.js"), "{shown}");

    stage.ok(&["send", &session, "EDIT /cart.js", "--approve", "all"]);
    stage.await_rest();
    assert_eq!(
        call(&stage.chat(&session)["turns"][1])["confirmed"],
        "setting"
    );
    assert_eq!(
        stage.rows()[0]["changes"],
        json!({"files": 1, "additions": 2, "deletions": 1})
    );
}

#[test]
fn the_sender_is_asked_on_its_terminal_even_if_a_worker_held_the_chat() {
    let stage = Stage::new();
    let session = stage.create(&["--prompt", "HOLD go", "--approve", "all"]);
    for (answer, outcome) in [
        (Some("y"), "completed"),
        (Some("n"), "cancelled"),
        (None, "cancelled"),
    ] {
        let (mut keyboard, input) = terminal();
        let mut send = stage.command(&["send", &session, "EDIT /cart.js", "--wait"]);
        let sender = send.stdin(input).spawn().unwrap();
        if !stage.home().join("go").exists() {
            eventually(|| stage.chat(&session)["queuedMessages"].is_array());
            stage.write("go", "");
        }
        eventually(|| stage.rows()[0]["status"] == "inputNeeded");
        assert_eq!(
            call(&stage.chat(&session)["activeTurn"])["status"],
            "pending-confirmation"
        );
        match answer {
            Some(answer) => writeln!(keyboard, "{answer}").unwrap(),
            None => stage.ok(&["cancel", &session]),
        }

        let output = sender.wait_with_output().unwrap();
        assert_eq!(output.status.success(), answer.is_some());
        assert!(
            answer.is_none()
                || String::from_utf8(output.stderr)
                    .unwrap()
                    .contains("Allow Edit /cart.js?")
        );
        assert_eq!(
            call(items(&stage.chat(&session)["turns"]).last().unwrap())["status"],
            outcome
        );
    }
}
