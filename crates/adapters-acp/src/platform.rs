//! The operations on processes and folders that differ between systems.

use std::fs::DirBuilder;
use std::io;
use std::path::Path;

use process_wrap::tokio::{ChildWrapper, CommandWrap};

/// A group of its own can be ended whole, and a terminal's Ctrl-C does not reach it. On Windows
/// only the leader can be ended.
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

/// Asks a group to end. Failing means that there is nobody left in it.
#[cfg(unix)]
pub(crate) fn terminate(group: &mut dyn ChildWrapper) -> io::Result<()> {
    const SIGTERM: i32 = 15;
    group.signal(SIGTERM)
}

/// Windows has no way to ask, so this kills.
#[cfg(not(unix))]
pub(crate) fn terminate(group: &mut dyn ChildWrapper) -> io::Result<()> {
    group.start_kill()
}

/// Creates a folder and its missing parents, for their owner alone.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
