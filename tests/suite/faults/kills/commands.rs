//! Commands that change sessions. Each is rehearsed to learn its outcome, and then run and killed
//! until it has had that outcome.

use std::fs;

use fastrand::Rng;

use super::trial::{Savepoint, Trial, preview};
use crate::faults::contents::{self, Contents, WORD, assert_between};
use crate::sandbox::{Sandbox, items, transcript};

/// A data directory, and what it must hold.
struct History {
    sandbox: Sandbox,
    contents: Contents,
}

pub(super) fn importing(trial: &mut Trial) {
    let (mut history, mut round) = (History::of(Sandbox::new()), 0);
    while trial.wants_more() {
        round += 1;
        // A new session, one with a new subagent, one with a new turn, and one that stays deleted.
        let sandbox = &history.sandbox;
        write_session(sandbox, &format!("s{round}"), 1);
        write_subagent(sandbox, &format!("s{round}"), "first");
        write_subagent(sandbox, &format!("s{}", round - 1), "second");
        write_session(sandbox, "growing", round);
        write_session(sandbox, "deleted", round);
        history.kill_until_done(trial, "import");
        if round == 1 {
            history.change("rename growing Mine");
            history.change("delete deleted --yes");
        }
    }
    history.assert_lasting();
    fs::remove_dir_all(history.sandbox.home().join(".claude")).unwrap();
    assert_revives(&history.sandbox, round);
}

pub(super) fn syncing(trial: &mut Trial) {
    let mut history = History::of(lived_in());
    while trial.wants_more() {
        let (uri, session) = trial.dice.choice(&history.contents).unwrap();
        let has = |key: &str, value: &str| {
            let mut entries = items(&session["metadata"]).iter();
            entries.any(|it| it["key"] == key && it["value"] == value)
        };
        let name = name(&mut trial.dice);
        let line = match trial.dice.u8(..6) {
            0 if has("archived", "true") => format!("unarchive {uri}"),
            0 => format!("archive {uri}"),
            1 if has("read", "true") => format!("mark-unread {uri}"),
            1 => format!("mark-read {uri}"),
            2 => format!("meta set {uri} myHost.colour {name}"),
            3 if has("chatalog.pinned", "true") => format!("unpin {uri}"),
            3 => format!("pin {uri}"),
            4 => format!("tag add {uri} {name} bug"),
            _ => format!("rename {uri} {name}"),
        };
        history.kill_until_done(trial, &line);
    }
    history.assert_lasting();
}

pub(super) fn changing_chats(trial: &mut Trial) {
    let mut history = History::of(lived_in());
    while trial.wants_more() {
        // A killed removal can still wait in the ledger, and a list applies it.
        let chats = |it: &Sandbox| it.json(&["chat", "list", "forked"]);
        let (_, listed) = preview(&history.sandbox, &["list"], chats);
        let peers = items(&listed["chats"]).iter();
        let peers = peers.filter(|chat| chat["kind"] == "peer");
        let peers: Vec<_> = peers.filter_map(|it| it["openLink"].as_str()).collect();
        let name = name(&mut trial.dice);
        let line = match (trial.dice.u8(..5), &peers[..]) {
            (0, [_, .., last]) => format!("chat move {last} 1"),
            (1, [first, ..]) => format!("chat remove {first} --yes"),
            (2, [first, ..]) => format!("chat rename {first} {name}"),
            (3, _) => format!("chat add forked --title {name}"),
            _ => format!("chat fork forked --title {name}"),
        };
        history.kill_until_done(trial, &line);
    }
    history.assert_lasting();
}

pub(super) fn deleting(trial: &mut Trial) {
    let mut history = History::of(lived_in());
    while trial.wants_more() {
        let id = name(&mut trial.dice);
        write_session(&history.sandbox, &id, 2);
        write_subagent(&history.sandbox, &id, "first");
        history.change("import");
        history.change(&format!("chat fork {id}"));
        if trial.dice.bool() {
            let line = format!("chat remove {id} --chat subagent/{id}-first --yes");
            history.kill_until_done(trial, &line);
        }
        history.kill_until_done(trial, &format!("delete {id} --yes"));
    }
    history.assert_lasting();
}

/// Imported, created, changed and deleted sessions. The deleted one still has its transcript.
pub(super) fn lived_in() -> Sandbox {
    let sandbox = Sandbox::new();
    for id in ["forked", "deleted"] {
        write_session(&sandbox, id, 2);
    }
    write_subagent(&sandbox, "forked", "first");
    sandbox.all_ok(&[
        "import",
        "create --id own --title Own --no-workspace",
        "chat fork forked --title Fork",
        "chat add forked --title Empty",
        "delete deleted --yes",
    ]);
    sandbox
}

/// The originals of the session `growing` give its transcript back, with this many turns.
pub(super) fn assert_revives(sandbox: &Sandbox, turns: usize) {
    let path = sandbox.home().join(".claude/projects/shop/growing.jsonl");
    sandbox.json(&["revive", "growing"]);
    assert_eq!(
        fs::read_to_string(&path).unwrap(),
        transcript(&vec![WORD; turns])
    );
    fs::remove_file(path).unwrap();
}

impl History {
    fn of(sandbox: Sandbox) -> Self {
        let contents = contents::read(&sandbox);
        Self { sandbox, contents }
    }

    fn change(&mut self, line: &str) {
        self.sandbox.all_ok(&[line]);
        self.contents = contents::read(&self.sandbox);
    }

    fn kill_until_done(&mut self, trial: &mut Trial, line: &str) {
        let (sandbox, args) = (&self.sandbox, line.split(' ').collect::<Vec<_>>());
        let (steps, done) = preview(sandbox, &args, contents::read);
        assert_ne!(done, self.contents, "`{line}` did nothing");

        while self.contents != done {
            let is_acknowledged = trial.kill(sandbox, &args, &steps);
            // Half of the time, the next process meets the files as the kill left them.
            let wreck = trial.dice.bool().then(|| Savepoint::of(&sandbox.data()));
            let seen = contents::read(sandbox);
            assert_between(&self.contents, &seen, &done);
            assert!(seen == done || !is_acknowledged, "`{line}` was lost");

            let recovered = contents::recover(sandbox);
            assert_between(&seen, &recovered, &done);
            assert!(
                recovered == done || line != "import",
                "the import fell short"
            );
            self.contents = recovered;
            if let Some(wreck) = wreck {
                wreck.restore();
                self.contents = seen;
            }
        }
    }

    /// The other files say the same as the catalog, deletions included.
    fn assert_lasting(&self) {
        assert_eq!(contents::recover(&self.sandbox), self.contents);
        fs::remove_file(self.sandbox.data().join("agent-host.db")).unwrap();
        self.sandbox.ok(&["rebuild"]);
        assert_eq!(contents::recover(&self.sandbox), self.contents);
    }
}

fn write_session(sandbox: &Sandbox, id: &str, turns: usize) {
    sandbox.write_session(id, &vec![WORD; turns]);
}

fn write_subagent(sandbox: &Sandbox, session: &str, name: &str) {
    let path = format!(".claude/projects/shop/{session}/subagents/agent-{session}-{name}.jsonl");
    sandbox.write(path, transcript(&[name]));
}

fn name(dice: &mut Rng) -> String {
    (0..12).map(|_| dice.lowercase()).collect()
}
