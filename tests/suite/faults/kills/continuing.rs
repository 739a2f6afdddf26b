//! Revivals and merges.

use std::fs;

use super::commands::lived_in;
use super::trial::{Savepoint, Trial, rehearse};
use super::watch::Watch;
use crate::faults::contents::{self, WORD};
use crate::sandbox::{Sandbox, files, transcript};

pub(super) fn reviving(trial: &mut Trial) {
    let sandbox = lived_in();
    let folder = sandbox.write("shop/cart.js", "").with_file_name("");
    sandbox.write(
        ".claude/projects/shop/forked/tool-results/big.txt",
        "Output\n".repeat(500_000),
    );
    sandbox.write_session("forked", &[WORD; 3]);
    sandbox.import();
    let (agent, args) = (
        sandbox.home().join(".claude"),
        ["revive", "forked", "--workspace", folder.to_str().unwrap()],
    );
    let delete = || {
        fs::remove_dir_all(&agent).unwrap();
        sandbox.import();
    };
    delete();
    let steps = rehearse(&sandbox, &args);
    let (whole, done) = (files(&agent), contents::recover(&sandbox));

    while trial.wants_more() {
        delete();
        let watch = Watch::start(sandbox.root());
        let was_killed = watch.kill(
            sandbox.command(&args).spawn().unwrap(),
            trial.moment(&steps),
        );
        let mut written = files(&agent);
        trial
            .tally
            .note(was_killed, !written.is_empty() && written != whole);
        written.retain(|path, _| path.extension().is_none_or(|it| it != "tmp"));
        assert!(written.iter().all(|(path, bytes)| whole[path] == *bytes));
        let has_main = written.keys().any(|it| it.ends_with("forked.jsonl"));
        assert_eq!(has_main, written.len() == whole.len());

        if trial.dice.bool() {
            contents::recover(&sandbox);
        }
        sandbox.ok(&args);
        assert!(files(&agent) == whole);
        assert_eq!(contents::recover(&sandbox), done);
    }
}

pub(super) fn merging(trial: &mut Trial) {
    let (ours, theirs, mut round) = (lived_in(), lived_in(), 0);
    let source = theirs.data();
    let args = ["merge", source.to_str().unwrap()];
    while trial.wants_more() {
        round += 1;
        // A new session, one with a new turn, one with a new subagent and title, and one that diverges.
        theirs.write_session(&format!("s{round}"), &[WORD]);
        theirs.write_session("growing", &vec![WORD; round]);
        theirs.write(
            format!(".claude/projects/shop/forked/subagents/agent-{round}.jsonl"),
            transcript(&[WORD]),
        );
        for (sandbox, side) in [(&ours, "Left"), (&theirs, "Right")] {
            sandbox.write_session(&format!("both{round}"), &[WORD, side]);
            sandbox.import();
        }
        theirs.ok(&["rename", "forked", &format!("Round {round}")]);
        let (start, untouched) = (Savepoint::of(&ours.data()), files(&source));
        let (steps, done) = (rehearse(&ours, &args), contents::recover(&ours));
        start.restore();

        for _ in 0..4 {
            let start = Savepoint::of(&ours.data());
            let is_acknowledged = trial.kill(&ours, &args, &steps);
            if is_acknowledged || trial.dice.bool() {
                assert!(contents::recover(&ours) == done || !is_acknowledged);
            }
            ours.ok(&args);
            assert_eq!(contents::recover(&ours), done);
            assert_revives(&ours, round);
            start.restore();
        }
        ours.ok(&args);
        assert!(files(&source) == untouched);
    }
}

fn assert_revives(sandbox: &Sandbox, turns: usize) {
    let path = sandbox.home().join(".claude/projects/shop/growing.jsonl");
    sandbox.json(&["revive", "growing"]);
    assert_eq!(
        fs::read_to_string(&path).unwrap(),
        transcript(&vec![WORD; turns])
    );
    fs::remove_file(path).unwrap();
}
