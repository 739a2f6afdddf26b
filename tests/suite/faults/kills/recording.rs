//! Recordings of real agents' output, which arrives line by line.

use std::io::Write;
use std::process::{Child, ChildStdin, Stdio};
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;

use super::trial::{Savepoint, Trial, unfinished};
use super::watch::Watch;
use crate::faults::contents;
use crate::sandbox::{Sandbox, eventually, fixtures, items};

const STREAMS: [(&str, &str); 4] = [
    ("claude", "subagent"),
    ("claude", "tools"),
    ("copilot", "background"),
    ("copilot", "subagent"),
];

/// Spreads a stream over several of the recorder's saves.
const PAUSE: Duration = Duration::from_millis(4);

pub(super) fn scenario(trial: &mut Trial) {
    let (provider, name) = trial.dice.choice(STREAMS).unwrap();
    let stream = fs::read_to_string(fixtures().join(format!("streams/{provider}-{name}.jsonl")));
    let (stream, sandbox) = (stream.unwrap(), Sandbox::new());
    let lines: Vec<_> = stream.lines().collect();
    sandbox.import();

    let empty = Savepoint::of(&sandbox.data());
    let (child, input) = start(&sandbox, provider);
    let steps = while_feeding(&sandbox, input, &lines, |watch| watch.record(child));
    let whole = chats(&sandbox);
    empty.restore();

    while trial.wants_more() {
        let empty = Savepoint::of(&sandbox.data());
        let (child, mut input) = start(&sandbox, provider);
        let (mut rest, mut steps, mut shown) = (&lines[..], &steps[..], Vec::new());
        // What another process has been shown counts as acknowledged.
        if trial.dice.bool() {
            let first;
            (first, rest) = lines.split_at(lines.len() / 2);
            writeln!(input, "{}", first.join("\n")).unwrap();
            eventually(|| !texts(&chats(&sandbox)).concat().is_empty());
            (shown, steps) = (chats(&sandbox), &steps[steps.len() / 2..]);
        }
        let moment = trial.moment(steps);
        let was_killed = while_feeding(&sandbox, input, rest, |watch| watch.kill(child, moment));
        (trial.tally).note(was_killed, !unfinished(&sandbox).is_empty());

        let kept = chats(&sandbox);
        assert_starts_with(&kept, &shown);
        assert_starts_with(&whole, &kept);
        assert!(was_killed || kept == whole, "{kept:?}");
        assert!(kept.iter().all(|it| it["isRunning"] == false), "{kept:?}");
        assert_eq!(contents::read(&sandbox), contents::recover(&sandbox));
        assert_eq!(unfinished(&sandbox), [""; 0]);
        empty.restore();
    }
}

fn start(sandbox: &Sandbox, provider: &str) -> (Child, ChildStdin) {
    let mut command = sandbox.command(&["record", "--from", provider]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let input = child.stdin.take().unwrap();
    (child, input)
}

fn while_feeding<T>(
    sandbox: &Sandbox,
    mut input: ChildStdin,
    lines: &[&str],
    follow: impl FnOnce(Watch) -> T,
) -> T {
    let watch = Watch::start(sandbox.root());
    thread::scope(|scope| {
        // The pipe breaks with the kill.
        scope.spawn(move || {
            (lines.iter())
                .try_for_each(|line| writeln!(input, "{line}").map(|()| thread::sleep(PAUSE)))
        });
        follow(watch)
    })
}

/// The chats of the one session, if it exists yet.
fn chats(sandbox: &Sandbox) -> Vec<Value> {
    let all = contents::read(sandbox);
    assert!(all.len() <= 1, "{all:?}");
    let chats = all.values().flat_map(|it| items(&it["chats"]));
    chats.cloned().collect()
}

fn texts(chats: &[Value]) -> Vec<&str> {
    chats.iter().filter_map(|it| it["text"].as_str()).collect()
}

#[track_caller]
fn assert_starts_with(later: &[Value], earlier: &[Value]) {
    let (later, earlier) = (texts(later), texts(earlier));
    let mut pairs = later.iter().zip(&earlier);
    assert!(
        later.len() >= earlier.len() && pairs.all(|(all, start)| all.starts_with(start)),
        "{later:#?} does not start with {earlier:#?}"
    );
}
