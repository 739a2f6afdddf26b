//! Updating the sessions that an earlier import stored.

use super::*;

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
async fn a_chat_takes_its_transcripts_plausible_time_and_keeps_it() {
    let in_hours =
        |hours: i64| Timestamp::from_millis(testing::now().as_millis() + hours * 3_600_000);
    let store = memory();
    for (hours, expected) in [(9000, 9000), (-1, -1), (9001, -1)] {
        let mut read = reading(&["one"]);
        read.transcript.started_at = in_hours(hours);
        read.transcript.history.turns[0].started_at = Some(in_hours(hours));
        read.transcript.history.last_activity = Some(in_hours(hours));
        let mut found = candidate("wrong", Some(Ok(read)));
        found.fingerprint = Fingerprint(hours);
        import_into(&store, vec![found]).await;
        let mut sessions = store.sessions().into_iter();
        let session = sessions
            .find(|it| it.envelope.session.id().as_str() == "wrong")
            .unwrap();
        assert_eq!(session.default_chat.modified_at, in_hours(expected));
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
async fn housekeeping_is_excluded_even_after_a_failure_but_not_once_it_was_restored() {
    let store = memory();
    let import = async |fingerprint, ledger_fails: bool| {
        let mut reading = reading(&["one"]);
        reading.transcript.is_housekeeping = true;
        reading.transcript.reader_version = 9;
        let mut ports = store.ports();
        let found = vec![Candidate {
            fingerprint: Fingerprint(fingerprint),
            ..candidate("a", Some(Ok(reading)))
        }];
        ports.sources = mocks(vec![], vec![found]).into_ports().sources;
        if ledger_fails {
            let mut ledger = testing::MockDeletionLedger::new();
            (ledger.expect_read()).returning(|_| Ok(chatalog_ports::LedgerTail::default()));
            (ledger.expect_append()).returning(|_| Err(failure()));
            ports.storage.ledger = Arc::new(ledger);
        }
        let app = App::new(&ports);
        let report = app.importer.import(ImportOptions::new()).await.unwrap();
        (
            report.problems.len(),
            app.deletion.exclusions().await.unwrap().len(),
        )
    };
    assert_eq!(import(1, true).await, (1, 0));
    assert_eq!(import(1, false).await, (0, 1));

    let app = App::new(&store.ports());
    app.deletion.restore("claude:/a").await.unwrap();
    assert_eq!(import(2, false).await, (0, 0));
}
