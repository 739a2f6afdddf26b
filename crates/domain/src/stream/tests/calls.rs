//! Tool calls and their approval.

use super::*;
use crate::{Activity, Confirmation};
use EventKind::{Idle, PermissionRequested, RoundStarted, ToolReady, ToolStarted};

fn answer(call: &str, permission: Permission) -> EventKind {
    let call = ToolCallId::new(call);
    EventKind::PermissionAnswered { call, permission }
}

fn outline_of(events: impl IntoIterator<Item = EventKind>) -> String {
    let mut host = Host::new("turn");
    host.send(ROOT, [EventKind::prompt("Go")])
        .send(ROOT, events);
    host.outline(ROOT).concat()
}

#[test]
fn a_chat_needs_input_while_any_call_waits_and_a_denial_shows() {
    let mut host = Host::new("turn");
    host.send(ROOT, [EventKind::prompt("Go"), ToolReady(request("a"))]);
    host.send(
        ROOT,
        ["a", "b"].map(|call| PermissionRequested(request(call))),
    );
    host.send(
        ROOT,
        [answer("a", Permission::Granted(Confirmation::UserAction))],
    );
    assert_eq!(host.chat(ROOT).activity, Activity::InputNeeded);

    host.send(ROOT, [answer("b", Permission::Denied)]);
    assert_eq!(host.chat(ROOT).activity, Activity::InProgress);
    host.send(
        ROOT,
        [
            ToolStarted(request("b")),
            result("b", false),
            result("a", true),
            Idle,
        ],
    );
    assert_eq!(host.outline(ROOT), ["Go > a:done | b:denied [Complete]"]);
}

#[test]
fn skipped_and_repeated_steps_give_each_call_once() {
    let started = ToolStarted(request("c"));
    let ready = ToolReady(request("c"));
    let asked = PermissionRequested(request("c"));
    for (events, expected) in [
        (vec![started.clone(), result("c", true)], "c:done"),
        (
            vec![started.clone(), started, ready.clone(), ready.clone()],
            "c:running",
        ),
        (vec![asked.clone(), ready.clone()], "c:waiting"),
        (vec![asked, Idle], "c:skipped [Complete]"),
        (vec![input("c"), Idle], "c:skipped [Complete]"),
        (
            vec![ready.clone(), result("c", false), result("c", true)],
            "c:failed",
        ),
        (
            vec![ready, answer("c", Permission::Denied), input("c")],
            "c:running",
        ),
        (vec![result("c", true)], ""),
    ] {
        assert_eq!(outline_of(events), format!("Go > {expected}"));
    }
}

#[test]
fn only_a_call_that_was_not_streamed_closes_the_open_parts() {
    let ready = ToolReady(request("c"));
    assert_eq!(
        outline_of([delta("A"), ready.clone(), delta("B")]),
        "Go > A | c:running | B"
    );
    assert_eq!(
        outline_of([delta("A"), input("c"), ready, whole("A")]),
        "Go > A | c:running"
    );
}

#[test]
fn an_id_that_a_later_round_uses_again_names_another_call() {
    let round = |success| [RoundStarted, ToolReady(request("c")), result("c", success)];
    assert_eq!(
        outline_of([round(false), round(true)].concat()),
        "Go > c:failed | c.2:done"
    );
}

#[test]
fn the_id_of_a_finished_call_names_another_call_within_a_round_too() {
    let with = |input: &str| request("c").with_input(input.to_owned());
    let ran = || vec![ToolReady(with("ls")), result("c", false)];
    let denied = || {
        vec![
            PermissionRequested(with("ls")),
            answer("c", Permission::Denied),
        ]
    };
    for (first, next, expected) in [
        (ran(), ToolReady(with("ls")), "c:failed | c.2:done"),
        (ran(), ToolStarted(request("c")), "c:failed | c.2:done"),
        (ran(), input("c"), "c:failed | c.2:done"),
        (denied(), ToolReady(with("pwd")), "c:denied | c.2:done"),
        (
            denied(),
            PermissionRequested(with("ls")),
            "c:denied | c.2:done",
        ),
        (denied(), ToolReady(with("ls")), "c:denied"),
    ] {
        let events = first.into_iter().chain([next, result("c", true)]);
        assert_eq!(outline_of(events), format!("Go > {expected}"));
    }
}

#[test]
fn what_is_known_of_a_call_adds_up() {
    let mut host = Host::new("turn");
    host.send(
        ROOT,
        [ToolStarted(request("c").with_description("ls".to_owned()))],
    );
    host.send(
        ROOT,
        [
            ToolReady(request("c")),
            ToolReady(request("c").with_input("{}".to_owned())),
        ],
    );
    let call = host
        .chat(ROOT)
        .all_turns()
        .flat_map(Turn::tool_calls)
        .next()
        .unwrap();
    assert_eq!(
        (&*call.invocation_message, call.tool_input.as_deref()),
        ("ls", Some("{}"))
    );
}
