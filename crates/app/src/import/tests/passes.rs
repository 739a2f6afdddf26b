//! Which conversations an import reads, and what it reports meanwhile.

use super::*;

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
