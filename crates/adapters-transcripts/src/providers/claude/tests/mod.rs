mod unusual;

use chatalog_domain::Transcript;
use serde_json::{Value, json};

use super::*;
use crate::testing::{
    Home, fact, outline, read_again, read_all, read_one, rewound, subagents, tokens, with,
};

const MAIN: &str = "projects/-srv-shop/s.jsonl";

/// A chain record. `link` is `uuid<parent`, and the uuid's first letter sets the time.
fn record(kind: &str, link: &str, more: Value) -> Value {
    let (uuid, parent) = link
        .split_once('<')
        .map_or((link, None), |(a, b)| (a, Some(b)));
    let time = format!("2026-01-01T10:00:{:02}Z", uuid.as_bytes()[0] - b'a');
    let chain = json!({"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", "timestamp": time});
    with(chain, more)
}

fn user(link: &str, content: impl Into<Value>) -> Value {
    record(
        "user",
        link,
        json!({"message": {"content": content.into()}}),
    )
}

fn assistant(link: &str, block: &Value, stop: Option<&str>) -> Value {
    let message = json!({"id": link, "content": [block], "stop_reason": stop});
    record("assistant", link, json!({"message": message}))
}

fn reply(link: &str, text: &str) -> Value {
    assistant(
        link,
        &json!({"type": "text", "text": text}),
        Some("end_turn"),
    )
}

fn call(link: &str, id: &str, name: &str, prompt: &str) -> Value {
    let input = json!({"prompt": prompt, "description": "Job"});
    assistant(
        link,
        &json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        None,
    )
}

fn result(link: &str, id: &str, output: &str) -> Value {
    user(
        link,
        json!([{"type": "tool_result", "tool_use_id": id, "content": output}]),
    )
}

fn queued(prompt: &str) -> Value {
    json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}})
}

fn claude(home: &Home) -> Claude {
    Claude::at(home.root())
}

fn read(records: &[Value]) -> Transcript {
    let home = Home::new();
    home.write_records(MAIN, records);
    read_one(&claude(&home))
}

#[test]
fn parallel_results_and_broken_links_lose_nothing() {
    let transcript = read(&[
        user("a", "Look"),
        call("b<a", "1", "Read", ""),
        call("c<b", "2", "Grep", ""),
        result("d<c", "2", "two"),
        result("e<b", "1", "one"),
        result("f<never-written", "3", "stray"),
        reply("g<f", "Seen"),
        reply("g<f", "Seen"),
        user("h<never-written", "Again"),
        reply("i<h", "Seen"),
    ]);
    let expected = [
        "Look > Read=one | Grep=two | unknown=stray | Seen",
        "Again > Seen",
    ];
    assert_eq!(outline(&transcript.history), expected);
}

#[test]
fn a_turn_ends_as_its_last_record_says() {
    let old_reply = assistant("b<a", &json!({"type": "text", "text": "Old"}), None);
    let filler = json!({"message": {"model": "<synthetic>", "content": "No response requested."}});
    let transcript = read(&[
        user("a", "1"),
        old_reply,
        user("c<b", "2"),
        call("d<c", "1", "Bash", ""),
        user("e<d", "[Request interrupted by user for tool use]"),
        record("assistant", "f<e", filler),
        user("g<f", "3"),
        with(
            reply("h<g", "Overloaded"),
            json!({"isApiErrorMessage": true}),
        ),
        user("i<h", "4"),
        call("j<i", "2", "Bash", ""),
    ]);
    let expected = [
        "1 > Old",
        "2 > Bash= [Cancelled]",
        "3 > !Overloaded [Error]",
        "4 > Bash= [InProgress]",
    ];
    assert_eq!(outline(&transcript.history), expected);
}

#[test]
fn the_branch_written_last_is_current() {
    let mut records = vec![
        user("a", "Look at the cart"),
        reply("b<a", "1"),
        user("c<b", "Two"),
        reply("d<c", "2"),
        record("attachment", "e<b", json!({})),
        user("f<e", "Edited"),
        reply("g<f", "3"),
    ];
    let history = read(&records).history;
    assert_eq!(outline(&history), ["Look at the cart > 1", "Edited > 3"]);
    assert_eq!(rewound(&history), ["Two > 2"]);

    records.extend([user("h<d", "Back"), reply("i<h", "4")]);
    assert_eq!(
        outline(&read(&records).history),
        ["Look at the cart > 1", "Two > 2", "Back > 4"]
    );
    records.extend([user("j", "Look at the cart anew"), reply("k<j", "5")]);
    assert_eq!(
        outline(&read(&records).history),
        ["Look at the cart anew > 5"]
    );
}

#[test]
fn a_rewind_finds_its_parent_among_any_number_of_progress_records() {
    let progress = |n: u32| record("progress", &format!("c{n}<b"), json!({}));
    let mut records = vec![user("a", "One"), reply("b<a", "1")];
    records.extend((0..3000).map(progress));
    records.extend([user("d<c2990", "Two"), reply("e<d", "2")]);
    records.extend((3000..6000).map(progress));
    records.extend([user("f<c2990", "Three"), reply("g<f", "3")]);
    assert_eq!(outline(&read(&records).history), ["One > 1", "Three > 3"]);
}

#[test]
fn side_records_and_missing_links_are_no_rewind() {
    let linked = [
        user("a", "One"),
        reply("b<a", "1"),
        user("c<b", "Two"),
        reply("d<c", "2"),
        record("progress", "e<b", json!({})),
        user("f<e", "Three"),
        reply("g<f", "3"),
        with(user("h", "Foreign"), json!({"sessionId": "other"})),
    ];
    assert_eq!(read(&linked).history.turns.len(), 4);
    let unlinked = [
        user("a", "One"),
        reply("b", "1"),
        user("c", "Two"),
        reply("d", "2"),
    ];
    assert_eq!(outline(&read(&unlinked).history), ["One > 1", "Two > 2"]);
}

#[test]
fn compaction_keeps_earlier_turns_and_drops_their_replay() {
    let transcript = read(&[
        user("a", "One"),
        reply("b<a", "1"),
        user("c<b", "Two"),
        reply("d<c", "2"),
        user("c2<b", "Two"),
        reply("d2<c2", "2"),
        record("system", "e", json!({"subtype": "compact_boundary"})),
        with(user("f<e", "So far"), json!({"isCompactSummary": true})),
        user("g<f", "Three"),
        reply("h<g", "3"),
    ]);
    let expected = [
        "One > 1",
        "Two > 2 | (Conversation compacted: So far)",
        "Three > 3",
    ];
    assert_eq!(outline(&transcript.history), expected);
    assert_eq!(transcript.history.rewound, []);
}

#[test]
fn a_command_is_a_turn_only_if_the_model_answers_it() {
    let local = [
        user("a", "<command-name>/model</command-name>"),
        user("b<a", "<local-command-stdout>Set</local-command-stdout>"),
    ];
    assert!(!read(&local).has_conversation());

    let transcript = read(&[
        user(
            "a",
            "<command-name>/review</command-name><command-args>7</command-args>",
        ),
        with(user("b<a", "The expanded command"), json!({"isMeta": true})),
        reply("c<b", "Fine"),
        user("d<c", "<task-notification>Done"),
        reply("e<d", "Noted"),
        user("f<e", "<command-name>/rename</command-name>"),
    ]);
    let expected = [
        "/review 7 > Fine",
        "SystemNotification: <task-notification>Done > Noted | (/rename)",
    ];
    assert_eq!(outline(&transcript.history), expected);
    assert_eq!(
        transcript.modified_at().to_string(),
        "2026-01-01T10:00:04.000Z"
    );
}

#[test]
fn a_queued_prompt_steers_and_a_response_counts_once() {
    let piece = |link, block: Value, output: u64| {
        let usage =
            json!({"input_tokens": 1, "cache_read_input_tokens": 10, "output_tokens": output});
        let message =
            json!({"id": "m", "content": [block], "usage": usage, "stop_reason": "tool_use"});
        record("assistant", link, json!({"message": message}))
    };
    let transcript = read(&[
        user("a", "Go"),
        piece("b<a", json!({"type": "thinking", "thinking": "Hm"}), 2),
        json!({"type": "queue-operation", "content": "Also this"}),
        queued("Also this"),
        piece(
            "c<b",
            json!({"type": "tool_use", "id": "1", "name": "Bash"}),
            7,
        ),
        result("d<c", "1", "ok"),
        queued("<task-notification>Done"),
        reply("e<d", "Both"),
        queued("Last"),
        user("f<e", "Next"),
    ]);
    let expected = [
        "Go > ~Hm | Bash=ok",
        "Also this > (<task-notification>Done) | Both",
        "Last >  [Cancelled]",
        "Next >  [InProgress]",
    ];
    assert_eq!(outline(&transcript.history), expected);
    assert_eq!(tokens(&transcript.history)[..2], [(11, 7), (0, 0)]);
}

#[test]
fn facts_come_from_wherever_they_are() {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}});
    let edit = json!({"filePath": "/a", "structuredPatch": [{"lines": ["-x", "+y", "+z", " k"]}]});
    let transcript = read(&[
        json!({"type": "queue-operation"}),
        with(
            user("a", json!([image])),
            json!({"cwd": "/srv/a b", "gitBranch": "old"}),
        ),
        json!({"type": "custom-title", "customTitle": "First"}),
        json!({"type": "custom-title", "customTitle": "Mine"}),
        json!({"type": "ai-title", "aiTitle": "Generated"}),
        json!({"type": "pr-link", "prUrl": "https://github.com/o/r/pull/1", "prRepository": "o/r"}),
        with(
            result("b<a", "1", ""),
            json!({"cwd": "/tmp", "gitBranch": "new", "toolUseResult": edit}),
        ),
        with(reply("c<b", "Ok"), json!({"gitBranch": ""})),
    ]);
    for (key, expected) in [
        ("title", "Mine"),
        ("titleSource", "user"),
        ("workingDirectories", r#"["file:///srv/a%20b"]"#),
        ("git", r#"{"branch":"new"}"#),
        ("changes", r#"{"files":1,"additions":2,"deletions":1}"#),
        (
            "github",
            r#"{"owner":"o","repo":"r","pullRequestUrls":["https://github.com/o/r/pull/1"]}"#,
        ),
    ] {
        assert_eq!(fact(&transcript, key), Some(expected));
    }
    assert_eq!(transcript.history.turns[0].message.attachments.len(), 1);
}

#[test]
fn a_summary_titles_the_session_that_owns_its_leaf() {
    let home = Home::new();
    let summary = json!({"type": "summary", "summary": "Basket", "leafUuid": "b"});
    home.write_records(MAIN, &[user("a", "One"), reply("b<a", "1")]);
    home.write_records("projects/-srv-shop/t.jsonl", &[summary, user("x", "Other")]);

    let first = read_all(&claude(&home));
    let (mentions, keys) = (&first["t"].mentions, first["s"].keys.as_ref().unwrap());
    assert!(mentions.len() == 1 && keys.digests.contains(&mentions[0]));
    let second = read_again(&claude(&home), &first);
    assert!(second["t"].mentions.is_empty());
    let title = |id: &str| fact(&second[id].transcript, "title");
    assert_eq!((title("s"), title("t")), (Some("Basket"), None));
}

#[test]
fn subagents_of_all_three_layouts_become_chats() {
    let home = Home::new();
    let side = |record| with(record, json!({"isSidechain": true}));
    let work = |task| [side(user("m", task)), side(reply("n<m", "Done"))];
    let [task, answer] = work("Inline");
    home.write_records(
        MAIN,
        &[
            user("a", "Delegate"),
            call("b<a", "1", "Task", "Inline"),
            task,
            answer,
            call("c<b", "2", "Task", "Reworded"),
            with(
                result("d<c", "2", ""),
                json!({"toolUseResult": {"agentId": "flat"}}),
            ),
            call("e<d", "3", "Agent", "Reworded"),
        ],
    );
    home.write_records("projects/-srv-shop/agent-flat.jsonl", &work("Flat"));
    home.write_records("projects/-srv-shop/agent-warm.jsonl", &work("Warmup"));
    let nested = |name: &str| format!("projects/-srv-shop/s/subagents/{name}");
    home.write_records(
        &nested("agent-x.jsonl"),
        &[user("m", "Nested"), call("n<m", "4", "Agent", "Deep")],
    );
    home.write(
        &nested("agent-x.meta.json"),
        r#"{"toolUseId":"3","description":"Audit"}"#,
    );
    home.write_records(&nested("workflows/run/agent-y.jsonl"), &work("Deep"));
    home.write(&nested("workflows/run/journal.jsonl"), "not a transcript\n");

    let transcript = read_one(&claude(&home));
    assert_eq!(transcript.history.turns.len(), 1);
    assert_eq!(
        subagents(&transcript),
        [
            "subagent/m (Job) from default 1: Agent: Inline > Done",
            "subagent/flat (Job) from default 2: Agent: Flat > Done",
            "subagent/x (Audit) from default 3: Agent: Nested > Agent= [InProgress]",
            "subagent/y (Job) from subagent/x 4: Agent: Deep > Done",
        ]
    );
}

#[test]
fn a_subagent_outlives_its_parents_transcript() {
    let home = Home::new();
    home.write_records(
        "projects/p/s/subagents/agent-x.jsonl",
        &[user("a", "Task"), reply("b<a", "Done")],
    );
    assert_eq!(
        subagents(&read_one(&claude(&home))),
        ["subagent/x (): Agent: Task > Done"]
    );
}

#[test]
fn a_large_output_is_fetched_only_from_the_sessions_own_folder() {
    let home = Home::new();
    home.write("projects/-srv-shop/s/tool-results/big.txt", "whole");
    let secret = home.write("tool-results/secret.txt", "secret");
    #[cfg(unix)]
    std::os::unix::fs::symlink(
        &secret,
        home.root().join("projects/-srv-shop/s/tool-results/link"),
    )
    .unwrap();
    let persisted = |link, path: &str| {
        let details = json!({"toolUseResult": {"persistedOutputPath": path}});
        with(result(link, link, "<persisted-output>"), details)
    };
    home.write_records(
        MAIN,
        &[
            user("a", "Go"),
            persisted("b", "/elsewhere/s/tool-results/big.txt"),
            persisted("c", secret.to_str().unwrap()),
            persisted("d", "tool-results/../../../../tool-results/secret.txt"),
            persisted("e", "tool-results/link"),
        ],
    );
    let turn = outline(&read_one(&claude(&home)).history).concat();
    assert!(
        turn.contains("=whole") && !turn.contains("secret"),
        "{turn}"
    );
}

#[test]
fn unknown_records_are_counted_and_malformed_ones_reported() {
    let home = Home::new();
    let malformed = json!({"type": "user", "message": 7});
    home.write_records(
        MAIN,
        &[
            user("a", "Hi"),
            json!({"type": "from-the-future"}),
            malformed,
        ],
    );
    let reading = &read_all(&claude(&home))["s"];
    assert_eq!(
        (reading.unknown_records, reading.problems[0].line),
        (1, Some(3))
    );
}

#[test]
fn another_sessions_records_neither_rewind_nor_name_this_one() {
    let other = |record| with(record, json!({"sessionId": "other"}));
    let transcript = read(&[
        user("a", "One"),
        other(user("b", "Stray")),
        reply("c<a", "1"),
        other(reply("d<b", "x")),
        user("e<c", "Two"),
        reply("f<e", "2"),
        other(user("g<d", "Again")),
        other(reply("h<g", "y")),
        other(json!({"type": "custom-title", "customTitle": "Theirs"})),
    ]);
    assert_eq!(
        outline(&transcript.history),
        ["One > 1", "Stray > x", "Two > 2", "Again > y"]
    );
    assert_eq!(fact(&transcript, "title"), None);
}

#[test]
fn a_prompt_replayed_as_a_block_is_no_edit() {
    let transcript = read(&[
        user("a", "One"),
        reply("b<a", "1"),
        user("c<b", "Two"),
        reply("d<c", "2"),
        user("c2<b", json!([{"type": "text", "text": "Two"}])),
    ]);
    assert_eq!(outline(&transcript.history), ["One > 1", "Two > 2"]);
}

#[test]
fn a_command_can_print_and_then_be_answered() {
    let command = |link, name| user(link, format!("<command-name>/{name}</command-name>"));
    let output = |link, text| user(link, format!("<local-command-stdout>{text}"));
    let transcript = read(&[
        command("a", "model"),
        output("b<a", "Set"),
        command("c<b", "cost"),
        output("d<c", "$1"),
        command("e<d", "plan"),
        output("f<e", "On"),
        reply("g<f", "The plan"),
    ]);
    assert_eq!(
        outline(&transcript.history),
        [
            "SystemNotification:  > (/model) | (Set) | (/cost) | ($1)",
            "/plan > (On) | The plan"
        ]
    );
}

#[test]
fn a_command_keeps_its_images() {
    let source = json!({"type": "base64", "media_type": "image/png", "data": "AA"});
    let command = json!({"type": "text", "text": "<command-name>/review</command-name>"});
    let content = json!([{"type": "image", "source": source}, command]);
    let history = read(&[user("a", content), reply("b<a", "Fine")]).history;
    assert_eq!(outline(&history), ["/review > Fine"]);
    assert_eq!(history.turns[0].message.attachments.len(), 1);
}

#[test]
fn a_flat_subagent_without_tools_outlives_its_parent_but_a_warmup_does_not() {
    let home = Home::new();
    for (name, task) in [("x", "Task"), ("warm", "Warmup")] {
        let records = [user("a", task), reply("b<a", "Done")];
        home.write_records(&format!("projects/-srv-shop/agent-{name}.jsonl"), &records);
    }
    let found = || subagents(&read_one(&claude(&home)));
    assert_eq!(found(), ["subagent/x (): Agent: Task > Done"]);
    home.write_records(MAIN, &[user("a", "No subagent is started")]);
    assert_eq!(found(), [""; 0]);
}

#[cfg(unix)]
#[test]
fn a_folder_of_outputs_that_cannot_be_read_is_reported_and_tried_again() {
    let home = Home::new();
    let preview = |link, name: &str| {
        result(
            link,
            link,
            &format!("<persisted-output>saved to: /s/tool-results/{name}"),
        )
    };
    let records = [
        user("a", "Go"),
        preview("b", "big"),
        preview("c", &"n".repeat(300)),
    ];
    home.write_records(MAIN, &records);
    let problems = || {
        let reading = read_all(&claude(&home)).remove("s").unwrap();
        (reading.problems.len(), reading.incomplete)
    };
    assert_eq!(problems(), (0, false));
    // A symbolic link to itself is unreadable even for root, who ignores file modes.
    std::os::unix::fs::symlink("s", home.root().join("projects/-srv-shop/s")).unwrap();
    assert_eq!(problems(), (1, true));
}
