//! Each way of writing with a fault at each of its calls, and the races that matter most.

use super::injector::FaultKind::PowerCut;
use super::operation::Operation::{On, Rebuild, RebuildLost, Reconcile, Search};
use super::reference::Change::{
    AddChat, Append, Create, Delete, Fork, MoveChat, RemoveChat, Rename, RenameChat, Restore,
    Truncate,
};
use super::reference::ChatName;
use super::scene::{Case, LOGGED, NEW, NEWER, PEER, check, import, import_more};
use super::sweep::{FAILURES, STALL};

fn check_failures(cases: &[Case]) {
    check(&[FAILURES, &[PowerCut(0)]].concat(), cases);
}

#[test]
fn a_write_survives_a_fault_at_any_call() {
    check_failures(&[
        Case::of(On("y", Create(NEW))),
        Case::of(On("a", Rename(NEW))),
        Case::of(On("a", Append(ChatName::Default, NEW))),
        Case::of(On("a", Append(PEER, NEW))),
        Case::of(On("a", Truncate(PEER, None))),
        Case::of(On("a", Fork(PEER, NEW))),
        Case::of(On("a", MoveChat(PEER, 1))).after(On("a", AddChat(NEW))),
    ]);
}

#[test]
fn a_deletion_survives_a_fault_at_any_call() {
    check_failures(&[
        Case::of(On("x", Delete)).then(import()),
        Case::of(On("y", Restore)).then(import()),
        Case::of(On("x", RemoveChat(ChatName::Subagent))).then(import_more()),
    ]);
}

#[test]
fn an_import_survives_a_fault_at_any_call() {
    let growing_and_new = Case::of(import_more()).after(On("y", Restore));
    check_failures(&[growing_and_new.then(import_more())]);
}

#[test]
fn upkeep_survives_a_fault_at_any_call() {
    let rename = On("a", RenameChat(PEER, NEW));
    check_failures(&[
        Case::of(Reconcile)
            .after_crash(rename.clone(), "ChatStore::write")
            .after_crash(On("x", Fork(ChatName::Default, NEWER)), "Batch::publish")
            .after_crash(On("x", Delete), LOGGED),
        Case::of(Search).after(rename),
        Case::of(RebuildLost),
    ]);
}

#[test]
fn another_handle_can_come_between_any_two_calls() {
    let cases = [
        Case::of(On("a", Append(PEER, NEW))).against(On("a", RemoveChat(PEER))),
        Case::of(On("y", Create(NEW))).against(import()),
        Case::of(import_more()).against(On("x", Delete)),
        Case::of(Rebuild).against(On("a", AddChat(NEW))),
    ];
    check(STALL, &cases);
}
