//! The two decoders of live output, through recordings.

use std::collections::HashMap;

use chatalog::stream::{Decoder, Update};
use chatalog::{Chat, ChatId, Chatalog, NewSession, ProviderId, Turn};
use serde_json::json;

use super::mutator::{Mutator, vocabulary};
use super::{Case, assert_same};
use crate::effort::seeds;
use crate::safety::lines;
use crate::sandbox::{Sandbox, files, fixtures};

async fn fuzz(provider: ProviderId, prefix: &str) {
    let mut recorded = files(&fixtures().join("streams"));
    recorded.retain(|path, _| path.to_string_lossy().starts_with(prefix));
    let recorded: Vec<_> = recorded.into_values().collect();
    let donors: Vec<_> = recorded
        .iter()
        .flat_map(|it| it.split(|byte| *byte == b'\n'))
        .collect();
    let words = vocabulary(&[
        "adapters-transcripts/src/providers/claude/live",
        "adapters-transcripts/src/providers/copilot/live",
    ]);
    for seed in seeds(12) {
        let (_case, mut mutator) = (Case(seed), Mutator::new(seed, &words));
        let original = mutator.pick(&recorded);
        record(&provider, &mutator.lines(original, &donors)).await;
    }
}

/// A client that applies the actions must end up with the turns that were stored.
async fn record(provider: &ProviderId, stream: &[u8]) {
    let sandbox = Sandbox::new();
    let store = Chatalog::open(sandbox.data()).await.unwrap();
    let session = store
        .create_session(NewSession::new(provider.clone()))
        .await;
    let chat = session.unwrap().value.default_chat();
    let blank = chat.read().await.unwrap();

    let (mut decoder, mut updates) = (Decoder::for_provider(provider).unwrap(), Vec::new());
    let mut recording = chat.record().await.unwrap();
    for line in stream.split(|byte| *byte == b'\n') {
        for event in decoder.decode(line).unwrap_or_default() {
            let fed = recording.feed(event).await.unwrap();
            // Otherwise it would be left to the clock whether a turn finds the one before it stored.
            if fed.iter().any(ends_turn) {
                recording.save().await.unwrap();
            }
            updates.extend(fed);
        }
    }
    updates.extend(recording.finish().await.unwrap().updates);

    let mut followed: HashMap<ChatId, Chat> = HashMap::new();
    for update in updates {
        if let Update::Action { chat, action, .. } = update {
            let sent = serde_json::to_string(&action).unwrap();
            let chat = followed.entry(chat).or_insert_with(|| blank.clone());
            chat.apply(&serde_json::from_str(&sent).unwrap()).unwrap();
        }
    }
    for (id, followed) in followed {
        let stored = chat.session().chat(id).read().await.unwrap();
        assert_eq!((&stored.active_turn, &followed.active_turn), (&None, &None));
        let content = |turn: Turn| (turn.id, turn.state, turn.message, turn.response_parts);
        let [stored, followed] =
            [stored, followed].map(|it| it.turns.into_iter().map(content).collect::<Vec<_>>());
        assert_same(&stored, &followed);
    }
    assert_eq!(store.doctor().await.unwrap().findings, []);
}

fn ends_turn(update: &Update) -> bool {
    matches!(update, Update::Action { action, .. } if action.ends_turn())
}

#[tokio::test]
async fn claude() {
    fuzz(ProviderId::claude(), "claude").await;
}

#[tokio::test]
async fn copilot() {
    fuzz(ProviderId::copilot(), "copilot").await;
}

#[tokio::test]
async fn a_repeated_line_lets_no_turn_replace_an_earlier_one() {
    let run = |text: &str| {
        let message = json!({"id": text, "content": [{"type": "text", "text": text}]});
        lines(&[
            json!({"type": "system", "subtype": "init", "uuid": "the same"}),
            json!({"type": "assistant", "message": message}),
            json!({"type": "result"}),
        ])
    };
    let stream = run("First") + &run("Second");
    record(&ProviderId::claude(), stream.as_bytes()).await;
}
