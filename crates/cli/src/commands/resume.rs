//! `chatalog resume`.

use std::io;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use chatalog::ResumeCommand;

use crate::args::SESSION;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::platform::exec;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[arg(help = SESSION)]
    session: String,
    /// Print the command instead of running it, as --json does too
    #[arg(long)]
    print: bool,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let chat = context.chat(&args.session).await?;
    let resume = chat.resume_command().await.map_err(|error| match error {
        chatalog::Error::Invalid(cause) => Failure::NotResumable(cause.to_string()),
        other => other.into(),
    })?;
    if args.print || console.json {
        return Ok(console.result(&resume, &resume.to_string())?);
    }
    let failure = exec(command(&resume)?);
    Err(Failure::NoAgent(resume.program, failure))
}

/// The process that runs an agent's own interface.
pub(super) fn command(agent: &ResumeCommand) -> Result<Command> {
    if let Some(folder) = agent.folder.as_ref().filter(|it| !Path::new(it).is_dir()) {
        return Err(Failure::FolderMissing(folder.clone()));
    }
    let program =
        locate(&agent.program).map_err(|error| Failure::NoAgent(agent.program.clone(), error))?;
    let mut command = Command::new(program);
    command.args(&agent.args);
    if let Some(folder) = &agent.folder {
        command.current_dir(folder);
    }
    Ok(command)
}

/// The program's absolute path. On Windows `Command` by itself finds only an `.exe`, while npm
/// installs a `.cmd`. The session's folder is not searched, so no file in it can pose as the agent.
fn locate(program: &str) -> io::Result<PathBuf> {
    path::absolute(which::which(program).map_err(io::Error::other)?)
}

#[cfg(all(test, windows))]
mod tests {
    #[test]
    fn a_program_that_npm_installed_is_found() {
        let folder = tempfile::tempdir().unwrap();
        for (name, script) in [("claude", "#!/bin/sh"), ("claude.cmd", "@echo off")] {
            std::fs::write(folder.path().join(name), script).unwrap();
        }
        let found = super::locate(folder.path().join("claude").to_str().unwrap()).unwrap();
        assert!(found.extension().unwrap().eq_ignore_ascii_case("cmd"));
    }
}
