//! Sessions that are both driven by us and kept by their agent.

use std::io::Write;

use serde_json::json;

use super::*;

/// Adds to a transcript as the agent's own interface would, just now.
fn type_into(stage: &Stage, id: &str, prompt: &str, reply: Option<&str>) {
    let path = stage
        .home()
        .join(format!(".claude/projects/shop/{id}.jsonl"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    for (kind, text) in [("user", Some(prompt)), ("assistant", reply)] {
        let record = json!({
            "type": kind, "uuid": format!("{kind}-{prompt}"), "cwd": stage.shop(),
            "timestamp": jiff::Timestamp::now().to_string(),
            "message": {"content": text, "stop_reason": "end_turn"},
        });
        if text.is_some() {
            writeln!(file, "{record}").unwrap();
        }
    }
}

fn conversation_of_last_prompt(stage: &Stage) -> String {
    let prompts = stage.heard("session/prompt");
    prompts.last().unwrap()["sessionId"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn an_imported_session_is_loaded_and_its_replay_is_not_stored() {
    let stage = Stage::new();
    type_into(&stage, "old", "First", Some("Done."));
    stage.import();
    type_into(&stage, "old", "Not imported yet", Some("Done."));
    stage.ok(&["send", "old", "Again", "--wait"]);
    assert_eq!(stage.heard("session/load")[0]["sessionId"], "old");
    assert_eq!(
        stage.turns("old"),
        ["First | complete | Done.", "Again | complete | Echo: Again"]
    );

    assert_eq!(stage.import(), [0, 1, 0]);
    assert_eq!(
        stage.turns("old"),
        [
            "First | complete | Done.",
            "Not imported yet | complete | Done.",
            "Again | complete | Echo: Again",
        ]
    );
}

#[test]
fn a_driven_chat_stays_one_with_its_transcript_and_gains_later_turns() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    let peer = stage.json(&["chat", "add", &session])["openLink"].take();
    for (chat, gate) in [(&*session, "a"), (peer.as_str().unwrap(), "b")] {
        stage.ok(&["send", chat, "same", "--wait"]);
        stage.ok(&["send", chat, "same", "--wait"]);
        stage.ok(&["send", chat, &format!("HOLD {gate}")]);
        stage.await_reply(chat, "So far.");
        assert_eq!(
            stage.import()[..2],
            [0, 0],
            "a leased chat is left for later"
        );
        stage.write(gate, "");
        stage.await_rest();

        let mut expected = stage.turns(chat);
        assert_eq!(expected.len(), 3);
        let conversation = conversation_of_last_prompt(&stage);
        type_into(&stage, &conversation, "Typed there", Some("Done."));
        expected.push("Typed there | complete | Done.".to_owned());
        stage.import();
        assert_eq!((stage.rows().len(), stage.turns(chat)), (1, expected));
    }
    stage.assert_healthy();
}

#[test]
fn a_conversation_that_another_program_is_running_is_refused() {
    let stage = Stage::new();
    type_into(&stage, "old", "First", Some("Done."));
    stage.import();
    type_into(&stage, "old", "Still running", None);
    for _ in ["before the import", "after it"] {
        stage.assert_fails(
            &["send", "old", "Hello"],
            "another program is still running",
        );
        stage.import();
    }
    assert!(stage.agents().is_empty());
}

#[test]
fn our_own_unfinished_turn_in_a_transcript_is_no_other_program() {
    let (stage, session) = Stage::with_running_turn();
    stage.ok(&["cancel", &session]);
    stage.await_rest();
    stage.ok(&["send", &session, "Again", "--wait"]);
    stage.import();
    assert_eq!(stage.turns(&session).len(), 2);
}

#[test]
fn a_fork_gets_a_brief_if_its_agent_cannot_fork_there() {
    let stage = Stage::new();
    type_into(&stage, "old", "one", Some("Done."));
    stage.import();
    let session = "claude:/old".to_owned();
    stage.ok(&["send", &session, "two", "--wait"]);
    let fork = |at| {
        stage.json(&["chat", "fork", &session, "--at", at])["openLink"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let (early, basic, late) = (fork("1"), fork("2"), fork("2"));

    for (chat, settings) in [(&early, ""), (&basic, "args = ['basic']"), (&late, "")] {
        stage.configure("claude", settings);
        stage.ok(&["send", chat, "three", "--wait"]);
    }
    let mentions =
        |prompt: &String| ["one", "two", "three"].map(|it| prompt.contains(&format!("User: {it}")));
    let briefed = stage.prompts()[1..]
        .iter()
        .map(mentions)
        .collect::<Vec<_>>();
    assert_eq!(
        briefed,
        [[true, false, false], [true, true, false], [false; 3]]
    );

    stage.ok(&["send", &early, "four", "--wait"]);
    assert_eq!(stage.prompts().last().unwrap(), "four");
    stage.import();
    let counts = [&session, &early, &basic, &late].map(|chat| stage.turns(chat).len());
    assert_eq!((stage.rows().len(), counts), (1, [2, 3, 3, 3]));
}

#[test]
fn a_conversation_that_the_agent_has_lost_is_begun_anew_only_if_nothing_was_answered() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    let forget = || fs::remove_dir_all(stage.home().join(".claude")).unwrap();
    stage.failure(&["send", &session, "FAIL", "--wait"]);
    forget();
    stage.ok(&["send", &session, "Hello", "--wait"]);
    forget();
    stage.assert_fails(
        &["send", &session, "Remember?", "--wait"],
        "No such session",
    );
    assert_eq!(stage.prompts(), ["FAIL", "Hello"]);

    let notices = |turn: &serde_json::Value| parts(turn, "systemNotification").count();
    assert_eq!(notices(&stage.chat(&session)["turns"][1]), 1);
    let named = stage.create(&["--id", "new", "--prompt", "Nothing is lost", "--wait"]);
    assert_eq!(notices(&stage.chat(&named)["turns"][0]), 0);
}

#[test]
fn a_load_that_fails_for_another_reason_keeps_the_conversation() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    stage.failure(&["send", &session, "FAIL", "--wait"]);
    let conversation = conversation_of_last_prompt(&stage);
    for (mode, cause) in [
        ("offline", "The network is down"),
        ("signed-out", "Log in: Run `agent login`"),
    ] {
        stage.configure("claude", &format!("args = ['{mode}']"));
        stage.assert_fails(&["send", &session, "Hello", "--wait"], cause);
    }
    stage.configure("claude", "");
    stage.ok(&["send", &session, "Again", "--wait"]);
    assert_eq!(stage.heard("session/new").len(), 1);
    assert_eq!(conversation_of_last_prompt(&stage), conversation);
}

#[test]
fn a_chosen_id_gets_a_new_conversation_after_any_refusal_unless_it_has_a_transcript() {
    let stage = Stage::new();
    stage.configure("claude", "args = ['offline']");
    stage.create(&["--id", "made-up", "--prompt", "Hello", "--wait"]);

    type_into(&stage, "real", "First", Some("Done."));
    let session = stage.create(&["--id", "real"]);
    let (_, said) = stage.failure(&["send", &session, "Again", "--wait"]);
    assert!(said.contains("The network is down"), "{said}");
    assert_eq!(stage.prompts(), ["Hello"]);

    stage.configure("claude", "args = ['signed-out']");
    let session = stage.create(&["--id", "elsewhere"]);
    stage.failure(&["send", &session, "Again", "--wait"]);
    assert_eq!(stage.heard("session/new").len(), 1);
}

#[test]
fn a_replay_after_the_load_has_returned_is_not_stored() {
    let stage = Stage::new();
    type_into(&stage, "old", "First", Some("Done."));
    stage.import();
    stage.configure("claude", "args = ['late']");
    stage.ok(&["send", "old", "Again", "--wait"]);
    assert_eq!(stage.turns("old")[1], "Again | complete | Echo: Again");
}
