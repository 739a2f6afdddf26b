//! Agents that offer the same thing by different parts of the protocol.

use serde_json::json;

use super::*;

#[test]
fn an_agent_that_cannot_load_is_asked_to_resume() {
    let stage = Stage::new();
    stage.configure("claude", "args = ['resuming']");
    let session = stage.create(&["--prompt", "One", "--wait"]);
    stage.ok(&["send", &session, "Two", "--wait"]);
    let first = &stage.heard("session/prompt")[0]["sessionId"];
    assert_eq!(&stage.heard("session/resume")[0]["sessionId"], first);
    assert_eq!(stage.turns(&session)[1], "Two | complete | Echo: Two");
}

#[test]
fn a_mode_that_is_offered_as_an_option_is_set_as_one() {
    let stage = Stage::new();
    stage.configure("claude", "args = ['resuming']\nmode = 'careful'");
    stage.create(&["--prompt", "One", "--wait"]);
    let set = &stage.heard("session/set_config_option")[0];
    assert_eq!([&set["configId"], &set["value"]], ["care", "careful"]);
    assert_eq!(stage.heard("session/set_mode").len(), 0);
}

#[test]
fn further_folders_go_to_an_agent_that_takes_them() {
    for (config, is_taken) in [("args = ['resuming']", true), ("", false)] {
        let stage = Stage::new();
        stage.configure("claude", config);
        stage.write("docs/plan.md", "");
        let (session, docs) = (stage.create(&[]), stage.home().join("docs"));
        let folders =
            [&*stage.shop(), "/nowhere", docs.to_str().unwrap()].map(|it| format!("file://{it}"));
        let folders = json!(folders).to_string();
        stage.ok(&["meta", "set", &session, "workingDirectories", &folders]);
        stage.ok(&["send", &session, "One", "--wait"]);
        let new = &stage.heard("session/new")[0];
        assert_eq!(new["cwd"], stage.shop());
        assert_eq!(
            new["additionalDirectories"],
            json!(is_taken.then_some([docs]))
        );
    }
}

#[test]
fn output_that_follows_the_end_of_a_call_is_kept_with_that_call() {
    let stage = Stage::new();
    let session = stage.create(&["--prompt", "LATE", "--wait"]);
    let turn = &stage.chat(&session)["turns"][0];
    let outputs: Vec<_> = parts(turn, "toolCall")
        .map(|it| &it["toolCall"]["content"])
        .collect();
    let expected = ["3 passed", "one two"].map(|text| json!([{"type": "text", "text": text}]));
    assert_eq!(outputs, expected.each_ref());
}
