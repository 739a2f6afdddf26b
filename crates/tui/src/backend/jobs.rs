//! Changing a session, and listing its chats.

use chatalog::keys::{ARCHIVED, PINNED};
use chatalog::{Chatalog, Result, Session, WriteOutcome};

use crate::messages::{Change, Job, Reply};

pub(crate) async fn run(store: &Chatalog, job: Job) -> Reply {
    let reply = match job {
        Job::Edit(session, change) => edit(&store.session(&session), change).await,
        Job::ListChats(session) => {
            let chats = store.session(&session).chats_with_titles().await;
            chats.map(|chats| Reply::Chats(session, chats))
        }
    };
    reply.unwrap_or_else(|error| Reply::Failed(error.with_cause()))
}

async fn edit(session: &Session, change: Change) -> Result<Reply> {
    let outcome = match &change {
        Change::Title(title) => session.rename(title).await?,
        Change::Pinned(pinned) => session.set(&PINNED, pinned).await?,
        Change::Archived(archived) => session.set(&ARCHIVED, archived).await?,
    };
    if let WriteOutcome::ListBehind(cause) | WriteOutcome::MirrorBehind(cause) = outcome {
        let cause = cause.with_cause();
        return Ok(Reply::Failed(format!(
            "the change is saved, but not shown everywhere: {cause}"
        )));
    }
    let message = match change {
        Change::Title(_) => "Renamed.",
        Change::Pinned(true) => "Pinned.",
        Change::Pinned(false) => "Unpinned.",
        Change::Archived(true) => "Archived. Ctrl-S shows archived sessions.",
        Change::Archived(false) => "No longer archived.",
    };
    Ok(Reply::Edited(session.row().await?.into(), message))
}
