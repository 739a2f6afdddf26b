//! `chatalog resume`.

use std::io;
use std::path::Path;
use std::process::Command;

use super::Context;
use crate::args::ResumeArgs;
use crate::console::Console;
use crate::error::{Failure, Result};

pub(super) async fn run(
    context: &Context,
    args: ResumeArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let chat = context
        .store
        .chat(&context.store.resolve(&args.session).await?);
    let resume = chat.resume_command().await.map_err(|error| match error {
        chatalog::Error::Invalid(cause) => Failure::NotResumable(cause.to_string()),
        other => other.into(),
    })?;
    if args.print || console.json {
        return Ok(console.result(&resume, &resume.to_string())?);
    }
    let mut command = Command::new(&resume.program);
    command.args(&resume.args);
    if let Some(folder) = &resume.folder {
        if !Path::new(folder).is_dir() {
            return Err(Failure::FolderGone(folder.clone()));
        }
        command.current_dir(folder);
    }
    Err(Failure::NoAgent(resume.program, hand_over(command)))
}

/// Lets the program take this one's place. Returns only if it could not be started.
#[cfg(unix)]
fn hand_over(mut command: Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(&mut command)
}

#[cfg(not(unix))]
fn hand_over(mut command: Command) -> io::Error {
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}
