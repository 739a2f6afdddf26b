//! `chatalog meta`.

use chatalog::{Session, SessionUpdate, keys};
use serde_json::json;

use crate::args::{SESSION, examples};
use crate::console::{BOLD, Console, DIM, PLAIN};
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::view::outcome::warn_if_behind;

const EXAMPLES: &str = examples![
    "chatalog meta get dec04840 git",
    "chatalog meta set dec04840 workingDirectories /srv/shop",
];

#[derive(Debug, clap::Subcommand)]
#[command(defer = true, after_help = EXAMPLES)]
pub(super) enum Args {
    /// List the registered keys, each with an example of its value
    Keys,
    /// Print one value of a session, or all
    Get {
        #[arg(help = SESSION)]
        session: String,
        /// The key [default: all that have a value]
        key: Option<String>,
    },
    /// Set a value. It wins over an imported one
    Set {
        #[arg(help = SESSION)]
        session: String,
        /// A registered key, or one of your own
        key: String,
        /// Text or JSON, as `chatalog meta keys` shows
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a value that was set, so that an imported one shows again
    Unset {
        #[arg(help = SESSION)]
        session: String,
        /// A registered key, or one of your own
        key: String,
    },
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let mut unlisted = None;
    let (session, update) = match args {
        Args::Keys => return list_keys(console),
        Args::Get { session, key } => {
            let link = context.store.resolve(&session).await?;
            return get(&context.store.session(link.session()), key, console).await;
        }
        Args::Set {
            session,
            key,
            value,
        } => {
            unlisted = keys::find(&key).is_none().then(|| key.clone());
            (session, SessionUpdate::new().set_text(&key, value))
        }
        Args::Unset { session, key } => (session, SessionUpdate::new().unset(&key)),
    };
    let session = context.session(&session).await?;
    warn_if_behind(&session.update(update).await?, console);
    if let Some(key) = unlisted {
        let note = format!("`{key}` is no registered key, so it is stored but not listed.");
        console.note(&note);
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
        console.line(BOLD, key.name())?;
        console.line(PLAIN, &format!("  {}", key.summary()))?;
        console.line(DIM, &format!("  {}", key.example()))?;
    }
    Ok(())
}

async fn get(session: &Session, key: Option<String>, console: &mut Console<'_>) -> Result<()> {
    let entries = session.metadata().await?;
    if let Some(key) = key {
        let entry = entries.iter().find(|it| it.key == key);
        let entry = entry.ok_or(Failure::NoValue(key))?;
        if console.json {
            return Ok(console.document(entry)?);
        }
        let mut lines = entry.value.split('\n');
        return Ok(lines.try_for_each(|line| console.line(PLAIN, line))?);
    }
    if console.json {
        return Ok(console.document(&json!({"session": session.uri(), "metadata": entries}))?);
    }
    let widths = entries.iter().map(|it| it.key.chars().count());
    let widest = widths.max().unwrap_or(0);
    for entry in entries {
        console.line(PLAIN, &format!("{:widest$}  {}", entry.key, entry.value))?;
    }
    Ok(())
}
