//! Revivals, merges and backups.

use std::fs;

use super::commands::{assert_revives, lived_in};
use super::trial::{Savepoint, Trial, preview, rehearse};
use super::watch::Watch;
use crate::faults::contents::{self, Contents, WORD, assert_between};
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
        let untouched = files(&source);
        let (steps, done) = preview(&ours, &args, contents::recover);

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

pub(super) fn backing_up(trial: &mut Trial) {
    let (source, copy, mut round) = (lived_in(), Sandbox::new(), 0);
    let (from, to) = (source.data(), copy.data());
    let args = [
        "--data-dir",
        from.to_str().unwrap(),
        "backup",
        to.to_str().unwrap(),
    ];
    let mut before = Contents::new();
    while trial.wants_more() {
        round += 1;
        // The first round makes the backup. Each later one finds a new, a grown and a deleted session.
        source.write_session(&format!("s{round}"), &[WORD]);
        source.write_session("growing", &vec![WORD; round]);
        source.import();
        if round > 1 {
            source.all_ok(&[&format!("delete claude:/s{} --yes", round - 1)]);
        }
        let whole = contents::read(&source);
        let (steps, ()) = preview(&copy, &args, |_| ());
        for _ in 0..4 {
            let start = Savepoint::of(copy.root());
            let is_acknowledged = trial.kill(&copy, &args, &steps);
            // Opening the backup must not keep the next run from finishing it.
            if is_acknowledged || round > 1 && trial.dice.bool() {
                match contents::with_store(&copy, async |_| ()) {
                    Ok(()) => assert_between(&before, &contents::read(&copy), &whole),
                    Err(error) => assert!(!is_acknowledged, "{error}"),
                }
            }
            copy.ok(&args);
            assert_eq!(contents::read(&copy), whole);
            copy.assert_healthy();
            start.restore();
        }
        copy.ok(&args);
        assert_eq!(contents::read(&source), whole);
        before = whole;
    }
}
