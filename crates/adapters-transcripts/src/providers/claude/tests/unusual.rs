//! Unusual records that occur in real histories.

use super::*;

fn operation(name: &str, content: Option<&str>) -> Value {
    json!({"type": "queue-operation", "operation": name, "content": content})
}

fn meta(record: Value) -> Value {
    with(record, json!({"isMeta": true}))
}

fn costing(mut record: Value, id: &str, usage: Value) -> Value {
    (record["message"]["id"], record["message"]["usage"]) = (id.into(), usage);
    record
}

fn counts(input: u64, output: u64) -> Value {
    json!({"input_tokens": input, "output_tokens": output})
}

#[test]
fn a_queued_prompt_shows_once_with_or_without_a_record_of_its_own() {
    let (enqueue, record) = (operation("enqueue", Some("Stop")), queued("Stop"));
    let [remove, bare_remove] = [Some("Stop"), None].map(|it| operation("remove", it));
    for steering in [
        vec![enqueue.clone(), remove.clone()],
        vec![enqueue.clone(), bare_remove.clone()],
        vec![enqueue.clone(), operation("dequeue", None)],
        vec![enqueue.clone(), remove.clone(), record.clone()],
        vec![enqueue.clone(), record.clone(), bare_remove.clone()],
        vec![operation("enqueue", None), bare_remove, record],
        vec![remove],
    ] {
        let before = [user("a", "Go"), call("b<a", "1", "Bash", "")];
        let after = [result("c<b", "1", "ok"), reply("d<c", "Stopped")];
        let history = read(&[&before[..], &steering, &after].concat()).history;
        assert_eq!(
            outline(&history),
            ["Go > Bash=ok", "Stop > Stopped"],
            "{steering:?}"
        );
    }
}

#[test]
fn a_queued_prompt_that_was_never_sent_is_a_notice_unless_it_was_taken_back() {
    let history = read(&[
        user("a", "Go"),
        operation("enqueue", Some("Withdrawn")),
        operation("popAll", Some("Withdrawn")),
        operation("enqueue", Some("Next")),
        operation("enqueue", Some("Unsent")),
        reply("b<a", "1"),
        operation("dequeue", None),
        user("c<b", "Next"),
        reply("d<c", "2"),
        user("e<d", "Later"),
        reply("f<e", "3"),
        operation("enqueue", Some("Stopped")),
        operation("dequeue", None),
        operation("enqueue", Some("Last")),
        operation("dequeue", None),
        user("g<f", "Last"),
        reply("h<g", "4"),
    ])
    .history;
    let expected = [
        "Go > 1",
        "Next > 2 | (User: Unsent)",
        "Later > 3 | (User: Stopped)",
        "Last > 4",
    ];
    assert_eq!(outline(&history), expected);
}

#[test]
fn a_queued_prompt_waits_for_its_record_if_that_is_written_late() {
    let at = |time: &str, record| with(record, json!({"timestamp": time}));
    let filler = json!({"message": {"model": "<synthetic>", "content": "No response requested."}});
    let history = read(&[
        user("a", "Go"),
        operation("enqueue", Some("Next")),
        at("2026-01-01T10:00:02Z", operation("dequeue", None)),
        reply("b<a", "1"),
        record("assistant", "c<b", filler),
        user("d<c", "Next"),
        reply("e<d", "2"),
        operation("enqueue", Some("Tick")),
        operation("dequeue", None),
        meta(user("f<e", "Tick")),
        reply("g<f", "3"),
    ])
    .history;
    let expected = ["Go > 1", "Next > 2", "SystemNotification: Tick > 3"];
    assert_eq!(outline(&history), expected);
}

#[test]
fn a_rewind_needs_a_prompt_that_takes_the_place_of_another() {
    let talk = [
        meta(user("a", "Caveat: The messages below were generated")),
        user("b<a", "<command-name>/clear</command-name>"),
        user("c<b", "Why is it empty?"),
        call("d<c", "1", "Bash", ""),
        result("e<d", "1", "ok"),
        reply("f<e", "1"),
        user("g<f", "Two"),
        reply("h<g", "2"),
    ];
    let notification = user("i<f", "<task-notification>Done");
    for (later, rewinds) in [
        (vec![user("i<a", "<bash-input>ls"), user("j<i", "On")], 0),
        (vec![user("i<e", "From a stale link")], 0),
        (vec![user("i", "Something else")], 0),
        (vec![notification, reply("j<i", "Noted")], 0),
        (vec![user("i<f", "Instead")], 1),
        (vec![user("i<b", "Instead")], 2),
    ] {
        let history = read(&[&talk[..], &later].concat()).history;
        assert_eq!(history.rewound.len(), rewinds, "{later:?}");
    }
}

#[test]
fn a_notification_in_the_place_of_an_unanswered_prompt_undoes_it() {
    let history = read(&[
        user("a", "One"),
        reply("b<a", "1"),
        user("c<b", "Taken back"),
        user("d<b", "<task-notification>Done"),
        reply("e<d", "Noted"),
    ])
    .history;
    let expected = [
        "One > 1",
        "SystemNotification: <task-notification>Done > Noted",
    ];
    assert_eq!(outline(&history), expected);
}

#[test]
fn other_agents_and_schedules_start_turns_though_their_records_are_meta() {
    let from = |kind, record| with(meta(record), json!({"origin": {"kind": kind}}));
    let letter = "<cross-session-message>Frozen?</cross-session-message>";
    let wrapped = format!("Another Claude session sent a message:\n{letter}\nAdvice");
    let history = read(&[
        user("a", "One"),
        call("b<a", "1", "Bash", ""),
        from("coordinator", user("c<b", "Hurry")),
        meta(user("d<c", "A skill's text")),
        reply("e<d", "1"),
        from("peer", user("f<e", wrapped)),
        reply("g<f", "No"),
        meta(user("h<g", "Check the stock")),
        reply("i<h", "Nine"),
    ])
    .history;
    let expected = [
        "One > Bash= | (Agent: Hurry) | 1",
        &format!("Agent: {letter} > No"),
        "SystemNotification: Check the stock > Nine",
    ];
    assert_eq!(outline(&history), expected);
}

#[test]
fn words_typed_into_a_refusal_follow_the_call() {
    let text = "The user doesn't want to proceed. To go on, the user said:\nUse tea";
    let block =
        json!({"type": "tool_result", "tool_use_id": "1", "content": text, "is_error": true});
    let records = [
        user("a", "Go"),
        call("b<a", "1", "Edit", ""),
        user("c<b", json!([block])),
        reply("d<c", "Tea"),
    ];
    let expected = format!("Go > Edit!={text} | (User: Use tea) | Tea");
    assert_eq!(outline(&read(&records).history), [expected]);
}

#[test]
fn commands_before_the_first_prompt_stay_before_it_without_terminal_codes() {
    let output = "<local-command-stdout>\u{1b}[?2026h\u{1b}[2K\n\u{1b}[1m12k\u{1b}[m";
    let history = read(&[
        user("a", "<command-name>/context</command-name>"),
        user("b<a", output),
        user("c<b", "Hello"),
        reply("d<c", "Hi"),
    ])
    .history;
    let expected = ["SystemNotification:  > (/context) | (12k)", "Hello > Hi"];
    assert_eq!(outline(&history), expected);
    assert!(history.turns[0].is_preamble());
}

#[test]
fn each_model_call_counts_once_whatever_its_id() {
    let advisor = with(counts(500, 70), json!({"type": "advisor_message"}));
    let steps = json!({"iterations": [with(counts(10, 1), json!({"type": "message"})), advisor]});
    let history = read(&[
        user("a", "One"),
        costing(call("b<a", "1", "Bash", ""), "same", counts(10, 1)),
        result("c<b", "1", "ok"),
        costing(reply("d<c", "1"), "same", counts(20, 2)),
        user("e<d", "Two"),
        costing(reply("f<e", "2"), "same", counts(20, 2)),
        user("g<f", "Three"),
        costing(reply("h<g", "3"), "own", with(counts(10, 1), steps)),
    ])
    .history;
    assert_eq!(tokens(&history), [(30, 3), (20, 2), (510, 71)]);
}

#[test]
fn a_subagent_does_not_repeat_what_it_inherits() {
    let spawn = |link| costing(call(link, "1", "Agent", "Dig"), "parent", counts(10, 1));
    let own = [
        result("x<w", "1", "Started"),
        user("y<x", "Dig"),
        costing(reply("z<y", "Dug"), "own", counts(7, 3)),
    ];
    let main = [user("a", "Go"), spawn("b<a")];
    for copies in [main.clone(), [user("v", "Go"), spawn("w<v")]] {
        let home = Home::new();
        home.write_records(MAIN, &main);
        let records = [&copies[..], &own].concat();
        home.write_records("projects/-srv-shop/s/subagents/agent-x.jsonl", &records);
        let transcript = read_one(&claude(&home));
        let expected = ["subagent/x (Job) from default 1: Agent: Dig > Dug"];
        assert_eq!(subagents(&transcript), expected);
        assert_eq!(tokens(&transcript.subagents[0].history), [(7, 3)]);
    }
}

#[test]
fn the_folder_is_where_the_session_was_moved_and_head_is_no_branch() {
    let start = json!({"cwd": "/srv/old", "gitBranch": "HEAD"});
    for (later, folder) in [
        (
            json!({"type": "relocated", "relocatedCwd": "/srv/new"}),
            "new",
        ),
        (with(reply("b<a", "1"), json!({"cwd": "/srv/shop"})), "shop"),
        (with(reply("b<a", "1"), json!({"cwd": "/srv/cd"})), "old"),
    ] {
        let transcript = read(&[with(user("a", "Go"), start.clone()), later]);
        let expected = format!(r#"["file:///srv/{folder}"]"#);
        assert_eq!(fact(&transcript, "workingDirectories"), Some(&*expected));
        assert_eq!(fact(&transcript, "git"), Some("{}"));
    }
}

#[test]
fn another_text_under_a_known_uuid_is_no_repeat() {
    let history = read(&[user("a", "One"), reply("b<a", "1"), reply("b<a", "2")]).history;
    assert_eq!(outline(&history), ["One > 1 | 2"]);
}

#[test]
fn words_in_an_unknown_record_or_block_are_reported_and_bookkeeping_is_not() {
    let home = Home::new();
    let bookkeeping = [
        "bridge-session",
        "file-history-delta",
        "frame-link",
        "fork-context-ref",
    ];
    let unread = [
        user("a", "Go"),
        json!({"type": "voice", "message": {"content": "Hello"}}),
        assistant("b<a", &json!({"type": "verse", "body": "Hi"}), None),
        json!({"type": "attachment", "attachment": {"type": "letter", "prompt": "Hello"}}),
    ];
    home.write_records(
        MAIN,
        &[unread, bookkeeping.map(|it| json!({"type": it}))].concat(),
    );
    let reading = &read_all(&claude(&home))["s"];
    let lines: Vec<_> = reading.problems.iter().filter_map(|it| it.line).collect();
    assert_eq!((lines, reading.unknown_records), (vec![2, 3, 4], 1));
}

#[test]
fn sessions_are_found_under_the_older_root_and_in_claude_desktop() {
    let home = Home::new();
    let desktop = "Library/Application Support/Claude/local-agent-mode-sessions/account/org";
    for (root, id) in [
        (".config/claude", "older"),
        (&format!("{desktop}/local_1/.claude"), "task"),
        (&format!("{desktop}/agent/local_2/.claude"), "dispatch"),
        (&format!("{desktop}/local_1/outputs/.claude"), "output"),
    ] {
        home.write_records(&format!("{root}/projects/p/{id}.jsonl"), &[user("a", "Go")]);
    }
    home.write(&format!("{desktop}/local_1.json"), r#"{"title":"Stock"}"#);
    let config = home.root().join(".config");
    let all = read_all(&Claude {
        root: home.root().join(".claude"),
        older_root: Some(config.join("claude")),
        desktop: desktop::folders(&home.root(), &config),
    });
    assert!(all.keys().eq(["dispatch", "older", "task"]));
    assert_eq!(fact(&all["task"].transcript, "title"), Some("Stock"));
}

#[test]
fn a_removed_message_is_not_mistaken_for_the_next_prompt() {
    let transcript = read(&[
        user("a", "Go"),
        reply("b<a", "Ok"),
        operation("enqueue", Some("Stop")),
        operation("remove", Some("Stop")),
        user("c<b", "Other"),
        reply("d<c", "Done"),
    ]);
    let expected = ["Go > Ok", "Stop >  [Cancelled]", "Other > Done"];
    assert_eq!(outline(&transcript.history), expected);
}

#[test]
fn a_common_prompt_without_a_parent_and_a_stale_command_hide_no_turn() {
    for last in [
        user("e", "go on"),
        user("e<b", "<command-name>/exit</command-name>"),
    ] {
        let (first, second) = (reply("b<a", "One"), reply("d<c", "Two"));
        let records = [user("a", "go on"), first, user("c<b", "More"), second, last];
        assert_eq!(read(&records).history.rewound, []);
    }
}
