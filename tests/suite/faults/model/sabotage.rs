//! Proof that the harness can fail: each safeguard is broken in turn, and has to be missed.

use chatalog_domain::{ChatEntry, ChatId, LedgerEntry, Receipt, Revision, SessionUri};
use chatalog_ports::{
    Catalog, CatalogEntry, Epoch, LedgerTail, Membership, MembershipOutcome, NewEntry,
    PayloadOutcome, PayloadUpdate, RegisterOutcome, SessionChange, Tombstones,
};

use super::injector::{FaultKind, Injector, Moment};
use super::operation::Operation::{On, Reconcile};
use super::ports::{Answer, Faulty};
use super::reference::{Change, ChatName};
use super::scene::{Case, LOGGED, NEW, PEER, check, import_more, scene};
use super::simulation::simulate;
use super::sweep::STALL;

pub(super) const COMMIT: &str = "SessionWriter::commit";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Sabotage {
    /// A commit keeps the old receipt.
    Receipt,
    /// A write does not mark its row dirty.
    Epoch,
    /// A payload is stored whatever its revision.
    PayloadCompareAndSet,
    /// A list of chats is replaced whatever its revision.
    MembershipCompareAndSet,
    /// The catalog registers a session over its tombstone.
    SessionTombstone,
    /// No chat counts as deleted.
    ChatTombstone,
    /// This call is not synced.
    Sync(&'static str),
}

impl Sabotage {
    fn afflicts(self, injector: &Injector) -> bool {
        injector.machine.sabotage == Some(self)
    }
}

pub(super) fn commit(injector: &Injector, mut new: SessionChange, old: &Receipt) -> SessionChange {
    if Sabotage::Receipt.afflicts(injector) {
        new.receipt.clone_from(old);
    }
    new
}

pub(super) async fn raise_epoch(
    port: &Faulty<dyn Catalog>,
    session: &SessionUri,
) -> Answer<Option<(Epoch, CatalogEntry)>> {
    if Sabotage::Epoch.afflicts(&port.injector) {
        return Ok(port.inner.entry(session).await?.map(|it| (Epoch(0), it)));
    }
    port.inner.raise_epoch(session).await
}

pub(super) async fn store_payload(
    port: &Faulty<dyn Catalog>,
    mut update: PayloadUpdate,
    epoch: Epoch,
) -> Answer<PayloadOutcome> {
    if Sabotage::PayloadCompareAndSet.afflicts(&port.injector)
        && let Some(stored) = port.inner.entry(&update.envelope.session).await?
    {
        update.revision = stored.revision.next();
    }
    port.inner.store_payload(update, epoch).await
}

pub(super) async fn replace(
    port: &Faulty<dyn Membership>,
    session: &SessionUri,
    mut expected: Revision,
    entries: Vec<ChatEntry>,
) -> Answer<MembershipOutcome> {
    if Sabotage::MembershipCompareAndSet.afflicts(&port.injector) {
        expected = port.inner.chats(session).await?.revision;
    }
    port.inner.replace(session, expected, entries).await
}

pub(super) async fn register(
    port: &Faulty<dyn Catalog>,
    entries: Vec<NewEntry>,
) -> Answer<Vec<RegisterOutcome>> {
    if Sabotage::SessionTombstone.afflicts(&port.injector) {
        let tombstones = &port.injector.unwrapped.tombstones;
        let lift = |entry: &NewEntry| LedgerEntry::Restore {
            session: entry.first.envelope.session.clone(),
            at: entry.first.envelope.started_at,
        };
        let tail = LedgerTail {
            entries: entries.iter().map(lift).collect(),
            end: tombstones.position().await?,
            ..LedgerTail::default()
        };
        tombstones.apply(tail.end, tail).await?;
    }
    port.inner.register(entries).await
}

pub(super) async fn deleted_chats(
    port: &Faulty<dyn Tombstones>,
    session: &SessionUri,
) -> Answer<Vec<ChatId>> {
    if Sabotage::ChatTombstone.afflicts(&port.injector) {
        return Ok(Vec::new());
    }
    port.inner.deleted_chats(session).await
}

/// The case has to pass with the safeguard, and to show the symptom without it.
pub(super) fn assert_caught(sabotage: Sabotage, case: Case, kinds: &[FaultKind], symptom: &str) {
    simulate(async |counts| {
        let swept = case
            .sweep(&scene(Some(sabotage), counts).await, kinds)
            .await;
        let violation = swept.expect_err("it went unnoticed");
        assert!(violation.contains(symptom), "{violation}");
    });
    check(kinds, &[case]);
}

pub(super) fn rename() -> Case {
    Case::of(On("a", Change::Rename(NEW)))
}

fn overtaken_rename() -> Case {
    let case = rename().at("Catalog::store_payload");
    case.against(On("a", Change::Archive(true)))
}

#[test]
fn without_the_receipt_two_writers_claim_one_revision() {
    let symptom = "ListBehind(Conflict";
    assert_caught(Sabotage::Receipt, overtaken_rename(), STALL, symptom);
}

#[test]
fn without_the_epoch_a_crash_leaves_the_list_wrong() {
    let (case, crash) = (rename().at(COMMIT), [FaultKind::Crash(Moment::After)]);
    assert_caught(Sabotage::Epoch, case, &crash, "PayloadDiffers");
}

#[test]
fn without_the_compare_and_set_a_slow_writer_undoes_a_later_one() {
    let sabotage = Sabotage::PayloadCompareAndSet;
    assert_caught(sabotage, overtaken_rename(), STALL, "is_archived: false");
}

#[test]
fn without_the_compare_and_set_a_removed_chat_returns() {
    let case = Case::of(On("a", Change::AddChat(NEW)))
        .after_crash(On("a", Change::RemoveChat(PEER)), LOGGED)
        .with_older_catalog()
        .against(Reconcile)
        .at("Membership::replace");
    assert_caught(Sabotage::MembershipCompareAndSet, case, STALL, "not whole");
}

#[test]
fn without_the_tombstone_check_an_import_brings_back_what_was_deleted() {
    let case = Case::of(import_more()).against(On("x", Change::Delete));
    let case = case.at("Membership::backed_chats");
    assert_caught(Sabotage::SessionTombstone, case, STALL, "allows [None]");

    let case = Case::of(import_more()).after(On("x", Change::RemoveChat(ChatName::Subagent)));
    let case = case.at("ImportCache::record");
    assert_caught(Sabotage::ChatTombstone, case, STALL, "helper");
}
