//! What closes a subagent's open parts, and what does not.

use super::*;
use crate::{ChatOrigin, ErrorInfo, MessageOrigin, TurnId, Usage};
use EventKind::{Failed, Idle, MessageEnded, RoundStarted, SubagentEnded, SubagentStarted};

#[test]
fn an_answer_assembled_after_the_parent_went_idle_is_not_repeated() {
    let mut host = Host::with_child();
    host.send("a", [delta("Hi")])
        .send(ROOT, [Idle])
        .send("a", [whole("Hi")]);
    assert_eq!(host.outline("a"), ["Task > Hi"]);
}

#[test]
fn an_answer_assembled_during_the_parents_next_turn_is_not_repeated() {
    let mut host = Host::with_child();
    host.send("a", [delta("Hi")])
        .send(ROOT, [Idle, EventKind::prompt("More")]);
    host.send("a", [whole("Hi")]);
    assert_eq!(host.outline("a"), ["Task > Hi"]);
    assert_eq!(host.outline(ROOT)[1], "More > ");
}

#[test]
fn text_goes_on_after_the_parent_went_idle() {
    let mut host = Host::with_child();
    host.send("a", [delta("Hi")]).send(ROOT, [Idle]);
    host.send("a", [delta(" you"), whole("Hi you")]);
    assert_eq!(
        (host.outline("a"), host.appends("a")),
        (vec!["Task > Hi you".into()], 1)
    );
}

#[test]
fn reasoning_goes_on_after_the_parent_went_idle() {
    let mut host = Host::with_child();
    host.send("a", [thought("Hm")])
        .send(ROOT, [Idle])
        .send("a", [thought("m")]);
    assert_eq!(
        (host.outline("a"), host.appends("a")),
        (vec!["Task > ~Hmm".into()], 1)
    );
}

#[test]
fn the_same_answer_to_another_message_is_kept() {
    let mut host = Host::with_child();
    host.send("a", [whole("Yes")]).send(ROOT, [Idle]);
    host.send("a", [EventKind::prompt("Sure?"), whole("Yes")]);
    assert_eq!(host.outline("a"), ["Task > Yes [Complete]", "Sure? > Yes"]);
    assert!(
        host.chat("a")
            .all_turns()
            .all(|it| it.message.origin == MessageOrigin::Agent)
    );
}

#[test]
fn a_tool_round_starts_a_new_part() {
    let mut host = Host::with_child();
    host.send("a", [delta("One")]).send(ROOT, [Idle]);
    host.send(
        "a",
        [whole("One"), MessageEnded, delta("Two"), whole("Two")],
    );
    assert_eq!(host.outline("a"), ["Task > One | Two"]);
}

#[test]
fn an_open_part_hides_no_other_agents_message() {
    let mut host = Host::with_child();
    host.send("a", [delta("Child")])
        .send(ROOT, [whole("Parent")]);
    assert_eq!(host.outline("a"), ["Task > Child"]);
    assert_eq!(host.outline(ROOT), ["Go > spawn-a:running | Parent"]);
}

#[test]
fn only_the_first_echo_of_the_task_is_ignored() {
    let mut host = Host::with_child();
    host.send("a", ["Task"; 3].map(EventKind::prompt));
    assert_eq!(
        host.outline("a"),
        ["Task >  [Complete]", "Task >  [Complete]", "Task > "]
    );
}

#[test]
fn a_stale_task_list_cannot_end_a_newer_turn() {
    let listed = |revision| EventKind::subagent_listed(revision, Some(Outcome::Complete));
    let mut host = Host::with_child();
    let stale = host.send("a", [whole("One")]).machine.revision();
    host.send("a", [EventKind::prompt("More"), listed(stale)])
        .wait(1000);
    assert_eq!(host.outline("a"), ["Task > One [Complete]", "More > "]);

    let fresh = host.machine.revision();
    host.send("a", [listed(fresh)]).wait(250);
    assert_eq!(host.outline("a")[1], "More >  [Complete]");
}

#[test]
fn no_other_event_closes_a_subagents_parts() {
    let notice = Message::new(MessageOrigin::SystemNotification, "Note");
    for (agent, event) in [
        (ROOT, Failed(ErrorInfo::new("api", "Down"))),
        (ROOT, EventKind::prompt("Steer")),
        (ROOT, result("spawn-a", true)),
        (ROOT, MessageEnded),
        ("b", EventKind::prompt("Other")),
        ("b", EventKind::Cancelled),
        ("a", input("call")),
        ("a", whole("A")),
        ("a", RoundStarted),
        ("a", EventKind::user_message(None, notice)),
        ("a", SubagentEnded(Outcome::Complete)),
    ] {
        let mut host = Host::with_child();
        host.spawn(ROOT, "b").send("a", [thought("x"), delta("A")]);
        host.send(agent, [event.clone()])
            .send("a", [thought("y"), delta("B")]);
        assert!(
            host.outline("a")[0].starts_with("Task > ~xy | AB"),
            "{event:?}"
        );
    }
}

#[test]
fn a_message_of_a_new_round_is_not_taken_for_a_repeat() {
    let mut host = Host::with_child();
    host.send("a", [whole("Yes"), RoundStarted, whole("Yes")]);
    assert_eq!(host.outline("a"), ["Task > Yes | Yes"]);
}

#[test]
fn an_empty_answer_closes_only_the_reasoning() {
    let mut host = Host::with_child();
    host.send(
        "a",
        [
            thought("x"),
            whole(""),
            thought("y"),
            delta("A"),
            whole(""),
            thought("z"),
        ],
    );
    assert_eq!(host.outline("a"), ["Task > ~x | ~yz | A"]);
}

#[test]
fn a_subagent_ends_after_a_quiet_period_that_its_output_restarts() {
    let mut host = Host::with_child();
    host.send("a", [delta("A"), SubagentEnded(Outcome::Complete)])
        .wait(200);
    host.send("a", [delta("B")]);
    assert_eq!(host.wait(249).outline("a"), ["Task > AB"]);
    assert_eq!(host.wait(1).outline("a"), ["Task > AB [Complete]"]);
    assert_eq!(host.send("a", [whole("AB")]).outline("a")[1], " > AB");
}

#[test]
fn signs_of_new_work_abandon_a_completion() {
    for event in [RoundStarted, EventKind::subagent_listed(u64::MAX, None)] {
        let mut host = Host::with_child();
        host.send("a", [SubagentEnded(Outcome::Complete), event])
            .wait(1000);
        assert_eq!(host.outline("a"), ["Task > "]);
    }
}

#[test]
fn a_failure_is_not_overruled_by_a_plain_end() {
    let failed = Outcome::Failed(ErrorInfo::new("subagentFailed", "Oops"));
    let mut host = Host::with_child();
    host.send("a", [SubagentEnded(failed), Idle]).finish();
    assert_eq!(host.outline("a"), ["Task > !subagentFailed [Error]"]);
}

#[test]
fn a_phase_ends_with_the_root_turn() {
    let mut host = Host::with_child();
    let phase = SubagentStart {
        is_phase: true,
        ..start("none")
    };
    host.send("phase", [SubagentStarted(phase), delta("Draft")])
        .send(ROOT, [Idle]);
    host.send("phase", [whole("Draft")]);
    assert_eq!(host.outline("phase"), ["Task > Draft [Complete]"]);
    assert_eq!(host.outline("a"), ["Task > "]);
}

#[test]
fn a_nested_subagent_is_tied_to_the_call_that_started_it() {
    let mut host = Host::with_child();
    host.spawn("a", "b").send("a", [result("spawn-b", true)]);
    let origin = ChatOrigin::tool(host.chat("a").resource.clone(), ToolCallId::new("spawn-b"));
    let spawned = Spawned {
        chat: chat_id("b"),
        origin: Some(origin),
        title: Title::shortened("Worker"),
    };
    assert_eq!(host.other_updates[1], Update::Spawned(spawned));

    let call = host.chat("a").all_turns().flat_map(Turn::tool_calls).next();
    let link = ToolContent::subagent(host.chat("b").resource.clone(), "Worker");
    assert_eq!(call.unwrap().content[1..], [link]);
}

#[test]
fn events_ahead_of_a_start_wait_but_never_reach_the_root() {
    let discarded = |agent: &str, events| Update::Discarded {
        agent: agent.parse().unwrap(),
        events,
    };
    let mut host = Host::new("turn");
    host.send(ROOT, [EventKind::prompt("Go")])
        .send("a", [delta("Early")])
        .spawn(ROOT, "a");
    assert_eq!(host.outline("a"), ["Task > Early"]);

    host.send("late", [delta("x")]).wait(30_000);
    host.send("busy", vec![delta("x"); 1001]);
    assert_eq!(
        host.other_updates[1..],
        [discarded("late", 1), discarded("busy", 1001)]
    );
    assert_eq!(host.outline(ROOT), ["Go > spawn-a:running"]);
}

#[test]
fn a_turn_that_the_stream_leaves_open_fails_and_keeps_its_text() {
    let mut host = Host::with_child();
    host.send("a", [delta("Half")]).finish();
    assert_eq!(host.outline("a"), ["Task > Half | !streamEnded [Error]"]);
    assert_eq!(
        host.outline(ROOT),
        ["Go > spawn-a:skipped | !streamEnded [Error]"]
    );
    assert!(!host.machine.is_running());
}

#[test]
fn usage_adds_up_in_each_agents_own_turn() {
    let usage = |input_tokens| {
        EventKind::Usage(Usage {
            input_tokens,
            ..Usage::default()
        })
    };
    let mut host = Host::with_child();
    host.send(ROOT, [usage(1)])
        .send("a", [usage(10)])
        .send(ROOT, [usage(2)]);
    let tokens = |agent| Some(host.chat(agent).active_turn.clone()?.usage?.input_tokens);
    assert_eq!((tokens(ROOT), tokens("a")), (Some(3), Some(10)));
}

#[test]
fn turn_ids_collide_neither_within_a_machine_nor_with_a_later_one() {
    let named = |id: &str| EventKind::user_message(Some(TurnId::new(id)), Message::user("Go"));
    let mut host = Host::new("one");
    host.send(ROOT, [named("one-2"), named("one-2"), named("")])
        .finish();
    host.machine = StreamMachine::new(session(), ChatId::default_chat(), "two");
    host.send(ROOT, [requested("Go"), named("echo")]);

    let ids: Vec<_> = host
        .chat(ROOT)
        .all_turns()
        .map(|it| it.id.as_str())
        .collect();
    assert_eq!(ids, ["one-2", "one-3", "one-4", "two-1"]);
    let chat = chat_id(ROOT);
    let turn = TurnId::new("two-1");
    let alias = TurnId::new("echo");
    assert_eq!(
        host.other_updates,
        [Update::TurnNamed { chat, turn, alias }]
    );
}

#[test]
fn a_recording_that_is_played_back_keeps_its_own_times() {
    let mut host = Host::new("turn");
    host.now = 9_000_000;
    let event = AgentEvent::new(EventKind::prompt("Go")).at(Timestamp::from_millis(500));
    let updates = host.machine.feed(event, Timestamp::from_millis(host.now));
    host.take(updates).wait(99).send(ROOT, [Idle]);
    assert_eq!(host.chat(ROOT).modified_at, Timestamp::from_millis(600));
}

#[test]
fn no_name_goes_to_a_second_turn() {
    let named = |name: &str| EventKind::TurnNamed(TurnId::new(name));
    let start = |id: &str| EventKind::user_message(Some(TurnId::new(id)), Message::user("Go"));
    let mut host = Host::new("turn");
    host.send(ROOT, [start("first"), named("alias"), Idle]);
    host.send(ROOT, [start("alias"), named("alias"), named("first"), Idle]);

    assert_eq!(host.chat(ROOT).turns[1].id.as_str(), "turn-2");
    let chat = chat_id(ROOT);
    let turn = TurnId::new("first");
    let alias = TurnId::new("alias");
    assert_eq!(
        host.other_updates,
        [Update::TurnNamed { chat, turn, alias }]
    );
}
