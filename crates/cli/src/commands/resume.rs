//! `chatalog resume`.

use std::io;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use chatalog::{ChatHandle, ResumeCommand};

use crate::args::SESSION;
use crate::console::Console;
use crate::error::{Failure, Result};
use crate::platform::exec;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[arg(help = format!("{SESSION}. Without one, the picker opens"))]
    pub(super) session: Option<String>,
    /// Print the command instead of running it, as --json does too
    #[arg(long)]
    pub(super) print: bool,
}

/// Replaces this process with the chat's agent, or only prints the command that would.
pub(super) async fn run(chat: &ChatHandle, print: bool, console: &mut Console<'_>) -> Result<()> {
    let resume = chat.resume_command().await.map_err(|error| match error {
        chatalog::Error::Invalid(cause) => Failure::NotResumable(cause.to_string()),
        other => other.into(),
    })?;
    let only_prints = print || console.json;
    match super::revive::offer(chat, chat.transcript_state().await?, console).await {
        // The command may be meant for a machine that has the transcript.
        Err(lost @ Failure::TranscriptLost(_)) if only_prints => {
            console.warn(&format!("{lost}. {}", lost.next_step()));
        }
        offered => offered?,
    }
    if resume.opens_editor {
        console.note("An editor cannot open a chat by its id. Pick the chat from its history.");
    }
    if only_prints {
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
