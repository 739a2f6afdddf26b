//! What an agent sends over the Agent Client Protocol during a turn.

use serde_json::{Value, json};

use super::Case;
use super::mutator::{Mutator, vocabulary};
use super::transcripts::read_all;
use crate::agents::Stage;
use crate::effort::seeds;
use crate::safety::{lines, open};
use crate::sandbox::{files, fixtures};

/// The updates in a recorded trace.
fn updates(trace: &[u8]) -> Vec<String> {
    let entries = serde_json::Deserializer::from_slice(trace).into_iter::<Value>();
    let updates = entries.map(|it| it.unwrap()["message"]["params"]["update"].take());
    updates
        .filter(Value::is_object)
        .map(|it| it.to_string())
        .collect()
}

/// A trace of one turn with these updates, for the scripted agent to play.
fn trace(updates: impl Iterator<Item = Value>) -> String {
    let asked = |method| json!({"from": "client", "message": {"method": method}});
    let sent = |message| json!({"from": "agent", "message": message});
    let mut entries = vec![
        asked("initialize"),
        sent(json!({"result": {"protocolVersion": 1}})),
        asked("session/new"),
        sent(json!({"result": {"sessionId": "s"}})),
        asked("session/prompt"),
    ];
    entries.extend(updates.map(|update| {
        sent(json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}))
    }));
    entries.push(sent(json!({"result": {"stopReason": "end_turn"}})));
    lines(&entries)
}

#[tokio::test]
async fn whatever_its_updates_the_turn_is_stored() {
    let words = vocabulary(&["adapters-acp/src"]);
    let traces = files(&fixtures().join("acp"));
    let recorded: Vec<_> = traces.values().map(|it| updates(it)).collect();
    let donors: Vec<_> = recorded.iter().flatten().map(String::as_bytes).collect();
    for seed in seeds(3) {
        let (_case, mut mutator) = (Case(seed), Mutator::new(seed, &words));
        let sound = mutator.pick(&recorded).join("\n");
        let damaged = mutator.lines(sound.as_bytes(), &donors);
        let updates = damaged
            .split(|it| *it == b'\n')
            .flat_map(serde_json::from_slice);

        let stage = Stage::new();
        let path = stage.write("trace.jsonl", trace(updates));
        stage.write("play", "");
        stage.configure("claude", &format!("args = ['{}']", path.display()));
        let session = stage.create(&[]);
        // An update can report that the turn has failed.
        let (status, said) = stage.failure(&["send", &session, "Go", "--wait"]);
        assert!(
            status == Some(0) || said.contains("the turn failed"),
            "{said}"
        );
        stage.await_rest();
        assert_eq!(stage.turns(&session).len(), 1);

        let store = open(&stage).await;
        assert_eq!(read_all(&store).await.len(), 1);
        assert_eq!(store.doctor().await.unwrap().findings, []);
    }
}
