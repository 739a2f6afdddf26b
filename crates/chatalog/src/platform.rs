//! Starting a process that outlives this one, which differs between systems.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

/// An environment variable to set, or else to remove.
type Variable<'a> = (&'a str, Option<&'a str>);

/// Starts a process that is no descendant of this one, because some agents end all descendants of
/// their tool servers. It holds none of our pipes open, and gets no signal meant for our group.
#[cfg(unix)]
pub(crate) fn detach(program: &Path, args: &[OsString], variable: Variable<'_>) -> io::Result<()> {
    use std::os::unix::process::CommandExt;

    // The shell only forks and exits. It gets the command as parameters, which it does not interpret.
    const LAUNCH: &str = r#""$@" &"#;
    let program =
        which::which(program).map_err(|_| io::Error::other("it is missing or cannot be run"))?;
    let mut shell = silent(Path::new("/bin/sh"), variable);
    shell.args(["-c", LAUNCH, "sh"]).arg(program).args(args);
    let status = shell.process_group(0).status()?;
    let failed = || io::Error::other(format!("the shell ended with {status}"));
    status.success().then_some(()).ok_or_else(failed)
}

/// Starts a process that has neither our console nor our group, and leaves our job if it may.
///
/// The process still inherits our own pipes, since stable Rust cannot prevent that.
#[cfg(windows)]
pub(crate) fn detach(program: &Path, args: &[OsString], variable: Variable<'_>) -> io::Result<()> {
    use std::os::windows::process::CommandExt;

    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    const CREATE_BREAKAWAY_FROM_JOB: u32 = 0x0100_0000;
    // A hidden console. With no console at all, each agent that the process starts would open a window.
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    let spawn = |flags| {
        let mut command = silent(program, variable);
        command.creation_flags(flags | CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
        command.args(args).spawn().map(drop)
    };
    spawn(CREATE_BREAKAWAY_FROM_JOB).or_else(|_| spawn(0))
}

fn silent(program: &Path, (name, value): Variable<'_>) -> Command {
    let mut command = Command::new(program);
    command
        .env_remove(name)
        .envs(value.map(|value| (name, value)));
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn a_program_may_have_the_name_of_a_command_of_the_shell() {
        assert!(detach(Path::new("true"), &[], ("UNSET", None)).is_ok());
    }

    #[test]
    fn what_cannot_be_run_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let text = folder.path().join("notes.txt");
        std::fs::write(&text, "").unwrap();
        for program in [&folder.path().join("missing"), &text, folder.path()] {
            assert!(
                detach(program, &[], ("UNSET", None)).is_err(),
                "{}",
                program.display()
            );
        }
    }
}
