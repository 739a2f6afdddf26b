//! Agents that are missing or misbehave.

use super::*;
use crate::sandbox::in_parallel;

/// Runs a turn that must fail, and returns its reply and its error.
fn failed(stage: &Stage, prompt: &str) -> (String, String) {
    let session = stage.create(&[]);
    stage.assert_fails(&["send", &session, prompt, "--wait"], "the turn failed");
    assert_eq!(stage.rows()[0]["status"], "error");
    stage.await_rest();
    let turn = &stage.chat(&session)["turns"][0];
    let error = &parts(turn, "error").next().unwrap()["error"]["message"];
    (reply(turn), error.as_str().unwrap().to_owned())
}

#[test]
fn a_crash_keeps_the_text_so_far_and_the_end_of_stderr() {
    let (reply, error) = failed(&Stage::new(), "CRASH");
    assert_eq!(reply, "So far. ");
    assert!(
        error.contains("exit status: 3") && error.ends_with("Out of memory."),
        "{error}"
    );
    assert!(error.len() < 5000);
}

#[test]
fn garbage_ends_the_turn_and_every_process_of_the_agent() {
    let stage = Stage::new();
    let (reply, error) = failed(&stage, "GARBAGE");
    assert_eq!(reply, "So far. ");
    assert!(
        error.contains("Segmentation fault, or so") && error.ends_with("Stuck."),
        "{error}"
    );
    assert_eq!(stage.agents().len(), 2);
}

#[test]
fn an_agent_that_hangs_or_crashes_at_its_start_fails_the_turn() {
    let cases = [
        (
            "args = ['hang']\nstart_timeout = 0.5",
            ["did not answer `initialize`", "Stuck."],
        ),
        ("args = ['crash']", ["exit status: 3", "Out of memory."]),
    ];
    in_parallel(cases, |(config, cause)| {
        let stage = Stage::new();
        stage.configure("claude", config);
        let (_, error) = failed(&stage, "Hello");
        assert!(cause.iter().all(|it| error.contains(it)), "{error}");
    });
}

#[test]
fn a_cancellation_stops_an_agent_that_ignores_it_or_is_still_starting() {
    let cases = [("", "DEAF"), ("args = ['hang']", "Hello")];
    in_parallel(cases, |(config, prompt)| {
        let stage = Stage::new();
        stage.configure("claude", config);
        let session = stage.create(&["--prompt", prompt]);
        eventually(|| stage.agents().len() == 2);
        stage.ok(&["cancel", &session]);
        stage.await_rest();
        assert_eq!(stage.chat(&session)["turns"][0]["state"], "cancelled");
    });
}

#[test]
fn a_worker_that_is_told_to_stop_takes_its_agent_along() {
    let stage = Stage::new();
    let session = stage.create(&["--prompt", "DEAF"]);
    stage.await_reply(&session, "So far.");
    eventually(|| stage.agents().len() == 2);
    signal(stage.workers()[0], Signal::TERM);
    stage.await_rest();
    assert_eq!(stage.turns(&session), ["DEAF | error | So far. "]);
}

#[test]
fn what_is_known_to_stand_in_the_way_is_refused_and_nothing_is_stored() {
    let stage = Stage::new();
    stage.configure("claude", "[agents.gemini]\nenv = { PATH = '/nowhere' }");
    for (more, cause) in [
        (
            ["--provider", "gemini"],
            "npm install --global @google/gemini-cli",
        ),
        (["--provider", "local"], "`local` has no agent"),
        (["--workspace", "/nowhere"], "/nowhere does not exist"),
    ] {
        stage.assert_fails(
            &[&["create", "--prompt", "Hello"][..], &more].concat(),
            cause,
        );
    }
    assert_eq!(stage.failure(&["create", "--prompt", " "]).0, Some(1));
    assert_eq!(stage.failure(&["create", "--wait"]).0, Some(2));
    assert_eq!(stage.rows().len(), 0);

    let session = stage.create(&[]);
    stage.configure("claude", "args = 3");
    let (_, said) = stage.failure(&["send", &session, "Hello"]);
    assert!(said.contains("config.toml: line 4"), "{said}");
    assert_eq!(stage.chat(&session)["queuedMessages"], Value::Null);
}

#[test]
fn a_prompt_that_needs_a_sign_in_says_how() {
    let stage = Stage::new();
    stage.configure("claude", "args = ['signed-out']");
    let (_, error) = failed(&stage, "Hello");
    assert!(error.contains("Log in: Run `agent login`"), "{error}");
}
