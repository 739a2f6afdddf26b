//! Ids and paths in a transcript lead nowhere, and nothing that lies beside one stops an import.

use std::fs;
use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::json;

use super::{lines, said, tool_use};
use crate::agents::Stage;
use crate::sandbox::{Sandbox, fixtures, items, names};

/// A transcript of `session` whose tool's output was moved to `tool-results/out.txt`.
fn with_moved_output(session: &str) -> String {
    let mut records = tool_use("<persisted-output>");
    records[2]["toolUseResult"] = json!({"persistedOutputPath": "/any/tool-results/out.txt"});
    for record in &mut records {
        record["sessionId"] = json!(session);
    }
    lines(&records)
}

fn make_pipe(path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    mkfifoat(CWD, path, Mode::RWXU).unwrap();
}

#[test]
fn a_sessions_id_leads_to_no_other_folder_of_tool_outputs() {
    let sandbox = Sandbox::new();
    for folder in ["", "other/", ".claude/projects/"] {
        sandbox.write(format!("{folder}tool-results/out.txt"), "A secret");
    }
    sandbox.write(".claude/projects/shop/own/tool-results/out.txt", "Its own");
    let absolute = sandbox.home().join("other");
    let ids = [
        "own",
        "..",
        "../../../other",
        absolute.to_str().unwrap(),
        "home",
        "projects",
    ];
    for (n, id) in ids.into_iter().enumerate() {
        let path = format!(".claude/projects/shop/agent-{n}.jsonl");
        sandbox.write(path, with_moved_output(id));
    }
    sandbox.write(".claude/projects/shop/...jsonl", with_moved_output(".."));
    sandbox.import();
    let everything = json!(sandbox.everything());
    assert_eq!(items(&everything).len(), ids.len());
    let everything = everything.to_string();
    assert!(everything.contains("Its own") && !everything.contains("A secret"));
}

#[test]
fn no_pipe_is_opened() {
    let (sandbox, database) = (Sandbox::new(), ".local/share/opencode/opencode.db");
    sandbox.write(".claude/projects/shop/s.jsonl", with_moved_output("s"));
    let content = fs::read(fixtures().join("home-more").join(database)).unwrap();
    sandbox.write(database, content);
    for path in [
        ".claude/projects/shop/pipe.jsonl",
        ".claude/projects/shop/s/custom-title.json",
        ".claude/projects/shop/s/tool-results/out.txt",
        ".codex/session_index.jsonl",
        ".codex/sessions/rollout-pipe.jsonl",
        ".codex/state_5.sqlite",
        ".copilot/session-state/pipe/events.jsonl",
        ".gemini/projects.json",
        ".gemini/tmp/shop/.project_root",
        ".gemini/tmp/shop/chats/session-pipe.jsonl",
        ".local/share/opencode/opencode.db-shm",
        ".local/share/opencode/opencode.db-wal",
        ".local/share/opencode/storage/session/shop/pipe.json",
    ] {
        make_pipe(&sandbox.home().join(path));
    }
    let report = sandbox.json(&["import"]);
    assert!(report["added"].as_u64() > Some(1));
    let problems = items(&report["problems"]);
    assert!(
        problems
            .iter()
            .all(|it| it["message"] == "not a regular file"),
        "{report}"
    );
    assert!(!problems.is_empty());
}

#[test]
fn a_view_in_another_programs_database_is_not_run() {
    let sandbox = Sandbox::new();
    let path = sandbox.write(".local/share/opencode/opencode.db", "");
    let endless = "CREATE VIEW session AS
        WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id FROM n) SELECT id FROM n";
    let database = rusqlite::Connection::open(path).unwrap();
    database.execute_batch(endless).unwrap();
    assert_eq!(items(&sandbox.json(&["import"])["problems"]).len(), 1);
}

#[test]
fn no_id_names_a_file_or_reaches_a_command_line() {
    let stage = Stage::new();
    for id in [
        "../../escaped",
        "--escaped",
        "$(touch escaped); `touch escaped`",
    ] {
        let session = stage.create(&[&format!("--id={id}")]);
        // A worker gets the chat's link.
        stage.ok(&["send", &session, "Hello"]);
        stage.await_rest();
        assert_eq!(stage.turns(&session), ["Hello | complete | Echo: Hello"]);

        let records = [
            json!({"type": "session.start", "data": {"sessionId": id}}),
            json!({"type": "user.message", "id": "1", "data": {"content": "Hello"}}),
        ];
        stage.write(".copilot/session-state/s/events.jsonl", lines(&records));
        stage.import();
        let imported = session.replace("claude:", "copilotcli:");
        assert!(said(&stage, &["resume", &imported]).contains("cannot be passed"));
    }
    let names = format!("{:?}", names(stage.home().parent().unwrap()));
    assert!(
        !names.contains("escaped") && !Path::new("escaped").exists(),
        "{names}"
    );
}
