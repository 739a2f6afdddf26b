//! Which runs compare as equal.

use super::*;
use EventKind::{Idle, MessageEnded, ToolReady};

/// The log of a root turn with two subagents, which goes on with `script`.
fn log(seed: &str, script: &[(&str, EventKind)]) -> String {
    let name = |agent: &str| match agent {
        ROOT => ROOT.to_owned(),
        _ => format!("{seed}-{agent}"),
    };
    let mut host = Host::new(seed);
    host.now = seed.len().try_into().unwrap();
    host.send(ROOT, [EventKind::prompt("Go"), ToolReady(request("c"))]);
    host.spawn(ROOT, &name("a")).spawn(ROOT, &name("b"));
    for (agent, event) in script {
        host.send(&name(agent), [event.clone()]);
    }
    let line = |record| serde_json::to_string(record).unwrap() + "\n";
    host.log.iter().map(line).collect()
}

fn compare_logs(a: &str, b: &str, order: Order) -> Option<Difference> {
    let [a, b] = [a, b].map(|log| log.parse::<ActionLog>().unwrap());
    assert_eq!(
        a.compare(&b, order).is_some(),
        b.compare(&a, order).is_some()
    );
    a.compare(&b, order)
}

fn compare(a: &[(&str, EventKind)], b: &[(&str, EventKind)], order: Order) -> Option<Difference> {
    compare_logs(&log("one", a), &log("another", b), order)
}

fn place(a: &[(&str, EventKind)], b: &[(&str, EventKind)]) -> (String, usize) {
    let difference = compare(a, b, Order::PerChat).unwrap();
    (difference.chat, difference.index)
}

#[test]
fn another_interleaving_is_equal_unless_the_comparison_is_strict() {
    let a = [("a", whole("Hi")), (ROOT, result("c", true))];
    let b = [a[1].clone(), a[0].clone()];
    assert_eq!(compare(&a, &b, Order::PerChat), None);
    let difference = compare(&a, &b, Order::Strict).unwrap();
    assert_eq!(difference.chat, "chat0/call1");
    assert_eq!(difference.second.unwrap().chat, "chat0");
}

#[test]
fn a_reorder_within_a_chat_differs() {
    let a = [(ROOT, whole("Hi")), (ROOT, result("c", true))];
    assert_eq!(
        place(&a, &[a[1].clone(), a[0].clone()]),
        ("chat0".into(), 10)
    );
}

#[test]
fn a_failed_tool_differs() {
    let [a, b] = [true, false].map(|success| [(ROOT, result("c", success))]);
    assert_eq!(place(&a, &b), ("chat0".into(), 10));
}

#[test]
fn a_missing_reply_differs_and_the_difference_reads_well() {
    let difference = compare(&[("b", whole("Hi"))], &[], Order::PerChat).unwrap();
    let expected = format!(
        "chat0/call2 ({}) differs at its action 2\n  first log, line 12: chat0/call2 {}\n  second log: nothing more",
        session().chat(&chat_id("one-b")).as_str(),
        r#"{"type":"chat/responsePart","content":"Hi","kind":"markdown","turn":0}"#,
    );
    assert_eq!(difference.to_string(), expected);
}

#[test]
fn a_doubled_reply_differs() {
    let once = [("a", delta("Hi"))];
    let two_parts = [once[0].clone(), ("a", MessageEnded), once[0].clone()];
    assert_eq!(place(&once, &two_parts), ("chat0/call1".into(), 3));
    assert_eq!(
        place(&once, &[once.clone(), once.clone()].concat()),
        ("chat0/call1".into(), 2)
    );
}

#[test]
fn a_reply_from_the_wrong_subagent_differs() {
    assert_eq!(
        place(&[("a", whole("Hi"))], &[("b", whole("Hi"))]),
        ("chat0/call1".into(), 2)
    );
}

#[test]
fn ids_chunking_thinking_and_times_are_invisible() {
    let run = |call: &str, id: &str| {
        let input = format!("{{\"agent\":\"{id}\"}}");
        ("a", ToolReady(request(call).with_input(input)))
    };
    let a = [
        ("a", whole("Hi\nyou")),
        run("x", "a64db99c7eecdbd98"),
        (ROOT, Idle),
    ];
    let b = [
        ("a", thought("Hm")),
        ("a", delta("Hi\r")),
        ("a", delta("\nyou")),
        ("a", input("y")),
        run("y", "cc8014f6-93b5-4c58-9da8-e8aa6fbb0a64"),
        (ROOT, Idle),
    ];
    assert_eq!(compare(&a, &b, Order::Strict), None);
}

#[test]
fn chats_may_race_to_appear() {
    let started = |chat: &str, turn: &str, text: &str| {
        let action = serde_json::json!({"type": "chat/turnStarted", "turnId": turn, "message": {"text": text}});
        serde_json::json!({"channel": chat, "action": action}).to_string() + "\n"
    };
    let a = started("1", "x", "A") + &started("2", "y", "B");
    let b = started("3", "z", "B") + &started("4", "w", "A");
    assert_eq!(compare_logs(&a, &b, Order::PerChat), None);
    assert!(compare_logs(&a, &b, Order::Strict).is_some());
    assert!(compare_logs(&a, "", Order::PerChat).is_some());
}

#[test]
fn a_delta_for_an_unpublished_part_stays_visible() {
    let log = r#"{"channel":"c","action":{"type":"chat/delta","turnId":"t","partId":"p","content":"Lost"}}"#;
    let expected = "chat0 {\"type\":\"chat/delta\",\"content\":\"Lost\",\"turn\":0}\n";
    assert_eq!(log.parse::<ActionLog>().unwrap().to_string(), expected);
}

#[test]
fn a_long_action_is_shown_around_its_difference() {
    let [a, b] = ["é", "ü"].map(|mark| [("a", whole(&format!("{0}{mark}{0}", "x".repeat(9000))))]);
    let text = compare(&a, &b, Order::PerChat).unwrap().to_string();
    assert!(
        text.len() < 1200 && text.contains("xéx") && text.contains("xüx"),
        "{text}"
    );
}

#[test]
fn a_malformed_log_is_refused_with_the_line() {
    for (line, cause) in [
        ("{\"channel\":", "its JSON breaks at column 11"),
        ("[1]", "it has no `channel`"),
        (
            r#"{"channel":"c","action":7}"#,
            "it has no `action` with a `type`",
        ),
        (
            r#"{"channel":"c","action":{"type":"chat/delta"}}"#,
            "its delta has no `content`",
        ),
    ] {
        let error = format!("\n\n{line}").parse::<ActionLog>().unwrap_err();
        assert_eq!(error.to_string(), format!("line 3: not an action: {cause}"));
    }
}
