//! How the records of one file become turns.

use super::*;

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
fn bare_strings_among_the_blocks_of_a_response_are_text() {
    let content = json!(["One", {"type": "thinking", "thinking": ""}, {"text": "Two"}, "Three"]);
    let message = json!({"content": content, "stop_reason": "end_turn"});
    let response = record("assistant", "b<a", json!({"message": message}));
    let history = read(&[user("a", "Go"), response]).history;
    assert_eq!(outline(&history), ["Go > One | Two | Three"]);
}
