//! Sources, readings and stores for the tests of importing.

mod new_sessions;
mod passes;
mod stored_sessions;
mod watching;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Mutex;

use chatalog_domain::{
    ChatId, Layer, ListQuery, Problem, Revision, SessionRecord, Spilled, StorageId, Subagent,
    Timestamp, Title, Transcript, TurnEntry, TurnId, keys,
};
use chatalog_ports::contract::samples::backing;
use chatalog_ports::testing::{
    self, MemoryStore, MockBatch, MockSessionWriter, MockTranscriptReader, MockTranscriptSource,
    Mocks, batch, failure,
};
use chatalog_ports::{
    ChangePosition, Discovery, Fingerprint, NewEntry, Reading, RecordKeys, RegisterOutcome,
    RowChange, SourceRecord, StoreError,
};
use futures_util::FutureExt;
use mockall::Sequence;

use super::*;
use crate::App;

fn reading(prompts: &[&str]) -> Reading {
    let transcript = Transcript {
        history: testing::history(prompts),
        ..Transcript::default()
    };
    Reading {
        transcript,
        ..Reading::default()
    }
}

/// A conversation with fingerprint 1. Without a `result`, reading it fails the test.
fn candidate(id: &str, result: Option<Result<Reading, Problem>>) -> Candidate {
    with_tail(id, result, None)
}

fn with_tail(
    id: &str,
    result: Option<Result<Reading, Problem>>,
    tail: Option<Reading>,
) -> Candidate {
    let mut reader = MockTranscriptReader::new();
    reader.expect_read_tail().return_once(|| tail);
    if let Some(result) = result {
        reader.expect_read().once().return_once(|| result);
    }
    Candidate {
        id: id.parse().unwrap(),
        path: id.into(),
        fingerprint: Fingerprint(1),
        bytes: 0,
        reader: Box::new(reader),
    }
}

fn known(id: &str, is_session: bool) -> SourceRecord {
    SourceRecord {
        id: id.parse().unwrap(),
        fingerprint: Fingerprint(1),
        reader_state: String::new(),
        is_session,
    }
}

/// A free import lock, and a source that finds one list of candidates in each pass.
fn mocks(known: Vec<SourceRecord>, passes: Vec<Vec<Candidate>>) -> Mocks {
    let (mut mocks, mut source) = (Mocks::default(), MockTranscriptSource::new());
    source.expect_provider().returning(ProviderId::claude);
    for candidates in passes {
        source.expect_discover().once().return_once(|_| Discovery {
            candidates,
            ..Discovery::default()
        });
    }
    mocks.sources.push(source);
    (mocks.import_cache.expect_lock_own_files()).returning(|_| Ok(Box::new(())));
    (mocks.import_cache.expect_sources()).returning(move |_| Ok(known.clone()));
    mocks.expect_nothing_pending();
    (mocks.sessions.expect_fingerprints()).returning(|all| Ok(vec![Fingerprint(0); all.len()]));
    mocks
}

#[expect(
    clippy::unnecessary_wraps,
    clippy::needless_pass_by_value,
    reason = "it answers for a mock"
)]
fn all_registered(entries: Vec<NewEntry>) -> Result<Vec<RegisterOutcome>, StoreError> {
    Ok(vec![RegisterOutcome::Registered; entries.len()])
}

fn all_are_new(mocks: &mut Mocks) {
    (mocks.membership.expect_backed_chats()).returning(|_, _| Ok(HashMap::new()));
}

fn imported_record() -> SessionRecord {
    let mut record = testing::record("claude:/a", "one");
    record
        .default_chat
        .note_automatic_title(&testing::turns(&["one"]));
    record
}

/// Mocks in which `claude:/a` is stored with the turn `one`, and now reads as `reading`.
fn stored_session(reading: Reading) -> (Mocks, SessionRecord) {
    let mut mocks = mocks(vec![], vec![vec![candidate("a", Some(Ok(reading)))]]);
    let record = imported_record();
    let backed = BackedChat {
        session: record.envelope.session.clone(),
        chat: ChatId::default_chat(),
    };
    let backed = HashMap::from([("a".parse().unwrap(), backed)]);
    (mocks.membership.expect_backed_chats()).return_once(|_, _| Ok(backed));
    let entry = testing::entry(&record);
    (mocks.catalog.expect_entry()).returning(move |_| Ok(Some(entry.clone())));
    let entries = || testing::turns(&["one"]).iter().map(TurnEntry::of).collect();
    (mocks.chats.expect_entries()).returning(move |_, _| Ok(entries()));
    (mocks.chats.expect_turns()).returning(|_, _| Ok(testing::turns(&["one"])));
    mocks.expect_batches();
    (mocks, record)
}

fn expect_recorded(mocks: &mut Mocks, expected: Vec<SourceRecord>) {
    (mocks.import_cache.expect_record().once())
        .withf(move |_, update| update.records == expected)
        .returning(|_, _| Ok(()));
}

async fn import(mocks: Mocks) -> Result<ImportReport> {
    App::new(&mocks.into_ports())
        .importer
        .import(ImportOptions::new())
        .await
}

/// A store that has `claude:/a` with the turn `one`.
fn memory() -> MemoryStore {
    let mut record = imported_record();
    record.default_chat.entry.backing = Some(backing("a"));
    let store = MemoryStore::with(&[record]);
    store.put_turns("a", testing::turns(&["one"]));
    store
}

/// Imports these conversations. Returns the report, and the records of what counts as read.
async fn import_into(
    store: &MemoryStore,
    found: Vec<Candidate>,
) -> (ImportReport, Vec<SourceRecord>) {
    let mut ports = store.ports();
    ports.sources = mocks(vec![], vec![found]).into_ports().sources;
    let report = App::new(&ports).importer.import(ImportOptions::new()).await;
    let mut read = (ports
        .storage
        .import_cache
        .sources(&ProviderId::claude())
        .await)
        .unwrap();
    read.sort_by(|a, b| a.id.cmp(&b.id));
    (report.unwrap(), read)
}

/// The counts of an import that reads `claude:/a`, and records it as read.
async fn refresh(store: &MemoryStore, found: Candidate) -> [usize; 4] {
    let (report, read) = import_into(store, vec![found]).await;
    assert_eq!(read, [known("a", true)]);
    counts(&report)
}

fn counts(report: &ImportReport) -> [usize; 4] {
    let problems = report.problems.len();
    [report.added, report.updated, report.unchanged, problems]
}
