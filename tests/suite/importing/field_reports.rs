//! Public reports of history that was lost or misread, each with an input of our own making.
//! Those about damaged lines are in `damage`.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::agents::Agent::{self, Claude, Codex};
use super::agents::{TALK, assert_talk, lines};
use crate::sandbox::{Sandbox, files, items, run_sql};

const THREAD: &str = "aaaaaaaa-0000-7000-8000-000000000000";

/// Imports one session, `s`, which must give no problem.
fn imported(agent: Agent, records: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    agent.write(&sandbox, "s", records);
    assert_eq!(sandbox.import(), [1, 0, 0]);
    sandbox
}

fn stored_bytes(sandbox: &Sandbox) -> usize {
    files(&sandbox.data().join("sessions"))
        .values()
        .map(Vec::len)
        .sum()
}

/// The originals hold every byte on purpose.
fn bytes_without_originals(sandbox: &Sandbox) -> usize {
    fs::remove_dir_all(sandbox.data()).unwrap();
    sandbox.write(sandbox.data().join("config.toml"), "keep_originals = false");
    sandbox.import();
    stored_bytes(sandbox)
}

/// Text that does not compress to nothing.
fn noise(bytes: usize) -> String {
    let numbers = (0_u64..).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let words: Vec<_> = numbers
        .take(bytes / 17)
        .map(|it| format!("{it:016x}"))
        .collect();
    words.join(" ")
}

fn event(payload: &Value) -> Value {
    json!({"type": "event_msg", "payload": payload})
}

/// A paginated rollout, with four records for each turn.
fn paginated(meta: &Value, first_ordinal: u64, talk: &[(&str, &str)]) -> Vec<Value> {
    let item = |kind, text| {
        let item = json!({"type": kind, "content": [{"text": text}]});
        event(&json!({"type": "item_completed", "item": item}))
    };
    let turns = talk.iter().flat_map(|(prompt, reply)| {
        [
            event(&json!({"type": "task_started", "turn_id": prompt})),
            item("UserMessage", prompt),
            item("AgentMessage", reply),
            event(&json!({"type": "task_complete"})),
        ]
    });
    let header = json!({"type": "session_meta", "payload": meta});
    let mut records: Vec<_> = [header].into_iter().chain(turns).collect();
    for (record, ordinal) in records.iter_mut().zip(first_ordinal..) {
        record["ordinal"] = ordinal.into();
    }
    records
}

/// <https://github.com/anthropics/claude-code/issues/62476>
#[test]
fn a_chat_stays_readable_after_its_agent_cleans_up() {
    let sandbox = imported(Claude, &Claude.records("s", &TALK));
    fs::remove_file(sandbox.home().join(Claude.path("s"))).unwrap();
    sandbox.import();
    assert_talk(&sandbox, "claude:/s", &TALK);
}

/// <https://github.com/anthropics/claude-code/issues/21610>
#[test]
fn an_index_that_has_fallen_behind_hides_nothing() {
    let sandbox = Sandbox::new();
    let index = json!({"entries": [{"sessionId": "gone"}]}).to_string();
    sandbox.write(".claude/projects/-srv-shop/sessions-index.json", index);
    sandbox.write(".codex/session_index.jsonl", "{\"id\":\"gone\"}\n");
    for agent in [Claude, Codex] {
        agent.write(&sandbox, "s", &agent.records("s", &TALK));
    }
    assert_eq!(sandbox.import(), [2, 0, 0]);
}

/// <https://github.com/anthropics/claude-code/issues/25920>
#[test]
fn a_first_prompt_of_a_megabyte_is_kept_whole() {
    let prompt = noise(1 << 20);
    for agent in Agent::ALL {
        let talk = [(&*prompt, "Too long"), TALK[1]];
        assert_talk(
            &imported(agent, &agent.records("s", &talk)),
            &agent.uri("s"),
            &talk,
        );
    }
}

/// <https://github.com/anthropics/claude-code/issues/67110>
#[test]
fn the_folder_comes_from_the_first_record_that_has_one() {
    let records = Claude.records("s", &TALK);
    assert!(records[0]["type"] == "queue-operation" && records[0]["cwd"].is_null());
    let listed = imported(Claude, &records).json(&["list", "--workspace", "/srv/shop"]);
    assert_eq!(listed["sessions"][0]["session"], "claude:/s");
}

/// <https://github.com/openai/codex/issues/21619>
#[test]
fn a_first_prompt_far_into_its_file_is_the_title() {
    let mut records = Codex.records("s", &TALK);
    let context = |n| json!({"type": "world_state", "payload": {"n": n}});
    records.splice(1..1, (0..500).map(context));
    assert_eq!(
        imported(Codex, &records).shown_row("codex:/s")["title"],
        TALK[0].0
    );
}

/// <https://github.com/anomalyco/opencode/issues/13654>
#[test]
fn sessions_that_never_reached_the_database_are_imported_whenever_they_appear() {
    let sandbox = Sandbox::new();
    let database = sandbox.write(".local/share/opencode/opencode.db", "");
    let schema = "CREATE TABLE session (id, parent_id, title)";
    run_sql(&database, schema);
    for (id, unchanged) in [("ses_a", 0), ("ses_b", 1)] {
        for (name, content) in [
            (format!("session/global/{id}"), json!({"id": id})),
            (format!("message/{id}/msg_{id}"), json!({"role": "user"})),
            (
                format!("part/msg_{id}/prt"),
                json!({"type": "text", "text": id}),
            ),
        ] {
            let path = format!(".local/share/opencode/storage/{name}.json");
            sandbox.write(path, content.to_string());
        }
        assert_eq!(sandbox.import(), [1, 0, unchanged]);
        assert_talk(&sandbox, &format!("opencode:/{id}"), &[(id, "")]);
    }
}

/// A Zstandard frame of one raw block.
fn compressed(content: &str) -> Vec<u8> {
    let block = (u32::try_from(content.len()).unwrap() << 3 | 1).to_le_bytes();
    [
        &[0x28, 0xb5, 0x2f, 0xfd, 0, 0x38],
        &block[..3],
        content.as_bytes(),
    ]
    .concat()
}

/// <https://github.com/vshulcz/deja-vu/issues/3640>
#[test]
fn plain_compressed_and_both_at_once_are_one_session() {
    for agent in Agent::ALL {
        let (sandbox, content) = (Sandbox::new(), lines(&agent.records("s", &TALK)).concat());
        let packed = sandbox.write(agent.path("s") + ".zst", compressed(&content));
        assert_eq!(sandbox.import(), [1, 0, 0]);
        assert_talk(&sandbox, &agent.uri("s"), &TALK);
        sandbox.write(agent.path("s"), content);
        assert_eq!(sandbox.import(), [0, 0, 1]);
        fs::remove_file(packed).unwrap();
        assert_eq!(sandbox.import(), [0, 0, 1]);
    }
}

/// <https://github.com/org2AI/ORG2/issues/837>, <https://github.com/rimio-ai/rimz/pull/231>
#[test]
fn a_paginated_thread_and_its_reverts_are_one_session() {
    let (sandbox, uri) = (Sandbox::new(), Codex.uri(THREAD));
    Codex.write(
        &sandbox,
        THREAD,
        &paginated(&json!({"id": THREAD}), 0, &TALK),
    );
    sandbox.import();
    assert_talk(&sandbox, &uri, &TALK);

    let revert = |rollout: &str, base: &str, end: u64, talk: &[_]| {
        let base = json!({"thread_id": base, "end_ordinal_exclusive": end});
        let records = paginated(&json!({"id": THREAD, "history_base": base}), end, talk);
        Codex.write(&sandbox, &format!("{THREAD}_{rollout}"), &records);
        assert_eq!(sandbox.import(), [0, 1, 0]);
    };
    revert("second", THREAD, 5, &[("Kept", "Yes"), ("Undone", "No")]);
    revert("third", "second", 10, &[("Last", "Done")]);
    assert_talk(
        &sandbox,
        &uri,
        &[TALK[0], ("Kept", "Yes"), ("Last", "Done")],
    );
}

/// <https://github.com/openai/codex/issues/22411>
#[test]
fn a_list_needs_neither_the_transcripts_nor_the_chats() {
    let sandbox = imported(Codex, &Codex.records("s", &TALK));
    let rows = sandbox.rows();
    fs::remove_dir_all(sandbox.home()).unwrap();
    fs::remove_dir_all(sandbox.data().join("sessions")).unwrap();
    assert_eq!(sandbox.rows(), rows);
}

/// <https://github.com/anthropics/claude-code/issues/18905>
#[test]
fn progress_records_that_embed_the_history_are_not_kept() {
    let (mut records, history) = (Claude.records("s", &TALK), noise(1 << 20));
    let progress =
        |n| json!({"type": "progress", "uuid": format!("p{n}"), "data": {"all": history}});
    records.splice(4..4, (0..4).map(progress));
    records[8]["parentUuid"] = "p3".into();
    let sandbox = imported(Claude, &records);
    assert_talk(&sandbox, "claude:/s", &TALK);
    assert!(bytes_without_originals(&sandbox) < 64 << 10);
}

/// <https://github.com/anthropics/claude-code/issues/24118>
#[test]
fn a_tool_result_of_thirteen_million_characters_is_kept() {
    let (mut records, output) = (Claude.records("s", &TALK[..2]), "line ".repeat(2_600_000));
    records[2]["message"]["content"] = json!([{"type": "tool_use", "id": "c", "name": "Bash"}]);
    let result = json!({"type": "tool_result", "tool_use_id": "c", "content": output});
    records[3]["message"]["content"] = json!([result]);
    let shown = imported(Claude, &records).json(&["show", "claude:/s"]);
    let call = &shown["chats"][0]["turns"][0]["responseParts"][0]["toolCall"];
    assert!(call["content"][0]["text"] == output);
}

/// <https://github.com/openai/codex/issues/24948>
#[test]
fn the_history_that_a_compaction_repeats_is_not_stored_again() {
    let image = json!({"image_url": format!("data:image/png;base64,{}", noise(1 << 20))});
    let history = json!([{"type": "message", "role": "user", "content": [image]}]);
    let mut records = Codex.records("s", &TALK);
    let payload = json!({"message": "So far", "replacement_history": history});
    records.insert(3, json!({"type": "compacted", "payload": payload}));
    let sandbox = imported(Codex, &records);
    assert_talk(&sandbox, "codex:/s", &TALK);
    assert!(bytes_without_originals(&sandbox) < 64 << 10);
}

/// <https://github.com/PureWeen/PolyPilot/pull/385>
#[test]
fn records_of_unknown_types_are_counted() {
    let sandbox = Sandbox::new();
    for agent in Agent::ALL {
        let mut records = agent.records("s", &TALK);
        records.insert(2, json!({"type": "from-the-future"}));
        agent.write(&sandbox, "s", &records);
    }
    assert_eq!(
        sandbox.json(&["import"])["unknownRecords"],
        Agent::ALL.len()
    );
}

/// <https://github.com/anthropics/claude-code/issues/46603>
#[test]
fn a_parent_that_was_never_written_is_bridged() {
    let mut records = Claude.records("s", &TALK);
    records[3]["parentUuid"] = "never-written".into();
    records[6]["parentUuid"] = "nor-this".into();
    assert_talk(&imported(Claude, &records), "claude:/s", &TALK);
}

/// <https://github.com/anthropics/claude-code/issues/53264>
#[test]
fn the_last_title_wins_wherever_it_lies() {
    let long = noise(100 << 10);
    let mut records = Claude.records("s", &[("One", &long), ("Two", &long)]);
    records.insert(3, json!({"type": "custom-title", "customTitle": "Latest"}));
    records.insert(0, json!({"type": "custom-title", "customTitle": "First"}));
    records.push(json!({"type": "last-prompt", "lastPrompt": "Two"}));
    assert_eq!(
        imported(Claude, &records).shown_row("claude:/s")["title"],
        "Latest"
    );
}

/// <https://github.com/anthropics/claude-code/issues/2597>
#[test]
fn a_summary_titles_the_session_of_its_leaf() {
    let sandbox = Sandbox::new();
    let mut other = Claude.records("other", &TALK[2..]);
    other.insert(
        0,
        json!({"type": "summary", "summary": "Cookies", "leafUuid": "m6"}),
    );
    Claude.write(&sandbox, "other", &other);
    Claude.write(&sandbox, "s", &Claude.records("s", &TALK));
    sandbox.import();
    assert_eq!(sandbox.shown_row("claude:/s")["title"], "Cookies");
    assert_eq!(sandbox.shown_row("claude:/other")["title"], TALK[2].0);
}

/// <https://github.com/anthropics/claude-code/issues/26964>
#[test]
fn another_sessions_id_in_the_records_changes_no_identity() {
    let mut records = Claude.records("other", &TALK);
    records.splice(..3, Claude.records("s", &TALK[..1]));
    assert_talk(&imported(Claude, &records), "claude:/s", &TALK);
}

/// <https://github.com/kenn-io/agentsview/pull/657>
#[test]
fn a_fork_that_replays_its_parent_keeps_its_own_id_and_shows_each_turn_once() {
    let sandbox = Sandbox::new();
    Codex.write(&sandbox, "parent", &Codex.records("parent", &TALK[..2]));
    let mut fork = Codex.records("parent", &TALK);
    let meta = json!({"id": "fork", "forked_from_id": "parent"});
    fork.insert(0, json!({"type": "session_meta", "payload": meta}));
    Codex.write(&sandbox, "fork", &fork);
    assert_eq!(sandbox.import(), [2, 0, 0]);
    assert_talk(&sandbox, "codex:/parent", &TALK[..2]);
    assert_talk(&sandbox, "codex:/fork", &TALK);
}

/// <https://github.com/openai/codex/issues/23000>
#[test]
fn rollbacks_add_up_and_count_the_prompts_that_steered_a_turn() {
    let talk = [
        TALK[0],
        ("Work", "Working"),
        ("Steer", "Steered"),
        TALK[1],
        TALK[2],
    ];
    let mut records = Codex.records("s", &talk);
    let rollback = |turns| event(&json!({"type": "thread_rolled_back", "num_turns": turns}));
    records.splice(9..9, [rollback(1), rollback(1)]);
    records.insert(7, event(&json!({"type": "task_complete"})));
    records.insert(3, event(&json!({"type": "task_started", "turn_id": "t"})));
    assert_talk(
        &imported(Codex, &records),
        "codex:/s",
        &[talk[0], talk[1], talk[4]],
    );
}

/// <https://github.com/anthropics/claude-code/issues/69245>
#[test]
fn projects_that_share_a_folder_name_stay_apart() {
    let sandbox = Sandbox::new();
    for (id, folder) in [("one", "/a/b-c"), ("two", "/a-b/c")] {
        let content = lines(&Claude.records(id, &TALK)).concat();
        let path = format!(".claude/projects/-a-b-c/{id}.jsonl");
        sandbox.write(path, content.replace("/srv/shop", folder));
    }
    sandbox.import();
    assert_eq!(
        sandbox.shown_row("claude:/one")["workingDirectory"],
        "file:///a/b-c"
    );
    assert_eq!(
        sandbox.shown_row("claude:/two")["workingDirectory"],
        "file:///a-b/c"
    );
}

/// <https://github.com/openai/codex/issues/40452>, <https://github.com/openai/codex/issues/21750>
#[test]
fn the_databases_that_codex_derives_can_be_garbage() {
    let sandbox = Sandbox::new();
    Codex.write(&sandbox, "s", &paginated(&json!({"id": "s"}), 0, &TALK));
    sandbox.write(".codex/thread_history_1.sqlite", noise(4096));
    let state = sandbox.write(".codex/state_5.sqlite", noise(4096));
    let report = sandbox.json(&["import"]);
    let named: Vec<_> = items(&report["problems"])
        .iter()
        .map(|it| &it["path"])
        .collect();
    assert_eq!(named, [state.to_str().unwrap()]);
    assert_talk(&sandbox, "codex:/s", &TALK);
    assert_eq!(
        sandbox.json(&["show", "codex:/s"])["chats"][0]["turns"][2]["state"],
        "complete"
    );
}

/// <https://github.com/openai/codex/issues/46269>
#[test]
fn a_database_that_codex_has_locked_blocks_nothing() {
    let sandbox = Sandbox::new();
    Codex.write(&sandbox, "s", &Codex.records("s", &TALK));
    let codex = Connection::open(sandbox.write(".codex/state_5.sqlite", "")).unwrap();
    let busy = "PRAGMA journal_mode = WAL; CREATE TABLE threads (id, name);
                INSERT INTO threads VALUES ('s', 'Named'); BEGIN EXCLUSIVE; DELETE FROM threads";
    codex.execute_batch(busy).unwrap();
    assert_eq!(sandbox.import(), [1, 0, 0]);
    assert_eq!(sandbox.shown_row("codex:/s")["title"], "Named");
}

/// <https://github.com/anomalyco/opencode/issues/47729>
#[test]
fn deleting_an_imported_chat_frees_its_space() {
    let sandbox = imported(
        Claude,
        &Claude.records("s", &[("Print it", &noise(1 << 20))]),
    );
    assert!(stored_bytes(&sandbox) > 100 << 10);
    sandbox.ok(&["delete", "claude:/s", "--yes"]);
    assert_eq!(stored_bytes(&sandbox), 0);
}
