//! The operations on processes and folders that differ between systems.

use std::fs::DirBuilder;
use std::io;
use std::path::Path;

use tokio::process::{Child, Command};

/// How a process is told to end.
#[derive(Clone, Copy)]
pub(crate) enum Force {
    Ask,
    Kill,
}

/// A group of its own can be ended whole, and a terminal's Ctrl-C does not reach it.
pub(crate) fn lead_new_group(command: &mut Command) {
    #[cfg(unix)]
    command.process_group(0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }
}

/// Ends the group with this number. Failing means that there is nobody left in it.
#[cfg(unix)]
pub(crate) fn end_group(_leader: &mut Child, group: u32, force: Force) {
    use rustix::process::{Pid, Signal, kill_process_group};
    let signal = match force {
        Force::Ask => Signal::TERM,
        Force::Kill => Signal::KILL,
    };
    if let Some(group) = Pid::from_raw(group.cast_signed()) {
        let _ = kill_process_group(group, signal);
    }
}

/// Only the leader can be reached here, and it cannot be asked.
#[cfg(not(unix))]
pub(crate) fn end_group(leader: &mut Child, _group: u32, _force: Force) {
    let _ = leader.start_kill();
}

/// Creates a folder and its missing parents, for their owner alone.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
