//! What is left of an agent's output after a cancellation or a failure.

use super::*;
use crate::ErrorInfo;
use EventKind::{Aborted, Cancelled, Failed, Idle, RoundStarted, ToolReady};

#[test]
fn late_output_of_a_cancelled_turn_stays_out_of_the_next_turn() {
    let mut host = Host::with_child();
    host.send("a", [delta("Old")]).send(ROOT, [Cancelled]);
    host.send("a", [delta("late"), thought("late"), whole("Old late")]);
    host.send(ROOT, [Aborted, RoundStarted]);
    host.send("a", [RoundStarted, delta("New"), whole("New")]);
    assert_eq!(host.outline("a"), ["Task > Old [Cancelled]", " > New"]);
}

#[test]
fn each_subagent_stays_quarantined_until_its_own_boundary() {
    let mut host = Host::with_child();
    host.spawn("a", "b")
        .send(ROOT, [Cancelled])
        .send("a", [RoundStarted]);
    host.send(ROOT, [EventKind::prompt("Again")]);
    host.send("a", [delta("late")])
        .send("b", [EventKind::prompt("Next"), delta("New")]);
    host.send(
        "a",
        [whole("late"), Failed(ErrorInfo::new("late", "")), Idle],
    )
    .wait(1000);
    assert_eq!(host.outline("a"), ["Task > spawn-b:skipped [Cancelled]"]);
    assert_eq!(host.outline("b"), ["Task >  [Cancelled]", "Next > New"]);
}

#[test]
fn a_quarantined_call_leaves_no_trace() {
    let mut host = Host::with_child();
    host.send(ROOT, [Cancelled])
        .send("a", [input("c"), ToolReady(request("c"))]);
    host.send(ROOT, [RoundStarted])
        .send("a", [RoundStarted, result("c", false)]);
    assert_eq!(host.outline("a")[1], " > ");
    host.send("a", [ToolReady(request("c")), result("c", true)]);
    assert_eq!(host.outline("a")[1], " > c:done");
}

#[test]
fn a_call_that_spans_the_parents_idle_starts_once() {
    let mut host = Host::with_child();
    host.send("a", [input("c")]).send(ROOT, [Idle]);
    host.send("a", [ToolReady(request("c")), result("c", true)]);
    assert_eq!(host.outline("a"), ["Task > c:done"]);
}

#[test]
fn a_cancellation_reaches_subagents_of_an_idle_parent() {
    let mut host = Host::with_child();
    host.send(ROOT, [Idle, Cancelled]).spawn(ROOT, "b");
    assert_eq!(host.outline("a"), ["Task >  [Cancelled]"]);
    assert_eq!(host.chats.len(), 2);
}

#[test]
fn a_cancellation_of_nothing_changes_nothing() {
    let mut host = Host::new("turn");
    host.send(ROOT, [Cancelled, requested("Go"), delta("Hi"), Idle]);
    assert_eq!(host.outline(ROOT), ["Go > Hi [Complete]"]);
}

#[test]
fn a_requested_turn_gets_nothing_of_the_cancelled_one() {
    let mut host = Host::new("turn");
    host.send(
        ROOT,
        [EventKind::prompt("Go"), Cancelled, requested("Again")],
    );
    host.send(
        ROOT,
        [
            delta("late"),
            Aborted,
            Idle,
            EventKind::prompt("Again"),
            delta("New"),
        ],
    );
    assert_eq!(host.outline(ROOT), ["Go >  [Cancelled]", "Again > New"]);
}

#[test]
fn the_idle_of_a_failed_run_does_not_complete_the_next_turn() {
    let mut host = Host::new("turn");
    host.send(
        ROOT,
        [
            EventKind::prompt("Go"),
            Failed(ErrorInfo::new("api", "Down")),
        ],
    );
    host.send(ROOT, [requested("Again"), Idle, delta("Hi")]);
    assert_eq!(host.outline(ROOT), ["Go > !api [Error]", "Again > Hi"]);
    assert_eq!(
        host.send(ROOT, [Idle]).outline(ROOT)[1],
        "Again > Hi [Complete]"
    );
}
