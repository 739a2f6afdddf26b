use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::{ErrorInfo, ResponsePart, ToolCall, ToolCallId, ToolContent, ToolStatus, Turn, TurnId};

fn turn(prompt: &str, reply: &str) -> Turn {
    Turn::exchange(TurnId::new("t"), prompt, reply)
}

fn call(name: &str, input: &str) -> ToolCall {
    let mut call = ToolCall::running(ToolCallId::new("c"), name);
    call.tool_input = Some(input.to_owned());
    call.content = vec![ToolContent::text("output")];
    call
}

fn read(detail: Detail, turns: &[Turn], offset: Option<usize>) -> Value {
    let window = ContextWindow {
        turns: turns.iter().collect(),
        offset,
        ..ContextWindow::default()
    };
    let link = "agent-host-session://claude/a".parse().unwrap();
    json!(SessionContext::new(link, detail, &window, RESULT_BYTES))
}

fn context(detail: Detail, turns: &[Turn]) -> Value {
    read(detail, turns, None)
}

#[test]
fn each_detail_adds_to_the_last_and_none_has_reasoning_errors_or_outputs() {
    let mut turn = turn(" Fix it\n", "One. ");
    let mut streaming = call("edit", "{");
    streaming.status = ToolStatus::Streaming {
        partial_input: "{".into(),
    };
    turn.push_reasoning("thought");
    for call in [call("bash", "ls"), call("bash", ""), streaming] {
        turn.push_tool_call(call);
    }
    turn.response_parts.extend([
        ResponsePart::Error {
            meta: crate::Meta::new(),
            error: ErrorInfo::new("kind", "cause"),
        },
        ResponsePart::notice("notice"),
    ]);
    turn.push_markdown("Two.");

    let mut expected =
        json!({"turn": 1, "state": "complete", "user": "Fix it", "assistant": "One.\n\nTwo."});
    for (detail, calls) in [
        (Detail::Summary, None),
        (Detail::Digest, Some(json!(["bash", "bash", "edit"]))),
        (
            Detail::Full,
            Some(json!([{"name": "bash", "input": "ls"}, {"name": "bash"}, {"name": "edit"}])),
        ),
    ] {
        if let Some(calls) = calls {
            expected["toolCalls"] = calls;
        }
        let context = context(detail, std::slice::from_ref(&turn));
        assert_eq!(context["transcript"], json!([expected]));
        assert_eq!(context["truncated"], false);
    }
}

#[test]
fn a_text_is_cut_only_past_its_cap_and_between_characters() {
    for (detail, field, cap) in [
        (Detail::Summary, "/user", 160),
        (Detail::Summary, "/assistant", 140),
        (Detail::Digest, "/user", 300),
        (Detail::Full, "/user", 1000),
        (Detail::Full, "/toolCalls/0/input", 200),
    ] {
        for (length, kept) in [
            (cap, "🧺".repeat(cap)),
            (cap + 1, "🧺".repeat(cap - 1) + "…"),
        ] {
            let text = |name| "🧺".repeat(if field.ends_with(name) { length } else { 0 });
            let mut turn = turn(&text("user"), &text("assistant"));
            turn.push_tool_call(call("bash", &text("input")));
            let context = context(detail, &[turn]);
            assert_eq!(context["transcript"][0].pointer(field), Some(&json!(kept)));
            assert_eq!(context["truncated"], length > cap);
        }
    }
}

#[test]
fn replies_are_whole_and_those_beyond_the_budget_are_left_to_the_next_page() {
    let reply = "x".repeat(8000);
    let context = context(Detail::Digest, &vec![turn("", &reply); 3]);
    let entry = |turn| json!({"turn": turn, "state": "complete", "assistant": reply});
    assert_eq!(context["transcript"], json!([entry(2), entry(3)]));
    assert_eq!(
        [&context["hasMoreHistory"], &context["truncated"]],
        [true, false]
    );
}

#[test]
fn a_turn_beyond_the_budget_loses_its_calls_before_its_reply() {
    let mut busy = turn("Go", "Done.");
    (0..1000).for_each(|_| busy.push_tool_call(call("bash", &"x".repeat(100))));
    let busy = context(Detail::Full, &[busy]);
    assert_eq!(busy["transcript"][0]["assistant"], "Done.");
    let wordy = context(Detail::Full, &[turn("Go", &"é\"".repeat(RESULT_BYTES))]);
    assert!(
        wordy["transcript"][0]["assistant"]
            .as_str()
            .unwrap()
            .ends_with('…')
    );
    for context in [busy, wordy] {
        assert_eq!(context["truncated"], true);
        assert!((RESULT_BYTES - 200..=RESULT_BYTES).contains(&context.to_string().len()));
    }
}

#[test]
fn the_pieces_of_a_long_reply_add_up_to_it() {
    let reply = "é \"🧺\u{1}\n x".repeat(5000);
    let turns = [turn("Go", &reply)];
    let mut pieces = Vec::new();
    let mut offset = None;
    loop {
        let context = read(Detail::Digest, &turns, offset);
        assert!(context.to_string().len() <= RESULT_BYTES);
        let entry = &context["transcript"][0];
        let piece = entry["assistant"].as_str().unwrap();
        offset = serde_json::from_value(entry["nextOffset"].clone()).unwrap();
        assert_eq!(context["truncated"], offset.is_some());
        pieces.push(piece.trim_end_matches('…').to_owned());
        if offset.is_none() {
            break;
        }
    }
    assert_eq!((pieces.len(), pieces.concat()), (6, reply));
}

#[test]
fn a_row_that_is_too_large_by_itself_loses_its_largest_members() {
    let chats = (0..10_000).collect::<Vec<_>>();
    let row =
        json!({"session": "a:/b", "title": "Mugs", "chats": chats, "git": "x".repeat(20_000)});
    let cursor_after = |index: usize| Some(index.to_string());
    let page = json!(RowPage::new(&[&row, &row], cursor_after, (), RESULT_BYTES).unwrap());
    let kept =
        json!({"session": "a:/b", "title": "Mugs", "chats": chats[..2500], "truncated": true});
    assert_eq!(page, json!({"sessions": [kept], "nextCursor": "0"}));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_context_keeps_its_budget_and_its_newest_turn(
        shapes in prop::collection::vec(("[a\"\u{1}é🧺]{1,4}", 0..20_000_usize, 0..300_usize), 1..4),
    ) {
        let turns = shapes.iter().map(|(text, repeats, calls)| {
            let mut turn = turn(&text.repeat(*repeats), &text.repeat(*repeats));
            (0..*calls).for_each(|_| turn.push_tool_call(call(text, &text.repeat(60))));
            turn
        }).collect::<Vec<_>>();
        let context = context(Detail::Full, &turns);
        let entries = context["transcript"].as_array().unwrap();
        prop_assert!(context.to_string().len() <= RESULT_BYTES);
        prop_assert_eq!(&entries.last().unwrap()["turn"], turns.len());
        prop_assert_eq!(&context["hasMoreHistory"], entries.len() < turns.len());
    }
}

#[test]
fn a_name_matches_bare_or_with_the_prefix_of_a_client() {
    for name in [
        "send_message",
        "mcp__server__send_message",
        "x__send_message",
        "x___send_message",
        "mcp_chatalog_send_message",
        "chatalog_send_message",
        "chatalog-send_message",
    ] {
        assert_eq!(Tool::recognise(name), Some(Tool::SendMessage));
    }
    for name in [
        "resend_message",
        "my_send_message",
        "mcp_slack_send_message",
        "Send_message",
        "send_message__",
        "",
    ] {
        assert_eq!(Tool::recognise(name), None);
    }
}

#[test]
fn a_result_gives_its_own_link_and_never_a_quoted_one() {
    let session = "agent-host-session://claude/a";
    let chat = "agent-host-session://claude/a?chat=x";
    let quoting = json!({"transcript": [{"user": format!("({session})")}], "openLink": chat});
    for (result, expected) in [
        (
            format!("Sent ({session})."),
            Some((session, LinkKind::Session)),
        ),
        (format!("Sent ({chat})."), Some((chat, LinkKind::Chat))),
        (quoting.to_string(), Some((chat, LinkKind::Chat))),
        (json!({"sessions": [quoting]}).to_string(), None),
        ("Deleted the session claude:/a.".to_owned(), None),
    ] {
        let found = OpenLink::in_result(&result).map(|it| (it.link.to_string(), it.kind));
        assert_eq!(found, expected.map(|(link, kind)| (link.to_owned(), kind)));
    }
}

#[test]
fn every_field_has_one_plain_type_and_a_description() {
    for tool in Tool::ALL {
        for (name, field) in tool.input_schema()["properties"].as_object().unwrap() {
            let is_plain = field["type"].is_string() && field["description"].is_string();
            assert!(
                is_plain && !field.to_string().contains("null"),
                "{name}: {field}"
            );
        }
    }
    let schema = Tool::GetSessionContext.input_schema();
    assert_eq!(schema["required"], json!(["session"]));
    assert_eq!(
        schema["properties"]["detail"]["enum"],
        json!(["summary", "digest", "full"])
    );
    assert_eq!(schema["properties"]["before"]["type"], "integer");
}

#[test]
fn a_call_to_cancel_a_message_does_not_send_it() {
    for (operation, is_sent) in [("send", true), ("cancel", false), ("replace", false)] {
        let arguments = json!({"session": "claude:/a", "message": "Hi", "operation": operation});
        assert_eq!(Call::parse(Tool::SendMessage, &arguments).is_ok(), is_sent);
    }
}
