//! The recorded profile in a sandbox, and the means to edit it as VS Code would.

use std::fmt::Write;
use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rusqlite::{Connection, OptionalExtension};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sandbox::{Sandbox, files, fixture, fixtures, items, names};

pub(super) const PLAIN: &str = "claude:/90dac555-c00d-4e35-9c76-e430415cf555";
pub(super) const RENAMED: &str = "claude:/5c91f658-7779-4e97-8281-668472d81b48";
pub(crate) const PEERS: &str = "claude:/d84f4bc3-3d89-4b88-8379-27fa64ae4e3f";
pub(super) const EDITED: &str = "claude:/6a75fb72-fee4-4428-8b99-899a5cddb496";
pub(super) const EXTERNAL: &str = "claude:/a4bf087a-56d0-441e-8602-2e18534ead57";
pub(super) const UNUSED: &str = "claude:/b39ba6bd-5a1f-4de0-9237-9b9857c84612";

/// The peers of [`PEERS`], in order.
pub(super) const NAMED: &str = "02398f33-4614-4b3f-a8af-c80e34d647fd";
pub(super) const FORK: &str = "d115066b-3d87-41f7-aba8-053b98921143";
pub(super) const SIDE: &str = "572722c5-a0a6-4aa2-b0cd-828d12db62dd";

/// What the transcripts behind some chats would be as sessions.
pub(super) const BEHIND_PLAIN: &str = "claude:/306e96b3-aedf-46de-87a9-d11da3d0f49d";
pub(super) const BEHIND_RENAMED: &str = "claude:/61f6e355-112e-4bc7-a024-fdf7b424d8fd";
pub(super) const BEHIND_SIDE: &str = "claude:/5e0ecd87-dda2-45e8-991e-108da54df1fe";

pub(crate) struct Recorded {
    sandbox: Sandbox,
    pub(crate) root: PathBuf,
}

impl Deref for Recorded {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

pub(super) fn profile_fixture(name: &str) -> String {
    fixture(&format!("vscode/{name}"))
}

pub(super) fn id(session: &str) -> &str {
    session.split_once(":/").unwrap().1
}

pub(super) fn chat_uri(session: &str, chat: &str) -> String {
    format!("ahp-chat://{chat}/{}", URL_SAFE_NO_PAD.encode(session))
}

pub(super) fn hash(text: &str) -> String {
    let mut hex = String::new();
    (Sha256::digest(text).iter()).for_each(|byte| write!(hex, "{byte:02x}").unwrap());
    hex
}

/// One member of each element.
pub(super) fn each(list: &Value, pointer: &str) -> Value {
    let member = |it: &Value| it.pointer(pointer).cloned().unwrap_or_default();
    items(list).iter().map(member).collect()
}

pub(super) fn connect(path: &Path) -> Connection {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let connection = Connection::open(path).unwrap();
    let pragmas = "PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF";
    connection.execute_batch(pragmas).unwrap();
    connection
}

impl Recorded {
    /// The whole profile, where stable VS Code keeps it on Linux.
    pub(super) fn whole() -> Self {
        Self::without(&[])
    }

    /// Only what belongs to these sessions, which is quicker.
    pub(crate) fn with(sessions: &[&str]) -> Self {
        let scenario: Value = serde_json::from_str(&profile_fixture("scenario.json")).unwrap();
        let all = scenario
            .as_object()
            .unwrap()
            .values()
            .filter_map(Value::as_str);
        Self::without(&all.filter(|it| !sessions.contains(it)).collect::<Vec<_>>())
    }

    pub(super) fn attached(sessions: &[&str]) -> Self {
        let recorded = Self::with(sessions);
        recorded.attach();
        recorded
    }

    fn without(sessions: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.home()).unwrap();
        let root = sandbox.home().canonicalize().unwrap().join(".config/Code");
        let recorded = Self { sandbox, root };

        // A folder of a chat or a backing names its session as the chats' URIs do.
        let mut unwanted: Vec<_> = sessions.iter().map(|it| id(it)).collect();
        let suffixes: Vec<_> = sessions
            .iter()
            .map(|it| URL_SAFE_NO_PAD.encode(it))
            .collect();
        let (schema, all) = (
            profile_fixture("session-schema.sql"),
            profile_fixture("session-rows.sql"),
        );
        for part in all.trim_start_matches("-- ").split("\n-- ") {
            let (folder, rows) = part.split_once('\n').unwrap();
            if unwanted.contains(&folder) || suffixes.iter().any(|it| part.contains(it)) {
                unwanted.push(folder);
            } else {
                recorded.own(
                    &format!(":/{folder}"),
                    &format!("BEGIN; {schema} {rows} COMMIT"),
                );
            }
        }
        let is_wanted = |text: &&str| unwanted.iter().all(|it| !text.contains(it));
        let central = profile_fixture("agent-host.sql");
        let central: Vec<_> = central.lines().filter(is_wanted).collect();
        recorded.central(&format!("BEGIN; {} COMMIT", central.join("\n")));
        for (path, content) in files(&fixtures().join("vscode/transcripts")) {
            if is_wanted(&path.to_str().unwrap()) {
                recorded.write(Path::new(".claude/projects").join(path), content);
            }
        }
        recorded
    }

    pub(super) fn folder(&self) -> &str {
        self.root.to_str().unwrap()
    }

    pub(super) fn attach(&self) {
        self.ok(&["legacy", "attach", self.folder()]);
    }

    /// The report on the profile of a synchronisation that succeeds.
    pub(super) fn sync(&self) -> Value {
        self.json(&["legacy", "sync"])["profiles"][0].take()
    }

    pub(super) fn pending(&self) -> Value {
        self.json(&["legacy", "status"])["pending"].take()
    }

    /// Runs `work` while the profile is out of sight.
    pub(super) fn without_profile(&self, work: impl FnOnce()) {
        let aside = self.home().join("aside");
        fs::rename(&self.root, &aside).unwrap();
        work();
        fs::rename(aside, &self.root).unwrap();
    }

    pub(super) fn central_path(&self) -> PathBuf {
        self.root.join("User/globalStorage/agent-host.db")
    }

    /// The database of a session or chat.
    pub(super) fn own_path(&self, uri: &str) -> PathBuf {
        let folder = id(uri).trim_start_matches('/').replace('/', "-");
        self.root
            .join("agentSessionData")
            .join(folder)
            .join("session.db")
    }

    pub(super) fn central(&self, sql: &str) {
        connect(&self.central_path()).execute_batch(sql).unwrap();
    }

    pub(super) fn own(&self, uri: &str, sql: &str) {
        connect(&self.own_path(uri)).execute_batch(sql).unwrap();
    }

    pub(super) fn set(&self, uri: &str, key: &str, value: &str) {
        let sql = "REPLACE INTO session_metadata VALUES (?, ?)";
        connect(&self.own_path(uri))
            .execute(sql, [key, value])
            .unwrap();
    }

    pub(super) fn rename_there(&self, session: &str, title: &str) {
        self.set(session, "customTitle", title);
        self.set(session, "customTitleSource", "user");
    }

    pub(super) fn get(&self, uri: &str, key: &str) -> Option<String> {
        let sql = "SELECT value FROM session_metadata WHERE key = ?";
        let found = connect(&self.own_path(uri)).query_row(sql, [key], |row| row.get(0));
        found.optional().unwrap()
    }

    pub(super) fn ask(&self, sql: &str) -> Option<String> {
        let found = connect(&self.central_path()).query_row(sql, [], |row| row.get(0));
        found.optional().unwrap()
    }

    pub(super) fn marker(&self, key: &str, session: &str) -> Option<String> {
        self.ask(&format!(
            "SELECT value FROM metadata WHERE key = '{key}:{session}'"
        ))
    }

    pub(super) fn mark(&self, key: &str, session: &str, value: &str) {
        self.central(&format!(
            "REPLACE INTO metadata VALUES ('{key}:{session}', '{value}')"
        ));
    }

    /// The entries of `peerChats` in [`PEERS`].
    pub(super) fn peer_list(&self) -> Value {
        serde_json::from_str(&self.get(PEERS, "peerChats").unwrap()).unwrap()
    }

    /// Keeps these entries of `peerChats`, in this order.
    pub(super) fn arrange_peers(&self, places: &[usize]) {
        let list = self.peer_list();
        let kept: Value = places.iter().map(|at| list[at].clone()).collect();
        self.set(PEERS, "peerChats", &kept.to_string());
    }

    pub(super) fn delete_there(&self, session: &str) {
        self.mark("sessionTombstone", session, "true");
        self.central(&format!(
            "DELETE FROM sessions WHERE session_uri = '{session}';
             DELETE FROM sessions_v2 WHERE session_uri = '{session}'"
        ));
        fs::remove_dir_all(self.own_path(session).parent().unwrap()).unwrap();
    }

    pub(super) fn make_era_a(&self) {
        self.central(
            "DROP TABLE sessions_v2; DROP TABLE session_chats; DROP TABLE session_chat_catalogs;
             DELETE FROM metadata WHERE key NOT LIKE 'sessionTombstone:%'; PRAGMA user_version = 4",
        );
    }

    /// Backdates the files. One that was just written is never taken to be unchanged.
    pub(super) fn let_time_pass(&self) {
        for path in names(&self.root) {
            let file = File::options()
                .write(true)
                .open(self.root.join(path))
                .unwrap();
            let earlier = SystemTime::now() - Duration::from_mins(1);
            file.set_modified(earlier).unwrap();
        }
    }

    pub(super) fn listed(&self) -> Vec<String> {
        let uri = |row: &Value| row["session"].as_str().unwrap().to_owned();
        let mut all: Vec<_> = self.rows().iter().map(uri).collect();
        all.sort();
        all
    }

    /// A session's row, which is read without opening the session.
    pub(super) fn row(&self, session: &str) -> Value {
        let found = self.rows().into_iter().find(|it| it["session"] == session);
        found.unwrap_or_else(|| panic!("{session} is not listed"))
    }

    /// The prompts of each chat.
    pub(super) fn prompts(&self, session: &str) -> Value {
        let shown = self.json(&["show", session]);
        let asked = |chat: &Value| each(&chat["turns"], "/message/text");
        items(&shown["chats"]).iter().map(asked).collect()
    }
}

pub(super) fn prompts_of_peers() -> Value {
    let first = "Session with peer chats";
    json!([
        [first],
        ["First peer chat"],
        [first, "Forked peer chat"],
        [first, "Side chat"]
    ])
}

/// The messages of a report's problems, as one text.
pub(super) fn problems(report: &Value) -> String {
    each(&report["problems"], "/message").to_string()
}
