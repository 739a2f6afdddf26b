//! `chatalog pin`, `unpin`, `mark-read` and `mark-unread`, which each set one flag.

use chatalog::{Key, Session, SessionRow};
use serde_json::json;

use crate::args::Sessions;
use crate::console::{Console, PLAIN};
use crate::context::Context;
use crate::error::Result;
use crate::view::outcome::warn_if_behind;
use crate::view::table::label;

/// Sets a flag on each session, and prints a line that starts with `verb`.
pub(super) async fn run(
    context: &Context,
    args: Sessions,
    (key, value, verb): (&Key<bool>, bool, &str),
    console: &mut Console<'_>,
) -> Result<()> {
    let sessions = find_all(context, &args.sessions).await?;
    let rows = set_all(&sessions, key, value, console).await?;
    report(&rows, verb, console)
}

pub(super) async fn set_all(
    sessions: &[Session],
    key: &Key<bool>,
    value: bool,
    console: &mut Console<'_>,
) -> Result<Vec<SessionRow>> {
    let mut rows = Vec::new();
    for session in sessions {
        warn_if_behind(&session.set(key, &value).await?, console);
        rows.push(session.row().await?);
    }
    Ok(rows)
}

pub(super) fn report(rows: &[SessionRow], verb: &str, console: &mut Console<'_>) -> Result<()> {
    if console.json {
        return Ok(console.document(&json!({"sessions": rows}))?);
    }
    Ok((rows.iter()).try_for_each(|row| console.line(PLAIN, &format!("{verb} {}", label(row))))?)
}

/// Finds every session before any is changed, so that a mistyped name changes nothing.
pub(super) async fn find_all(context: &Context, references: &[String]) -> Result<Vec<Session>> {
    let mut found: Vec<Session> = Vec::new();
    for reference in references {
        let session = context.session(reference).await?;
        if !found.iter().any(|other| other.uri() == session.uri()) {
            session.row().await?;
            found.push(session);
        }
    }
    Ok(found)
}
