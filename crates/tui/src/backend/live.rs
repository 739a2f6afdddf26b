//! Importing in the background, and telling the picker what has changed.

use std::ops::ControlFlow;
use std::time::Duration;

use chatalog::{ChangeFeed, Chatalog, ImportOptions, ImportReport, Result, SessionEvent};

use crate::messages::{Replies, Reply};

/// The pause after a change, so that an import does not keep the list refreshing.
const CHANGE_PAUSE: Duration = Duration::from_millis(300);
const FAILURE_PAUSE: Duration = Duration::from_secs(5);

pub(super) async fn import(
    store: &Chatalog,
    replies: &Replies,
    mut on_import: impl FnMut(ImportReport),
) {
    let progress = replies.clone();
    let options = ImportOptions::new().skip_verification();
    let options = options.on_progress(move |step| drop(progress.send(Reply::Importing(step))));
    let report = |report: ImportReport| {
        replies.send(Reply::Imported {
            problems: report.problems.len(),
        });
        on_import(report);
        ControlFlow::Continue(())
    };
    if let Err(error) = store.watch(options, report).await {
        replies.send(Reply::Imported { problems: 0 });
        replies.send(Reply::Failed(format!(
            "cannot import: {}",
            error.with_cause()
        )));
    }
}

pub(super) async fn follow(feed: Result<ChangeFeed>, replies: &Replies) {
    let fail = |error: chatalog::Error| {
        replies.send(Reply::Failed(format!(
            "cannot follow changes: {}",
            error.with_cause()
        )));
    };
    let Ok(mut feed) = feed.map_err(fail) else {
        return;
    };
    loop {
        let pause = match changes(&mut feed).await {
            Ok(reply) => {
                replies.send(reply);
                CHANGE_PAUSE
            }
            Err(error) => {
                fail(error);
                FAILURE_PAUSE
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// Waits for a change, and returns it with all others that are ready.
async fn changes(feed: &mut ChangeFeed) -> Result<Reply> {
    let mut sessions = Vec::new();
    let mut next = Some(feed.next().await?);
    while let Some(event) = next {
        sessions.push(match event {
            SessionEvent::Added(row) | SessionEvent::Changed(row) => row.session,
            SessionEvent::Removed { session, .. } => session,
            _ => return Ok(Reply::Changed(None)),
        });
        next = feed.try_next().await?;
    }
    Ok(Reply::Changed(Some(sessions)))
}
