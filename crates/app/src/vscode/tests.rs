use chatalog_domain::legacy::{
    Era, ForeignSession, Identity, NamedTitle, ProfileLink, SharedState, Standing,
};
use chatalog_domain::{ItemValue, LedgerEntry, SessionRecord, Title, TitleSource};
use chatalog_ports::legacy::{MockLegacyStore, Survey};
use chatalog_ports::testing::{self, MockSessionWriter, Mocks, failure};
use chatalog_ports::{Fingerprint, LockWait};

use super::comparison::{Comparison, Step};
use super::sync::{ProfileSync, SyncTrigger};
use super::*;
use crate::app::Core;
use crate::store::Observer;
use crate::{App, Error, WriteOutcome};

fn record() -> SessionRecord {
    testing::record("claude:/a", "one")
}

fn attached() -> MockLegacyStore {
    let mut store = MockLegacyStore::new();
    store.expect_attached().returning(|| {
        Ok(Some(AttachedProfile {
            profile: "profile".into(),
            since: testing::now(),
            backup: "backup".into(),
        }))
    });
    store
}

/// A profile that has the sample session exactly as we do.
fn in_step() -> ForeignSession {
    let envelope = record().envelope;
    ForeignSession {
        standing: Standing::Listed,
        identity: Some(Identity {
            started_at: envelope.started_at,
            active_at: envelope.modified_at,
            modified_at: envelope.modified_at,
            registration: envelope.registration,
        }),
        is_in_old_registry: true,
        has_database: true,
        has_peer_list: true,
        state: SharedState::of(&record(), &[]),
        ..ForeignSession::default()
    }
}

/// Mocks in which the sample session's link has `base`, and the profile reads as `foreign`.
fn linked(base: &SharedState, foreign: ForeignSession) -> (Mocks, MockLegacyStore) {
    let (mut mocks, mut store) = (Mocks::default(), attached());
    let link = ProfileLink {
        base: base.clone(),
        ..ProfileLink::first("profile".into(), &record())
    };
    let json = link.to_item([None, None]).unwrap().json;
    mocks
        .chats
        .expect_items()
        .returning(move |_, _| Ok(vec![json.clone()]));
    mocks.expect_nothing_pending();
    store
        .expect_read()
        .returning(move |_, _, _| Ok(foreign.clone()));
    (mocks, store)
}

fn app(mocks: Mocks, store: MockLegacyStore) -> App {
    let mut ports = mocks.into_ports();
    ports.profiles = Some(Arc::new(store));
    App::new(&ports)
}

fn vscode(mocks: Mocks, profiles: MockLegacyStore) -> VsCode {
    let ports = mocks.into_ports();
    Core::new(&ports, Store::new(&ports)).vscode(&ports, Arc::new(profiles))
}

async fn sync(vscode: &VsCode) -> ProfileSync<'_> {
    let attached = vscode.attached().await.unwrap().unwrap();
    ProfileSync::attached(vscode, attached).await.unwrap()
}

async fn compare<'a>(sync: &'a ProfileSync<'a>) -> Comparison<'a> {
    Comparison::new(sync, &record().envelope.session, LockWait::Full)
        .await
        .unwrap()
}

#[tokio::test]
async fn sides_that_agree_are_not_written() {
    let (mut mocks, store) = linked(&in_step().state, in_step());
    mocks.expect_lock(&record(), MockSessionWriter::new());
    let vscode = vscode(mocks, store);
    let done = Box::pin(
        sync(&vscode)
            .await
            .run(&record().envelope.session, SyncTrigger::Import),
    )
    .await
    .unwrap();
    assert!(!done.is_updated && !done.is_mirrored && done.entry.is_some());
}

#[tokio::test]
async fn their_rename_is_committed_together_with_the_new_base() {
    let mut foreign = in_step();
    let (text, source) = ("Theirs".parse().unwrap(), TitleSource::User);
    foreign.state.title = Some(NamedTitle { text, source });
    let (mut mocks, store) = linked(&in_step().state, foreign.clone());
    mocks.expect_write(&record(), move |change| {
        let link = ProfileLink::from_json(&change.edit.put[0].json).unwrap();
        change.record.project().0.title == Title::shortened("Theirs") && link.base == foreign.state
    });
    let vscode = vscode(mocks, store);
    let sync = sync(&vscode).await;
    let comparison = compare(&sync).await;
    assert!(matches!(
        comparison.next_step(SyncTrigger::Read, &[]),
        Step::Pull
    ));
    assert!(Box::pin(comparison.pull(SyncTrigger::Read)).await.unwrap());
}

#[tokio::test]
async fn the_base_moves_only_after_the_profile_took_the_write() {
    for is_taken in [true, false] {
        let mut foreign = in_step();
        foreign.state.read = false;
        let (mut mocks, mut store) = linked(&foreign.state.clone(), foreign);
        (store.expect_mirror().once())
            .withf(|_, write| {
                !write.expected.read && write.marker.state.read && write.marker.serial == 1
            })
            .returning(move |_, _| Ok(is_taken));
        let mut writer = MockSessionWriter::new();
        writer
            .expect_commit()
            .times(usize::from(is_taken))
            .returning(|_| Ok(()));
        mocks.expect_lock(&record(), writer);
        let vscode = vscode(mocks, store);
        let sync = sync(&vscode).await;
        let comparison = compare(&sync).await;
        assert!(matches!(
            comparison.next_step(SyncTrigger::Write, &[]),
            Step::Push
        ));
        assert_eq!(comparison.push().await.unwrap(), is_taken);
    }
}

#[tokio::test]
async fn their_deletion_is_an_exclusion_and_erases_nothing() {
    let foreign = ForeignSession {
        is_deleted: true,
        ..in_step()
    };
    let (mut mocks, store) = linked(&in_step().state, foreign);
    mocks.expect_lock(&record(), MockSessionWriter::new());
    (mocks.ledger.expect_append().once())
        .withf(|entries| matches!(entries[..], [LedgerEntry::Exclude(_)]))
        .returning(|_| Ok(()));
    vscode(mocks, store)
        .before_read(&record().envelope.session)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_write_stands_when_its_mirror_fails() {
    let (mut mocks, mut store) = (Mocks::default(), MockLegacyStore::new());
    mocks.expect_write(&record(), |change| {
        change.record.project().0.title == Title::shortened("Mine")
    });
    store.expect_attached().returning(|| Err(failure()));
    let outcome = app(mocks, store)
        .handles
        .session(record().envelope.session)
        .rename("Mine")
        .await;
    assert!(matches!(outcome, Ok(WriteOutcome::MirrorBehind(_))));
}

#[tokio::test]
async fn a_newer_layout_is_refused_before_anything_is_written() {
    let (mut mocks, mut store) = (Mocks::default(), MockLegacyStore::new());
    mocks.allow_import_lock();
    store
        .expect_locate()
        .returning(|folder| Some(folder.to_owned()));
    store.expect_attached().returning(|| Ok(None));
    store.expect_survey().returning(|_| {
        Ok(Survey {
            era: Era::C,
            sessions: [].into(),
            backings: Vec::new(),
            strays: Vec::new(),
            fingerprint: Fingerprint(1),
            problems: Vec::new(),
        })
    });
    store.expect_attach().never();
    let refused = app(mocks, store).legacy.attach("profile").await;
    assert!(matches!(
        refused,
        Err(Error::Legacy(LegacyError::UnsupportedEra { .. }))
    ));
}
