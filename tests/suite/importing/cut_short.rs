//! A recording that ends before its turn does, and the whole transcript of that run.

use std::io::Write;
use std::process::Stdio;

use chatalog::stream::EventKind;
use chatalog::{Chatalog, Result};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, eventually, files, fixture, fixtures, items};

/// The first half of a run, and its session.
fn half_a_stream() -> (String, String) {
    let stream = fixture("streams/claude-tools.jsonl");
    let lines: Vec<_> = stream.split_inclusive('\n').collect();
    let init: Value = serde_json::from_str(lines[0]).unwrap();
    let session = init["session_id"].as_str().unwrap().to_owned();
    (lines[..lines.len() / 2].concat(), session)
}

fn import_transcript(sandbox: &Sandbox, session: &str) {
    for (path, content) in files(&fixtures().join("home")) {
        if path.to_str().unwrap().contains(session) {
            sandbox.write(path, content);
        }
    }
    sandbox.import();
}

fn only_chat(sandbox: &Sandbox) -> Value {
    sandbox.everything().pop().unwrap_or_default()["chats"][0].clone()
}

fn record(sandbox: &Sandbox, stream: &str, is_killed: bool) {
    let mut command = sandbox.command(&["record", "--from", "claude"]);
    let mut recorder = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut input = recorder.stdin.as_ref().unwrap();
    input.write_all(stream.as_bytes()).unwrap();
    if is_killed {
        eventually(|| {
            only_chat(sandbox)["activeTurn"]
                .to_string()
                .contains("the cart code.")
        });
        recorder.kill().unwrap();
    }
    recorder.wait().unwrap();
}

/// Each turn's state and prompt, and its texts and results.
fn outline(sandbox: &Sandbox) -> Vec<Value> {
    let mut outline = Vec::new();
    for turn in items(&only_chat(sandbox)["turns"]) {
        outline.extend([&turn["state"], &turn["message"]].map(Value::clone));
        let parts = items(&turn["responseParts"]).iter();
        let parts = parts.filter(|part| part["kind"] != "systemNotification");
        outline.extend(parts.map(|it| it.get("toolCall").unwrap_or(it)["content"].clone()));
    }
    outline
}

#[test]
fn the_transcript_completes_it_whichever_comes_first() {
    let ((stream, session), whole) = (half_a_stream(), Sandbox::new());
    import_transcript(&whole, &session);
    let expected = outline(&whole);

    for is_killed in [false, true] {
        let sandbox = Sandbox::new();
        record(&sandbox, &stream, is_killed);
        import_transcript(&sandbox, &session);
        assert_eq!(outline(&sandbox), expected);
        let completed = sandbox.everything();
        import_transcript(&sandbox, &session);
        assert_eq!(sandbox.everything(), completed);
        sandbox.assert_healthy();
    }
    record(&whole, &stream, false);
    assert_eq!(outline(&whole), expected);
}

#[tokio::test]
async fn a_stream_that_is_played_back_does_not_shorten_the_stored_turn_meanwhile() -> Result<()> {
    let sandbox = Sandbox::with_imported("s", &["Fix the total"]);
    let store = Chatalog::open(sandbox.data()).await?;
    let chat = store.session(&"claude:/s".parse()?).default_chat();
    let imported = chat.read().await?.turns.remove(0);

    let mut recording = chat.record().await?;
    let (id, message) = (Some(imported.id.clone()), imported.message.clone());
    recording.feed(EventKind::user_message(id, message)).await?;
    recording.save().await?;
    assert_eq!(only_chat(&sandbox)["turns"], json!([imported]));
    Ok(())
}
