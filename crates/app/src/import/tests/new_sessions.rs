//! Storing new sessions in batches.

use super::*;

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
