//! Sending, queueing and cancelling, also across kills.

use std::io::Read;
use std::process::Command;

use serde_json::json;

use super::*;

#[test]
fn a_waited_turn_prints_its_reply_and_a_peer_has_a_conversation_of_its_own() {
    let stage = Stage::new();
    stage.configure("claude", "mode = 'careful'");
    let session = stage.create(&[]);
    let output = stage.run(&["send", &session, "--wait", "Hello \u{1b}[2J; $(rm)"]);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "Echo: Hello ␛[2J; $(rm)\n"
    );

    let peer = stage.json(&["chat", "add", &session])["openLink"].take();
    let sent = stage.json(&["send", peer.as_str().unwrap(), "Other", "--wait"]);
    assert_eq!(
        (&sent["openLink"], reply(&sent["turn"])),
        (&peer, "Echo: Other".to_owned())
    );
    assert_eq!(stage.turns(&session).len(), 1);
    assert_eq!(stage.heard("session/new").len(), 2);
    assert_eq!(stage.heard("session/new")[0]["cwd"], stage.shop());
    assert_eq!(stage.heard("session/set_mode")[0]["modeId"], "careful");
    assert!(!stage.agents().into_iter().any(is_alive));
    stage.assert_healthy();
}

#[test]
fn messages_to_a_busy_chat_run_in_order_whatever_becomes_of_the_turn_before() {
    let stage = Stage::new();
    let session = stage.create(&["--prompt", "HOLD never"]);
    assert_eq!(stage.rows()[0]["status"], "inProgress");
    stage.await_reply(&session, "So far.");
    for text in ["FAIL", "CRASH", "last"] {
        assert_eq!(stage.json(&["send", &session, text])["queued"], true);
    }
    let chat = stage.chat(&session);
    assert_eq!(chat["activeTurn"]["message"]["text"], "HOLD never");
    assert_eq!(items(&chat["queuedMessages"]).len(), 3);

    assert_eq!(
        stage.json(&["cancel", &session])["turnId"],
        chat["activeTurn"]["id"]
    );
    stage.await_rest();
    assert_eq!(
        stage.turns(&session),
        [
            "HOLD never | cancelled | So far. ",
            "FAIL | error | So far. ",
            "CRASH | error | So far. ",
            "last | complete | Echo: last",
        ]
    );
    assert_eq!(stage.agents().len(), 2);
    let row = &stage.rows()[0];
    assert_eq!(
        (&row["status"], &row["unread"]),
        (&json!("idle"), &json!(true))
    );
    assert_eq!(stage.json(&["cancel", &session])["turnId"], Value::Null);
}

#[test]
fn senders_that_race_each_get_one_turn() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    let mut texts: Vec<_> = (0..8).map(|n| format!("message {n}")).collect();
    let start = |(n, text): (usize, &String)| {
        let args = ["send", &session, text, "--wait"];
        stage.spawn(&args[..3 + n % 2])
    };
    for sender in texts.iter().enumerate().map(start).collect::<Vec<_>>() {
        let output = sender.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    stage.await_rest();

    let mut prompts = stage.prompts();
    let expected: Vec<_> = prompts
        .iter()
        .map(|it| format!("{it} | complete | Echo: {it}"))
        .collect();
    assert_eq!(stage.turns(&session), expected);
    prompts.sort();
    texts.sort();
    assert_eq!(prompts, texts);
    assert_eq!(stage.heard("session/new").len(), 1);
}

#[test]
fn after_a_kill_the_waiting_messages_run_and_the_started_one_is_not_sent_again() {
    let stage = Stage::new();
    let session = stage.create(&["--prompt", "HOLD 1"]);
    stage.await_reply(&session, "So far.");
    stage.ok(&["send", &session, "HOLD 2"]);
    stage.ok(&["send", &session, "last"]);
    for started in 1..=2 {
        eventually(|| stage.prompts().len() == started && stage.workers().len() == 2);
        stage.await_reply(&session, "So far.");
        signal(stage.holder(), Signal::KILL);
    }
    stage.await_rest();

    assert_eq!(
        stage.turns(&session),
        [
            "HOLD 1 | error | So far. ",
            "HOLD 2 | error | So far. ",
            "last | complete | Echo: last",
        ]
    );
    assert_eq!(stage.prompts(), ["HOLD 1", "HOLD 2", "last"]);
}

#[test]
fn when_every_process_is_killed_the_list_shows_an_error_and_the_queue_stays() {
    let (stage, session) = Stage::with_running_turn();
    stage.ok(&["send", &session, "next"]);
    stage.kill_both_workers();
    stage.await_rest();

    assert_eq!(
        stage.json(&["list", "--status", "inProgress"])["sessions"],
        json!([])
    );
    assert_eq!(stage.rows()[0]["status"], "error");
    assert_eq!(
        stage.chat(&session)["queuedMessages"][0]["message"]["text"],
        "next"
    );
    stage.assert_healthy();
    stage.ok(&["run-queue", &session]);
    assert_eq!(stage.prompts(), ["HOLD never", "next"]);
}

#[test]
fn ctrl_c_cancels_a_waited_turn_whether_it_runs_or_waits() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    let mut running = stage.spawn(&["send", &session, "HOLD never", "--wait"]);
    let mut streamed = [0; 7];
    let stdout = running.stdout.as_mut().unwrap();
    stdout.read_exact(&mut streamed).unwrap();
    assert_eq!(&streamed, b"So far.");
    let waiting = stage.spawn(&["send", &session, "withdrawn", "--wait"]);
    eventually(|| stage.chat(&session)["queuedMessages"].is_array());
    stage.ok(&["send", &session, "last"]);

    for sender in [waiting, running] {
        signal(sender.id(), Signal::INT);
        assert_eq!(sender.wait_with_output().unwrap().status.code(), Some(1));
    }
    stage.await_rest();
    assert_eq!(
        stage.turns(&session),
        [
            "HOLD never | cancelled | So far. ",
            "withdrawn | cancelled | ",
            "last | complete | Echo: last",
        ]
    );
    assert_eq!(stage.prompts(), ["HOLD never", "last"]);
    assert_eq!(stage.heard("session/cancel").len(), 1);
}

#[test]
fn deleting_a_running_session_stops_its_agent() {
    let (stage, session) = Stage::with_running_turn();
    stage.ok(&["send", &session, "next"]);
    stage.ok(&["delete", &session, "--yes"]);
    stage.await_rest();
    assert_eq!(stage.import(), [0, 0, 0]);
    assert_eq!((stage.prompts().len(), stage.databases().len()), (1, 0));
}

#[test]
fn a_session_notes_its_repository_and_a_list_runs_no_git() {
    let stage = Stage::new();
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear().current_dir(stage.shop()).args(args);
        assert!(git.status().unwrap().success());
    };
    git(&["init", "--quiet", "--initial-branch=basket"]);
    let session = stage.create(&[]);
    git(&["symbolic-ref", "HEAD", "refs/heads/checkout"]);
    assert_eq!(
        stage.rows()[0]["git"],
        json!({"branch": "basket", "uncommittedChanges": 1})
    );
    stage.ok(&["send", &session, "Hello", "--wait"]);
    assert_eq!(stage.rows()[0]["git"]["branch"], "checkout");
}

#[test]
fn a_sender_that_waits_takes_no_other_turn_with_it_and_leaves_none_behind() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    let mut first = stage.spawn(&["send", &session, "HOLD one", "--wait"]);
    stage.await_reply(&session, "So far");
    stage.ok(&["send", &session, "HOLD two"]);
    let mut last = stage.spawn(&["send", &session, "last", "--wait"]);
    eventually(|| stage.chat(&session)["queuedMessages"][1].is_object());
    stage.write("one", "");
    first.wait().unwrap();
    eventually(|| stage.prompts().len() == 2);
    last.kill().unwrap();
    last.wait().unwrap();

    stage.write("two", "");
    eventually(|| stage.turns(&session).len() == 3);
    let turns = stage.turns(&session);
    assert!(turns.iter().all(|it| it.contains("| complete |")));
    stage.await_rest();
}

#[test]
fn a_cancel_after_a_crash_spares_the_message_that_was_only_waiting() {
    let (stage, session) = Stage::with_running_turn();
    stage.ok(&["send", &session, "second"]);
    stage.kill_both_workers();
    stage.await_rest();
    assert!(stage.json(&["cancel", &session])["turnId"].is_null());
    eventually(|| stage.prompts() == ["HOLD never", "second"]);
    stage.await_rest();
}

#[test]
fn half_an_emoji_ends_no_turn_and_a_diffs_path_and_the_agents_id_find_the_session() {
    let stage = Stage::new();
    let session = stage.create(&[]);
    let cut = stage.json(&["send", &session, "CUT", "--wait"]);
    assert_eq!(cut["turn"]["state"], "complete");
    stage.json(&[
        "send",
        &session,
        "EDIT /srv/a.js",
        "--wait",
        "--approve",
        "all",
    ]);
    let turn = &stage.chat(&session)["turns"][1];
    assert_eq!(
        parts(turn, "toolCall").next().unwrap()["toolCall"]["toolInput"],
        r#"{"paths":["/srv/a.js"]}"#
    );
    let prompt = &stage.heard("session/prompt")[0];
    let own = format!("claude:/{}", prompt["sessionId"].as_str().unwrap());
    assert_eq!(stage.shown_row(&own)["session"], session);
}

#[tokio::test]
async fn a_turn_that_is_truncated_after_a_kill_is_not_sent_again() {
    let (stage, session) = Stage::with_running_turn();
    signal(stage.holder(), Signal::KILL);
    stage.await_rest();

    let store = chatalog::Chatalog::open(stage.data()).await.unwrap();
    let chat = store.session(&session.parse().unwrap()).default_chat();
    chat.truncate(None).await.unwrap();
    assert_eq!(chat.queue().await.unwrap(), []);
}

#[test]
fn a_reply_is_unread_unless_it_was_waited_for() {
    let stage = Stage::new();
    let session = stage.create(&["--prompt", "One"]);
    stage.await_rest();
    assert_eq!(stage.rows()[0]["unread"], true);
    stage.ok(&["send", &session, "Two", "--wait"]);
    assert_eq!(stage.rows()[0]["unread"], Value::Null);
}
