//! The output of real agents, against the transcripts that the same runs left on disk.

use std::sync::Arc;

use chatalog_adapters_transcripts::AgentFolders;
use chatalog_domain::stream::{ActionLog, Order};
use chatalog_domain::{
    ChatOrigin, MessageOrigin, ResponsePart, StoredTurn, Transcript, Turn, TurnState,
};

use super::outline::{outline, tokens};
use super::*;
use crate::sandbox::{fixture, fixtures};

const FINISHED: [&str; 6] = [
    "claude-tools",
    "claude-subagent",
    "claude-background",
    "copilot-tools",
    "copilot-subagent",
    "copilot-background",
];

fn stream(name: &str) -> String {
    fixture(&format!("streams/{name}.jsonl"))
}

fn decoder(name: &str) -> Decoder {
    let provider = chatalog_domain::ProviderId::from_name(name.split('-').next().unwrap());
    Decoder::for_provider(&provider.unwrap()).unwrap()
}

fn record(name: &str) -> Recording {
    let recording = Recording::of(decoder(name), &stream(name), "turn");
    assert_eq!(recording.faults, [""; 0], "{name}");
    recording
}

async fn transcript(recording: &Recording) -> Transcript {
    let mut candidates = Vec::new();
    for source in
        AgentFolders::under(fixtures().join("home")).into_sources(&std::env::temp_dir(), Ok(false))
    {
        candidates.extend(source.discover(Arc::default()).await.candidates);
    }
    let backing = recording.facts.iter().find_map(|fact| match fact {
        Fact::Backing(id) => candidates.iter().find(|it| it.id == *id),
        _ => None,
    });
    backing.unwrap().reader.read().await.unwrap().transcript
}

fn histories(transcript: Transcript) -> BTreeMap<ChatId, History> {
    let mut links = transcript.subagent_links(&session());
    let link = |(chat, mut history)| {
        links.remove(&chat).unwrap_or_default().add_to(&mut history);
        (chat, history)
    };
    let subagents = transcript
        .subagents
        .into_iter()
        .map(|it| (it.chat, it.history));
    subagents
        .chain([(ChatId::default_chat(), transcript.history)])
        .map(link)
        .collect()
}

#[tokio::test]
async fn a_recording_has_the_chats_and_answers_of_its_transcript() {
    for name in FINISHED {
        let recording = record(name);
        let transcript = transcript(&recording).await;
        assert_eq!(
            recording.spawned.len(),
            transcript.subagents.len(),
            "{name}"
        );
        for (live, read) in recording.spawned.iter().zip(&transcript.subagents) {
            let origin = read
                .spawn
                .clone()
                .map(|spawn| ChatOrigin::tool(session().chat(&spawn.parent), spawn.call));
            assert_eq!(
                (&live.chat, &live.title, &live.origin),
                (&read.chat, &read.title, &origin)
            );
        }
        for (chat, mut read) in histories(transcript) {
            let mut live = recording.history(&chat);
            // Claude Code prints neither the prompt nor the thinking of subagents.
            if name.starts_with("claude") && !chat.is_default() {
                let parts = &mut read.turns[0].response_parts;
                parts.retain(|part| !matches!(part, ResponsePart::Reasoning { .. }));
            } else if name.starts_with("claude") {
                assert_eq!(tokens(&live), tokens(&read), "{name}");
                for (live, read) in live.turns.iter_mut().zip(&read.turns) {
                    live.message.text.clone_from(&read.message.text);
                }
            }
            assert_eq!(outline(&live), outline(&read), "{name}");
        }
    }
}

#[tokio::test]
async fn a_recording_and_its_transcript_are_one_history_in_either_order() {
    for name in FINISHED.into_iter().chain(["claude-interrupted"]) {
        let (recording, again) = (
            record(name),
            Recording::of(decoder(name), &stream(name), "again"),
        );
        for (chat, read) in histories(transcript(&recording).await) {
            let turns = recording.history(&chat).turns;
            let record = |stored: &[_]| StoredTurn::record(turns.clone(), stored);
            for stored in [
                read.clone().merge(&record(&[])),
                record(&read.clone().merge(&[])),
            ] {
                let recorded: Vec<_> = stored.iter().filter(|it| it.recorded).collect();
                assert_eq!(
                    (recorded.len(), stored.len()),
                    (turns.len(), read.turns.len()),
                    "{name}"
                );
                assert!(
                    stored.iter().all(|it| !it.turn.message.is_empty()),
                    "{name}"
                );
                assert_eq!(read.clone().merge(&stored), stored, "{name}");
                let twice = StoredTurn::record(again.history(&chat).turns, &stored);
                assert_eq!(twice.len(), stored.len(), "{name}");
            }
        }
    }
}

#[tokio::test]
async fn a_recording_that_is_cut_at_any_line_is_completed_from_its_transcript() {
    // Claude Code prints no thinking of subagents and words its notifications differently, and only
    // a recording has the notice of its end.
    let steps = |mut turn: Turn| {
        use ResponsePart::{Reasoning, SystemNotification};
        let is_aside = |it: &_| matches!(it, Reasoning { .. } | SystemNotification { .. });
        turn.response_parts.retain(|part| !is_aside(part));
        if turn.message.origin == MessageOrigin::SystemNotification {
            turn.message.text.clear();
        }
        super::outline::turn(&turn)
    };
    for name in FINISHED {
        let (stream, read) = (stream(name), histories(transcript(&record(name)).await));
        for (end, _) in stream.match_indices('\n') {
            let recording = Recording::of(decoder(name), &stream[..end], "turn");
            for chat in recording.chats.keys() {
                let (read, mut turns) = (&read[chat], recording.history(chat).turns);
                // Most lines have no time, and were not played back at the time of their run.
                for (turn, copy) in turns.iter_mut().zip(&read.turns) {
                    turn.started_at = copy.started_at;
                }
                let record = |stored: &[_]| StoredTurn::record(turns.clone(), stored);
                for stored in [
                    read.clone().merge(&record(&[])),
                    record(&read.clone().merge(&[])),
                ] {
                    assert_eq!(read.clone().merge(&stored), stored, "{name}, byte {end}");
                    let stored: Vec<_> = stored.into_iter().map(|it| steps(it.turn)).collect();
                    let whole: Vec<_> = read.turns.iter().cloned().map(steps).collect();
                    assert_eq!(stored, whole, "{name}, byte {end}");
                }
            }
        }
    }
}

#[test]
fn an_interrupted_run_keeps_its_text() {
    for (name, state) in [
        ("claude-interrupted", TurnState::Cancelled),
        ("copilot-interrupted", TurnState::Error),
    ] {
        let recording = record(name);
        let turns = recording.history(&ChatId::default_chat()).turns;
        assert_eq!(turns.iter().map(|it| it.state).collect::<Vec<_>>(), [state]);
        assert_eq!(
            recording.outline()[0]
                .matches("Here is the whole catalog")
                .count(),
            1
        );
    }
}

#[test]
fn a_run_without_deltas_gives_the_same_chats() {
    for name in FINISHED {
        let is_partial =
            |line: &str| line.contains("\"stream_event\"") || line.contains("_delta\",");
        let whole: String = stream(name)
            .split_inclusive('\n')
            .filter(|it| !is_partial(it))
            .collect();
        let (streamed, unstreamed) = (record(name), Recording::of(decoder(name), &whole, "other"));
        assert_eq!(streamed.outline(), unstreamed.outline(), "{name}");
        let [a, b] = [streamed, unstreamed].map(|it| it.log.parse::<ActionLog>().unwrap());
        assert_eq!(a.compare(&b, Order::PerChat), None, "{name}");
    }
}

#[test]
fn a_damaged_line_costs_only_itself() {
    for name in ["claude-background", "copilot-background"] {
        let stream = stream(name);
        for (at, line) in stream.lines().enumerate() {
            let damaged =
                stream.replacen(line, &line[..line.floor_char_boundary(line.len() / 2)], 1);
            let recording = Recording::of(decoder(name), &damaged, "turn");
            assert_eq!(
                recording.faults[0],
                format!("line {}: the line is not a JSON object", at + 1)
            );
            assert!(recording.outline().concat().contains("count"));
        }
    }
}
