//! Importing again after a change or a failure.

use super::*;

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
