//! The commands that create, change and delete sessions.

use chatalog::{
    Config, Error, Key, NewSession, ProviderId, Session, SessionLink, SessionRow, SessionUri, keys,
};
use serde_json::json;

use super::Context;
use crate::args::{CreateArgs, folder};
use crate::console::{Console, PLAIN};
use crate::error::{Failure, Result};
use crate::view::outcome::{mention, mention_deletion};
use crate::view::table::title;

pub(super) async fn create(
    context: &Context,
    args: CreateArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let configured = || Config::read(&context.data_dir).map(|config| config.default_provider);
    let mut new = NewSession::new(args.provider.map_or_else(configured, Ok)?);
    new = match args.workspace {
        Some(path) => new.workspace(folder(&path)?),
        None if args.no_workspace => new.set(&keys::WORKSPACELESS, &true),
        None => new.default_workspace(folder(".".as_ref())?),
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
    let provider = uri.provider();
    let has_no_agent = |config: Config| config.agent(provider).is_none();
    if *provider != ProviderId::local() && Config::read(&context.data_dir).is_ok_and(has_no_agent) {
        console.note(&format!(
            "`{provider}` has no agent, so this session cannot be sent messages."
        ));
    }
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
    for session in find_all(context, references).await? {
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
    let mut doomed: Vec<(SessionUri, String)> = Vec::new();
    for reference in references {
        let named = async { Ok(find(context, reference).await?.row().await?) };
        let (session, name) = match named.await {
            Ok(row) => (row.session.clone(), name(&row)),
            // It is in no list, but its data is there to be erased.
            Err(Failure::Library(Error::SessionExcluded { session, .. })) => {
                (session.clone(), session.to_string())
            }
            Err(failure) => return Err(failure),
        };
        if !doomed.iter().any(|(other, _)| *other == session) {
            doomed.push((session, name));
        }
    }
    if !yes {
        for (_, name) in &doomed {
            console.note(name);
        }
        let question = "Delete for good, with all chats? Later imports will skip them.";
        match console.confirm(question)? {
            Some(true) => {}
            Some(false) => return Err(Failure::Declined),
            None => return Err(Failure::Unconfirmed),
        }
    }

    for (session, name) in &doomed {
        mention_deletion(&context.store.session(session).delete().await?, console);
        if !console.json {
            console.line(PLAIN, &format!("Deleted {name}"))?;
        }
    }
    let deleted: Vec<_> = doomed.iter().map(|(session, _)| session).collect();
    Ok(console.document_if_json(&json!({"deleted": deleted}))?)
}

/// The session that is meant, for a command that cannot apply to just one of its chats.
pub(super) async fn find(context: &Context, reference: &str) -> Result<Session> {
    if SessionLink::mentions_a_chat(reference) {
        return Err(Failure::ChatLink);
    }
    let link = context.store.resolve(reference).await?;
    match link.chat() {
        Some(_) => Err(Failure::ChatLink),
        None => Ok(context.store.session(link.session())),
    }
}

/// Finds every session before any is changed, so that a slip in one name changes none.
async fn find_all(context: &Context, references: &[String]) -> Result<Vec<Session>> {
    let mut found: Vec<Session> = Vec::new();
    for reference in references {
        let session = find(context, reference).await?;
        if !found.iter().any(|other| other.uri() == session.uri()) {
            session.row().await?;
            found.push(session);
        }
    }
    Ok(found)
}

fn name(row: &SessionRow) -> String {
    format!("{}  {}", row.session.id().short(), title(row))
}
