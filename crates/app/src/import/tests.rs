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
    RowChange, StoreError,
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

#[tokio::test]
async fn a_new_session_is_made_durable_then_named_then_recorded_as_read() {
    let found = candidate("a", Some(Ok(reading(&["Fix it"]))));
    let (mut mocks, mut batch) = (mocks(vec![], vec![vec![found]]), batch());
    all_are_new(&mut mocks);
    let mut order = Sequence::new();
    (batch.expect_publish().once().in_sequence(&mut order)).returning(|| Ok(()));
    (mocks
        .catalog
        .expect_register()
        .once()
        .in_sequence(&mut order))
    .withf(|entries| entries[0].first.payload.data().title == Title::shortened("Fix it"))
    .returning(all_registered);
    (batch.expect_settle().once().in_sequence(&mut order)).returning(|_| Ok(()));
    (mocks.import_cache.expect_record().once())
        .in_sequence(&mut order)
        .returning(|_, _| Ok(()));
    (mocks.staging.expect_begin()).return_once(|| Ok(Box::new(batch)));

    assert_eq!(counts(&import(mocks).await.unwrap()), [1, 0, 0, 0]);
}

#[tokio::test]
async fn unchanged_files_are_not_read_and_nothing_is_written() {
    let known = vec![known("a", true), known("empty", false), known("gone", true)];
    let found = vec![candidate("a", None), candidate("empty", None)];
    let mut mocks = mocks(known, vec![found]);
    all_are_new(&mut mocks);
    let report = import(mocks).await.unwrap();
    assert_eq!(counts(&report), [0, 0, 1, 0]);
}

#[tokio::test]
async fn bad_and_empty_files_do_not_stop_the_rest_and_unread_ones_are_retried() {
    let problem = Problem::new("bad", "permission denied");
    let mut partial = reading(&["Half"]);
    partial.incomplete = true;
    let found = vec![
        candidate("bad", Some(Err(problem.clone()))),
        candidate("empty", Some(Ok(reading(&[])))),
        candidate("good", Some(Ok(reading(&["Hi"])))),
        candidate("partial", Some(Ok(partial))),
    ];
    let (report, read) = import_into(&MemoryStore::default(), found).await;
    assert_eq!(read, [known("empty", false), known("good", true)]);
    assert_eq!((report.added, report.problems), (2, vec![problem]));
}

#[tokio::test]
async fn if_the_catalog_fails_nothing_is_recorded_as_read() {
    let found = candidate("a", Some(Ok(reading(&["Hi"]))));
    let (mut mocks, mut batch) = (mocks(vec![], vec![vec![found]]), batch());
    all_are_new(&mut mocks);
    batch.expect_publish().returning(|| Ok(()));
    (mocks.staging.expect_begin()).return_once(|| Ok(Box::new(batch)));
    (mocks.catalog.expect_register()).returning(|_| Err(failure()));
    mocks.import_cache.expect_record().never();

    assert!(matches!(import(mocks).await, Err(Error::Store(_))));
}

#[tokio::test]
async fn an_abandoned_batch_loses_only_what_the_catalog_never_named() {
    let (mut mocks, mut batch) = (mocks(vec![], vec![vec![]]), MockBatch::new());
    let (named, orphan) = (StorageId::new("named"), StorageId::new("orphan"));
    let published = vec![named, orphan.clone()];
    batch.expect_published().return_once(|| Ok(published));
    (mocks.catalog.expect_unnamed()).returning(|all| Ok(all[1..].to_vec()));
    (batch.expect_settle().once())
        .withf(move |unwanted| *unwanted == [orphan.clone()])
        .returning(|_| Ok(()));
    mocks.staging.checkpoint();
    (mocks.staging.expect_abandoned()).return_once(|| Ok(vec![Box::new(batch)]));

    assert_eq!(counts(&import(mocks).await.unwrap()), [0; 4]);
}

#[tokio::test]
async fn a_grown_transcript_writes_only_its_new_turns_and_spares_the_users_title() {
    let mut grown = reading(&["one", "two"]);
    let (theirs, mine) = (Title::shortened("Theirs"), Title::shortened("Mine"));
    let imported = &mut grown.transcript.metadata;
    (imported.set(Layer::Imported, &keys::TITLE, &theirs.unwrap())).unwrap();
    let (mut mocks, mut record) = stored_session(grown);
    (record
        .metadata
        .set(Layer::Stored, &keys::TITLE, mine.as_ref().unwrap()))
    .unwrap();
    mocks.expect_write(&record, move |change| {
        change.edit.turns == testing::turns(&["one", "two"])[1..]
            && change.record.project().0.title == mine
    });
    expect_recorded(&mut mocks, vec![known("a", true)]);

    assert_eq!(counts(&import(mocks).await.unwrap()), [0, 1, 0, 0]);
}

#[tokio::test]
async fn a_tail_that_carries_on_from_the_stored_turns_spares_the_whole_reading() {
    let (store, found) = (
        memory(),
        with_tail("a", None, Some(reading(&["one", "two"]))),
    );
    assert_eq!(refresh(&store, found).await, [0, 1, 0, 0]);
    assert_eq!(store.chat("a").turns, testing::turns(&["one", "two"]));
}

#[tokio::test]
async fn a_session_from_a_wrong_clock_is_listed_last_until_it_has_a_plausible_turn() {
    let in_hours =
        |hours: i64| Timestamp::from_millis(testing::now().as_millis() + hours * 3_600_000);
    let dated = |hours: &[i64]| {
        let mut read = reading(&["one", "two"][..hours.len()]);
        let transcript = &mut read.transcript;
        for (turn, hours) in transcript.history.turns.iter_mut().zip(hours) {
            turn.started_at = Some(in_hours(*hours));
        }
        transcript.started_at = in_hours(hours[0]);
        transcript.history.last_activity = Some(in_hours(hours[0]));
        let mut found = candidate("wrong", Some(Ok(read)));
        found.fingerprint = Fingerprint(hours.iter().sum());
        vec![found]
    };
    let store = memory();
    for (hours, position, expected) in [(&[9000][..], 1, 9000), (&[9000, -1], 0, -1)] {
        import_into(&store, dated(hours)).await;
        let list = App::new(&store.ports())
            .listing
            .list(ListQuery::new())
            .await;
        let (row, time) = (&list.unwrap().sessions[position], in_hours(expected));
        assert_eq!(row.session.id().as_str(), "wrong");
        assert_eq!((row.created_at, row.modified_at), (time, time));
    }
}

#[tokio::test]
async fn any_other_tail_is_dropped_for_the_whole_reading() {
    let mut tail = reading(&["one", "two"]);
    tail.transcript.history.turns.remove(0);
    let found = with_tail("a", Some(Ok(reading(&["one"]))), Some(tail));
    assert_eq!(refresh(&memory(), found).await, [0, 0, 1, 0]);
}

#[tokio::test]
async fn a_burst_of_changes_earns_one_import_of_that_source_alone() {
    let (mut mocks, mut quiet) = (
        mocks(vec![], vec![vec![], vec![]]),
        MockTranscriptSource::new(),
    );
    mocks.sources[0].expect_watch().return_once(|changed| {
        (0..3).for_each(|_| changed());
        (Box::new(()), Vec::new())
    });
    quiet.expect_provider().returning(ProviderId::codex);
    (quiet.expect_discover().once()).returning(|_| Discovery::default());
    (quiet.expect_watch()).return_once(|_| (Box::new(()), vec![Problem::new("codex", "polled")]));
    mocks.sources.push(quiet);
    mocks.clock.expect_sleep().once().return_const(());

    let (app, mut problems) = (App::new(&mocks.into_ports()), Vec::new());
    let watch = app.importer.watch(ImportOptions::new(), |report| {
        problems.push(report.problems.len());
        ControlFlow::Continue(())
    });
    // Every mock answers at once, so the watch is pending only when it is idle.
    assert!(watch.now_or_never().is_none());
    assert_eq!(problems, [1, 0]);
}

#[tokio::test]
async fn a_watch_retries_what_failed_with_growing_pauses_until_it_is_read() {
    let failing = || vec![candidate("a", Some(Err(Problem::new("a", "locked"))))];
    let empty = || vec![candidate("a", Some(Ok(reading(&[]))))];
    let mut mocks = mocks(vec![], vec![failing(), failing(), empty(), empty()]);
    all_are_new(&mut mocks);
    mocks.expect_batches();
    (mocks.sources[0].expect_watch()).return_once(|_| (Box::new(()), Vec::new()));
    // The third import fails as a whole, as on a full disk.
    (mocks.import_cache.expect_record().once()).returning(|_, _| Err(failure()));
    (mocks.import_cache.expect_record().once()).returning(|_, _| Ok(()));
    let pauses = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&pauses);
    (mocks.clock.expect_sleep()).returning(move |it| log.lock().unwrap().push(it.as_millis()));

    let (app, mut problems) = (App::new(&mocks.into_ports()), Vec::new());
    let watch = app.importer.watch(ImportOptions::new(), |report| {
        problems.push(report.problems.len());
        ControlFlow::Continue(())
    });
    assert!(watch.now_or_never().is_none());
    assert_eq!(problems, [1, 1, 0]);
    assert_eq!(*pauses.lock().unwrap(), [1000, 150, 2000, 150, 4000, 150]);
}

#[tokio::test]
async fn a_touched_or_emptied_transcript_changes_nothing() {
    for prompts in [&["one"][..], &[]] {
        let (mut mocks, record) = stored_session(reading(prompts));
        mocks.expect_lock(&record, MockSessionWriter::new());
        expect_recorded(&mut mocks, vec![known("a", true)]);
        assert_eq!(counts(&import(mocks).await.unwrap()), [0, 0, 1, 0]);
    }
}

#[tokio::test]
async fn a_new_subagent_joins_the_chats_of_a_stored_session() {
    let mut grown = reading(&["one"]);
    grown.transcript.subagents.push(Subagent {
        chat: "subagent/x".parse().unwrap(),
        backing: None,
        title: None,
        spawn: None,
        history: testing::history(&["Audit"]),
    });
    let (store, found) = (memory(), candidate("a", Some(Ok(grown))));
    assert_eq!(refresh(&store, found).await, [0, 1, 0, 0]);
    let chats = &store.sessions()[0].chats;
    assert_eq!((chats.revision, chats.entries.len()), (Revision(1), 1));
}

#[tokio::test]
async fn a_damaged_session_database_is_a_problem_and_not_a_failure() {
    let (mut mocks, _) = stored_session(reading(&["one", "two"]));
    mocks
        .sessions
        .expect_lock()
        .returning(|_, _| Err(failure()));
    let problems = import(mocks).await.unwrap().problems;
    assert_eq!(
        problems,
        [Problem::new("a", "the store cannot be accessed")]
    );
}

#[tokio::test]
async fn news_about_other_conversations_earns_one_more_pass() {
    let mut informing = reading(&[]);
    informing.mentions = vec![7];
    let pass = || vec![candidate("a", Some(Ok(informing.clone())))];
    let mut mocks = mocks(vec![], vec![pass(), pass()]);
    all_are_new(&mut mocks);
    mocks.expect_batches();
    (mocks.import_cache.expect_record().times(2)).returning(|_, _| Ok(()));

    assert_eq!(counts(&import(mocks).await.unwrap()), [0; 4]);
}

#[tokio::test]
async fn waiting_and_reading_are_reported() {
    let found = candidate("a", Some(Err(Problem::new("a", "gone"))));
    let mut mocks = mocks(vec![], vec![vec![found]]);
    all_are_new(&mut mocks);
    mocks.expect_batches();
    mocks.import_cache.checkpoint();
    (mocks.import_cache.expect_sources()).returning(|_| Ok(Vec::new()));
    (mocks.import_cache.expect_lock_own_files()).returning(|lock_wait| match lock_wait {
        LockWait::Brief => Err(StoreError::new(StoreErrorKind::Busy, "the lock")),
        LockWait::Full => Ok(Box::new(())),
    });

    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let options = ImportOptions::new().on_progress(move |it| log.lock().unwrap().push(it));
    App::new(&mocks.into_ports())
        .importer
        .import(options)
        .await
        .unwrap();
    let reading = |done| ImportProgress::Reading { done, total: 1 };
    let expected = [ImportProgress::Waiting, reading(0), reading(1)];
    assert_eq!(*seen.lock().unwrap(), expected);
}

#[tokio::test]
async fn a_provider_without_a_reader_is_an_error() {
    let app = App::new(&mocks(vec![], vec![]).into_ports());
    let result = app
        .importer
        .import(ImportOptions::new().provider(ProviderId::codex()))
        .await;
    assert!(matches!(result, Err(Error::NoReader { available, .. }) if available.len() == 1));
}

#[tokio::test]
async fn a_deleted_conversation_is_not_even_read() {
    let (store, uri) = (memory(), "claude:/a".parse().unwrap());
    let session = App::new(&store.ports()).handles.session(uri);
    session.delete().await.unwrap();
    let (report, _) = import_into(&store, vec![candidate("a", None)]).await;
    assert_eq!(counts(&report), [0; 4]);
}

#[tokio::test]
async fn a_mentioned_conversation_is_read_in_full_although_its_files_are_unchanged() {
    let keyed = |prompts| Reading {
        keys: Some(RecordKeys {
            start: 0,
            digests: vec![7],
        }),
        ..reading(prompts)
    };
    let mentioning = Reading {
        mentions: vec![7],
        ..reading(&[])
    };
    let tail = Some(reading(&["one"]));
    let passes = vec![
        vec![
            candidate("b", Some(Ok(mentioning))),
            candidate("a", Some(Ok(keyed(&["one"])))),
        ],
        vec![
            candidate("b", None),
            with_tail("a", Some(Ok(keyed(&["one", "two"]))), tail),
        ],
    ];
    let (store, sources) = (memory(), mocks(vec![], passes).into_ports().sources);
    let app = App::new(&Ports {
        sources,
        ..store.ports()
    });
    app.importer.import(ImportOptions::new()).await.unwrap();
    assert_eq!(store.chat("a").turns.len(), 2);
}

#[tokio::test]
async fn a_large_conversation_comes_last_and_one_that_is_too_large_stops_no_other() {
    let mut too_large = reading(&["one"]);
    let place = Spilled {
        offset: 0,
        bytes: usize::MAX / 8,
    };
    too_large
        .transcript
        .history
        .spilled
        .insert(TurnId::new("one"), place);
    let large = |id, bytes, reading| Candidate {
        bytes,
        ..candidate(id, Some(Ok(reading)))
    };
    let found = vec![
        large("larger", 2 << 30, reading(&["one"])),
        large("too-large", 1 << 30, too_large),
        candidate("small", Some(Ok(reading(&["one"])))),
    ];
    let store = MemoryStore::default();
    let (report, read) = import_into(&store, found).await;
    assert_eq!(read, [known("larger", true), known("small", true)]);
    let problem = report.problems[0].to_string();
    assert!(
        problem.starts_with("too-large: ") && problem.contains("memory"),
        "{problem}"
    );

    let changes = store.storage().changes;
    let start = ChangePosition {
        sequence: 0,
        ..changes.latest().await.unwrap()
    };
    let (added, _) = changes.written(&start, 1).await.unwrap().unwrap();
    assert!(
        matches!(&added[0], RowChange::Added(it) if it.envelope.session.id().as_str() == "small")
    );
}
