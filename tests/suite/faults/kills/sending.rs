//! Messages to an agent, from the queue to the end of their turns, and handoffs.

use serde_json::Value;

use super::trial::{Trial, rehearse};
use crate::agents::Stage;
use crate::faults::contents;

pub(super) fn scenario(trial: &mut Trial) {
    let stage = Stage::new();
    let session = stage.create(&["--prompt", "First", "--wait"]);
    let send = ["send", &session, "--wait"];
    let hand_off = ["handoff", &session, "--to", "claude", "--wait", "--prompt"];
    let commands = [&send[..], &hand_off].map(|command| {
        (
            command,
            rehearse(&stage, &[command, &["Rehearsal"]].concat()),
        )
    });
    stage.await_rest();

    let mut round = 0;
    while trial.wants_more() {
        round += 1;
        let (command, steps) = &commands[usize::from(trial.dice.u8(..4) == 0)];
        let (text, earlier) = (format!("Message {round}."), stage.turns(&session));
        let is_acknowledged = trial.kill(&stage, &[*command, &[&*text]].concat(), steps);
        stage.await_rest();
        let sessions: Vec<_> = contents::read(&stage).into_keys().collect();
        for session in &sessions {
            stage.ok(&["run-queue", session]);
        }
        stage.await_rest();

        // A message is sent at most once, and only after its turn is stored.
        let heard = stage.heard("session/prompt");
        let heard = heard
            .iter()
            .map(Value::to_string)
            .filter(|it| it.contains(&format!("{text}\"")));
        let turns = sessions.iter().flat_map(|it| stage.turns(it));
        let turns: Vec<_> = turns.filter(|it| it.starts_with(&text)).collect();
        assert!(
            turns.len() <= 1 && heard.count() <= turns.len(),
            "{turns:?}"
        );
        assert!(
            !is_acknowledged || turns[0].contains("| complete |"),
            "{turns:?}"
        );
        // A handoff imports, which may complete a turn that a kill has ended.
        let now = stage.turns(&session);
        for (at, turn) in earlier.iter().enumerate() {
            let (prompt, outcome) = turn.split_once('|').unwrap();
            let is_completed = outcome.starts_with(" error") && now[at].starts_with(prompt);
            assert!(
                now[at] == *turn || is_completed,
                "{earlier:?} became {now:?}"
            );
        }
        stage.assert_healthy();
    }
}
