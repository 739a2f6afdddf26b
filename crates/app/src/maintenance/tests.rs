use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use chatalog_domain::{
    DeletedResources, LedgerEntry, PayloadHash, SessionRecord, SessionUri, StorageId,
};
use chatalog_ports::testing::{self, MockBackupWriter, MockSessionWriter, Mocks, failure};
use chatalog_ports::{
    CatalogEntry, Clock, Fingerprint, Inspection, LedgerTail, OldCatalog, RegisterOutcome,
    ScannedEntry, StoreError, StoreErrorKind,
};
use futures_util::FutureExt;
use mockall::Sequence;

use super::*;
use crate::App;

fn record() -> SessionRecord {
    testing::record("claude:/a", "Title")
}

fn uri() -> SessionUri {
    record().envelope.session
}

fn app(mut mocks: Mocks) -> App {
    mocks.expect_nothing_pending();
    App::new(&mocks.into_ports())
}

fn dirty_row(mocks: &mut Mocks) {
    let entry = CatalogEntry {
        dirty: true,
        ..testing::entry(&record())
    };
    mocks
        .catalog
        .expect_dirty()
        .returning(|_, _| Ok(vec![uri()]));
    mocks
        .catalog
        .expect_entry()
        .returning(move |_| Ok(Some(entry.clone())));
}

/// A row that was last verified at fingerprint 1, and whose files now have `fingerprint`.
fn scanned(mocks: &mut Mocks, entry: CatalogEntry, fingerprint: i64) {
    let scanned = ScannedEntry {
        entry,
        peers: Vec::new(),
        verified: Some(Fingerprint(1)),
        excluded: false,
    };
    mocks
        .catalog
        .expect_scan()
        .returning(move |_, _| Ok(vec![scanned.clone()]));
    mocks
        .sessions
        .expect_fingerprints()
        .returning(move |_| Ok(vec![Fingerprint(fingerprint)]));
}

fn readable(mocks: &mut Mocks) {
    mocks
        .sessions
        .expect_read()
        .returning(|_| Ok((record(), testing::receipt(&record()))));
    mocks.expect_no_further_chats();
}

#[tokio::test]
async fn clean_and_unchanged_rows_open_no_file() {
    let mut mocks = Mocks::default();
    scanned(&mut mocks, testing::entry(&record()), 1);
    let app = app(mocks);
    assert_eq!(
        app.reconciler.reconcile().await.unwrap(),
        ReconcileReport::default()
    );
    assert_eq!(
        app.reconciler.verify().await.unwrap(),
        ReconcileReport::default()
    );
}

#[tokio::test]
async fn a_dirty_row_is_repaired_without_a_provider_and_a_failure_is_retried_next_time() {
    let mut mocks = Mocks::default();
    dirty_row(&mut mocks);
    mocks
        .sessions
        .expect_lock()
        .once()
        .returning(|_, _| Err(failure()));
    mocks.expect_write(&record(), |_| true);
    let app = app(mocks);
    assert_eq!(app.reconciler.reconcile().await.unwrap().failed, [uri()]);
    assert_eq!(app.reconciler.reconcile().await.unwrap().repaired, 1);
}

#[tokio::test]
async fn a_row_that_its_writer_cleaned_meanwhile_is_left_alone() {
    let mut mocks = Mocks::default();
    mocks
        .catalog
        .expect_dirty()
        .returning(|_, _| Ok(vec![uri()]));
    mocks.expect_lock(&record(), MockSessionWriter::new());
    assert_eq!(app(mocks).reconciler.reconcile().await.unwrap().repaired, 0);
}

#[tokio::test]
async fn a_changed_file_is_compared_and_then_either_noted_or_repaired() {
    let mut mocks = Mocks::default();
    scanned(&mut mocks, testing::entry(&record()), 2);
    readable(&mut mocks);
    (mocks.catalog.expect_mark_verified().once())
        .withf(|verified| *verified == [(uri(), Fingerprint(2))])
        .returning(|_| Ok(()));
    assert_eq!(app(mocks).reconciler.verify().await.unwrap().repaired, 0);

    let mut mocks = Mocks::default();
    let before = testing::record("claude:/a", "Before the edit");
    scanned(&mut mocks, testing::entry(&before), 2);
    readable(&mut mocks);
    mocks.expect_write(&record(), |_| true);
    assert_eq!(app(mocks).reconciler.verify().await.unwrap().repaired, 1);
}

#[tokio::test]
async fn a_session_that_was_deleted_since_the_scan_has_not_failed() {
    for (entry, failed) in [(None, 0), (Some(testing::entry(&record())), 1)] {
        let mut mocks = Mocks::default();
        scanned(&mut mocks, testing::entry(&record()), 2);
        (mocks.sessions.expect_read()).returning(|_| Err(failure()));
        mocks.catalog.expect_entry().return_once(|_| Ok(entry));
        assert_eq!(
            app(mocks).reconciler.verify().await.unwrap().failed.len(),
            failed
        );
    }
}

#[tokio::test]
async fn an_audit_names_each_kind_of_difference() {
    let with_text = |text: String| CatalogEntry {
        hash: Some(PayloadHash::of(&text)),
        payload: Some(text),
        ..testing::entry(&record())
    };
    let text = testing::entry(&record()).payload.unwrap();
    let (mut unhashed, mut later) = (with_text(text.clone()), with_text(text.clone()));
    (unhashed.hash, later.envelope.modified_at) = (None, testing::now());
    let mut mocks = Mocks::default();
    readable(&mut mocks);
    let app = app(mocks);

    for (entry, kind, words) in [
        (
            with_text("{".into()),
            FindingKind::PayloadInvalid,
            "invalid",
        ),
        (
            with_text(format!(" {text}")),
            FindingKind::PayloadDiffers,
            "not canonical",
        ),
        (
            with_text(text.replace(r#""read":true"#, r#""read":false"#)),
            FindingKind::PayloadDiffers,
            "about read",
        ),
        (unhashed, FindingKind::HashMismatch, "hash"),
        (later, FindingKind::CopyDiffers, "copy"),
    ] {
        let found = app.reconciler.audit(&entry).await.unwrap();
        assert!(
            matches!(&found[..], [only] if only.kind == kind && only.message.contains(words)),
            "{found:?}"
        );
    }
}

#[tokio::test]
async fn a_database_that_is_merely_out_of_reach_is_never_replaced() {
    let mut mocks = Mocks::default();
    scanned(&mut mocks, testing::entry(&record()), 1);
    readable(&mut mocks);
    mocks.allow_import_lock();
    mocks
        .catalog_maintenance
        .expect_check()
        .returning(|| Ok(Vec::new()));
    mocks
        .catalog
        .expect_entry()
        .returning(|_| Ok(Some(testing::entry(&record()))));
    mocks.catalog.expect_unnamed().returning(Ok);
    mocks.databases.expect_all().returning(|| Ok(Vec::new()));
    (mocks.databases.expect_inspect()).returning(|_, _| Inspection {
        fault: Some(failure()),
        ..Inspection::default()
    });
    mocks.databases.expect_set_aside().never();

    let report = app(mocks).recovery.doctor(true).await.unwrap();
    assert!(!report.is_healthy() && report.findings[0].kind == FindingKind::DatabaseUnavailable);
}

#[tokio::test]
async fn a_rebuild_keeps_the_only_visible_copy_and_is_declared_whole_last() {
    let (mut mocks, mut order) = (Mocks::default(), Sequence::new());
    mocks
        .changes
        .expect_latest()
        .returning(|| Ok(chatalog_ports::ChangePosition::default()));
    mocks.search.expect_reset().once().returning(|_| Ok(()));
    let cached = testing::entry(&testing::record("claude:/cached", "Only here"));
    let old = OldCatalog {
        sessions: vec![(cached, None)],
        ..OldCatalog::default()
    };
    mocks.allow_import_lock();
    (mocks.catalog_maintenance.expect_check())
        .returning(|| Err(StoreError::new(StoreErrorKind::Damaged, "it")));
    (mocks
        .catalog_maintenance
        .expect_start_over()
        .once()
        .in_sequence(&mut order))
    .return_once(|| Ok(old));
    mocks
        .databases
        .expect_all()
        .returning(|| Ok(vec![StorageId::new("a")]));
    mocks.catalog.expect_unnamed().returning(Ok);
    mocks
        .databases
        .expect_inspect()
        .returning(|_, _| Inspection {
            session: Some((record(), testing::receipt(&record()))),
            ..Inspection::default()
        });
    (mocks
        .catalog
        .expect_register()
        .once()
        .in_sequence(&mut order))
    .withf(|entries| {
        entries
            .iter()
            .map(|it| it.first.payload.data().title.as_ref().unwrap().as_str())
            .eq(["Title", "Only here"])
    })
    .returning(|_| Ok(vec![RegisterOutcome::Registered; 2]));
    (mocks
        .catalog_maintenance
        .expect_finish_rebuild()
        .once()
        .in_sequence(&mut order))
    .returning(|| Ok(()));

    assert_eq!(app(mocks).recovery.rebuild().await.unwrap().recovered, 2);
}

#[tokio::test]
async fn a_backup_starts_again_while_sessions_are_merged_and_says_if_that_never_ends() {
    for (merges, passes, problems) in [(0, 1, 0), (1, 2, 0), (9, 3, 1)] {
        let (mut mocks, mut backup) = (Mocks::default(), MockBackupWriter::new());
        scanned(&mut mocks, testing::entry(&record()), 1);
        readable(&mut mocks);
        mocks.catalog.expect_unnamed().returning(Ok);
        mocks.databases.expect_all().returning(|| Ok(Vec::new()));
        let copies = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&copies);
        backup.expect_copy().times(passes).returning(move |_| {
            counter.fetch_add(1, Ordering::Relaxed);
            Ok(true)
        });
        (backup.expect_copy_ledger().times(passes)).returning(|| Ok(()));
        backup.expect_finish().once().returning(|_| Ok(()));
        (mocks.databases.expect_begin_backup()).return_once(|_| Ok(Box::new(backup)));
        mocks.ledger.expect_read().returning(move |_| {
            let mut tail = LedgerTail::default();
            if (1..=merges).contains(&copies.load(Ordering::Relaxed)) {
                let deletion = LedgerEntry::DeleteSession {
                    session: "claude:/b".parse().unwrap(),
                    generation: None,
                    remains: DeletedResources::default(),
                };
                tail.entries = vec![deletion.clone(), deletion.lift(testing::now()).unwrap()];
            }
            Ok(tail)
        });
        let report = app(mocks).recovery.copy_to("copy".as_ref()).await.unwrap();
        assert_eq!((report.sessions, report.problems.len()), (1, problems));
    }
}

/// A clock whose sleeps return at once, except the last of so many, which never does.
struct Rounds(AtomicUsize);

#[async_trait::async_trait]
impl Clock for Rounds {
    fn now(&self) -> chatalog_domain::Timestamp {
        testing::now()
    }

    async fn sleep(&self, _: Duration) {
        if self.0.fetch_sub(1, Ordering::Relaxed) == 1 {
            std::future::pending::<()>().await;
        }
    }
}

#[test]
fn a_session_that_keeps_failing_is_skipped_and_holds_up_no_verification() {
    let (mut mocks, scans) = (Mocks::default(), Arc::new(AtomicUsize::new(0)));
    dirty_row(&mut mocks);
    // In the first round, and in the one after the verification of the fourth.
    mocks
        .sessions
        .expect_lock()
        .times(2)
        .returning(|_, _| Err(failure()));
    let counter = Arc::clone(&scans);
    mocks.catalog.expect_scan().returning(move |_, _| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(Vec::new())
    });
    mocks.expect_nothing_pending();
    let mut ports = mocks.into_ports();
    ports.clock = Arc::new(Rounds(AtomicUsize::new(7)));

    let second = Duration::from_secs(1);
    let app = App::new(&ports);
    let schedule = Schedule::new()
        .reconcile_every(second)
        .verify_every(3 * second);
    assert_eq!(
        scans.load(Ordering::Relaxed),
        0,
        "nothing runs before it is started"
    );
    assert!(app.maintain(schedule).now_or_never().is_none());
    assert_eq!(scans.load(Ordering::Relaxed), 3);
}
