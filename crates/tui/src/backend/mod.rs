//! Everything that the picker does with the store.

pub(crate) mod jobs;
pub(crate) mod list;
mod live;
pub(crate) mod pages;

use chatalog::{Chatalog, ImportReport, ListQuery};
use tokio::sync::watch;

use crate::error::Error;
use crate::messages::{Reply, Server};

/// Answers requests until the picker has closed and its last change is saved.
///
/// A query that has begun runs to its end, since dropping it would not stop its work in the
/// database. The requests that went stale meanwhile are skipped.
pub(crate) async fn serve(
    store: &Chatalog,
    filter: ListQuery,
    mut server: Server,
    on_import: impl FnMut(ImportReport),
) -> Result<(), Error> {
    let replies = &server.replies;
    let lists = async {
        while let Some(listing) = next(&mut server.listing).await {
            let entries = list::entries(store, &filter, &listing, replies).await;
            replies.send(Reply::Listed(
                listing,
                entries.map_err(|it| it.with_cause()),
            ));
        }
    };
    let reads = async {
        while let Some(reading) = next(&mut server.reading).await {
            let is_stale = || server.reading.has_changed().unwrap_or(true);
            let page = pages::read(store, &reading, is_stale).await;
            replies.send(Reply::Read(reading, page.map_err(|it| it.to_string())));
        }
    };
    let background = async {
        // Open the feed before the first list, so that no change falls between them.
        let changes = store.changes().await;
        let follow = live::follow(changes, replies);
        tokio::join!(
            lists,
            reads,
            follow,
            live::import(store, replies, on_import)
        );
        std::future::pending().await
    };
    let jobs = async {
        let mut unsaved = Ok(());
        while let Some(job) = server.jobs.recv().await {
            if let Some(Reply::Failed(message)) = replies.send(jobs::run(store, job).await) {
                unsaved = Err(Error::Unsaved(message));
            }
        }
        unsaved
    };
    tokio::select! {
        result = jobs => result,
        result = background => result,
    }
}

/// Waits for a new request. `None` once the picker has closed.
async fn next<T: Clone>(requests: &mut watch::Receiver<Option<T>>) -> Option<T> {
    loop {
        requests.changed().await.ok()?;
        if let Some(request) = requests.borrow_and_update().clone() {
            return Some(request);
        }
    }
}
