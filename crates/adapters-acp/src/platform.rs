//! The operations on processes and folders that differ between systems.

use std::fs::DirBuilder;
use std::io;
use std::path::Path;

use process_wrap::tokio::{ChildWrapper, CommandWrap};

/// Spawns the command in a new process group, which can be killed as a whole and does not get the
/// terminal's Ctrl-C. On Windows only the leader can be killed.
pub(crate) fn spawn_group(mut command: CommandWrap) -> io::Result<Box<dyn ChildWrapper>> {
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        command
            .command_mut()
            .creation_flags(CREATE_NEW_PROCESS_GROUP);
    }
    command.spawn()
}

/// Sends SIGTERM to a group. An error means that the group has no process left.
#[cfg(unix)]
pub(crate) fn terminate(group: &mut dyn ChildWrapper) -> io::Result<()> {
    const SIGTERM: i32 = 15;
    group.signal(SIGTERM)
}

/// Windows has no SIGTERM, so this kills the process.
#[cfg(not(unix))]
pub(crate) fn terminate(group: &mut dyn ChildWrapper) -> io::Result<()> {
    group.start_kill()
}

/// Creates a folder and its missing parents, accessible only to their owner.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
