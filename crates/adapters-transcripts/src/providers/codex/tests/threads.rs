//! How files become sessions: forks, reverts, subagents and names.

use super::*;

#[test]
fn a_fork_by_reference_shows_the_inherited_turns_once() {
    let home = Home::new();
    let parent = numbered(0, meta(A, json!({})), &[turn("a"), turn("later")]);
    let compressed = zstd::encode_all(lines(&parent).as_bytes(), 1).unwrap();
    let parent = home.write(&(path(A) + ".zst"), compressed);
    home.write_records(
        &path(B),
        &numbered(7, meta(B, based_on(A, 7)), &[turn("b")]),
    );
    home.write_records(
        &path(C),
        &numbered(14, meta(C, based_on(B, 14)), &[turn("c")]),
    );

    let all = read_all(&codex(&home));
    assert_eq!(
        outline(&all[A].transcript.history),
        ["a > Ok", "later > Ok"]
    );
    assert_eq!(
        outline(&all[C].transcript.history),
        ["a > Ok", "b > Ok", "c > Ok"]
    );

    fs::remove_file(parent).unwrap();
    let orphan = &read_again(&codex(&home), &all)[B];
    assert_eq!(
        (orphan.transcript.history.turns.len(), orphan.problems.len()),
        (1, 1)
    );
}

#[test]
fn a_base_that_is_cut_short_is_reported_and_read_again_once_it_has_grown() {
    let home = Home::new();
    let parent = numbered(
        0,
        meta(A, json!({})),
        &[turn("One"), turn("Two"), turn("Own")],
    );
    let mut base = based_on(A, 13);
    base["history_base"]["end_byte_offset"] = lines(&parent[..13]).len().into();
    home.write_records(&path(B), &numbered(13, meta(B, base), &[turn("Fork")]));
    let [short, whole, grown] = [7, 13, 19].map(|records| {
        home.write_records(&path(A), &parent[..records]);
        let (_, plan) = codex(&home)
            .discover(&[], &mut ReadProblems::default())
            .remove(1);
        let problems = crate::testing::read(&plan, None).unwrap().problems;
        (crate::digest::digest(&plan), problems.len())
    });
    assert_eq!((short.1, whole.1), (1, 0));
    assert!(short.0 != whole.0 && whole == grown);
}

#[test]
fn a_copied_fork_keeps_its_own_id_and_folder() {
    let home = Home::new();
    let own = meta(B, json!({"cwd": "/srv/fork", "forked_from_id": A}));
    home.write_records(
        &path(B),
        &[vec![own, meta(A, json!({}))], turn("a"), turn("b")].concat(),
    );
    let transcript = &read_all(&codex(&home))[B].transcript;
    assert_eq!(outline(&transcript.history), ["a > Ok", "b > Ok"]);
    assert_eq!(
        fact(transcript, "workingDirectories"),
        Some(r#"["file:///srv/fork"]"#)
    );
}

#[test]
fn a_reverted_thread_is_one_session_that_keeps_what_was_undone() {
    let home = Home::new();
    home.write_records(
        &path(&format!("{A}_{B}")),
        &numbered(7, meta(A, based_on(A, 7)), &[turn("new")]),
    );
    home.write_records(
        &path(A),
        &numbered(0, meta(A, json!({})), &[turn("a"), turn("old")]),
    );
    let history = read_one(&codex(&home)).history;
    assert_eq!(outline(&history), ["a > Ok", "new > Ok"]);
    assert_eq!(rewound(&history), ["old > Ok"]);
}

#[test]
fn subagents_join_their_root_without_what_they_inherited() {
    let spawn = |call: &str, child: &str| {
        let arguments = json!({"message": "The task"}).to_string();
        let output = json!({"agent_id": child}).to_string();
        [
            response(
                "function_call",
                json!({"call_id": call, "name": "spawn_agent", "arguments": arguments}),
            ),
            response(
                "function_call_output",
                json!({"call_id": call, "output": output}),
            ),
        ]
    };
    let child_of = |parent| json!({"subagent": {"thread_spawn": {"parent_thread_id": parent, "agent_nickname": "Worker"}}});
    let root = marked(
        "root",
        &[&[shown("user_message", "Go")], &spawn("1", B)[..]].concat(),
    );
    let own = marked(
        "own",
        &[&[shown("user_message", "Audit")], &spawn("2", C)[..]].concat(),
    );
    let mail = response(
        "agent_message",
        json!({"content": [{"text": "Header"}, {"encrypted_content": "x"}]}),
    );
    let deepest = meta(
        C,
        json!({"source": child_of(B), "subagent_history_start_ordinal": 7}),
    );

    let home = Home::new();
    home.write_records(&path(A), &[vec![meta(A, json!({}))], root.clone()].concat());
    let forked = meta(B, json!({"source": child_of(A), "forked_from_id": A}));
    home.write_records(&path(B), &[&[forked], &root[..2], &own].concat());
    home.write_records(
        &path(C),
        &numbered(
            0,
            deepest,
            &[
                turn("inherited"),
                marked("t", &[mail, said("assistant", "Done")]),
            ],
        ),
    );

    assert_eq!(
        subagents(&read_one(&codex(&home))),
        [
            format!(
                r#"subagent/{B} (Worker) from default 1: Agent: Audit > spawn_agent={{"agent_id":"{C}"}}"#
            ),
            format!("subagent/{C} (Worker) from subagent/{B} 2: Agent: The task > Done"),
        ]
    );
}

#[test]
fn the_name_comes_from_the_best_index_which_is_left_untouched() {
    let home = Home::new();
    let renamed = event("thread_name_updated", json!({"thread_name": "Event"}));
    home.write_records(
        "archived_sessions/any.jsonl",
        &[vec![meta(A, json!({})), renamed], turn("a")].concat(),
    );
    let title = || fact(&read_one(&codex(&home)), "title").unwrap().to_owned();
    assert_eq!(fact(&read_one(&codex(&home)), "archived"), Some("true"));
    assert_eq!(title(), "Event");

    let entry = |name| json!({"id": A, "thread_name": name});
    home.write_records("session_index.jsonl", &[entry("Old"), entry("Log")]);
    assert_eq!(title(), "Log");

    let state = rusqlite::Connection::open(home.root().join("state_5.sqlite")).unwrap();
    let create = "PRAGMA journal_mode = WAL; CREATE TABLE threads (id, name)";
    state.execute_batch(create).unwrap();
    state
        .execute("INSERT INTO threads VALUES (?, 'State')", [A])
        .unwrap();
    assert_eq!(title(), "State");
    drop(state);
    assert_eq!(title(), "State");
    assert_eq!(fs::read_dir(home.root()).unwrap().count(), 3);
}

#[test]
fn without_a_header_the_id_comes_from_the_name() {
    let home = Home::new();
    home.write_records(&path(A), &turn("a"));
    assert_eq!(
        outline(&read_all(&codex(&home))[A].transcript.history),
        ["a > Ok"]
    );
}

#[test]
fn a_forked_subagent_without_turn_ids_keeps_its_own_turns() {
    let exchange = |prompt| vec![said("user", prompt), said("assistant", "Ok")];
    let spawn = json!({"subagent": {"thread_spawn": {"parent_thread_id": A}}});
    let child = meta(B, json!({"forked_from_id": A, "source": spawn}));
    let home = Home::new();
    home.write_records(
        &path(A),
        &[vec![meta(A, json!({}))], exchange("One"), exchange("Two")].concat(),
    );
    home.write_records(
        &path(B),
        &[vec![child], exchange("One"), exchange("Task")].concat(),
    );
    assert_eq!(
        outline(&read_one(&codex(&home)).subagents[0].history),
        ["Agent: Task > Ok"]
    );
}
