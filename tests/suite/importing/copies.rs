//! Two files with the same session id.

use std::path::PathBuf;

use super::agents::Agent::{self, Claude, Codex, Copilot};
use super::agents::{TALK, Talk, assert_talk, lines};
use crate::sandbox::{Sandbox, items};

const PLACES: [(Agent, &str); 3] = [
    (Claude, ".claude/projects/other/s.jsonl"),
    (Codex, ".codex/archived_sessions/rollout-s.jsonl"),
    (Copilot, ".copilot/session-state/s.jsonl"),
];

/// Writes the whole conversation, and then a newer file with `talk` or with nothing at all.
fn with_copy(agent: Agent, place: &str, talk: Option<&Talk<'_>>) -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::new();
    agent.write(&sandbox, "s", &agent.records("s", &TALK));
    let records = talk.map(|talk| agent.records("s", talk));
    let copy = sandbox.write(place, lines(&records.unwrap_or_default()).concat());
    (sandbox, copy)
}

#[test]
fn a_newer_file_that_is_empty_or_a_beginning_hides_nothing() {
    for (agent, place) in PLACES {
        for talk in [None, Some(&TALK[..0]), Some(&TALK[..1])] {
            let (sandbox, _) = with_copy(agent, place, talk);
            assert_eq!(sandbox.import(), [1, 0, 0]);
            assert_talk(&sandbox, &agent.uri("s"), &TALK);
        }
    }
}

#[test]
fn a_smaller_file_with_records_of_its_own_is_reported_once() {
    for (agent, place) in PLACES {
        let (sandbox, copy) = with_copy(agent, place, Some(&[("Other", "Words")]));
        let report = sandbox.json(&["import"]);
        let named = items(&report["problems"]).iter().map(|it| &it["path"]);
        assert_eq!(named.collect::<Vec<_>>(), [copy.to_str().unwrap()]);
        assert_eq!(sandbox.import(), [0, 0, 1]);
        assert_talk(&sandbox, &agent.uri("s"), &TALK);
    }
}
