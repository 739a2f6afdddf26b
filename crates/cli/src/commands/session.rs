//! The commands that create, change and delete sessions.

use chatalog::{
    Config, DeleteOutcome, Key, NewSession, Session, SessionLink, SessionRow, WriteOutcome, keys,
};
use serde_json::json;

use super::Context;
use crate::args::{CreateArgs, folder};
use crate::console::{Console, PLAIN};
use crate::error::{Failure, Result};
use crate::view::table::title;

pub(super) async fn create(
    context: &Context,
    args: CreateArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let configured = || Config::read(&context.data_dir).map(|config| config.default_provider);
    let mut new = NewSession::new(args.provider.map_or_else(configured, Ok)?);
    new = if args.no_workspace {
        new.set(&keys::WORKSPACELESS, &true)
    } else {
        new.workspace(folder(&args.workspace.unwrap_or(".".into()))?)
    };
    new = args.title.iter().fold(new, |new, title| new.title(title));
    new = args.id.into_iter().fold(new, NewSession::id);

    if let Some(text) = &args.prompt {
        let start = async |prompt| context.store.start_session(new, prompt).await;
        return super::send::dispatch(text, &args.turn, start, true, console).await;
    }
    let saved = context.store.create_session(new).await?;
    mention(&saved.outcome, console);
    let uri = saved.value.uri();
    Ok(console.result(
        &json!({"session": uri, "openLink": uri.link()}),
        &uri.to_string(),
    )?)
}

pub(super) async fn rename(
    context: &Context,
    session: &str,
    new: &str,
    console: &mut Console<'_>,
) -> Result<()> {
    let link = context.store.resolve(session).await?;
    let session = context.store.session(link.session());
    let outcome = match link.chat() {
        Some(_) => context.store.chat(&link).rename(new).await?,
        None => session.rename(new).await?,
    };
    mention(&outcome, console);
    Ok(console.result(&session.row().await?, &format!("Renamed to: {new}"))?)
}

/// Sets a flag, and says so with `verb`.
pub(super) async fn flag(
    context: &Context,
    references: &[String],
    (key, value, verb): (&Key<bool>, bool, &str),
    console: &mut Console<'_>,
) -> Result<()> {
    let mut rows = Vec::new();
    for (_, session, _) in find_all(context, references).await? {
        mention(&session.set(key, &value).await?, console);
        rows.push(session.row().await?);
    }
    if console.json {
        return Ok(console.document(&json!({"sessions": rows}))?);
    }
    Ok((rows.iter()).try_for_each(|row| console.line(PLAIN, &format!("{verb} {}", name(row))))?)
}

pub(super) async fn delete(
    context: &Context,
    references: &[String],
    yes: bool,
    console: &mut Console<'_>,
) -> Result<()> {
    let mut sessions = Vec::new();
    for reference in references {
        let found = match find_all(context, std::slice::from_ref(reference)).await {
            // It is in no list, but its data is there to be erased.
            Err(Failure::Library(chatalog::Error::SessionExcluded { session, .. }))
                if !reference.contains("chat=") =>
            {
                vec![(session.link(), session.to_string())]
            }
            found => found?
                .into_iter()
                .map(|(link, _, row)| (link, name(&row)))
                .collect(),
        };
        sessions.extend(
            found
                .into_iter()
                .filter(|it| !sessions.contains(it))
                .collect::<Vec<_>>(),
        );
    }
    if sessions.iter().any(|(link, _)| link.chat().is_some()) {
        return Err(Failure::ChatLink);
    }
    if !yes {
        for (_, name) in &sessions {
            console.note(name);
        }
        let question = "Delete for good, with all chats? No import will bring them back.";
        match console.confirm(question)? {
            Some(true) => {}
            Some(false) => return Err(Failure::Declined),
            None => return Err(Failure::Unconfirmed),
        }
    }
    let mut deleted = Vec::new();
    for (link, name) in sessions {
        mention_deletion(
            &context.store.session(link.session()).delete().await?,
            console,
        );
        if !console.json {
            console.line(PLAIN, &format!("Deleted {name}"))?;
        }
        deleted.push(link.session().clone());
    }
    if console.json {
        console.document(&json!({"deleted": deleted}))?;
    }
    Ok(())
}

/// Finds every session before any is changed, so that a slip in one name changes none.
async fn find_all(
    context: &Context,
    references: &[String],
) -> Result<Vec<(SessionLink, Session, SessionRow)>> {
    let mut found: Vec<(SessionLink, _, _)> = Vec::new();
    for reference in references {
        let link = context.store.resolve(reference).await?;
        if !found.iter().any(|(other, ..)| *other == link) {
            let session = context.store.session(link.session());
            let row = session.row().await?;
            found.push((link, session, row));
        }
    }
    Ok(found)
}

fn name(row: &SessionRow) -> String {
    format!("{}  {}", row.session.id().short(), title(row))
}

pub(super) fn mention(outcome: &WriteOutcome, console: &mut Console<'_>) {
    let (behind, cause) = match outcome {
        WriteOutcome::ListBehind(cause) => ("the list", cause),
        WriteOutcome::MirrorBehind(cause) => ("VS Code's profile", cause),
        _ => return,
    };
    console.warn(&format!(
        "the change is saved, but {behind} is behind: {}",
        cause.with_cause()
    ));
}

pub(super) fn mention_deletion(outcome: &DeleteOutcome, console: &mut Console<'_>) {
    if let DeleteOutcome::Unfinished(cause) = outcome {
        let cause = cause.with_cause();
        console.warn(&format!(
            "it is deleted, and the next import finishes cleaning up: {cause}"
        ));
    }
}
