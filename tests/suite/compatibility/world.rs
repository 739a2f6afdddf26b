//! One profile and one data directory, the builds that use them, and the model that they must match.
//!
//! In the names, "here" is Chatalog and "there" is the older build.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::model::{Dice, KINDS, Kind, Model, Peer, Session, Write, borrowed, prompt};
use super::older::{Build, Older, profile};
use crate::sandbox::{Sandbox, document, items};

pub(crate) struct World {
    pub(crate) sandbox: Sandbox,
    pub(super) model: Model,
    pub(super) dice: Dice,
    /// How long Chatalog's last command took, which spreads the kills over the next one.
    pace: Duration,
}

impl World {
    /// A profile in which `build` has made a session with two peers, and one with one.
    pub(super) fn begun_by(build: Build, seed: usize) -> Self {
        let mut world = Self {
            sandbox: Sandbox::new(),
            model: Model::default(),
            dice: Dice(seed),
            pace: Duration::ZERO,
        };
        let mut older = world.start(build);
        for peers in [2, 1] {
            let others = std::mem::take(&mut world.model);
            world.write_there(&mut older, &[Kind::Create]);
            world.write_there(&mut older, &[Kind::AddPeer].repeat(peers));
            world.model = Model::of(others.0.into_iter().chain(world.model.0));
        }
        world
    }

    pub(crate) fn attached_to(build: Build, seed: usize) -> Self {
        let mut world = Self::begun_by(build, seed);
        world.attach();
        world
    }

    pub(super) fn start(&self, build: Build) -> Older {
        Older::start(build, &self.sandbox)
    }

    pub(super) fn folder(&self) -> String {
        profile(&self.sandbox).to_str().unwrap().to_owned()
    }

    pub(super) fn attach(&mut self) {
        self.run_import(&["legacy", "attach", &self.folder()]);
    }

    pub(super) fn sync(&mut self) {
        self.run_import(&["legacy", "sync"]);
    }

    /// Runs an import of some kind, which must leave nothing over and override nothing.
    pub(super) fn run_import(&mut self, command: &[&str]) {
        let report = self.chatalog(&[command, &["--json"]].concat());
        let profile = &report["profiles"][0];
        assert_eq!(
            json!([
                report["problems"],
                profile["conflicts"],
                profile["complete"]
            ]),
            json!([[], [], true])
        );
    }

    /// Runs a command that must succeed without a warning.
    fn chatalog(&mut self, args: &[&str]) -> Value {
        let began = Instant::now();
        let output = self.sandbox.run(args);
        self.pace = began.elapsed();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!said.contains("warning"), "{args:?}: {said}");
        document(&output)
    }

    /// Kills a command part of the way through. Returns whether it had succeeded by then.
    pub(super) fn kill_chatalog(&mut self, args: &[&str]) -> bool {
        let percent = 10 + u32::try_from(self.dice.below(90)).unwrap();
        let mut child = self.sandbox.command(args).spawn().unwrap();
        thread::sleep(self.pace * percent / 100);
        child.kill().unwrap();
        child.wait().unwrap().success()
    }

    pub(super) fn every_kind(&mut self) -> [Kind; 9] {
        self.dice.shuffled(KINDS)
    }

    pub(crate) fn plan(&mut self, kind: Kind) -> Write {
        self.dice.write(kind, &self.model)
    }

    pub(super) fn write_there(&mut self, older: &mut Older, kinds: &[Kind]) {
        for kind in kinds {
            let write = self.plan(*kind);
            assert_eq!(older.ask(&borrowed(&write.request())), "ok");
            self.model = self.model.after(&write);
        }
    }

    pub(super) fn write_here(&mut self, kinds: &[Kind]) {
        for kind in kinds {
            let mut write = self.plan(*kind);
            let answer = self.chatalog(&borrowed(&write.arguments()));
            let name = answer["chat"].as_str().or(answer["session"].as_str());
            write.made(name.unwrap_or_default());
            self.model = self.model.after(&write);
        }
    }

    /// Starts `build`, which must show the model, and has it make a write of every kind.
    pub(super) fn work_there(&mut self, build: Build) {
        let (mut older, kinds) = (self.start(build), self.every_kind());
        assert_eq!(shown_by(&mut older), self.model, "{build:?}");
        self.write_there(&mut older, &kinds);
    }

    pub(super) fn work_here(&mut self) {
        let kinds = self.every_kind();
        self.write_here(&kinds);
    }

    /// A write that was not acknowledged may be lost, but only as a whole.
    pub(super) fn check_outcome(&mut self, write: &Write, is_acknowledged: bool, shown: Model) {
        if is_acknowledged || shown != self.model {
            assert_eq!(shown, self.model.after(write), "{write:?}");
        }
        self.model = shown;
    }

    /// Once synchronised, both sides must have all of a write that Chatalog was killed in, or none
    /// of it. Returns whether `build` was behind until then.
    pub(crate) fn sync_after_kill(
        &mut self,
        build: Build,
        mut write: Write,
        is_acknowledged: bool,
    ) -> bool {
        let before_the_sync = shown_by(&mut self.start(build));
        self.sync();
        let shown = self.shown_here();
        write.learn(&shown);
        if is_acknowledged || before_the_sync != self.model {
            assert_eq!(before_the_sync, shown, "{write:?}");
        }
        self.check_outcome(&write, is_acknowledged, shown);
        self.check_there(build);
        before_the_sync != self.model
    }

    pub(super) fn shown_here(&self) -> Model {
        let peer = |it: &Value| Peer {
            id: text(&it["id"]),
            title: text(&it["title"]),
        };
        Model::of(self.sandbox.rows().iter().map(|row| Session {
            uri: text(&row["session"]),
            title: text(&row["title"]),
            read: row["unread"] != true,
            archived: text(&row["status"]).contains("archived"),
            peers: items(&row["chats"]).iter().skip(1).map(peer).collect(),
        }))
    }

    pub(super) fn check_there(&self, build: Build) {
        assert_eq!(shown_by(&mut self.start(build)), self.model, "{build:?}");
    }

    pub(super) fn check_here(&self) {
        assert_eq!(self.shown_here(), self.model);
    }

    /// Chatalog lists the model, is in good health, and has each chat's own conversation.
    pub(crate) fn check_here_in_full(&self) {
        self.check_here();
        for session in &self.model.0 {
            for chat in items(&self.sandbox.json(&["show", &session.uri])["chats"]) {
                let own = Some(text(&chat["id"])).filter(|it| it != "default");
                let id = own.unwrap_or_else(|| session.uri.replace("claude:/", ""));
                let turns = items(&chat["turns"]).iter();
                let asked: Vec<_> = turns.map(|it| text(&it["message"]["text"])).collect();
                assert_eq!(asked, Vec::from_iter(first_prompt(&id)), "{id}");
            }
        }
        self.sandbox.assert_healthy();
    }
}

/// Lists the sessions and opens each. A peer must still have its own conversation.
pub(super) fn shown_by(older: &mut Older) -> Model {
    let peer = |it: &Value| {
        let (id, asked) = (text(&it["id"]), it["prompt"].as_str());
        assert_eq!(asked, first_prompt(&id).as_deref());
        let title = it["title"].as_str().or(asked).unwrap().to_owned();
        Peer { id, title }
    };
    let rows = older.ask(&["list"]);
    Model::of(rows.as_object().unwrap().iter().map(|(uri, row)| Session {
        uri: uri.clone(),
        title: text(&row["title"]),
        read: row["read"] == true,
        archived: row["archived"] == true,
        peers: items(&older.ask(&["open", uri])).iter().map(peer).collect(),
    }))
}

/// What Chatalog makes has a UUID, and no conversation.
fn first_prompt(id: &str) -> Option<String> {
    id.starts_with('n').then(|| prompt(id))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
