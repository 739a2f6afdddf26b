//! `chatalog meta`.

use chatalog::{Session, SessionUpdate, keys};
use serde_json::json;

use super::Context;
use crate::args::MetaCommand;
use crate::console::{Console, FAINT, PLAIN, STRONG};
use crate::error::{Failure, Result};
use crate::view::outcome::mention;

pub(super) async fn run(
    context: &Context,
    command: MetaCommand,
    console: &mut Console<'_>,
) -> Result<()> {
    let mut unlisted = None;
    let (session, update) = match command {
        MetaCommand::Keys => return list_keys(console),
        MetaCommand::Get { session, key } => {
            let link = context.store.resolve(&session).await?;
            return get(&context.store.session(link.session()), key, console).await;
        }
        MetaCommand::Set {
            session,
            key,
            value,
        } => {
            unlisted = keys::find(&key).is_none().then(|| key.clone());
            (session, SessionUpdate::new().set_text(&key, value))
        }
        MetaCommand::Unset { session, key } => (session, SessionUpdate::new().unset(&key)),
    };
    let session = super::session::find(context, &session).await?;
    mention(&session.update(update).await?, console);
    if let Some(key) = unlisted {
        console.note(&format!(
            "`{key}` is no registered key, so it is stored but not listed."
        ));
    }
    if console.json {
        get(&session, None, console).await?;
    }
    Ok(())
}

fn list_keys(console: &mut Console<'_>) -> Result<()> {
    if console.json {
        return Ok(console.document(&json!({"keys": keys::ALL}))?);
    }
    for key in keys::ALL {
        console.line(STRONG, key.name())?;
        console.line(PLAIN, &format!("  {}", key.summary()))?;
        console.line(FAINT, &format!("  {}", key.example()))?;
    }
    Ok(())
}

async fn get(session: &Session, key: Option<String>, console: &mut Console<'_>) -> Result<()> {
    let entries = session.metadata().await?;
    if let Some(key) = key {
        let entry = entries
            .iter()
            .find(|it| it.key == key)
            .ok_or(Failure::NoValue(key))?;
        if console.json {
            return Ok(console.document(entry)?);
        }
        return Ok(entry
            .value
            .split('\n')
            .try_for_each(|line| console.line(PLAIN, line))?);
    }
    if console.json {
        return Ok(console.document(&json!({"session": session.uri(), "metadata": entries}))?);
    }
    let widest = entries
        .iter()
        .map(|it| it.key.chars().count())
        .max()
        .unwrap_or(0);
    for entry in entries {
        console.line(PLAIN, &format!("{:widest$}  {}", entry.key, entry.value))?;
    }
    Ok(())
}
