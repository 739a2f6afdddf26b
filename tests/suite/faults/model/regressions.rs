//! The faults and races that once had a wrong result.

use super::injector::FaultKind::{self, Error};
use super::injector::Moment;
use super::operation::Operation::{On, RebuildLost, Reconcile, Search};
use super::reference::Change::{
    Append, Create, Delete, Fork, RemoveChat, Rename, RenameChat, Restore,
};
use super::reference::{ChatName, Word};
use super::scene::{Case, LOGGED, NEW, NEWER, PEER, check, import_more};
use super::sweep::STALL;

const ERROR: &[FaultKind] = &[Error(Moment::Before)];

#[test]
fn a_turn_in_a_peer_never_leaves_its_session_read() {
    let case = Case::of(On("a", Append(PEER, NEW)));
    check(ERROR, &[case.at("SessionWriter::commit")]);
}

#[test]
fn a_repair_that_cannot_read_a_peer_just_now_leaves_the_row_dirty() {
    let rename = On("a", RenameChat(PEER, NEW));
    let case = Case::of(Reconcile).after_crash(rename, "ChatStore::write");
    check(ERROR, &[case.at("ChatStore::read")]);
}

#[test]
fn a_chat_that_cannot_be_read_just_now_is_indexed_later() {
    let case = Case::of(Search).after(On("a", RenameChat(PEER, NEW)));
    check(ERROR, &[case.at("ChatStore::read")]);
}

#[test]
fn a_rebuild_does_not_replace_a_session_that_cannot_be_read_just_now() {
    check(ERROR, &[Case::of(RebuildLost).at("Databases::inspect")]);
}

#[test]
fn a_writer_whose_session_was_made_anew_is_told_of_the_deletion() {
    let case = Case::of(On("a", Rename(NEW)))
        .against(On("a", Delete))
        .against(On("a", Create(NEWER)));
    check(STALL, &[case.at("SessionStore::lock")]);
}

#[test]
fn an_import_does_not_record_as_read_what_is_restored_meanwhile() {
    let case = Case::of(import_more())
        .against(On("x", Delete))
        .against(On("x", Restore));
    check(STALL, &[case.at("ImportCache::record").then(import_more())]);
}

#[test]
fn a_write_to_a_chat_whose_removal_comes_late_leaves_no_trace_in_the_list() {
    let case = Case::of(On("a", RenameChat(PEER, NEW)))
        .after_crash(On("a", RemoveChat(PEER)), LOGGED)
        .with_older_catalog()
        .against(On("y", Restore));
    check(STALL, &[case.at("Catalog::raise_epoch")]);
}

#[test]
fn a_second_try_at_a_deletion_spares_the_sessions_successor() {
    let case = Case::of(On("a", Delete))
        .after_crash(On("a", Delete), LOGGED)
        .against(On("a", Create(NEW)));
    check(STALL, &[case.at("DeletionLedger").then(RebuildLost)]);
}

#[test]
fn no_write_is_acknowledged_to_a_session_whose_deletion_only_the_ledger_has() {
    let case = Case::of(On("a", Rename(NEW))).after_crash(On("a", Delete), LOGGED);
    check(STALL, &[case.at("SessionStore::lock")]);
}

#[test]
fn a_fork_from_a_wrong_clock_does_not_undo_the_correction_of_its_session() {
    // The model's clock stands at the first hour, and each word is a turn of a later hour.
    let case = Case::of(import_more())
        .after(On("y", Create(NEW)))
        .after(On("y", Append(ChatName::Default, Word(100))))
        .after(On("y", Fork(ChatName::Default, NEWER)));
    check(ERROR, &[case.at("SessionWriter::commit")]);
}
